// The plain side of the reference variant: it lists each list's members and shares no code with
// the walkers that it checks.
#pragma once

#include <numeric>
#include <vector>

#include "core/job.hpp"
#include "cpu/grouping.hpp"

namespace jagreduce::detail::cpu {

inline void run_reference(const Job& job) {
  const Index& index = job.index;
  std::vector<std::vector<int64_t>> members(index.by_parents() ? index.lists : 1);
  for (int64_t i = 0; index.by_parents() && i < index.values; ++i) {
    if (inspect(index, i, job.args.where).fault != Fault::kNone) report_bad_index(job);
    if (index.at(i) >= 0 && index.at(i) < index.lists) members[index.at(i)].push_back(i);
  }
  for (int64_t list = 0; list < index.lists; ++list) {
    std::vector<int64_t>& mine = members[index.by_parents() ? list : 0];
    if (!index.by_parents()) {
      const int64_t start = index.at(list);
      const int64_t stop =
          index.kind == JAGREDUCE_OFFSETS ? index.at(list + 1) : index.stop_at(list);
      if (!index.is_list(start, stop)) report_bad_index(job);
      mine.resize(stop - start);
      std::iota(mine.begin(), mine.end(), start);
    }
    job.for_each_pass([&](const jagreduce_kernel& kernel, const Args& args) {
      kernel.cpu->reference(args, list, mine.data(), std::ssize(mine));
    });
  }
}

}  // namespace jagreduce::detail::cpu
