// Reads an index of any kind and integer width, and defines which of its entries are invalid.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail {

// Returns the first position in [low, high) where `holds` is true, or `high`, by binary search. The
// result is in that range even if `holds` is not monotonic.
template <class Predicate>
JAGREDUCE_INLINE int64_t first_true(int64_t low, int64_t high, Predicate holds) {
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// Internal kinds of index, in addition to those of jagreduce.h. kGroups is offsets into the lists,
// so its `values` is the number of lists.
inline constexpr int kGroups = 100;
inline constexpr int kGather = 101;  // only in an IndexError

struct Index {
  const void* data;  // offsets, parents, starts or lengths
  const void* stops;
  int64_t lists;
  int64_t values;
  int32_t kind;
  int32_t dtype;

  JAGREDUCE_INLINE int64_t at(int64_t i) const { return read_entry(data, dtype, i); }
  JAGREDUCE_INLINE int64_t stop_at(int64_t i) const { return read_entry(stops, dtype, i); }

  // Returns the unchecked bounds of a list. The index must be offsets, or starts and stops.
  JAGREDUCE_INLINE Span span_of(int64_t list) const;

  JAGREDUCE_INLINE bool by_parents() const {
    return kind == JAGREDUCE_PARENTS || kind == JAGREDUCE_ASCENDING_PARENTS;
  }
  JAGREDUCE_INLINE int64_t entries() const {
    return by_parents() ? values : lists + (kind == JAGREDUCE_OFFSETS || kind == kGroups ? 1 : 0);
  }
  JAGREDUCE_INLINE bool within_values(int64_t bound) const { return bound >= 0 && bound <= values; }
  JAGREDUCE_INLINE bool is_list(int64_t start, int64_t stop) const {
    return start == stop || (start >= 0 && start < stop && stop <= values);
  }
};

// Calls visit(starts, stops) with typed pointers to the bounds of list `first`. The index must be
// offsets, or starts and stops.
template <class Visit>
JAGREDUCE_INLINE void with_bounds(const Index& index, int64_t first, Visit visit) {
  const bool has_stops = index.kind == JAGREDUCE_STARTS_STOPS;
  const void* stops = has_stops ? index.stops : index.data;
  const int64_t first_stop = has_stops ? first : first + 1;
  if (index.dtype == JAGREDUCE_INT64) {
    visit(static_cast<const int64_t*>(index.data) + first,
          static_cast<const int64_t*>(stops) + first_stop);
  } else if (index.dtype == JAGREDUCE_INT32) {
    visit(static_cast<const int32_t*>(index.data) + first,
          static_cast<const int32_t*>(stops) + first_stop);
  } else {
    visit(static_cast<const uint32_t*>(index.data) + first,
          static_cast<const uint32_t*>(stops) + first_stop);
  }
}

JAGREDUCE_INLINE Span Index::span_of(int64_t list) const {
  Span span{list, 0, 0};
  with_bounds(*this, list, [&](const auto* starts, const auto* stops) {
    span = {list, *starts, *stops};
  });
  return span;
}

enum class Fault : int32_t { kNone, kOutOfRange, kFalls, kStopOutOfRange, kStopBeforeStart };

// What a jagreduce_status holds.
struct IndexError {
  Fault fault;
  int32_t kind;
  int64_t position;
  int64_t value;
  int64_t bound;  // the limit or the neighbouring entry that `value` violates
};
static_assert(sizeof(IndexError) <= sizeof(jagreduce_status));

// Checks entry i of the gather. An entry past the last row is an error, unless `where` excludes its
// value.
JAGREDUCE_INLINE IndexError inspect_gather(const Args& args, int64_t i) {
  const int64_t entry = args.gather.at(i);
  if (entry < args.gather.rows || args.where.excludes(i)) return {};
  return {Fault::kOutOfRange, kGather, i, entry, args.gather.rows};
}

// Returns the error of entry `i`, or Fault::kNone. For offsets, call this only if the index is
// known to be bad: offsets that are all equal are valid whatever their value, which a single entry
// cannot show. Unless parents are declared ascending, the parent of a value that `where` excludes
// may be anything.
JAGREDUCE_INLINE IndexError inspect(const Index& index, int64_t i, const Where& where = {}) {
  const int64_t value = index.at(i);
  const int64_t limit = index.by_parents() ? index.lists - 1 : index.values;
  const IndexError fine{};
  if (index.kind == JAGREDUCE_STARTS_STOPS && value == index.stop_at(i)) return fine;
  if (index.kind == JAGREDUCE_PARENTS && where.excludes(i)) return fine;
  if (value < 0 || value > limit) return {Fault::kOutOfRange, index.kind, i, value, limit};
  if (index.kind == JAGREDUCE_STARTS_STOPS) {
    const int64_t stop = index.stop_at(i);
    if (stop < value) return {Fault::kStopBeforeStart, index.kind, i, stop, value};
    if (stop > limit) return {Fault::kStopOutOfRange, index.kind, i, stop, limit};
  } else if (index.kind != JAGREDUCE_PARENTS && i > 0 && value < index.at(i - 1)) {
    return {Fault::kFalls, index.kind, i, value, index.at(i - 1)};
  }
  return fine;
}

}  // namespace jagreduce::detail
