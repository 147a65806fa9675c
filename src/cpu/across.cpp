#include "cpu/across.hpp"

#include <algorithm>

#include "core/failure.hpp"
#include "cpu/threads.hpp"

namespace jagreduce::detail::cpu {
namespace {

// Calls take(k, length) with the length of list `first` + k, for each list in [first, last).
// Afterwards it throws if any of those lists has invalid bounds.
template <class Take>
JAGREDUCE_INLINE void for_each_length(const Index& index, int64_t first, int64_t last, Take take) {
  with_bounds(
      index, first,
      [&, count = last - first, values = index.values](const auto* starts, const auto* stops) {
        prefetch_next(stops, count);
        int64_t signs = 0;
        for (int64_t k = 0; k < count; ++k) {
          const int64_t length = wrapping_sub(stops[k], starts[k]);
          take(k, length);
          signs |= length | starts[k] | stops[k] | wrapping_sub(values, stops[k]);
        }
        // A negative `signs` is not yet an error, because an empty list may have any bounds.
        for (int64_t k = 0; signs < 0 && k < count; ++k) {
          if (!index.is_list(starts[k], stops[k])) report_bad_index(index);
        }
      });
}

// Returns the greatest length among the lists [first, last). The first attempt uses 32 bits,
// because the baseline instruction set can compare vectors of 32-bit integers but not of 64-bit.
int64_t longest_among(const Index& index, int64_t first, int64_t last) {
  int64_t all_bits = 0;
  int32_t narrow = 0;
  for_each_length(index, first, last, [&](int64_t /*k*/, int64_t length) {
    all_bits |= length;
    narrow = greater(narrow, static_cast<int32_t>(length));
  });
  if (all_bits <= INT32_MAX) return narrow;
  int64_t longest = 0;
  for_each_length(index, first, last,
                  [&](int64_t /*k*/, int64_t length) { longest = greater(longest, length); });
  return longest;
}

}  // namespace

AcrossPlan::AcrossPlan(const Job& job, int requested_threads)
    : all_lists_{0, job.index.lists},
      groups_(job.groups),
      offsets_(static_cast<int64_t*>(job.across->offsets.data)) {
  if (groups_.data == nullptr) groups_.data = all_lists_;
  if (offsets_ == nullptr) {
    own_offsets_.resize(groups_.lists + 1);
    offsets_ = own_offsets_.data();
  }
  offsets_[0] = 0;
  for (int64_t group = 0; group < groups_.lists;) {
    const int64_t planned = plan_small_groups(job.index, group);
    if (planned == 0) plan_large_group(job.index, group, requested_threads);
    group += greater<int64_t>(planned, 1);
  }
  announce_results(job, offsets_[groups_.lists]);
}

// Computes the result offsets of as many groups, from `group` on, as have at most kChunk lists in
// all, and returns the number of those groups. One loop covers all their lists, because the exit of
// a separate loop for each group would be mispredicted.
int64_t AcrossPlan::plan_small_groups(const Index& index, int64_t group) {
  const Index groups = groups_;
  const int64_t first = groups.at(group);
  int32_t bounds[kChunk + 1] = {};
  bool begins_group[kChunk + 1] = {true};
  int count = 0;
  const int most = static_cast<int>(lesser<int64_t>(kChunk, groups.lists - group));
  with_bounds(groups, group, [&](const auto* starts, const auto* stops) {
    int k = 0;
    int64_t signs = first | wrapping_sub(groups.values, first);
    for (; k < most && static_cast<uint64_t>(wrapping_sub(stops[k], first)) <= kChunk; ++k) {
      const auto bound = static_cast<int32_t>(stops[k] - first);
      signs |= wrapping_sub(stops[k], starts[k]) | wrapping_sub(groups.values, stops[k]);
      bounds[k + 1] = bound;
      begins_group[bound] = true;
    }
    // Validating a group branches on whether it is empty. So all groups are validated only if
    // `signs` shows that one may be invalid. Otherwise only the group that ended the loop is.
    for (int checked = signs < 0 ? 0 : k; checked < lesser(k + 1, most); ++checked) {
      if (!groups.is_list(starts[checked], stops[checked])) report_bad_index(groups);
    }
    count = k;
  });
  int64_t longest_before[kChunk + 1];
  for_each_length(index, first, first + bounds[count],
                  [&](int64_t k, int64_t length) { longest_before[k + 1] = length; });
  int64_t longest = longest_before[0] = 0;
  for (int k = 0; k < bounds[count]; ++k)
    longest_before[k + 1] = longest =
        greater(longest & (int64_t{begins_group[k]} - 1), longest_before[k + 1]);
  int64_t results = offsets_[group];
  for (int k = 0; k < count; ++k) {
    const int64_t width = longest_before[bounds[k + 1]] & -int64_t{bounds[k + 1] > bounds[k]};
    offsets_[group + k + 1] = results = lesser(results + width, kLargestCount);
  }
  return count;
}

// Computes the result offset after a group of over kChunk lists, and records the greatest length in
// each chunk of its lists.
void AcrossPlan::plan_large_group(const Index& index, int64_t group, int requested_threads) {
  const Span lists = groups_.span_of(group);
  std::vector<int64_t>& chunks = longest_[lists.start];
  chunks.resize(ceil_div(lists.stop - lists.start, kChunk));
  const int threads = threads_for(lists.stop - lists.start, requested_threads);
  parallel_for(threads, threads, [&](int64_t k) {
    for (int64_t chunk = std::ssize(chunks) * k / threads;
         chunk < std::ssize(chunks) * (k + 1) / threads; ++chunk) {
      const int64_t first = lists.start + chunk * kChunk;
      chunks[chunk] = longest_among(index, first, lesser(first + kChunk, lists.stop));
    }
  });
  offsets_[group + 1] = lesser(offsets_[group] + *std::ranges::max_element(chunks), kLargestCount);
}

}  // namespace jagreduce::detail::cpu
