// The arguments that the CUDA engine passes to the kernels that are compiled for each operator. The
// rest of the engine, in the folder above, knows those kernels only by their numbers in table.hpp.
#pragma once

#include <type_traits>

#include "cuda/kernels/grid.hpp"
#include "cuda/tuning.hpp"
#include "engine/cuts.hpp"
#include "engine/kernel.hpp"

namespace jagreduce::detail {

// The state that a call's kernels share, at the start of the scratch buffer. The kernel that cuts
// the tiles resets it.
struct ScratchHeader {
  int64_t origin;                // see origin_of
  unsigned long long first_bad;  // the lowest bad position found so far
  unsigned blocks_done;          // how many blocks have finished searching for that position
  int bad;                       // set by any thread that finds the index invalid
  // Nonzero if any long-list slot may be in use. With tiles and a one-pass operator it is set in
  // advance, because every tile reads this header, and writes to it would stall them.
  int uses_slots;
  // The sizes of the ListQueues. `long_lists_and_chunks` has the number of long lists in its upper
  // 32 bits, and the number of their chunks in the lower 32.
  unsigned long long medium_lists;
  unsigned long long long_lists_and_chunks;
  int overflowed;
};

// The lists and values of one tile, which lie between two cuts that have been checked against each
// other.
struct alignas(16) TileExtent {
  Cut from;
  int lists;  // -1 if the cuts show that the index is bad
  uint16_t values;
  // Nonzero if the last list continues in the next tile. A bool would leave a padding byte that is
  // read but never written.
  uint16_t last_goes_on;
};
static_assert(std::has_unique_object_representations_v<TileExtent>);

// Returns the most bytes of work that a tile can hold. It exceeds `tile_keys` because a cut can
// overshoot its target, by less than one chunk plus a list or two.
JAGREDUCE_INLINE constexpr int most_keys(int tile_keys, int item_size) {
  return tile_keys + kChunk * item_size + 64;
}

// A queued list of up to kChunk items, which is folded whole.
struct alignas(16) MediumList {
  int64_t start;
  int64_t number_and_length;  // number * kChunk + length - 1
};

// The queues in which the first kernel of columns.cuh leaves lists of over kLanes items for the
// next kernel. They can overflow only if lists overlap.
struct ListQueues {
  MediumList* medium;
  // For each list in Launch::long_lists, the number of its first chunk among all queued chunks.
  int64_t* first_chunks;
  uint32_t* slots_of_chunks;
  int64_t most_medium;
  int64_t most_long;
  int64_t most_chunks;
};

// Up to kChunk consecutive items of one group.
struct AcrossChunk {
  int64_t group;
  int64_t first;
  int64_t position;  // the position of the first item in its group
  int length;
  bool is_whole;  // true if this is the group's only chunk
  // longest[r] is the greatest length among items 32r to 32r + 31, capped at UINT32_MAX.
  uint32_t longest[kLanes];
};

// One level of the reduction tree across lists. The items of the first level are the lists, and
// those of a higher level are the chunks of the level below. Lengths, `results` and `places` all
// count values, each of which has Args::columns columns.
struct AcrossLevel {
  Index groups;                 // the groups of the original lists, at every level
  const int64_t* results;       // the offsets of the groups' results; null unless across lists
  const int64_t* first_chunks;  // the number of each group's first chunk
  const AcrossChunk* chunks;
  const int64_t* places;  // the offsets of the chunks' partials
  int64_t chunk_count;
  const int64_t* places_below;
  const void* partials_below;
  // Entry k is the group that holds result k * kWarp, and the final entry is the last group. Only
  // the first level has this, and only if there are several groups.
  const int64_t* marked_groups = nullptr;
};

struct Launch {
  Args args;
  Index index;
  IndexError* status;  // null if nobody will read it
  ScratchHeader* header = nullptr;
  TileExtent* extents = nullptr;
  int64_t tiles = 0;
  // True if the call only tries out whether its parents ascend, which they may well not.
  bool is_trial = false;
  // Each long list, whose chunk results go to scratch, has a slot in the next two arrays. The tiles
  // use slot start / kChunk, which no two lists of over kChunk values can share.
  int64_t slots = 0;
  Span* long_lists = nullptr;
  uint8_t* slot_is_used = nullptr;
  void* partials = nullptr;  // the chunk results, or the cells of atomics.cuh
  // For operators of several passes: each slot's context, and for each partial the number of its
  // chunk within its list, counted from 1. A partial that is not in use has 0.
  void* contexts = nullptr;
  uint32_t* chunk_marks = nullptr;

  // The rest is for columns.cuh.
  ListQueues queues{};
  AcrossLevel across{};
  int64_t* longest = nullptr;  // see fold_narrow_across
  int64_t most_tasks = 0;      // a bound on the first kernel's threads, or a later kernel's tasks
  int most_blocks = tuning::kMostColumnBlocks;  // the largest grid of a later kernel
  int lists_ahead = 0;                          // the prefetch distance in the index
  int row_bytes = 0;  // the row stride of the first input, for prefetching with Reading::kElements
  bool items_are_rows = false;  // there is no mask, no gather, and no reduction across lists
  bool wants_first_output_alone = false;

  // These tell apart the launches of a kernel that runs more than once in a call.
  bool finishes_cells = false;  // see visit_cells
  bool totals_only = false;     // see scan_queued
  int64_t stride = 1;           // see scan_chunk_totals

  JAGREDUCE_INLINE bool is_across() const { return across.results != nullptr; }
};

JAGREDUCE_INLINE int64_t long_list_slots(int64_t values) { return values / kChunk + 1; }

// A long list's partials begin at twice its slot. A long list of n values has at most 2 * floor(n /
// kChunk) chunks, so the partials of different lists never overlap.
JAGREDUCE_INLINE int64_t first_partial(int64_t list_start) { return list_start / kChunk * 2; }
JAGREDUCE_INLINE int64_t slot_of_first_partial(int64_t place) { return place / 2; }
JAGREDUCE_INLINE int64_t partial_places(int64_t values) { return first_partial(values) + 2; }

// Returns where the partials of one column of a queued list begin. They are stored column by
// column.
JAGREDUCE_INLINE int64_t first_partial_of_column(const Launch& launch, int64_t slot,
                                                 int64_t column) {
  const Span& span = launch.long_lists[slot];
  return launch.queues.first_chunks[slot] * launch.args.columns +
         column * ceil_div(span.stop - span.start, kChunk);
}

}  // namespace jagreduce::detail
