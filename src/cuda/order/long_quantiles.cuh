// Finds a few quantiles of each long list by the radix selection of quantiles.cuh, with the whole
// GPU. Each round is two kernels. In the first, a block counts the keys of one slice of a list. In
// the second, a warp finds the list's bin.
#pragma once

#include "cuda/order/quantiles.cuh"
#include "cuda/plain_kernels.cuh"

namespace jagreduce::detail::cuda {

using tuning::kBlockThreads;

inline constexpr int kLongBinBits = 11;
inline constexpr int kLongBins = 1 << kLongBinBits;

// What the rounds of one long list's radix selection pass on to each other. The host fills it with
// zeros before the first round.
struct LongSearch {
  using Count = unsigned long long;

  Count counts[kLongBins];
  Census<Count> census;
  Count rank;  // the wanted rank among the keys in the bins
  Count low;   // the distance of the first bin from the least possible key
  // If the key after the wanted one lies beyond the last round's bins, this is its distance from
  // their end. It is stored inverted, so that atomicMax on zeroed memory finds the minimum.
  Count inverted_gap;
};

struct LongRound {
  const Span* spans;
  const int64_t* first_slices;  // the number of each list's first slice, and then their total
  int64_t lists;
  LongSearch* searches;
  int quantile;
  int shift;  // A bin covers 2^shift key values.
  bool is_first;
};

// Returns the lowest key of the current round's first bin. LongSearch::low counts from the least
// possible key, which is ~kLastKey.
template <class Key>
__device__ __forceinline__ std::make_unsigned_t<Key> first_key_of(const LongSearch& search) {
  return static_cast<std::make_unsigned_t<Key>>(search.low) + ~kLastKey<Key>;
}

template <class Key>
__global__ __launch_bounds__(kBlockThreads) void count_long_lists(
    const JAGREDUCE_GRID_CONSTANT OrderLaunch launch, const LongRound round) {
  using Bits = std::make_unsigned_t<Key>;
  constexpr int kBatch = 8;
  __shared__ uint32_t counts[kLongBins];
  const int thread = static_cast<int>(threadIdx.x);
  for (int bin = thread; bin < kLongBins; bin += kBlockThreads) counts[bin] = 0;
  __syncthreads();

  const int64_t slice = round.first_slices[0] + blockIdx.x;
  const int64_t list =
      first_true(0, round.lists, [&](int64_t k) { return round.first_slices[k + 1] > slice; });
  LongSearch& search = round.searches[list];
  const Span span = round.spans[list];
  const int64_t start = span.start + (slice - round.first_slices[list]) * tuning::kSelectionSlice;
  const auto length = static_cast<int>(lesser<int64_t>(tuning::kSelectionSlice, span.stop - start));
  const Bits low = first_key_of<Key>(search);
  Census<uint32_t> census{};
  Bits gap = ~Bits{0};
#pragma unroll 1
  for (int at = thread; at < length; at += kBatch * kBlockThreads) {
    visit_batch<kBatch>(KeyReader<Key>{launch, start}, at, kBlockThreads, length,
                        [&](int /*k*/, int /*i*/, bool is_present, Key key) {
                          const Bits bin = (key - low) >> round.shift;
                          if (bin < kLongBins) atomicAdd(counts + bin, 1);
                          gap = lesser<Bits>(gap, key - low - kLongBins);
                          census.add(launch.how, key, is_present);
                        });
  }
  const auto add = [](LongSearch::Count& total, uint32_t count) {
    if (count != 0) atomicAdd(&total, count);
  };
  census = {sum_in_warp(census.missing), sum_in_warp(census.nans)};
  const Bits inverted_gap = greatest_in_warp(~gap);
  if (thread % kWarp == 0 && round.is_first) {
    add(search.census.missing, census.missing);
    add(search.census.nans, census.nans);
  }
  if (thread % kWarp == 0 && round.shift == 0) atomicMax(&search.inverted_gap, inverted_gap);
  __syncthreads();
  for (int bin = thread; bin < kLongBins; bin += kBlockThreads)
    add(search.counts[bin], counts[bin]);
}

// Narrows each list's search to one bin or, after the last round, writes its quantile.
template <class Key>
__global__ __launch_bounds__(kWarp) void narrow_long_lists(
    const JAGREDUCE_GRID_CONSTANT OrderLaunch launch, const LongRound round) {
  using Bits = std::make_unsigned_t<Key>;
  using Count = LongSearch::Count;
  LongSearch& search = round.searches[blockIdx.x];
  const Span span = round.spans[blockIdx.x];
  const int64_t length = span.stop - span.start;
  const int64_t numbers = search.census.numbers(launch.how, length);
  const Count rank = round.is_first && numbers > 0
                         ? QuantilePlace(numbers, launch.how.fraction_at(round.quantile)).below
                         : search.rank;
  const RankedBin<Count> bin = find_bin<kLongBins>(search.counts, rank);
  if (round.shift > 0) {
    __syncwarp();
    for (int k = threadIdx.x; k < kLongBins; k += kWarp) search.counts[k] = 0;
    if (threadIdx.x != 0) return;
    search.rank = bin.rank;
    search.low += static_cast<Count>(bin.number) << round.shift;
    return;
  }
  Bits next = find_bin<kLongBins>(search.counts, rank + 1).number;
  if (next == kLongBins) next += ~static_cast<Bits>(search.inverted_gap);
  if (threadIdx.x != 0) return;
  put_quantile<Key>(launch, span.list, round.quantile, numbers,
                    search.census.missing == static_cast<Count>(length),
                    [&](int64_t /*rank*/, bool is_next) {
                      return static_cast<Key>(first_key_of<Key>(search) +
                                              (is_next ? next : static_cast<Bits>(bin.number)));
                    });
}

// Writes the quantiles of the long lists. Lists given by starts and stops may overlap, so they are
// taken in groups. A group has no more searches than disjoint lists could need, and no more slices
// than a grid may have blocks.
template <class Key>
void select_in_long_lists(const OrderLaunch& launch, const std::vector<Span>& spans, Arena& arena) {
  cudaStream_t stream = arena.stream();
  std::vector<int64_t> first_slices{0};
  for (const Span& span : spans) {
    first_slices.push_back(first_slices.back() +
                           ceil_div(span.stop - span.start, tuning::kSelectionSlice));
  }
  auto* on_device = arena.take_small<int64_t>(std::ssize(first_slices));
  check(cudaMemcpyAsync(on_device, first_slices.data(), first_slices.size() * sizeof(int64_t),
                        cudaMemcpyDefault, stream));
  const int64_t lists = std::ssize(spans);
  const int64_t group = lesser(lesser(lists, launch.index.values / tuning::kLongestSelectedByWarp),
                               INT32_MAX / ceil_div(launch.index.values, tuning::kSelectionSlice));
  auto* searches = arena.take<LongSearch>(group);
  for (int64_t first = 0; first < lists; first += group) {
    LongRound round{launch.queues.long_lists + first, on_device + first,
                    lesser(group, lists - first), searches};
    const int64_t slices = first_slices[first + round.lists] - first_slices[first];
    for (; round.quantile < launch.how.width; ++round.quantile) {
      check(cudaMemsetAsync(searches, 0, round.lists * sizeof(LongSearch), stream));
      round.is_first = true;
      for (round.shift = 8 * sizeof(Key); round.shift > 0; round.is_first = false) {
        round.shift = greater(round.shift - kLongBinBits, 0);
        check(start(count_long_lists<Key>, {slices, kBlockThreads, stream}, launch, round));
        check(start(narrow_long_lists<Key>, {round.lists, kWarp, stream}, launch, round));
      }
    }
  }
}

}  // namespace jagreduce::detail::cuda
