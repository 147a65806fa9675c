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
};

struct Launch {
  Args args;
  Index index;
  IndexError* status;
  ScratchHeader* header = nullptr;
  Cut* cuts = nullptr;  // tiles + 1 of them
  int64_t tiles = 0;
  // A list of over kChunk values has the slot start / kChunk, which no other such list shares.
  Span* long_lists = nullptr;
  uint8_t* slot_is_used = nullptr;
  void* partials = nullptr;  // or, for atomics, the cells
};

JAGREDUCE_INLINE int64_t long_list_slots(int64_t values) { return values / kChunk + 1; }

// A long list of n values has at most 2 * floor(n / kChunk) chunks, so these runs never overlap.
JAGREDUCE_INLINE int64_t first_partial(int64_t list_start) { return list_start / kChunk * 2; }

}  // namespace jagreduce::detail
