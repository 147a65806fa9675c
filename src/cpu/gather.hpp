// The loop that copies rows in the order of an index, checking each entry of the index as it goes.
#pragma once

#include <cstring>

#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {

// Whether 0 <= entry < limit.
template <class Entry>
bool is_below(Entry entry, uint64_t limit) {
  return static_cast<uint64_t>(int64_t{entry}) < limit;
}

// The array that a gather reads. A row of a flat column is a single value.
struct GatherSource {
  const char* data;
  uint64_t rows;
  int64_t stride;  // The distance between rows, in bytes.
  int64_t row_bytes;
};

// Copies row entries[i] of `from` to row i of `to`, for each i in [0, count). Returns the first i
// whose entry is out of range, or else `count`. kBytes is the size of a row, or 0 if that is not
// known at compile time. Before it copies the tuning::kGatherStep rows from i on, it calls
// prefetch_for(i), because only the caller knows whether the entries are likely to ascend.
template <int kBytes, class Entry, class Prefetch>
JAGREDUCE_INLINE int64_t gather_rows(const GatherSource from, const Entry* entries, int64_t count,
                                     char* to, Prefetch prefetch_for) {
  const int64_t bytes = kBytes > 0 ? kBytes : from.row_bytes;
  const auto copy = [=](int64_t i) {
    const Entry entry = entries[i];
    if (!is_below(entry, from.rows)) return false;
    std::memcpy(to + i * bytes, from.data + int64_t{entry} * from.stride, bytes);
    return true;
  };
  int64_t i = 0;
  for (; i + tuning::kGatherStep <= count; i += tuning::kGatherStep) {
    prefetch_for(i);
#pragma GCC unroll 8
    for (int k = 0; k < tuning::kGatherStep; ++k) {
      if (!copy(i + k)) return i + k;
    }
  }
  while (i < count && copy(i)) ++i;
  return i;
}

}  // namespace jagreduce::detail::cpu
