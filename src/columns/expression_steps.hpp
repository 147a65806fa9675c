// The loop bodies, like those in steps.hpp, that only expressions use.
#pragma once

#include "columns/readers.hpp"
#include "engine/inputs.hpp"

namespace jagreduce::detail::columns {

// What an error message needs to know about one list, whose bounds may be invalid.
struct ListFacts {
  int64_t place;   // The list's position in its node, or Part::kNull or Part::kOutside.
  int64_t entry;   // The list's start or, for Part::kOutside, the index entry that is out of range.
  int64_t end;     // The list's stop or size, whichever the node stores.
  int64_t length;  // The list's length, or a negative number if its bounds are bad.
};

JAGREDUCE_INLINE ListFacts facts_of_list(const ListReader& lists, int64_t i) {
  const int64_t place = lists.present.present(i) ? lists.part.at(i) : Part::kNull;
  if (place == Part::kNull) return {place, 0, 0, 0};
  if (place < 0) return {place, integer_at(lists.part.positions, i), 0, -1};
  if (lists.kind == JAGREDUCE_COLUMN_REGULAR) return {place, 0, 0, lists.size};
  const int64_t start = integer_at(lists.starts, place);
  const int64_t end = lists.kind == JAGREDUCE_COLUMN_OFFSETS ? integer_at(lists.starts, place + 1)
                                                             : integer_at(lists.ends, place);
  const int64_t stop = lists.kind == JAGREDUCE_COLUMN_STARTS_SIZES ? scalar::add(start, end) : end;
  const bool is_sound = start == stop || (start >= 0 && start < stop && stop <= lists.available);
  return {place, start, end, is_sound ? stop - start : -1};
}

struct DescribeList {
  ListReader lists;
  int64_t list;
  ListFacts* out;

  JAGREDUCE_INLINE void operator()(int64_t /*i*/) const { *out = facts_of_list(lists, list); }
};

// Reports the valid, non-null lists whose length differs from `length`.
struct FindOtherLength {
  ListReader lists;
  int64_t length;
  Flag found;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const ListFacts own = facts_of_list(lists, i);
    if (own.place >= 0 && own.length >= 0 && own.length != length) found.set(i);
  }
};

struct WidenHalves {
  const uint16_t* halves;
  int dtype;
  float* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    out[i] = from_half(load<uint16_t>(halves, i), dtype);
  }
};

}  // namespace jagreduce::detail::columns
