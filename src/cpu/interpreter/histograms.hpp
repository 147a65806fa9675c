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

// While a histogram is filled, each bin has so many sums, and then as many sums of squares.
inline int64_t stride_of(const Histogram& histogram) {
  return histogram.has_rows ? ceil_div(histogram.width, 8) * 8 : histogram.width;
}

// The result of one histogram, which all threads add to.
class Total {
 public:
  explicit Total(const Histogram& histogram);

  void add_counts(const int64_t* counts);
  // A section that comes before its turn is copied, and waits.
  void add_section(int64_t section, const double* sums);

  const Histogram& histogram;

 private:
  void add_next(const double* sums);

  std::mutex mutex_;
  int64_t next_section_ = 0;
  std::map<int64_t, std::vector<double>> waiting_;
};

// One thread's part of one histogram.
class Filler {
 public:
  explicit Filler(Total& total);

  // A histogram has one of these two. The sums begin at the given column of the weights.
  [[nodiscard]] std::array<int64_t*, kCopiesOfCounts> counts() const;
  [[nodiscard]] RowSums sums(int64_t column = 0) const {
    return {static_cast<double*>(memory_.get()) + column, stride_of(histogram_)};
  }

  // Call this after each block, with the number of lists before its end.
  void end_block(int64_t end, bool is_last);
  void finish();

 private:
  Total& total_;
  const Histogram& histogram_;
  int copies_;
  AlignedBytes memory_;
};

// The bin of each value between uneven edges, counted from the underflow.
void bin_by_edges(int dtype, int rows, const void* values, const expressions::Axis& axis,
                  int32_t* out);

}  // namespace jagreduce::detail::cpu::interpreter
