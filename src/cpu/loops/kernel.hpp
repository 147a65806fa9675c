// What the CPU engine compiles for each operator. The rest of the engine, in the folder above,
// knows an operator only through these function pointers, and so is compiled once.
#pragma once

#include "cpu/loops/column_steps.hpp"
#include "engine/kernel.hpp"

namespace jagreduce::detail {

// Room for any operator's context, or for any accumulator with its count.
struct alignas(16) Untyped {
  char bytes[320];
};

// The vector loops may read this many values and mask entries from the start of a short list, or of
// a round of a longer one. Near the end of the values they leave the work to the portable loops.
inline constexpr int kReadAhead = 2 * kLanes;

// Consecutive lists, with checked bounds that count from value `base`.
struct Batch {
  int64_t first_list;
  int64_t base;
  const int32_t* starts;
  const int32_t* stops;
  int count;
  int longest;      // no list is longer
  bool contiguous;  // each list starts where the one before stops

  [[nodiscard]] JAGREDUCE_INLINE Batch part(int first, int last) const {
    return {first_list + first, base,    starts + first, stops + first,
            last - first,       longest, contiguous};
  }
};

// Part of a long list: `length` values from `start`, which is `offset` values into the list.
struct Piece {
  int64_t start;
  int64_t offset;
  int length;
  bool goes_on = false;  // the list has more values
};

// The loops that exist once per instruction set.
struct CpuLoops {
  // Runs every pass over each list and writes its outputs. Each list is at most one piece long.
  void (*lists)(const Args&, const Batch&);
  // For each pass, folds a piece into a partial. A sequential pass goes on from what that holds.
  // For results per value, the last pass writes the piece's; see per_value.hpp.
  void (*pieces[kMostPasses])(const Args&, const void* context, const Piece&, void* partial);
  const ColumnLoops* columns;  // null where those of a narrower instruction set serve
};

// One pass, a step at a time, on partials. That is fast enough for the results of a long list's
// pieces, and for the reference.
struct CpuSteps {
  int order;
  int partial_size;
  void (*clear)(const void* context, void* partial);
  void (*take)(const Args&, const void* context, int64_t value, int64_t position, void* partial);
  void (*combine)(const void* context, void* partial, const void* later_partial);
  // The last pass writes the outputs, and an earlier one adds its results to the context.
  void (*complete)(const Args&, const Span&, void* context, const void* partial);
};

// Up to kChunk values of a scatter.
struct ScatterBlock {
  const Args* args;        // If this is not null, it has the values, converted.
  const uint8_t* present;  // If the call has a mask, this has a byte for each of the values.
};

// The lists [first_list, last_list) of parents in any order.
struct Scatter {
  Index parents;
  int64_t first_list;
  int64_t last_list;
  bool any_order;  // even for an operator with lanes
  ScatterBlock (*load)(void* loader, int64_t first, int count);
  void* loader;
};

// tuning::kBlockValues values of the lists [first_list, last_list), by parents that should ascend.
struct ParentBlock {
  int64_t first_list;
  int64_t last_list;
  int64_t first_value;
  const int64_t* parents;  // of the values from first_value on
};

// Loops in which each value steps its own list. They are null for an operator that is not tuned, or
// has several passes.
struct ByValueLoops {
  // Takes no mask and no staging. It gives only the first output, and is null where that needs a
  // count. Returns false if a parent is bad.
  bool (*block)(const Args&, const ParentBlock&);
  int fewest_block_lists;
  // Returns how many values belonged to its lists, or -1 if they have to be grouped first.
  int64_t (*scatter)(const Args&, const Scatter&);
};

struct CpuKernel {
  CpuLoops portable;
  CpuLoops vectors;  // AVX2 or NEON; null functions where the operator has no vector form
  CpuLoops avx512;
  ByValueLoops by_value;
  int longest_unmasked_piece;  // under a mask, or if the values are staged, a piece is a chunk
  void (*make_context)(const Args&, int64_t list, void* context);
  int passes;
  CpuSteps steps[kMostPasses];
};

}  // namespace jagreduce::detail
