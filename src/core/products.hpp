// Computes the gradient of a weighted sum with respect to its weights. For each value, that is the
// dot product of the value's row with its list's row of the sum's gradient. No row is copied. Host
// and device.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail {

// `values` and `per_list` are contiguous matrices. Each of their rows is cut into `groups` runs of
// `span` columns, and each run gives one result.
struct Products {
  const void* values;
  const void* per_list;
  void* out;
  int dtype;  // of `values`, `per_list` and `out`: float32 or float64
  int64_t rows;
  int64_t lists;
  int64_t count;  // This is the length of `parents`.
  int64_t groups;
  int64_t span;
  PositionArray parents;
  PositionArray gather;
  Where where;

  JAGREDUCE_INLINE int64_t row_of(int64_t value) const {
    return gather.data != nullptr ? gather.at(value) : value;
  }

  // Writes the dot product for one value and group, or 0 if the value is missing or in no list.
  // Every device uses four running sums, which suit all vector widths and give the same bits
  // everywhere.
  template <class T>
  JAGREDUCE_INLINE void put(int64_t value, int64_t group) const {
    constexpr int kSums = 4;
    const int64_t row = row_of(value);
    const int64_t list = parents.at(value);
    T sums[kSums] = {};
    if (row >= 0 && row < rows && list >= 0 && list < lists && !where.excludes(value)) {
      const T* a = static_cast<const T*>(values) + (row * groups + group) * span;
      const T* b = static_cast<const T*>(per_list) + (list * groups + group) * span;
      int64_t left = span;
      for (; left >= kSums; left -= kSums, a += kSums, b += kSums) {
        for (int k = 0; k < kSums; ++k) sums[k] += a[k] * b[k];
      }
      for (int k = 0; k < left; ++k) sums[0] += a[k] * b[k];
    }
    static_cast<T*>(out)[value * groups + group] = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  }
};

}  // namespace jagreduce::detail
