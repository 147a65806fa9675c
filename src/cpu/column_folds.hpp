// Folds many columns side by side on one thread, in the one order. Reductions of rows and
// reductions across lists both use this.
#pragma once

#include "cpu/row_loader.hpp"

namespace jagreduce::detail::cpu {

// The items that are reduced together: a list's rows, or across lists a group's lists.
struct Segment {
  int64_t start;
  int64_t stop;
  int64_t result;  // The position of the first column's result in the outputs.
  int64_t width;
};

// The partial results of a segment's chunks. Each chunk has enough cells for its widest item.
struct Partials {
  std::vector<int64_t> offsets;  // Where each chunk's result begins, counted in cells.
  ScratchBuffer cells;

  [[nodiscard]] int64_t count() const { return std::ssize(offsets) - 1; }
};

// The work of folding the columns [first_column, last_column) of one chunk, in one pass. `contexts`
// and `cells` point at the entries for `first_column`.
struct ChunkTask {
  const ColumnSteps& steps;
  int64_t first;  // The number of the chunk's first item.
  int count;
  int64_t position;
  int64_t first_column;
  int64_t last_column;
  const char* contexts;
  char* cells;
  int64_t segment_width = 0;
};

class ColumnFolder {
 public:
  // A cell always writes the outputs of all its columns, so finishing a segment may overwrite the
  // results after it, though none from position `end` on. Segments must therefore be completed in
  // order.
  ColumnFolder(const Job& job, const ColumnLoops& loops, int64_t end);

  // Reduces whole segments from `first` on, in one call of the operator, and returns the first
  // segment that it did not reduce. It stops at a segment that is invalid, too long, too wide or
  // too near the end, so it may return `first`. Across lists, `first_results` says where each
  // group's results begin. For lists of rows it is null.
  int64_t reduce_batch(const Index& segments, const int64_t* first_results, int64_t first,
                       int64_t last);

  // These fold a chunk of values, or of partial results, into the task's cells. The cells must have
  // been cleared or, in a sequential pass, hold the result of the earlier chunks.
  void fold_values(const ChunkTask& task);
  void fold_partials(const ChunkTask& task, Partials& partials);

  // These create the contexts, and complete a pass, for all `count` cells of one segment.
  void make_contexts(int64_t first_result, char* contexts, int64_t count);
  void complete(const ColumnSteps& steps, int64_t first_result, const char* cells, char* contexts,
                int64_t count);

 private:
  static constexpr int kMostCells = 512;

  int collect_items(const Index& segments, int64_t first, int most, int longest, int most_items);
  int list_results(int64_t first_result, int64_t first_cell, int64_t cells);
  void complete_listed(const ColumnSteps& steps, const char* cells, char* contexts, int count);
  void combine_lanes(const ColumnSteps& steps, const char* contexts, int count, uint32_t used);
  template <class WidthOf, class Take>
  void fold_chunk(const ChunkTask& task, bool is_ragged, WidthOf width_of, Take take);

  const Job& job_;
  const ColumnLoops& loops_;
  int64_t end_;
  bool has_dense_loops_;    // Whether the operator has DenseLoops that can read this call's inputs.
  bool expects_full_rows_;  // No mask is given, and no missing row has been met so far.
  int window_width_;
  RowLoader loader_;
  ScratchBuffer lanes_;  // The accumulators of all lanes, for one window of a chunk.
  // The current batch: its runs of consecutive items, and the two arrays of its Segments.
  ItemRange ranges_[kChunk + 1];
  ItemRange* last_range_ = nullptr;
  int32_t bounds_[kChunk + 1];
  int64_t results_[kChunk + 1];
};

}  // namespace jagreduce::detail::cpu
