// The loader for inputs that are not stored as the type that their operator computes on. One copy
// of it serves all operators, so a rare dtype costs no code of its own.
#pragma once

#include "core/job.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {

class ConvertedBlock {
 public:
  explicit ConvertedBlock(const Job& job) : job_(job) {}

  // In values. It is at least a chunk.
  [[nodiscard]] int capacity() const { return kBytes / job_.kernel->op->item_size; }

  // The job's arguments, in which values [first, first + count) are of the operator's type. They
  // keep their positions, and no other value may be read.
  const Args& holding(int64_t first, int count);

 private:
  static constexpr int kBytes = kChunk * kMostItemBytes;

  const Job& job_;
  Args args_;
  alignas(64) char room_[kBytes];
};

}  // namespace jagreduce::detail::cpu
