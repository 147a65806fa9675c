// Copies values that have unordered parents into groups, by list or by range of lists.
#pragma once

#include "core/moving.hpp"
#include "cpu/loops/memory.hpp"

namespace jagreduce::detail::cpu {

// A stable counting sort into bins of 2^shift neighbouring lists.
class Grouped {
 public:
  // Sorts the values. A value whose parent is out of range is dropped if the mask excludes it or
  // the job skips strays. Any other such value makes this throw.
  Grouped(const Job& original, int shift, int threads);

  [[nodiscard]] int64_t bins() const { return bins_; }

  // Returns the job on the sorted values, with offsets as its index. `shift` must be 0, so that
  // each bin is one list.
  [[nodiscard]] Job by_offsets() const;

  // Returns a job for the lists of bin k alone. Within the bin, the parents are still unordered.
  [[nodiscard]] Job bin(int64_t k) const;

  // Returns the original position of each sorted value. The job must ask for global positions.
  [[nodiscard]] const int64_t* sources() const { return sources_.get(); }

  // After a job from `by_offsets` or `bin` has run, this turns the global positions in its outputs
  // into positions among the original values.
  void restore_positions(const Job& done, int64_t first_bin) const;

 private:
  // Returns one thread's cursors: for each bin, the position at which the thread writes its next
  // value. The cursors of different threads share no cache line.
  [[nodiscard]] int64_t* cursors(int64_t thread) const {
    return cursors_.get() + thread * row_size_ + 1;
  }
  // Returns the offsets of the bins. Once the values are placed, the last thread's cursors are the
  // bins' ends, and the entry before them is 0.
  [[nodiscard]] const int64_t* offsets() const { return cursors(threads_ - 1) - 1; }
  [[nodiscard]] int64_t first_value(int64_t thread) const;
  [[nodiscard]] Temporary<std::byte> copy_of_input(int k) const {
    return Temporary<std::byte>(original_.index.values * columns_[k].size);
  }

  template <class Parent>
  void count(int64_t thread);
  template <class Parent, int kValueSize, bool kCopiesParents>
  void place(int64_t thread);
  template <class Parent>
  void sort();

  Job original_;
  int shift_;
  int64_t bins_;
  int64_t row_size_;
  int threads_;
  Temporary<int64_t> cursors_;
  MovedColumns columns_;
  Temporary<std::byte> inputs_[kMostInputs];
  Temporary<int32_t> parents_;  // These are relative to the bin's first list.
  Temporary<uint8_t> where_;
  // Each value's original position, which global positions and rows need.
  Temporary<int64_t> sources_;
};

}  // namespace jagreduce::detail::cpu
