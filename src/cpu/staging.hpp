// The loader for values that a loop cannot read where they are: gathered ones, and those that are
// not stored as the type that their operator computes on. One copy of it serves all operators, so
// neither a layout nor a rare dtype costs code of its own.
#pragma once

#include "core/job.hpp"
#include "cpu/loops/kernel.hpp"

namespace jagreduce::detail::cpu {

// Writes the given elements of input k to `room`, in the operator's type.
void stage_elements(const Job& job, int k, const int64_t* elements, int count, void* room);

// A run of a flat column.
class StagedBlock {
 public:
  explicit StagedBlock(const Job& job) : job_(job) {}

  // In values. It is at least a chunk.
  [[nodiscard]] int capacity() const {
    return lesser(kBytes / job_.kernel->op->item_size, kMostValues);
  }

  // The job's arguments, in which values [first, first + count) are one array of the operator's
  // type. They keep their positions. A loop may read on past them, but finds no meaning there.
  const Args& holding(int64_t first, int count);
  // The same, for a caller that will next ask for the values after these. A few values are staged
  // together with many that follow them.
  const Args& holding_in_turn(int64_t first, int count);

 private:
  static constexpr int kBytes = kChunk * kMostItemBytes;
  static constexpr int kMostValues = 4 * kChunk;

  template <class Entry>
  void gather(const Entry* entries, int64_t first, int count);
  [[nodiscard]] char* room_of(int input);

  const Job& job_;
  Args args_;
  int64_t first_ = 0;
  int64_t last_ = -1;
  alignas(64) char room_[kBytes + kReadAhead * kMostItemBytes];
  uint8_t present_[kMostValues + kReadAhead];
};

}  // namespace jagreduce::detail::cpu
