// Loads rows for the column loops. Whatever the input's layout, it gives the loops a pointer to
// each row: to the stored row if they can read it directly, and otherwise to a copy in the
// operator's type.
//
// An "item" is the unit that is folded: one value's row or, in a reduction across lists, a whole
// list.
#pragma once

#include <span>
#include <vector>

#include "core/job.hpp"
#include "cpu/loops/column_steps.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {

// A scratch buffer for cells, contexts or staged values, aligned for SIMD access. It never shrinks.
class ScratchBuffer {
 public:
  char* reserve(int64_t bytes) {
    if (bytes > std::ssize(lines_) * kCacheLine) lines_.resize(ceil_div(bytes, kCacheLine));
    return data();
  }
  char* data() { return reinterpret_cast<char*>(lines_.data()); }

 private:
  struct alignas(kCacheLine) Line {
    char bytes[kCacheLine];
  };
  std::vector<Line> lines_;
};

// A run of columns that is folded at once.
struct Window {
  int64_t column;
  int width;  // The number of columns, at most tuning::kWidestWindow.
};

// Consecutive items.
struct ItemRange {
  int64_t first;
  int count;
};

class RowLoader {
 public:
  RowLoader(const Job& job, int cell_width);

  // Loads the window's columns of the items in `ranges`, which may number up to kChunk in all. The
  // result is valid until the next call.
  const Rows& load(std::span<const ItemRange> ranges, const Window& window) {
    rows_.has_narrow_values = false;
    return load_pointers(ranges, window);
  }

  // Like `load`, but for the DenseLoops. Evenly spaced rows are described by a stride and not by an
  // array of pointers.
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

  // Describes how one input, or the mask, is stored. For the row at `place`, the loops read
  // `length` elements from element place * stride + first on, and then `padding` more.
  struct Source {
    const char* data;
    int size;  // The size of an element in bytes.
    int64_t elements;
    const int64_t* places;
    int64_t stride;
    int64_t first;
    int length;
    int padding;

    // Returns the last place whose row the loops can read without leaving the input, or -1.
    [[nodiscard]] int64_t last_safe_place() const {
      const int64_t room = elements - first - length - padding;
      return room < 0 ? -1 : room / stride;
    }
  };

  // The row pointers of one input or of the mask, and the buffer for any rows that were copied.
  struct Loaded {
    const void* rows[kMost];
    ScratchBuffer room;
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
  // Across lists: whether each list is contiguous in every input and in the mask.
  bool lists_are_runs_ = true;
  // Whether the columns of one cell may need different per-sample weights. If so, the weights are
  // copied out to one per column.
  bool splits_cells_;
  bool copies_;
  bool can_widen_;  // The DenseLoops can do the only conversion that the call needs.
  bool has_missing_ = false;
  Window window_{};
  Rows rows_{};
  int64_t items_[kMost];
  // Where each item is stored, or -1 if it is missing. For rows, this is the row's number. Across
  // lists, it is value * columns + column for the list's first element in the window.
  int64_t places_[kMost];
  int32_t widths_[kMost];
  int32_t shared_[tuning::kWidestWindow];
  Loaded loaded_[kMostInputs + 1];
};

}  // namespace jagreduce::detail::cpu
