// One thread's folds of many columns side by side, in the one order.
#pragma once

#include "cpu/across.hpp"
#include "cpu/quads.hpp"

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

  // Takes a segment of up to kLanes items. It is reduced with others, by `flush` at the latest.
  JAGREDUCE_INLINE void add_short(const Segment& segment) {
    const int length = static_cast<int>(segment.stop - segment.start);
    for (int64_t column = 0; column < segment.width; column += window_width_) {
      if (waiting_ > cells_in_room_ - window_cells_ ||
          quads_.size() > Quads::kCapacity - kLanes / Quad::kRows)
        flush();
      const Window window = window_at(column, segment.width);
      for (int at = 0; at < length; at += Quad::kRows) {
        quads_.add(segment.start + at, lesser(length - at, Quad::kRows), 1, at, window, waiting_,
                   waiting_);
      }
      for (int c = 0; c < window.width; c += loops_.width)
        results_[waiting_++] = segment.result + column + c;
    }
  }
  void flush();

  // Reduces as many lists from `first` on as the PlainRowLoops take, and returns the next.
  int64_t reduce_plain_lists(int64_t first, int64_t last);
  [[nodiscard]] bool has_plain_rows() const {
    return loops_.plain_rows.lists != nullptr && quads_.plain_rows() > 0;
  }

  // The same for groups, across lists.
  int64_t reduce_plain_groups(const AcrossPlan& plan, int64_t first, int64_t last);
  [[nodiscard]] bool has_ragged_rows() const {
    return loops_.plain_rows.ragged_groups != nullptr && quads_.has_ragged_rows();
  }

  // The cells must have been cleared, or for a sequential pass hold the chunks before.
  void fold_values(const ChunkTask& task);
  void fold_partials(const ChunkTask& task, Partials& partials);

  // For all `count` cells of one segment.
  void make_contexts(int64_t first_result, char* contexts, int64_t count);
  void complete(const ColumnSteps& steps, int64_t first_result, const char* cells, char* contexts,
                int64_t count);

 private:
  static constexpr int kMostCells = 512;

  [[nodiscard]] Window window_at(int64_t column, int64_t end) const {
    return {column, static_cast<int>(lesser<int64_t>(window_width_, end - column))};
  }
  int list_results(int64_t first_result, int64_t first_cell, int64_t cells);
  void complete_listed(const ColumnSteps& steps, const char* cells, char* contexts, int count);
  void combine_lanes(const ColumnSteps& steps, const char* contexts, int count, uint32_t used);
  template <class WidthOf, class Take>
  void fold_chunk(const ChunkTask& task, bool is_ragged, WidthOf width_of, Take take);

  const Job& job_;
  const ColumnLoops& loops_;
  int64_t end_;
  int window_cells_;
  int window_width_;
  int cells_in_room_;
  Quads quads_;
  Room cells_;  // of the waiting segments, or the lanes of a chunk
  Room contexts_;
  int waiting_ = 0;            // cells
  int64_t refused_until_ = 0;  // the groups before this one were described in vain
  int64_t results_[kMostCells];
};

}  // namespace jagreduce::detail::cpu
