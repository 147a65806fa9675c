// The loader for columns. Whatever the layout, it gives an operator's loops a pointer to each row:
// to the row itself where they can read that, and else to a copy in the operator's type.
//
// An "item" is what the one order counts: a value's row, or across lists a whole list.
#pragma once

#include <span>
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
  int width;  // It is at most tuning::kWidestWindow.
};

// Consecutive items.
struct ItemRange {
  int64_t first;
  int count;
};

class RowLoader {
 public:
  RowLoader(const Job& job, int cell_width);

  // The window's columns of up to kChunk items in all. They last until the next call.
  const Rows& load(std::span<const ItemRange> ranges, const Window& window) {
    rows_.has_narrow_values = false;
    return load_pointers(ranges, window);
  }

  // The same for the DenseLoops, which need no pointers to rows that lie evenly apart.
  const Rows& load_dense(std::span<const ItemRange> ranges, const Window& window);

  // Whether the last call has met a row that a mask or a gather leaves out.
  [[nodiscard]] bool has_missing() const { return has_missing_; }
  // Whether `load`, or else `load_dense`, copies the values, so that its callers should ask for few
  // at a time.
  [[nodiscard]] bool copies(bool is_dense) const { return copies_ && !(is_dense && can_widen_); }
  // Whether every item is present and has all `width` columns. None of them may have more.
  [[nodiscard]] bool are_full(const ItemRange& range, int64_t width) const;

  [[nodiscard]] int64_t width_of_list(int64_t list) const {
    const Span span = job_.index.span_of(list);
    return (span.stop - span.start) * job_.args.columns;
  }

 private:
  static constexpr int kMost = kChunk + 2 * Rows::kPadding;

  // One input as it is stored, or the mask. Of the row at some place, the loops read `length`
  // elements from number place * stride + first on, and then some padding.
  struct Source {
    const char* data;
    int size;  // of an element
    int64_t elements;
    const int64_t* places;
    int64_t stride;
    int64_t first;
    int length;
    int padding;

    // Past this, the loops would read outside the input.
    [[nodiscard]] int64_t last_safe_place() const {
      const int64_t room = elements - first - length - padding;
      return room < 0 ? -1 : room / stride;
    }
  };

  // What the loops get for one input, or for the mask.
  struct Loaded {
    const void* rows[kMost];
    Room room;
  };

  const Rows& load_pointers(std::span<const ItemRange> ranges, const Window& window);
  [[nodiscard]] bool converts(int k) const {
    return job_.args.input_dtypes[k] != job_.kernel->op->dtype &&
           (k > 0 || !rows_.has_narrow_values);
  }
  void locate_values(const ItemRange& range);
  void locate_lists(const ItemRange& range);
  Source source_of(int k);
  void point_in_place(const Source& source, Loaded& loaded);
  bool point_at_run(int k, const ItemRange& range);
  void convert_rows(int k, const Source& source);
  void copy_by_elements(int k);

  const Job& job_;
  const int cell_width_;
  const bool is_across_;
  bool lists_are_runs_ = true;  // Across lists, each list is one run of every input and the mask.
  // A cell can straddle two weights per sample, so they have to be expanded to one for each column.
  bool splits_cells_;
  bool copies_;
  bool can_widen_;  // The DenseLoops can do the only conversion that the call needs.
  bool has_missing_ = false;
  Window window_{};
  Rows rows_{};
  int64_t items_[kMost];
  // Where each item is stored, or -1 if it is missing. That is its row, or across lists the number
  // of the window's first element among the columns of all values.
  int64_t places_[kMost];
  int32_t widths_[kMost];
  int32_t shared_[tuning::kWidestWindow];
  Loaded loaded_[kMostInputs + 1];
};

}  // namespace jagreduce::detail::cpu
