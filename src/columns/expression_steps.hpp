// The steps, as in steps.hpp, that only expressions take.
#pragma once

#include "columns/readers.hpp"
#include "engine/inputs.hpp"

namespace jagreduce::detail::columns {

// What a message about one list needs, whether or not the list is sound.
struct ListFacts {
  int64_t place;   // This is its place in its node, or Part::kNull or Part::kOutside.
  int64_t entry;   // This is its start, or the index entry that is outside the node.
  int64_t end;     // This is its stop or its size, as it is stored.
  int64_t length;  // This is negative if its bounds are bad.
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

// Reports the lists that are not null and have another length than this.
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

// A sum of weights, and the sum of their squares.
struct WeightSums {
  double values;
  double variances;
};

// Adds a window of a histogram's entries to the sums of their sections. The entries have been
// sorted stably by bin, so those of one bin and section lie together, and in their order. Each call
// takes one column of the weights of one such run.
struct SumSections {
  const uint32_t* bins;
  const uint32_t* order;  // This is the place that each entry had in the window.
  int64_t count;
  int64_t first_entry;     // The window begins with this entry.
  const int64_t* offsets;  // These are of each list's entries, or null if each list has one.
  int64_t lists;
  int64_t section_lists;
  int64_t bin_count;
  int64_t width;
  const double* weights;  // Each entry has `width` of them, or else one factor for its row.
  const int64_t* row_starts;
  const void* rows;
  int rows_dtype;
  WeightSums* sums;  // These are by section, by bin and by column.

  JAGREDUCE_INLINE int64_t first_place_of(int64_t section) const {
    const int64_t list = lesser(section * section_lists, lists);
    const int64_t entry = (offsets != nullptr ? offsets[list] : list) - first_entry;
    return lesser(greater<int64_t>(entry, 0), count);
  }

  JAGREDUCE_INLINE double weight(int64_t place, int64_t column) const {
    if (rows == nullptr) return weights[place * width + column];
    const int64_t at = row_starts[place] + column;
    if (rows_dtype == JAGREDUCE_FLOAT64)
      return static_cast<const double*>(rows)[at] * weights[place];
    return static_cast<const float*>(rows)[at] * static_cast<float>(weights[place]);
  }

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const int64_t bin = i / width % bin_count;
    const int64_t from = first_place_of(i / width / bin_count);
    const int64_t to = first_place_of(i / width / bin_count + 1);
    if (from == to) return;
    const auto find = [&](int64_t place, int64_t low, int64_t high) {
      return first_true(low, high, [&](int64_t k) {
        return bins[k] > bin || (bins[k] == bin && order[k] >= place);
      });
    };
    const int64_t first = find(from, 0, count);
    const int64_t end = find(to, first, lesser(first + (to - from), count));
    WeightSums own = sums[i];
    // A batch of weights is requested before the first is added, which hides the latency of memory.
    constexpr int kBatch = 8;
    for (int64_t k = first; k < end; k += kBatch) {
      double batch[kBatch];
      for (int j = 0; j < kBatch; ++j) batch[j] = weight(order[lesser(k + j, end - 1)], i % width);
      for (int j = 0; j < kBatch; ++j) {
        if (k + j < end) own = {own.values + batch[j], own.variances + batch[j] * batch[j]};
      }
    }
    sums[i] = own;
  }
};

// Adds up the sections of each bin and column, in their order.
struct AddSections {
  const WeightSums* sums;
  int64_t sections;
  int64_t size;  // Each section has so many sums.
  double* values;
  double* variances;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    constexpr int kBatch = 16;
    WeightSums total{0, 0};
    for (int64_t k = 0; k < sections; k += kBatch) {
      WeightSums batch[kBatch];
      for (int j = 0; j < kBatch; ++j) batch[j] = sums[lesser(k + j, sections - 1) * size + i];
      for (int j = 0; j < kBatch; ++j) {
        if (k + j < sections)
          total = {total.values + batch[j].values, total.variances + batch[j].variances};
      }
    }
    values[i] = total.values;
    variances[i] = total.variances;
  }
};

}  // namespace jagreduce::detail::columns
