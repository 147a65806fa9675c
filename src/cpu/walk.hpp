// Reads an index of any kind, checks it, and hands its lists on in batches.
#pragma once

#include <jagreduce/detail/kernel.hpp>

#include <vector>

#include "core/job.hpp"

namespace jagreduce::detail::cpu {

// One thread's run of whole lists.
struct Share {
  const Job& job;
  CpuLoops CpuKernel::*target;
  int64_t first_list;
  int64_t last_list;
  int64_t first_value;  // for parents
  int64_t last_value;
  // Lists too long for a batch, left for all threads together. By parents, only their ends have
  // been looked at.
  std::vector<Span>& long_lists;
};

// The vector loops know no mask, and not every operator.
inline const CpuLoops& loops_of(const jagreduce_kernel& kernel, const Args& args,
                                CpuLoops CpuKernel::*target) {
  const CpuLoops& wanted = kernel.cpu->*target;
  return wanted.lists != nullptr && args.where.data == nullptr ? wanted : kernel.cpu->portable;
}

struct Walker {
  // Reduces the share's lists, or returns false on meeting a bad entry.
  bool (*walk)(const Share&);
  // Whether parents [first, last) all name `list`.
  bool (*all_name)(const Index&, int64_t first, int64_t last, int64_t list);
};

struct Target {
  const char* name;
  CpuLoops CpuKernel::*loops;
  Walker walker;
};

// The instruction sets that this processor has, the fastest first.
const std::vector<Target>& supported_targets();

}  // namespace jagreduce::detail::cpu
