#include "cpu/across.hpp"

#include <algorithm>

#include "core/failure.hpp"
#include "cpu/threads.hpp"

namespace jagreduce::detail::cpu {
namespace {

int64_t longest_among(const Index& index, int64_t first, int64_t last) {
  int64_t longest = 0;
  with_bounds(
      index, first,
      [&, count = last - first, values = index.values](const auto* starts, const auto* stops) {
        int64_t signs = 0;
        for (int64_t k = 0; k < count; ++k) {
          const int64_t length = wrapping_sub(stops[k], starts[k]);
          longest = greater(longest, length);
          signs |= length | starts[k] | stops[k] | wrapping_sub(values, stops[k]);
        }
        // An empty list may be anywhere.
        for (int64_t k = 0; signs < 0 && k < count; ++k) {
          if (!index.is_list(starts[k], stops[k])) report_bad_index(index);
        }
      });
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
  for (int64_t group = 0; group < groups_.lists; ++group) {
    const Span lists = groups_.span_of(group);
    if (!groups_.is_list(lists.start, lists.stop)) report_bad_index(groups_);
    const int64_t count = lists.stop - lists.start;
    int64_t longest = 0;
    if (count > kChunk) {
      std::vector<int64_t>& chunks = longest_[lists.start];
      chunks.resize(ceil_div(count, kChunk));
      const int threads = threads_for(count, requested_threads);
      parallel_for(threads, threads, [&](int64_t k) {
        for (int64_t chunk = std::ssize(chunks) * k / threads;
             chunk < std::ssize(chunks) * (k + 1) / threads; ++chunk) {
          const int64_t first = lists.start + chunk * kChunk;
          chunks[chunk] = longest_among(job.index, first, lesser(first + kChunk, lists.stop));
        }
      });
      longest = *std::ranges::max_element(chunks);
    } else {
      longest = longest_among(job.index, lists.start, lists.stop);
    }
    offsets_[group + 1] = lesser(offsets_[group] + longest, kLargestCount);
  }
  announce_results(job, offsets_[groups_.lists]);
}

}  // namespace jagreduce::detail::cpu
