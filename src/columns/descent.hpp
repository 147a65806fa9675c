// Walks down several columns that have the same list structure, one dimension at a time.
#pragma once

#include "columns/entries.hpp"

namespace jagreduce::detail::columns {

// The lists of a dimension that has been entered. They lie end to end in the entries beneath it.
struct Dimension {
  int64_t length = 0;
  Mask present{};  // which lists are not null
  Nulls nulls = Nulls::kNever;
  int64_t size = -1;    // The size of every list if all columns are regular here, and otherwise -1.
  Buffer offsets{};     // The offsets of the lists, starting at 0. They are used if `size` is -1.
  int64_t entries = 0;  // the total number of entries in the lists
};

// The bounds of the lists of the last dimension, in the form that a kernel takes. They are
// unchecked, because the kernel checks them.
struct Bounds {
  int64_t length = 0;
  Mask present{};
  Nulls nulls = Nulls::kNever;
  Buffer index{};  // offsets, or starts
  Buffer stops{};
};

// What to do with the entries that lie within the bounds of a null list.
enum class NullLists {
  // They may stay. That copies nothing, and is harmless if the list's result is null anyway.
  kMayKeepEntries,
  // The list becomes empty. A regular list instead keeps its size, and its entries become null.
  kBecomeEmpty,
  kAlwaysEmpty  // The list becomes empty, even if it is regular.
};

class Descent {
 public:
  // The cursors must be at the entries of the outermost dimension. `first_list` is the number that
  // error messages give to the first of those entries.
  Descent(Space& space, Vector<Cursor> cursors, int64_t first_list);

  // Moves every cursor from its lists down to their entries, so that entry i corresponds in all
  // columns. A list is null if it is null in any column. The first call treats each whole column as
  // one list.
  Dimension enter(NullLists nulls);

  // Like `enter`, for the last dimension. If all columns have the same bounds, those are returned
  // unchanged, and each cursor then covers the whole content.
  Bounds enter_last(NullLists nulls, bool may_wait);

  // Whether any of the next dimension's lists may be null, or hidden by a null list above it.
  [[nodiscard]] bool next_may_be_missing() const;
  // The length of every list of the next dimension, if all columns have regular lists of that one
  // length there. Otherwise -1.
  [[nodiscard]] int64_t next_size() const;

  // The number of dimensions that have been entered.
  [[nodiscard]] int depth() const { return depth_; }

  Vector<Cursor> cursors;

 private:
  // The lists at each cursor, and their common dimension, whose mask marks the lists that are null
  // in no column.
  struct Lists {
    Vector<Entries> each;
    Dimension shared;
  };

  Lists resolve_all();
  Dimension enter(Lists& lists, NullLists nulls);
  bool enter_in_place(Lists& lists);
  void enter_by_positions(Lists& lists);
  Bounds bounds_of(const Entries& lists, const Dimension& shared, NullLists nulls);
  [[nodiscard]] bool is_worth_trimming(const Lists& lists, int64_t available, bool may_wait) const;
  [[noreturn]] void refuse_unequal(size_t k, int64_t list, int64_t ours, int64_t theirs);

  Space& space_;
  int64_t first_list_;
  int depth_ = 0;
};

// Returns the offsets of a dimension's lists, and computes them if the lists are regular.
Buffer offsets_of(Space& space, const Dimension& dimension);

// Like offsets_of, but the offsets are int64 and are checked to ascend, so that a step can trust
// them.
const int64_t* checked_offsets_of(Space& space, const Dimension& dimension);

}  // namespace jagreduce::detail::columns
