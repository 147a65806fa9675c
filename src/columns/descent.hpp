// Goes down through columns that have the same lists, one dimension at a time.
#pragma once

#include "columns/entries.hpp"

namespace jagreduce::detail::columns {

// One dimension that has been entered, with its lists as they lie in the entries beneath it.
struct Dimension {
  int64_t length = 0;
  Mask present{};  // which lists are not null
  Nulls nulls = Nulls::kNever;
  int64_t size = -1;    // of every list, if the types of all columns say so
  Buffer offsets{};     // otherwise these, which begin at 0
  int64_t entries = 0;  // beneath all the lists
};

// The lists of the last dimension as a kernel takes them. The kernel checks them.
struct Bounds {
  int64_t length = 0;
  Mask present{};
  Nulls nulls = Nulls::kNever;
  Buffer index{};  // offsets, or starts
  Buffer stops{};
};

// What becomes of the entries that a null list covers.
enum class NullLists {
  kMayKeepEntries,  // which is harmless where the list's result is null anyway, and copies nothing
  kBecomeEmpty,     // but a regular one keeps its size, and its entries become null
  kVanish           // as the last, but even a regular one has no entries
};

class Descent {
 public:
  // The cursors are at the entries of the outermost dimension. `first_list` is what messages call
  // the first of those.
  Descent(Space& space, Vector<Cursor> cursors, int64_t first_list);

  // Enters the lists at the cursors, which then stand at the entries of those lists, in step with
  // each other. A list is null if it is null in any column. The first call enters the columns
  // themselves, as one list.
  Dimension enter(NullLists nulls);

  // The same for the last dimension. Where the columns share their lists' bounds, those stay as
  // they are, and the cursors stand at all of the content.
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
  // The lists at each cursor, and which are null in none.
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

// The offsets of a dimension's lists, also where they are regular.
Buffer offsets_of(Space& space, const Dimension& dimension);

// The same as int64, and checked to ascend, so that a step can trust them.
const int64_t* checked_offsets_of(Space& space, const Dimension& dimension);

}  // namespace jagreduce::detail::columns
