// Finds and checks each thread's list, for the kernels that have a thread per list and no scratch
// buffer.
#pragma once

#include "cuda/kernels/report.cuh"

namespace jagreduce::detail::cuda {

// Finds a list's values by binary search in ascending parents. Even for invalid parents, the
// searches are monotonic in `list`, so the span stays within bounds.
__device__ __noinline__ inline Span span_by_parents(Index index, int64_t list) {
  const int64_t start = first_true(0, index.values, [&](int64_t i) { return index.at(i) >= list; });
  int64_t reach = 8;
  while (start + reach < index.values && index.at(start + reach) == list) reach *= 8;
  return {list, start, first_true(start, lesser(start + reach, index.values), [&](int64_t i) {
            return index.at(i) > list;
          })};
}

__device__ __noinline__ inline bool share_of_parents_is_bad(Index index) {
  bool bad = false;
  for (int64_t i = grid_thread(); i < index.values; i += grid_threads()) {
    bad |= inspect(index, i).fault != Fault::kNone;
  }
  return bad;
}

// Sets `span` to this thread's list. Returns whether the thread found a bad index entry, in which
// case the span is empty.
__device__ __forceinline__ bool find_own_list(const Index& index, Span& span) {
  span = {grid_thread(), 0, 0};
  bool bad = index.by_parents() && share_of_parents_is_bad(index);
  if (span.list >= index.lists) return bad;
  span = index.by_parents() ? span_by_parents(index, span.list) : index.span_of(span.list);
  bad |= !index.is_list(span.start, span.stop);
  if (bad || span.start == span.stop) span.start = span.stop = 0;
  return bad;
}

}  // namespace jagreduce::detail::cuda
