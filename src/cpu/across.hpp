// Before a reduction across lists: checks the index and the groups, and counts the results.
#pragma once

#include <map>
#include <vector>

#include "core/job.hpp"
#include "cpu/loops/memory.hpp"

namespace jagreduce::detail::cpu {

// Prefetches entries [count, 2 * count) of an index, so that they load while the first `count` are
// being used.
template <class Entry>
void prefetch_next(const Entry* entries, int64_t count) {
  for (int64_t k = 0; k < count; k += kCacheLine / sizeof(Entry))
    prefetch(entries + k, count * sizeof(Entry));
}

class AcrossPlan {
 public:
  // The index must be offsets, or starts and stops. Throws if it or the groups are bad, or if the
  // results do not fit the outputs.
  AcrossPlan(const Job& job, int requested_threads);

  // Returns the groups as offsets into the lists. A call without groups gets one group of all
  // lists.
  [[nodiscard]] const Index& groups() const { return groups_; }
  // Returns the position of each group's first result, followed by the total number of results. If
  // the values are rows, these positions count rows.
  [[nodiscard]] const int64_t* first_results() const { return offsets_; }

  // Returns the greatest list length in each chunk of the group that begins at `first_list`. The
  // group must have more than kChunk lists.
  [[nodiscard]] const std::vector<int64_t>& longest_in_chunks(int64_t first_list) const {
    return longest_.at(first_list);
  }

 private:
  int64_t plan_small_groups(const Index& index, int64_t group);
  void plan_large_group(const Index& index, int64_t group, int requested_threads);

  int64_t all_lists_[2];
  Index groups_;
  std::vector<int64_t> own_offsets_;
  int64_t* offsets_;
  std::map<int64_t, std::vector<int64_t>> longest_;
};

}  // namespace jagreduce::detail::cpu
