// The functions that the CPU engine compiles for each operator to fold many columns side by side.
// They reduce rows, and also reduce across lists, by treating each list as a row of its own width.
//
// A "cell" holds the accumulators and counts of ColumnLoops::width neighbouring columns. Each cell
// has a context for the same columns. A "segment" is a range of rows that are reduced together.
#pragma once

#include "engine/index.hpp"

namespace jagreduce::detail {

// Up to kChunk rows in the operator's type, as loaded by cpu/row_loader.hpp. Every row can safely
// be read as far as the widest row, rounded up to whole cells.
struct Rows {
  // This many padding rows follow the last row. They are safe to read, but must be ignored.
  static constexpr int kPadding = 16;

  struct Input {
    // A pointer to each row. For the DenseLoops only, this may be null, and then row i is at first
    // + i * stride bytes.
    const void* const* rows;
    const char* first;
    int64_t stride;
    // This is null if the input has a number for each column. Otherwise all columns of a cell use
    // one number, such as a weight, and cell c reads it from row[shared[c]].
    const int32_t* shared;
  };

  Input inputs[kMostInputs];
  const int32_t* widths;       // The number of columns in each row, or 0 for a missing row.
  const void* const* present;  // A validity mask for each row, with one byte per column, or null.
  // Whether the first input is still float32, which the DenseLoops then widen as they read it.
  bool has_narrow_values;
  int count;
  int width;               // Only the first `width` columns are folded, even if a row has more.
  int64_t prefetch_bytes;  // This is how far past a row's start the loops prefetch.
};

// Consecutive segments. Segment k has the rows [bounds[k], bounds[k + 1]), and the results
// [results[k], results[k + 1]). Its last cell is written whole, which may overwrite later results.
struct Segments {
  const int32_t* bounds;
  const int64_t* results;
  int count;
};

// The functions of one pass, which work on cells in memory. The cells are laid out as
// [lanes][count], and the contexts as [count].
struct ColumnSteps {
  int order;
  int cell_size;
  void (*clear)(const void* contexts, void* cells, int count, int lanes);
  // Folds row i into the cells of lane i % `lanes`, where `lanes` is a power of two. `position` is
  // the position of row 0 in its segment.
  void (*fold)(const Rows&, int64_t position, const void* contexts, void* cells, int lanes);
  void (*combine)(const void* contexts, void* cells, const void* later_cells, int count, int lanes);
  // In the last pass, this writes the outputs of all columns of cell k from position results[k] on,
  // in order of k. In an earlier pass, it adds the pass's results to the contexts.
  void (*complete)(const Args&, const int64_t* results, const void* cells, void* contexts,
                   int count);
};

// Whether an operator's DenseLoops can read float32 values. Float64 weights make sums of those
// common.
constexpr bool widens_dense_rows(int dtype, int inputs) {
  return dtype == JAGREDUCE_FLOAT64 && inputs == 2;
}

// Loops that need no masks, because every row is present and has the full width. Only cheap
// operators on floats have them.
struct DenseLoops {
  // Reduces segments of up to kChunk rows.
  void (*segments)(const Args&, const Rows&, const Segments&);
  // Folds all rows in the one order, and writes the cells.
  void (*chunk)(const Rows&, int64_t position, const void* context, void* cells);
  // Reduces lists of rows that fit one cell. These take so little time that building a Rows would
  // double it, so this reads the call's index and its one input directly. It starts at list
  // `first`, and returns the first list that it did not reduce: one that is invalid, has over
  // kLanes rows or is too near the end of the input, or else `last`.
  int64_t (*narrow_lists)(const Args&, const Index&, int64_t first, int64_t last);
};

struct ColumnLoops {
  int width;
  int context_size;
  // Creates the context of cell k from the parameters at position results[k] on. It reads no
  // per-list parameter at or past position `end`.
  void (*make_contexts)(const Args&, const int64_t* results, int64_t end, void* contexts,
                        int count);
  // Runs every pass over segments of up to kLanes rows, and writes their outputs.
  void (*short_segments)(const Args&, const Rows&, const Segments&);
  ColumnSteps steps[kMostPasses];
  DenseLoops dense{};
};

}  // namespace jagreduce::detail
