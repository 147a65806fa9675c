#include "cpu/interpreter/histograms.hpp"

#include "cpu/interpreter/tuning.hpp"

namespace jagreduce::detail::cpu::interpreter {
namespace {

// Finds each value's bin as the number of edges that are not above it. The binary search is
// branchless, and takes each step for all values before the next, so that their latencies overlap.
template <class T>
void search_edges(int rows, const T* values, const expressions::Axis& axis, int32_t* out) {
  const double* edges = axis.edges.data();
  std::fill_n(out, rows, 0);
  for (int left = axis.count + 2; left > 1; left -= left / 2) {
    for (int k = 0, half = left / 2; k < rows; ++k)
      out[k] += half & -static_cast<int>(!(values[k] < edges[out[k] + half - 1]));
  }
  for (int k = 0; axis.includes_high && k < rows; ++k) out[k] -= values[k] == axis.high ? 1 : 0;
}

}  // namespace

Total::Total(const Histogram& own) : histogram(own) {
  std::fill_n(own.values, own.bins * own.width, 0);
  std::fill_n(own.variances, own.bins * own.width, 0);
}

void Total::add_counts(const int64_t* counts) {
  const std::scoped_lock lock(mutex_);
  for (int64_t bin = 0; bin < histogram.bins; ++bin)
    histogram.variances[bin] = histogram.values[bin] += static_cast<double>(counts[bin]);
}

void Total::add_next(const double* sums) {
  const int64_t stride = stride_of(histogram);
  const int64_t width = histogram.width;
  for (int64_t bin = 0; bin < histogram.bins; ++bin, sums += 2 * stride) {
    double* values = histogram.values + bin * width;
    double* variances = histogram.variances + bin * width;
    for (int64_t k = 0; k < width; ++k) {
      values[k] += sums[k];
      variances[k] += sums[stride + k];
    }
  }
  ++next_section_;
}

void Total::add_section(int64_t section, const double* sums) {
  const std::scoped_lock lock(mutex_);
  if (section != next_section_)
    return waiting_[section].assign(sums, sums + 2 * stride_of(histogram) * histogram.bins);
  add_next(sums);
  for (; !waiting_.empty() && waiting_.begin()->first == next_section_;
       waiting_.erase(waiting_.begin()))
    add_next(waiting_.begin()->second.data());
}

// Consecutive entries often share a bin, and each increment would wait for the one before. So a
// small histogram has several copies of its counts, and consecutive entries go to different copies.
Filler::Filler(Total& total)
    : total_(total),
      histogram_(total.histogram),
      copies_(histogram_.bins <= tuning::kMostCopiedBins ? kCopiesOfCounts : 1),
      memory_(histogram_.bins * 8 *
              (histogram_.is_weighted ? 2 * stride_of(histogram_) : copies_)) {}

std::array<int64_t*, kCopiesOfCounts> Filler::counts() const {
  std::array<int64_t*, kCopiesOfCounts> all{};
  for (int j = 0; j < kCopiesOfCounts; ++j)
    all[j] = static_cast<int64_t*>(memory_.get()) + j % copies_ * histogram_.bins;
  return all;
}

void Filler::end_block(int64_t end, bool is_last) {
  if (!histogram_.is_weighted || (end % histogram_.section_lists() != 0 && !is_last)) return;
  total_.add_section((end - 1) / histogram_.section_lists(), sums().sums);
  memory_.clear();
}

void Filler::finish() {
  for (int j = 0; j < copies_ && !histogram_.is_weighted; ++j)
    total_.add_counts(static_cast<const int64_t*>(memory_.get()) + j * histogram_.bins);
}

void bin_by_edges(int dtype, int rows, const void* values, const expressions::Axis& axis,
                  int32_t* out) {
  if (dtype == JAGREDUCE_FLOAT32)
    return search_edges(rows, static_cast<const float*>(values), axis, out);
  search_edges(rows, static_cast<const double*>(values), axis, out);
}

}  // namespace jagreduce::detail::cpu::interpreter
