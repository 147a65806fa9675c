// What the CPU engine compiles for each operator. The rest of the engine, in the folder above,
// knows an operator only through these function pointers, and so is compiled once.
#pragma once

#include "cpu/loops/column_steps.hpp"
#include "engine/kernel.hpp"

namespace jagreduce::detail {

// Untyped storage that is large enough for any operator's context, or any accumulator with its
// count.
struct alignas(16) Untyped {
  char bytes[320];
};

// The vector loops may read this many values and mask entries from the start of a short list, or
// from the start of a round of kLanes values in a longer one. Where that would pass the end of the
// input, the portable loops do the work.
inline constexpr int kReadAhead = 2 * kLanes;

// Consecutive lists with validated bounds. The bounds are relative to value `base`.
struct Batch {
  int64_t first_list;
  int64_t base;
  const int32_t* starts;
  const int32_t* stops;
  int count;
  int longest;      // An upper bound on the lists' lengths.
  bool contiguous;  // Whether each list starts where the previous one stops.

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
  bool goes_on = false;  // Whether the list continues after this piece.
};

// The loops that exist once per instruction set.
struct CpuLoops {
  // Runs every pass over each list and writes its outputs. Each list is at most one piece long.
  void (*lists)(const Args&, const Batch&);
  // For each pass, a function that folds a piece into `partial`. A sequential pass continues from
  // the state in `partial`. If the method has a result per value, its last pass writes the piece's
  // results; see per_value.hpp.
  void (*pieces[kMostPasses])(const Args&, const void* context, const Piece&, void* partial);
  const ColumnLoops* columns;  // This is null for AVX-512, which uses the column loops of AVX2.
};

// The scalar steps of one pass, on untyped partial results. One call per step is fast enough for
// combining the results of a long list's pieces, and for the reference.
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
  const Args* args;  // Arguments that point at the converted values, or null if none are converted.
  const uint8_t* present;  // One validity byte per value, or null if the call has no mask.
};

// One thread's part of a scatter: it reads all the unordered parents, and reduces the lists
// [first_list, last_list).
struct Scatter {
  Index parents;
  int64_t first_list;
  int64_t last_list;
  // Whether any order is allowed, even if the operator normally uses the one order.
  bool any_order;
  ScatterBlock (*load)(void* loader, int64_t first, int count);
  void* loader;
};

// A block of tuning::kBlockValues values that belong to the lists [first_list, last_list). Its
// parents are expected to ascend, but have not been checked.
struct ParentBlock {
  int64_t first_list;
  int64_t last_list;
  int64_t first_value;
  const int64_t* parents;  // parents[0] is the parent of value `first_value`.
};

// Loops in which each value updates its list's accumulator directly, without the list's bounds.
// They are null for an operator that is not tuned, or has several passes.
struct ByValueLoops {
  // Reduces a block of ascending parents, and returns false if a parent is invalid. It supports no
  // mask or staging, and writes only the first output. It is null if the operator needs a count or
  // has per-list parameters.
  bool (*block)(const Args&, const ParentBlock&);
  int fewest_block_lists;
  // Reduces by unordered parents. Returns how many values belonged to the Scatter's lists, or -1 if
  // the caller has to sort the values by list instead.
  int64_t (*scatter)(const Args&, const Scatter&);
};

// Whether the operator's result follows from a list's tally alone. See cpu/tallies-inl.hpp.
template <class Op>
inline constexpr bool kIsTallied = (Op::kTraits.tally != Tally::kNone) &&
                                   (Op::kTraits.method == Method::kReduce) &&
                                   (Op::kTraits.passes == 1) && Op::kTraits.acc_is_result &&
                                   !Op::kTraits.has_per_list;

struct CpuKernel {
  CpuLoops portable;
  CpuLoops vectors;  // AVX2 or NEON. The functions are null if the operator has no vector form.
  CpuLoops avx512;
  ByValueLoops by_value;
  // These two are set if kIsTallied holds. `tally` says which values are counted, and
  // `store_tallies` writes the results of `count` lists from those counts.
  Tally tally;
  void (*store_tallies)(const Args&, int64_t first_list, int count, const int32_t* tallies);
  // The most values in a piece. With a mask or staged values, the limit is kChunk instead.
  int longest_unmasked_piece;
  void (*make_context)(const Args&, int64_t list, void* context);
  int passes;
  CpuSteps steps[kMostPasses];
};

}  // namespace jagreduce::detail
