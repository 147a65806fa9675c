// The loader for columns. It describes rows as quads, whatever the layout, and hands them to an
// operator: in place where that can read them, and else as a staged copy.
#pragma once

#include <optional>
#include <vector>

#include "core/job.hpp"
#include "cpu/loops/column_steps.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {

// Room for cells, contexts or staged values, which vectors need aligned. It only grows.
class Room {
 public:
  char* reserve(int64_t bytes) {
    if (bytes > std::ssize(lines_) * kLine) lines_.resize(ceil_div(bytes, kLine));
    return data();
  }
  char* data() { return reinterpret_cast<char*>(lines_.data()); }

 private:
  static constexpr int kLine = 64;
  struct alignas(kLine) Line {
    char bytes[kLine];
  };
  std::vector<Line> lines_;
};

// A run of columns that is folded at once.
struct Window {
  int64_t column;
  int width;
};

// An "item" is what the one order counts: a value's row, or across lists a whole list.
class Quads {
 public:
  static constexpr int kCapacity = 128;

  Quads(const Job& job, const ColumnLoops& loops);

  [[nodiscard]] int size() const { return size_; }
  void clear() {
    size_ = 0;
    farthest_ = 0;
  }

  [[nodiscard]] int64_t width_of_list(int64_t list) const {
    const Span span = index_.span_of(list);
    return (span.stop - span.start) * columns_;
  }

  // Adds `count` items, `step` apart from `first` on. The caller says where they go.
  JAGREDUCE_INLINE void add(int64_t first, int count, int step, int64_t position,
                            const Window& window, int cell, int context) {
    Quad& quad = quads_[size_++];
    quad.column = is_across_ ? 0 : window.column;
    quad.position = position;
    quad.position_step = step;
    quad.cell = cell;
    quad.context = context;
    int widest = window.width;
    int64_t farthest = first + (count - 1) * step;
    if (is_plain_) {
#pragma GCC unroll 4
      for (int n = 0; n < Quad::kRows; ++n) {
        const int wanted = (n - count) >> 31;
        quad.rows[n] = first + (n * step & wanted);
        quad.widths[n] = window.width & wanted;
      }
    } else {
      widest = 0;
      farthest = 0;
#pragma GCC unroll 4
      for (int n = 0; n < Quad::kRows; ++n) {
        const auto [row, width] = locate(first + lesser(n, count - 1) * step, window);
        quad.rows[n] = row;
        quad.widths[n] = n < count ? width : 0;
        widest = greater(widest, width);
        farthest = greater(farthest, row);
      }
    }
    quad.widest = widest;
    farthest_ = greater(farthest_, farthest);
  }

  // The rows that will be folded next lie about `items_ahead` items on.
  void fold(const ColumnSteps& steps, const void* contexts, void* cells, int items_ahead);

  // How many rows from the first the PlainRowLoops can read, and where.
  [[nodiscard]] int64_t plain_rows() const { return is_plain_ ? safe_rows_ : 0; }
  [[nodiscard]] int64_t bytes_per_item() const { return bytes_per_item_; }
  const QuadSource& in_place(int items_ahead) {
    in_place_.prefetch_bytes =
        greater<int64_t>(items_ahead * bytes_per_item_, tuning::kPrefetchBytes);
    return in_place_;
  }

  // Where the PlainRowLoops find these items, if they can read them. Across lists that is so where
  // the lists lie end to end and all are `width` wide, which none of them may exceed.
  [[nodiscard]] std::optional<QuadSource> as_plain_rows(int64_t first, int count, int64_t width);

  // Describes up to kChunk lists, and returns whether the PlainRowLoops can read them.
  [[nodiscard]] bool as_ragged_rows(int64_t first, int count, RaggedRows& rows) const;
  [[nodiscard]] bool has_ragged_rows() const {
    return is_across_ && safe_rows_ > 0 && !job_.args.converts && in_place_.present == nullptr;
  }

 private:
  struct Place {
    int64_t row;
    int width;
  };

  // Across lists, a row is the number of the window's first element among all values' columns.
  [[nodiscard]] JAGREDUCE_INLINE Place locate(int64_t item, const Window& window) const {
    if (!is_across_) {
      const int64_t row = job_.args.row_of(item);
      return {greater<int64_t>(row, 0), row < 0 ? 0 : window.width};
    }
    const Span span = index_.span_of(item);
    const int64_t left = greater<int64_t>((span.stop - span.start) * columns_ - window.column, 0);
    // An empty list may start anywhere.
    const int64_t start = span.start & -int64_t{left > 0};
    return {(start * columns_ + window.column) & -int64_t{left > 0},
            static_cast<int>(lesser<int64_t>(left, window.width))};
  }

  void fold_staged(const ColumnSteps& steps, const void* contexts, void* cells);

  const Job& job_;
  const Index index_;
  const int64_t columns_;
  const bool is_across_;
  const bool is_plain_;  // item i is row i
  QuadSource in_place_{};
  int64_t safe_rows_ = 0;  // a quad can be read in place if its rows are all below this
  int64_t bytes_per_item_ = 0;
  int64_t farthest_ = 0;
  int size_ = 0;
  Quad quads_[kCapacity];
  Room staged_;
};

}  // namespace jagreduce::detail::cpu
