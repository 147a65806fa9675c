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
  const int64_t place = run.order[k];
  if (entries.rows == nullptr) return entries.weights[place * entries.stored_weights + run.column];
  const int64_t at = entries.row_starts[place] + run.column;
  const double factor = entries.weights[place];
  if (entries.rows_dtype == JAGREDUCE_FLOAT64)
    return static_cast<const double*>(entries.rows)[at] * factor;
  return static_cast<const float*>(entries.rows)[at] * static_cast<float>(factor);
}

__device__ WeightSums term_of(const Entries& entries, const Run& run, int k) {
  const double weight = weight_of(entries, run, k);
  return {weight, weight * weight};
}

__device__ WeightSums operator+(const WeightSums& a, const WeightSums& b) {
  return {a.values + b.values, a.variances + b.variances};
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

// The next two functions add term(0) to term(length - 1) to `sums`, in that order.

// This one runs on one thread. It loads a batch of terms before it adds the first, which hides the
// latency of memory.
template <class Term>
__device__ WeightSums added_by_thread(WeightSums sums, int length, Term term) {
  constexpr int kBatch = 8;
  for (int first = 0; first < length; first += kBatch) {
    WeightSums batch[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) batch[j] = term(lesser(first + j, length - 1));
#pragma unroll
    for (int j = 0; j < kBatch; ++j) sums = first + j < length ? sums + batch[j] : sums;
  }
  return sums;
}

// This one runs on a block of one warp. The additions are still sequential, and every thread
// repeats all of them. But the threads share the loads, so the additions limit the speed, and
// memory does not.
template <class Term>
__device__ WeightSums added_by_warp(WeightSums sums, int length, Term term) {
  constexpr int kBatch = 16;
  __shared__ WeightSums staged[kBatch * kWarp];
  const int lane = static_cast<int>(threadIdx.x);
  for (int first = 0; first < length; first += kBatch * kWarp) {
    WeightSums batch[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) batch[j] = term(lesser(first + j * kWarp + lane, length - 1));
    __syncwarp();
#pragma unroll
    for (int j = 0; j < kBatch; ++j) staged[j * kWarp + lane] = batch[j];
    __syncwarp();
    const int count = lesser(length - first, kBatch * kWarp);
#pragma unroll 16
    for (int k = 0; k < count; ++k) sums = sums + staged[k];
  }
  return sums;
}

// Adds one window's sorted entries to the sections' sums. Each thread owns one cell: one column of
// one bin of one section. A run of over kLongestRunOfThread * width entries is queued for
// add_long_runs. The limit grows with the width because neighbouring threads then read neighbouring
// weights. It also keeps the queue to one cell for every kLongestRunOfThread entries.
__global__ void add_runs(const Entries sorted, const Sections sections, const LongRuns queue) {
  const int64_t cell = grid_thread();
  if (cell >= sections.count * sections.bins * sections.width) return;
  const Run run = run_of(sorted, sections, cell);
  if (run.length > tuning::kLongestRunOfThread * sections.width) {
    queue.cells[atomicAdd(queue.count, 1)] = cell;
  } else if (run.length > 0) {
    sections.sums[cell] = added_by_thread(sections.sums[cell], run.length,
                                          [&](int k) { return term_of(sorted, run, k); });
  }
}

__global__ __launch_bounds__(kWarp) void add_long_runs(const Entries sorted,
                                                       const Sections sections,
                                                       const LongRuns queue) {
  for (unsigned slot = blockIdx.x; slot < *queue.count; slot += gridDim.x) {
    const int64_t cell = queue.cells[slot];
    const Run run = run_of(sorted, sections, cell);
    const WeightSums sums = added_by_warp(sections.sums[cell], run.length,
                                          [&](int k) { return term_of(sorted, run, k); });
    if (threadIdx.x == 0) sections.sums[cell] = sums;
  }
}

// Adds up each column of each bin over the sections, with a warp if kByWarp, or else with a thread.
template <bool kByWarp>
__global__ void add_up_sections(const Sections sections, double* values, double* variances) {
  const int64_t size = sections.bins * sections.width;
  const int64_t i = kByWarp ? blockIdx.x : grid_thread();
  if (i >= size) return;
  const auto count = static_cast<int>(sections.count);
  const auto term = [&](int section) { return sections.sums[section * size + i]; };
  WeightSums total{};
  if constexpr (kByWarp) {
    total = added_by_warp(total, count, term);
    if (threadIdx.x != 0) return;
  } else {
    total = added_by_thread(total, count, term);
  }
  values[i] = total.values;
  variances[i] = total.variances;
}

}  // namespace

Adder::Adder(int64_t most_entries, void* stream, const jagreduce_allocator* scratch)
    : arena_(static_cast<cudaStream_t>(stream), scratch),
      sort_(greater<int64_t>(most_entries, 1), arena_),
      sorted_{arena_.take<uint32_t>(most_entries), arena_.take<uint32_t>(most_entries)},
      long_runs_{arena_.take<int64_t>(most_entries / tuning::kLongestRunOfThread),
                 arena_.take_small<unsigned>(1)} {}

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
  cudaStream_t stream = arena_.stream();
  check(cudaMemsetAsync(long_runs_.count, 0, sizeof(unsigned), stream));
  for_each(add_runs, cells, stream, sorted, sections, long_runs_);
  const int64_t blocks = blocks_for(entries.window.count, tuning::kLongestRunOfThread);
  check(start(add_long_runs, {lesser<int64_t>(blocks, tuning::kMostColumnBlocks), kWarp, stream},
              sorted, sections, long_runs_));
}

void Adder::add_sections(const Sections& sections, double* values, double* variances) const {
  const int64_t size = sections.bins * sections.width;
  if (sections.count <= tuning::kLongestRunOfThread)
    return for_each(add_up_sections<false>, size, arena_.stream(), sections, values, variances);
  check(start(add_up_sections<true>, {blocks_for(size, 1), kWarp, arena_.stream()}, sections,
              values, variances));
}

}  // namespace jagreduce::detail::cuda::compiled
