// Reads an index of any kind, checks it, and hands its lists on in batches.
#pragma once

#include <vector>

#include "cpu/batches.hpp"

namespace jagreduce::detail::cpu {

struct Target;

// One thread's run of whole lists.
struct Share {
  const Job& job;
  const Target& target;
  int64_t first_list;
  int64_t last_list;
  int64_t first_value;  // for parents
  int64_t last_value;
  // Lists too long for a batch, left for all threads together. By parents, only their ends have
  // been looked at.
  std::vector<Span>& long_lists;
  StagedBlock& block;
};

struct Walker {
  // Reduces the share's lists, or returns false on meeting a bad entry.
  bool (*walk)(const Share&);
  // Whether parents [first, last) all name `list`.
  bool (*parents_equal)(const Index&, int64_t first, int64_t last, int64_t list);
};

struct Target {
  const char* name;
  LoopsOfTarget loops;
  Walker walker;
  const Algorithm* ordering;
};

// For a kernel without an operator.
const Algorithm& algorithm_of(const Job& job, const Target& target);

// The instruction sets that this processor has, the fastest first.
const std::vector<Target>& supported_targets();

// The fastest, for a null name.
const Target& target_named(const char* name);

}  // namespace jagreduce::detail::cpu
