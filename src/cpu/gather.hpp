// The loop that copies rows in the order of an index, checking each entry of the index as it goes.
#pragma once

#include <cstring>

#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {

// Whether 0 <= entry < limit.
template <class Entry>
bool is_in_range(Entry entry, uint64_t limit) {
  return static_cast<uint64_t>(int64_t{entry}) < limit;
}

// The array that a gather reads. A row of a flat column is a single value.
struct GatherSource {
  const char* data;
  uint64_t rows;
  int64_t stride;  // The distance between rows, in bytes.
  int64_t row_bytes;
};

// Copies row entries[i] of `from` to row i of `to`, whose rows lie end to end, for each i in
// [0, count). Returns the first i whose entry is out of range, or else `count`. A positive kBytes
// must equal from.row_bytes, and lets the compiler inline the copies; 0 serves any size.
//
// The caller chooses what to prefetch. Rows are copied in steps of tuning::kGatherStep, and
// prefetch_for is called before each full step, with the position of the step's first entry.
template <int kBytes, class Entry, class Prefetch>
JAGREDUCE_INLINE int64_t gather_rows(const GatherSource from, const Entry* entries, int64_t count,
                                     char* to, Prefetch prefetch_for) {
  const int64_t bytes = kBytes > 0 ? kBytes : from.row_bytes;
  const auto copy = [=](int64_t i) {
    const Entry entry = entries[i];
    if (!is_in_range(entry, from.rows)) return false;
    std::memcpy(to + i * bytes, from.data + int64_t{entry} * from.stride, bytes);
    return true;
  };
  int64_t i = 0;
  for (; i + tuning::kGatherStep <= count; i += tuning::kGatherStep) {
    prefetch_for(i);
#pragma GCC unroll 16
    for (int k = 0; k < tuning::kGatherStep; ++k) {
      if (!copy(i + k)) return i + k;
    }
  }
  while (i < count && copy(i)) ++i;
  return i;
}

}  // namespace jagreduce::detail::cpu
