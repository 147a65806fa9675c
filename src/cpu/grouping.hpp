// Parents in any order, as a copy of the values that is grouped by list, or by runs of lists.
#pragma once

#include "core/moving.hpp"
#include "cpu/loops/memory.hpp"

namespace jagreduce::detail::cpu {

// A stable counting sort into bins of 2^shift neighbouring lists.
class Grouped {
 public:
  // Leaves out an excluded value whose parent is out of range, and throws for any other such value.
  Grouped(const Job& original, int shift, int threads);

  [[nodiscard]] int64_t bins() const { return bins_; }

  // The whole job by offsets. Each list must have a bin of its own.
  [[nodiscard]] Job by_offsets() const;

  // One bin of several lists, by parents that are still in any order.
  [[nodiscard]] Job bin(int64_t k) const;

  // Where each value was. The job must want global positions.
  [[nodiscard]] const int64_t* sources() const { return sources_.get(); }

  // Turns the global positions that one of those jobs gave into ones among the original values.
  void restore_positions(const Job& done, int64_t first_bin) const;

 private:
  // Where one thread puts its next value of each bin. Rows share no cache line.
  [[nodiscard]] int64_t* cursors(int64_t thread) const {
    return cursors_.get() + thread * row_size_ + 1;
  }
  // Once the values are placed, the last thread's cursors are the bins' stops.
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
  Temporary<int32_t> parents_;  // counted from the bin's first list
  Temporary<uint8_t> where_;
  Temporary<int64_t> sources_;  // where each value was, for global positions and for rows
};

}  // namespace jagreduce::detail::cpu
