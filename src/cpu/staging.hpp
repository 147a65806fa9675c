// Copies into a buffer the values that the loops cannot read in place: gathered values, and those
// that are not stored in the operator's type. This code is compiled once for all operators, so no
// layout or rare dtype adds code to each of them.
#pragma once

#include "core/job.hpp"
#include "cpu/loops/kernel.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {

// Writes the given elements of input k to `room`, in the operator's type.
void stage_elements(const Job& job, int k, const int64_t* elements, int count, void* room);

// Writes one byte for each of the values [first, first + count): 1 if the mask has it, and else 0.
void stage_mask(const Where& where, int64_t first, int64_t count, uint8_t* present);

// A buffer that holds a range of a flat column's values, gathered and converted.
class StagedBlock {
 public:
  explicit StagedBlock(const Job& job) : job_(job) {}

  // Returns how many values the buffer holds, which is at least kChunk.
  [[nodiscard]] int capacity() const {
    return lesser(kBytes / job_.kernel->op->item_size, tuning::kMostStagedValues);
  }

  // Stages the values [first, first + count), and returns a copy of the job's arguments whose
  // inputs point at the buffer. The pointers are offset so that each value keeps its original
  // position. A loop may read up to kReadAhead values past the range, but must ignore them.
  const Args& holding(int64_t first, int count);
  // Like `holding`, for a caller that goes through the values in order. A short request also stages
  // many of the following values, so that the next calls find them ready.
  const Args& stage_with_readahead(int64_t first, int count);

 private:
  static constexpr int kBytes = kChunk * kMostItemBytes;

  template <class Entry>
  void gather(const Entry* entries, int64_t first, int count);
  [[nodiscard]] char* room_of(int input);

  const Job& job_;
  Args args_;
  int64_t first_ = 0;
  int64_t last_ = -1;
  alignas(64) char room_[kBytes + kReadAhead * kMostItemBytes];
  uint8_t present_[tuning::kMostStagedValues + kReadAhead];
};

}  // namespace jagreduce::detail::cpu
