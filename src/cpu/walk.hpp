// Reads an index of any kind, checks it, and hands its lists on in batches.
#pragma once

#include <vector>

#include "cpu/batches.hpp"

namespace jagreduce::detail::cpu {

struct Target;

// A range of whole lists that one thread reduces.
struct Share {
  const Job& job;
  const Target& target;
  int64_t first_list;
  int64_t last_list;
  int64_t first_value;  // The range of the share's values, which only parents need.
  int64_t last_value;
  // The walk appends the lists that are too long for a batch, for all threads to reduce later. With
  // parents, it has checked only the ends of these lists.
  std::vector<Span>& long_lists;
  StagedBlock& block;
  bool job_can_tally = can_tally(job);  // This is computed once, and read for every batch.
};

struct Walker {
  // Reduces the share's lists, or returns false on meeting a bad entry.
  bool (*walk)(const Share&);
  // Whether parents [first, last) all name `list`.
  bool (*parents_equal)(const Index&, int64_t first, int64_t last, int64_t list);
};

// The code that is compiled for one instruction set.
struct Target {
  const char* name;
  LoopsOfTarget loops;
  Walker walker;
  const Algorithm* ordering;
};

// Returns the implementation of a kernel that has no operator: a broadcast or a sort.
const Algorithm& algorithm_of(const Job& job, const Target& target);

// The instruction sets that this processor has, the fastest first.
const std::vector<Target>& supported_targets();

// Returns the target with this name, or the fastest if the name is null. Throws if this processor
// does not support it.
const Target& target_named(const char* name);

}  // namespace jagreduce::detail::cpu
