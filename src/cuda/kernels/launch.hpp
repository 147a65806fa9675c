// What the CUDA engine compiles for each operator, and what it hands to that code. The rest of the
// engine, in the folder above, knows an operator only through a CudaKernel, and so is compiled
// once.
#pragma once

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
  // For operators of several passes: each slot's context, and for each partial the number of its
  // chunk within its list, counted from 1. A partial that is not in use has 0.
  void* contexts = nullptr;
  uint32_t* chunk_marks = nullptr;
};

// Starts all kernels of one strategy, and returns a cudaError_t. Null where an operator lacks it.
using Launcher = int (*)(const Launch&, void* stream);

struct CudaKernel {
  Launcher sequential;     // the only strategy of an operator that goes left to right
  Launcher general_tiles;  // every other operator has these, which take masks and conversions
  Launcher tiles;          // these three are for tuned operators, and take no conversion
  Launcher direct;
  Launcher warps;
  Launcher atomics;
  int partial_size;
  int context_size;         // 0 for an operator of one pass
  int cell_size;            // of the accumulator that atomics update
  bool cell_has_positions;  // of 32 bits
};

JAGREDUCE_INLINE int64_t long_list_slots(int64_t values) { return values / kChunk + 1; }

// A long list of n values has at most 2 * floor(n / kChunk) chunks, so these runs never overlap.
JAGREDUCE_INLINE int64_t first_partial(int64_t list_start) { return list_start / kChunk * 2; }
JAGREDUCE_INLINE int64_t slot_of_first_partial(int64_t place) { return place / 2; }
JAGREDUCE_INLINE int64_t partial_places(int64_t values) { return first_partial(values) + 2; }

}  // namespace jagreduce::detail
