// Fills histograms from many threads, with the same bits for any number of them.
//
// Counts are integers, so each thread keeps its own and they are added in any order. Weights are
// summed in the sections that expressions/sinks.hpp describes.
#pragma once

#include <map>
#include <mutex>

#include "cpu/interpreter/aligned.hpp"
#include "cpu/interpreter/loops.hpp"
#include "expressions/sinks.hpp"

namespace jagreduce::detail::cpu::interpreter {

using expressions::Histogram;

// Returns the number of sums in each bin of a thread's buffer. As many sums of squares follow them.
// Rows of weights are padded to a multiple of eight.
inline int64_t stride_of(const Histogram& histogram) {
  return histogram.has_rows ? ceil_div(histogram.width, 8) * 8 : histogram.width;
}

// The result of one histogram, which all threads add to.
class Total {
 public:
  explicit Total(const Histogram& histogram);

  void add_counts(const int64_t* counts);
  // Adds the sums of one section. Sections must be added in order, so one that arrives early is
  // copied and kept until its turn.
  void add_section(int64_t section, const double* sums);

  const Histogram& histogram;

 private:
  void add_next(const double* sums);

  std::mutex mutex_;
  int64_t next_section_ = 0;
  std::map<int64_t, std::vector<double>> waiting_;
};

// One thread's private counts or sums for one histogram.
class Filler {
 public:
  explicit Filler(Total& total);

  // An unweighted histogram uses counts(), and a weighted one uses sums(). The pointer that sums()
  // returns is to the sum of weight number `column` in the first bin.
  [[nodiscard]] std::array<int64_t*, kCopiesOfCounts> counts() const;
  [[nodiscard]] RowSums sums(int64_t column = 0) const {
    return {static_cast<double*>(memory_.get()) + column, stride_of(histogram_)};
  }

  // Hands the sums to the Total if a section has ended. Call it after each block; `end` is the
  // index of the list after the block's last.
  void end_block(int64_t end, bool is_last);
  void finish();

 private:
  Total& total_;
  const Histogram& histogram_;
  int copies_;
  AlignedBytes memory_;
};

// Writes the bin of each value on an axis with explicit edges. The underflow is bin 0.
void bin_by_edges(int dtype, int rows, const void* values, const expressions::Axis& axis,
                  int32_t* out);

}  // namespace jagreduce::detail::cpu::interpreter
