// What the library hands to a typed kernel's launcher.
#pragma once

#include <jagreduce/detail/cuts.hpp>
#include <jagreduce/detail/kernel.hpp>
#include <jagreduce/detail/tuning.hpp>

namespace jagreduce::detail {

// The start of scratch. The kernel that cuts the tiles resets it.
struct ScratchHeader {
  int64_t origin;                // see origin_of
  unsigned long long first_bad;  // the lowest bad position found so far
  unsigned blocks_done;          // of the search for it
  int bad;                       // set by whoever notices that the index is wrong
  // Whether any slot can be in use. Tiles take that for granted: they all read this header, and
  // writes to it would stall them.
  int uses_slots;
};

struct Launch {
  Args args;
  Index index;
  IndexError* status;
  ScratchHeader* header = nullptr;
  Cut* cuts = nullptr;  // tiles + 1 of them
  int64_t tiles = 0;
  // Each list whose chunk results go to scratch has a slot. From tiles it is start / kChunk, which
  // no other list of over kChunk values shares.
  int64_t slots = 0;
  Span* long_lists = nullptr;
  uint8_t* slot_is_used = nullptr;
  void* partials = nullptr;  // or, for atomics, the cells
};

JAGREDUCE_INLINE int64_t long_list_slots(int64_t values) { return values / kChunk + 1; }

// A long list of n values has at most 2 * floor(n / kChunk) chunks, so these runs never overlap.
JAGREDUCE_INLINE int64_t first_partial(int64_t list_start) { return list_start / kChunk * 2; }

}  // namespace jagreduce::detail
