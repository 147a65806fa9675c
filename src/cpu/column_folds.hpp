// One thread's folds of many columns side by side, in the one order.
#pragma once

#include "cpu/row_loader.hpp"

namespace jagreduce::detail::cpu {

// The items that are reduced together: a list's rows, or across lists a group's lists.
struct Segment {
  int64_t start;
  int64_t stop;
  int64_t result;  // of its first column
  int64_t width;
};

// The results of a segment's chunks. Each is a run of cells, as wide as its widest item.
struct Partials {
  std::vector<int64_t> offsets;  // in cells
  Room cells;

  [[nodiscard]] int64_t count() const { return std::ssize(offsets) - 1; }
};

// Some columns of one chunk, in one pass. The contexts and cells are those of the first column.
struct ChunkTask {
  const ColumnSteps& steps;
  int64_t first;  // item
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
  // A cell's outputs are written whole, so those after a segment's may be overwritten, up to result
  // `end`. Segments must therefore be completed in order.
  ColumnFolder(const Job& job, const ColumnLoops& loops, int64_t end);

  // Reduces whole segments from `first` on, in one call of the operator, and returns the next. It
  // stops at one that is bad, long, wide or near the end, so it may take none. `first_results` says
  // where the results of each group begin, and is null for the lists of rows.
  int64_t reduce_batch(const Index& segments, const int64_t* first_results, int64_t first,
                       int64_t last);

  // The cells must have been cleared, or for a sequential pass hold the chunks before.
  void fold_values(const ChunkTask& task);
  void fold_partials(const ChunkTask& task, Partials& partials);

  // For all `count` cells of one segment.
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
  bool has_dense_loops_;    // The operator has them, and they can read this call's inputs.
  bool expects_full_rows_;  // No mask is given, and no missing row has been met so far.
  int window_width_;
  RowLoader loader_;
  Room lanes_;  // of one window of a chunk
  // These describe a batch: its runs of items, and its Segments.
  ItemRange ranges_[kChunk + 1];
  ItemRange* last_range_ = nullptr;
  int32_t bounds_[kChunk + 1];
  int64_t results_[kChunk + 1];
};

}  // namespace jagreduce::detail::cpu
