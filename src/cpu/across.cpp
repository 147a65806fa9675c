#include "cpu/across.hpp"

#include <algorithm>

#include "core/failure.hpp"
#include "cpu/threads.hpp"

namespace jagreduce::detail::cpu {
namespace {

// Calls take(k, length) for list `first` + k, and afterwards checks the lists.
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
        // An empty list may be anywhere.
        for (int64_t k = 0; signs < 0 && k < count; ++k) {
          if (!index.is_list(starts[k], stops[k])) report_bad_index(index);
        }
      });
}

// The baseline instruction set compares vectors of 32 bits but not of 64, so the first try is
// in 32.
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

// Takes the groups from `group` on that lie within kChunk lists, and returns how many. It goes
// through their lists in one loop, since the end of a loop for each group would be mispredicted.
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
    // Checking each group would branch on whether it is empty. So that is done only where one may
    // be bad, and for the group that has ended the loop.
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
