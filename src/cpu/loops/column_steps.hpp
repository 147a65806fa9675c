// What the CPU engine compiles for each operator in order to fold many columns side by side. That
// serves rows, and reductions across lists, where each list is a row of its own width.
//
// A "cell" holds the accumulators and counts of ColumnLoops::width neighbouring columns, and each
// has a context of the same width. A "segment" is the rows that are reduced together.
#pragma once

#include "engine/index.hpp"

namespace jagreduce::detail {

// Up to kChunk rows, as cpu/row_loader.hpp describes them. They hold the operator's type, and each
// can be read as far as the widest, rounded up to whole cells.
struct Rows {
  // This many more rows follow the last one. They can be read, but mean nothing.
  static constexpr int kPadding = 16;

  struct Input {
    // Only the DenseLoops may find this null. Then row i is at first + i * stride bytes.
    const void* const* rows;
    const char* first;
    int64_t stride;
    // This is null if the input has a number for each column. Otherwise all columns of a cell share
    // one number, and this says, for each cell, where in the row that number is.
    const int32_t* shared;
  };

  Input inputs[kMostInputs];
  const int32_t* widths;       // A missing row has width 0.
  const void* const* present;  // If it is not null, it has a row of bytes that mask the columns.
  // Whether the first input is still float32, which the DenseLoops then widen as they read it.
  bool has_narrow_values;
  int count;
  int width;               // Columns from this one on are not folded, even if a row has them.
  int64_t prefetch_bytes;  // This is how far past a row's start the loops prefetch.
};

// Consecutive segments. Segment k has rows bounds[k] up to bounds[k + 1], and its results begin at
// results[k] and end at results[k + 1]. Its last cell is written whole, over the results after it.
struct Segments {
  const int32_t* bounds;
  const int64_t* results;
  int count;
};

// One pass, on cells in memory. The cells are laid out as [lanes][count], and the contexts as
// [count].
struct ColumnSteps {
  int order;
  int cell_size;
  void (*clear)(const void* contexts, void* cells, int count, int lanes);
  // Folds row i into run i % `lanes`, where `lanes` is a power of two. Row 0 has this position.
  void (*fold)(const Rows&, int64_t position, const void* contexts, void* cells, int lanes);
  void (*combine)(const void* contexts, void* cells, const void* later_cells, int count, int lanes);
  // The last pass writes the outputs, a whole cell's worth from each of `results` on, in order. An
  // earlier one adds its results to the contexts.
  void (*complete)(const Args&, const int64_t* results, const void* cells, void* contexts,
                   int count);
};

// Whether an operator's DenseLoops can read float32 values. Float64 weights make sums of those
// common.
constexpr bool widens_dense_rows(int dtype, int inputs) {
  return dtype == JAGREDUCE_FLOAT64 && inputs == 2;
}

// Loops that need no masks, because every row is present and has the full width. Only operators
// that do little work for each float have them.
struct DenseLoops {
  // Reduces segments of up to kChunk rows.
  void (*segments)(const Args&, const Rows&, const Segments&);
  // Folds all rows in the one order, and writes the cells.
  void (*chunk)(const Rows&, int64_t position, const void* context, void* cells);
  // Rows that fit one cell take so little time that describing them would double it. So this reads
  // the call's own index and its one input. It reduces lists from `first` on, and returns the first
  // that is bad, has over kLanes rows, or is too near the end.
  int64_t (*narrow_lists)(const Args&, const Index&, int64_t first, int64_t last);
};

struct ColumnLoops {
  int width;
  int context_size;
  // Parameters per list are not read from result `end` on.
  void (*make_contexts)(const Args&, const int64_t* results, int64_t end, void* contexts,
                        int count);
  // Runs every pass over segments of up to kLanes rows, and writes their outputs.
  void (*short_segments)(const Args&, const Rows&, const Segments&);
  ColumnSteps steps[kMostPasses];
  DenseLoops dense{};
};

}  // namespace jagreduce::detail
