// What the CUDA engine hands to the kernels that are compiled for each operator. The rest of the
// engine, in the folder above, knows those only by their numbers in table.hpp.
#pragma once

#include <type_traits>

#include "cuda/kernels/grid.hpp"
#include "cuda/tuning.hpp"
#include "engine/cuts.hpp"
#include "engine/kernel.hpp"

namespace jagreduce::detail {

// The start of scratch. The kernel that cuts the tiles resets it.
struct ScratchHeader {
  int64_t origin;                // see origin_of
  unsigned long long first_bad;  // the lowest bad position found so far
  unsigned blocks_done;          // of the search for it
  int bad;                       // set by whoever notices that the index is wrong
  // Whether any slot can be in use. For an operator of one pass, tiles take that for granted: they
  // all read this header, and writes to it would stall them.
  int uses_slots;
  // What is in the ListQueues. The second has the number of long lists in its upper half.
  unsigned long long middling_lists;
  unsigned long long long_lists_and_chunks;
  int overflowed;
};

// The work between two cuts, once they have been checked against each other.
struct alignas(16) TileExtent {
  Cut from;
  int lists;  // -1 if the cuts show that the index is bad
  uint16_t values;
  uint16_t last_goes_on;  // into the next tile; a bool would leave a byte that is read but not set
};
static_assert(std::has_unique_object_representations_v<TileExtent>);

// The most work that a tile can hold, in keys. A cut overshoots by less than a chunk and a list or
// two.
JAGREDUCE_INLINE constexpr int most_keys(int tile_keys, int item_size) {
  return tile_keys + kChunk * item_size + 64;
}

struct alignas(16) MiddlingList {
  int64_t start;
  int64_t number_and_length;  // number * kChunk + length - 1
};

// Where columns.cuh leaves the lists of over kLanes items. Only lists that overlap can overflow
// them.
struct ListQueues {
  MiddlingList* middling;
  int64_t* first_chunks;  // of the lists in Launch::long_lists, counted over all of them
  uint32_t* slots_of_chunks;
  int64_t most_middling;
  int64_t most_long;
  int64_t most_chunks;
};

// Up to kChunk consecutive items of one group.
struct AcrossChunk {
  int64_t group;
  int64_t first;
  int64_t position;  // of the first item in the group
  int length;
  bool is_whole;             // the group has no other
  uint32_t longest[kLanes];  // among each kLanes items; UINT32_MAX stands for any greater length
};

// One level of the one order across lists. Its items are the lists, or else the chunks of the level
// below. Lengths, results and places all count values, each of which has Args::columns columns.
struct AcrossLevel {
  Index groups;                 // of the lists, at every level
  const int64_t* results;       // the offsets of the groups' results; null within lists
  const int64_t* first_chunks;  // of each group
  const AcrossChunk* chunks;
  const int64_t* places;  // the offsets of the chunks' partials
  int64_t chunk_count;
  const int64_t* places_below;
  const void* partials_below;
};

struct Launch {
  Args args;
  Index index;
  IndexError* status;  // null if nobody will read it
  ScratchHeader* header = nullptr;
  TileExtent* extents = nullptr;
  int64_t tiles = 0;
  bool is_trial = false;  // of parents that may well be unordered
  // Each list whose chunk results go to scratch has a slot. From tiles it is start / kChunk, which
  // no other list of over kChunk values shares.
  int64_t slots = 0;
  Span* long_lists = nullptr;
  uint8_t* slot_is_used = nullptr;
  void* partials = nullptr;  // or, for atomics, the cells
  // For operators of several passes: each slot's context, and for each partial the number of its
  // chunk within its list, counted from 1. A partial that is not in use has 0.
  void* contexts = nullptr;
  uint32_t* chunk_marks = nullptr;

  // The rest is for columns.cuh.
  ListQueues queues{};
  AcrossLevel across{};
  int64_t* longest = nullptr;  // see fold_narrow_across
  int64_t most_tasks = 0;      // threads of the first kernel, or tasks of a later one
  int most_blocks = tuning::kMostColumnBlocks;  // of such a later one
  int lists_ahead = 0;                          // how far the index is prefetched
  int row_bytes = 0;  // from one row of the first input to the next, if it is read by elements
  bool items_are_rows = false;  // there is no mask, no gather, and no reduction across lists
  bool wants_first_output_alone = false;

  // These tell apart the launches of a kernel that runs more than once in a call.
  bool finishes_cells = false;  // see visit_cells
  bool only_adds_up = false;    // see scan_queued
  int64_t stride = 1;           // see scan_chunk_totals

  JAGREDUCE_INLINE bool is_across() const { return across.results != nullptr; }
};

JAGREDUCE_INLINE int64_t long_list_slots(int64_t values) { return values / kChunk + 1; }

// A long list of n values has at most 2 * floor(n / kChunk) chunks, so these runs never overlap.
JAGREDUCE_INLINE int64_t first_partial(int64_t list_start) { return list_start / kChunk * 2; }
JAGREDUCE_INLINE int64_t slot_of_first_partial(int64_t place) { return place / 2; }
JAGREDUCE_INLINE int64_t partial_places(int64_t values) { return first_partial(values) + 2; }

// A queued list has a run of partials for each of its columns.
JAGREDUCE_INLINE int64_t first_partial_of_column(const Launch& launch, int64_t slot,
                                                 int64_t column) {
  const Span& span = launch.long_lists[slot];
  return launch.queues.first_chunks[slot] * launch.args.columns +
         column * ceil_div(span.stop - span.start, kChunk);
}

}  // namespace jagreduce::detail
