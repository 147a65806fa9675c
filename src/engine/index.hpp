// An index of any kind and width, and the one statement of what makes an entry bad.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail {

// The first position in [low, high) where `holds` is true, or `high`. It ends, in range, even if
// `holds` is not monotonic.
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

// Further kinds, beside those of jagreduce.h. Groups are offsets whose "values" are lists.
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

  // By offsets, or by starts and stops. It is not checked.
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
  int64_t bound;  // the limit or the neighbour that `value` offends
};
static_assert(sizeof(IndexError) <= sizeof(jagreduce_status));

// A gather's entry is bad if it is past the rows, unless `where` excludes its value.
JAGREDUCE_INLINE IndexError inspect_gather(const Args& args, int64_t i) {
  const int64_t entry = args.gather.at(i);
  if (entry < args.gather.rows || args.where.excludes(i)) return {};
  return {Fault::kOutOfRange, kGather, i, entry, args.gather.rows};
}

// Judges entry `i` of an index that is known to be bad. Offsets that are all equal are valid
// whatever their number, and a single entry cannot show that. Unless parents are declared
// ascending, the parent of a value that `where` excludes may be anything.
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
