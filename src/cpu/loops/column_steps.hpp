// What the CPU engine compiles for each operator in order to fold many columns side by side. That
// serves rows, and reductions across lists, where each list is a row of its own width.
//
// A "cell" holds the accumulators and counts of ColumnLoops::width neighbouring columns, and each
// has a context of the same width. The steps work on arrays of both, in memory.
#pragma once

#include "engine/index.hpp"

namespace jagreduce::detail {

// Up to four rows that go, one after another, into the same run of cells. Column c of row n is
// element rows[n] * stride + column + c. Each row can be read as far as the widest, rounded up to
// whole cells.
struct Quad {
  static constexpr int kRows = 4;

  int64_t rows[kRows];
  int32_t widths[kRows];  // 0 for a row that is missing
  int64_t column;
  int64_t position;  // of the first row
  int32_t position_step;
  int32_t widest;
  int32_t cell;
  int32_t context;
};

// Where the rows of quads are.
struct QuadSource {
  const void* inputs[kMostInputs];
  int64_t strides[kMostInputs];
  unsigned row_inputs;  // as in Args
  int half_dtype;       // of the one input, or JAGREDUCE_NONE if inputs are of the operator's type
  const uint8_t* present;  // optional: a byte for each element, where all strides are 1
  int64_t prefetch_bytes;
  bool counts;  // whether anything reads the cells' counts
};

// One pass. `lanes` runs of `count` cells lie end to end, and share the `count` contexts.
struct ColumnSteps {
  int order;
  int cell_size;
  void (*clear)(const void* contexts, void* cells, int count, int lanes);
  void (*fold)(const QuadSource&, const Quad* quads, int count, const void* contexts, void* cells);
  void (*combine)(const void* contexts, void* cells, const void* later_cells, int count, int lanes);
  // The last pass writes the outputs, a whole cell's worth from each of `results` on, in order. An
  // earlier one adds its results to the contexts.
  void (*complete)(const Args&, const int64_t* results, const void* cells, void* contexts,
                   int count);
};

// Up to kChunk consecutive rows.
struct RowRun {
  int64_t first;
  int count;
  int64_t position;  // of the first
  int64_t row_bytes;
};

// Up to kChunk consecutive lists, each as a row of its own width. Starts and widths count elements.
// Each row can be read as far as the widest window, and a few empty rows follow the last.
struct RaggedRows {
  static constexpr int kPadding = 8;

  const void* values;
  int32_t starts[kChunk + kPadding];
  int32_t widths[kChunk + kPadding];
};

// Optional: quicker loops for rows that can be read in place and have no mask or gather.
struct PlainRowLoops {
  // Reduces lists from `first` on, and returns the number of the first that it leaves: one that is
  // bad, long, or reaches past `safe_rows`. Each list's last cell overwrites the results after it.
  int64_t (*lists)(const Args&, const QuadSource&, const Index&, int64_t first, int64_t last,
                   int64_t safe_rows, int64_t row_bytes);
  void (*chunk)(const QuadSource&, const RowRun&, int64_t first_column, int64_t last_column,
                const void* context, void* cells);
  // Reduces across the groups of up to kLanes rows that `bounds` divide them into. None is wider
  // than a window. Each group's last cell overwrites the results after it.
  void (*ragged_groups)(const Args&, const RaggedRows&, const int32_t* bounds,
                        const int64_t* first_results, int count);
  // Folds the first `width` columns of row i into run i % `lanes` of the cells.
  void (*ragged_chunk)(const RaggedRows&, const RowRun&, int width, const void* context,
                       void* cells, int lanes);
};

struct ColumnLoops {
  int width;
  int context_size;
  bool reads_halves;
  bool needs_counts;
  // Parameters per list are not read from result `end` on.
  void (*make_contexts)(const Args&, const int64_t* results, int64_t end, void* contexts,
                        int count);
  ColumnSteps steps[kMostPasses];
  PlainRowLoops plain_rows{};
};

}  // namespace jagreduce::detail
