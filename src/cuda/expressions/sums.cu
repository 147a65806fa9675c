#include <bit>

#include "cuda/expressions/sums.hpp"
#include "cuda/expressions/tuning.hpp"
#include "cuda/plain_kernels.cuh"

namespace jagreduce::detail::cuda::compiled {
namespace {

// The entries of one bin and section. The sort is stable, so they are contiguous and in their
// original order.
struct Run {
  const uint32_t* order;
  int length;
  int column;
};

__device__ double weight_of(const Entries& entries, const Run& run, int k) {
  const int64_t place = run.order[lesser(k, run.length - 1)];
  if (entries.rows == nullptr) return entries.weights[place * entries.stored_weights + run.column];
  const int64_t at = entries.row_starts[place] + run.column;
  const double factor = entries.weights[place];
  if (entries.rows_dtype == JAGREDUCE_FLOAT64)
    return static_cast<const double*>(entries.rows)[at] * factor;
  return static_cast<const float*>(entries.rows)[at] * static_cast<float>(factor);
}

__device__ void add_weight(WeightSums& sums, double weight) {
  sums = {sums.values + weight, sums.variances + weight * weight};
}

__device__ Run run_of(const Entries& sorted, const Sections& sections, int64_t cell) {
  const Window& window = sorted.window;
  const int64_t bin = cell / sections.width % sections.bins;
  const int64_t section = cell / sections.width / sections.bins;
  const auto first_place = [&](int64_t own) {
    const int64_t place = window.place_of(lesser(own * sections.section_lists, sections.lists));
    return lesser(greater<int64_t>(place, 0), window.count);
  };
  const auto find = [&](int64_t place, int64_t low, int64_t high) {
    return first_true(low, high, [&](int64_t k) {
      return sorted.bins[k] > bin || (sorted.bins[k] == bin && sorted.order[k] >= place);
    });
  };
  const int64_t from = first_place(section);
  const int64_t to = first_place(section + 1);
  if (from == to) return {};
  const int64_t first = find(from, 0, window.count);
  const int64_t end = find(to, first, lesser(first + (to - from), window.count));
  return {sorted.order + first, static_cast<int>(end - first),
          static_cast<int>(cell % sections.width)};
}

// Adds up a run on one thread. A batch of weights is loaded before the first is added, which hides
// the latency of memory.
__device__ void add_by_thread(const Entries& sorted, const Run& run, WeightSums& sums) {
  constexpr int kBatch = 8;
  for (int first = 0; first < run.length; first += kBatch) {
    double batch[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) batch[j] = weight_of(sorted, run, first + j);
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      if (first + j < run.length) add_weight(sums, batch[j]);
    }
  }
}

// Adds up a run with a whole warp. The additions are still sequential, and every thread repeats all
// of them. But the threads share the loads, so the additions limit the speed, and memory does not.
__device__ WeightSums added_by_warp(const Entries& sorted, const Run& run, WeightSums sums) {
  constexpr int kBatch = 16;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  for (int first = 0; first < run.length; first += kBatch * kWarp) {
    double batch[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      const int k = first + j * kWarp + lane;
      // Padding with 0 changes no bits, because a sum that starts at +0 is never -0.
      batch[j] = k < run.length ? weight_of(sorted, run, k) : 0;
    }
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      if (first + j * kWarp >= run.length) break;
#pragma unroll 8
      for (int owner = 0; owner < kWarp; ++owner)
        add_weight(sums, __shfl_sync(kWholeWarp, batch[j], owner));
    }
  }
  return sums;
}

// Adds one window's sorted entries to the sections' sums. Each thread owns one column of one bin of
// one section.
__global__ void add_runs(const Entries sorted, const Sections sections) {
  const int64_t cell = grid_thread();
  const bool exists = cell < sections.count * sections.bins * sections.width;
  const Run run = exists ? run_of(sorted, sections, cell) : Run{};
  unsigned long_runs = __ballot_sync(kWholeWarp, run.length > tuning::kLongestRunOfThread);
  if (__popc(long_runs) > tuning::kMostRunsOfWarp) long_runs = 0;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  WeightSums sums = run.length > 0 ? sections.sums[cell] : WeightSums{};
  if ((long_runs >> lane & 1) == 0) add_by_thread(sorted, run, sums);
  for (; long_runs != 0; long_runs &= long_runs - 1) {
    const int owner = __ffs(static_cast<int>(long_runs)) - 1;
    const auto its = [owner](auto own) { return __shfl_sync(kWholeWarp, own, owner); };
    const int64_t first = its(run.length > 0 ? run.order - sorted.order : 0);
    const WeightSums added =
        added_by_warp(sorted, {sorted.order + first, its(run.length), its(run.column)},
                      {its(sums.values), its(sums.variances)});
    if (lane == owner) sums = added;
  }
  if (run.length > 0) sections.sums[cell] = sums;
}

__global__ void add_up_sections(const Sections sections, double* values, double* variances) {
  constexpr int kBatch = 16;
  const int64_t size = sections.bins * sections.width;
  const int64_t i = grid_thread();
  if (i >= size) return;
  WeightSums total{};
  for (int64_t first = 0; first < sections.count; first += kBatch) {
    WeightSums batch[kBatch] = {};
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      if (first + j < sections.count) batch[j] = sections.sums[(first + j) * size + i];
    }
#pragma unroll
    for (const WeightSums& own : batch)
      total = {total.values + own.values, total.variances + own.variances};
  }
  values[i] = total.values;
  variances[i] = total.variances;
}

}  // namespace

Adder::Adder(int64_t most_entries, void* stream, const jagreduce_allocator* scratch)
    : arena_(static_cast<cudaStream_t>(stream), scratch),
      sort_(greater<int64_t>(most_entries, 1), arena_),
      sorted_{arena_.take<uint32_t>(most_entries), arena_.take<uint32_t>(most_entries)} {}

void Adder::add_window(const Entries& entries, const Sections& sections) const {
  const int64_t cells = sections.count * sections.bins * sections.width;
  if (entries.window.count == 0 || cells == 0) return;
  // An entry that fails a condition has the bin number `sections.bins`, so the sort's keys need
  // enough bits for that.
  sort_({entries.bins, entries.order}, sorted_, entries.window.count,
        static_cast<int>(std::bit_width<uint64_t>(sections.bins)));
  Entries sorted = entries;
  sorted.bins = sorted_.keys;
  sorted.order = sorted_.payloads;
  for_each(add_runs, cells, arena_.stream(), sorted, sections);
}

void Adder::add_sections(const Sections& sections, double* values, double* variances) const {
  for_each(add_up_sections, sections.bins * sections.width, arena_.stream(), sections, values,
           variances);
}

}  // namespace jagreduce::detail::cuda::compiled
