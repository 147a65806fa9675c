// Finds a few quantiles of each medium list without sorting it, with one warp per list.
//
// This is a radix selection. A round counts the keys in equal bins, and finds the bin that holds
// the wanted rank. The next round divides that bin in the same way. Keys are compared by their
// unsigned distance from the first bin. So the keys below it wrap around to the far end, where they
// cannot affect a rank.
#pragma once

#include "cuda/kernels/order.cuh"
#include "cuda/order/keys.cuh"

namespace jagreduce::detail::cuda {

inline constexpr int kSelectionThreads = 128;

// Counts the values of a list by kind.
template <class Count>
struct Census {
  Count missing;
  Count nans;

  template <class Key>
  __device__ __forceinline__ void add(const Ordering& how, Key key, bool is_present) {
    missing += is_present ? 0 : 1;
    nans += how.has_floats() && key == key_of_nan<Key>(how) ? 1 : 0;
  }

  // Returns how many values are neither missing nor NaN, or 0 if a NaN propagates. Those values
  // come first in the sorted list.
  __device__ __forceinline__ int64_t numbers(const Ordering& how, int64_t length) const {
    return how.nan_wins && nans > 0 ? 0 : length - static_cast<int64_t>(missing + nans);
  }
};

// A rank is a position among the sorted keys, counted from 0. This is the bin in which the key of
// some rank lies.
template <class Count>
struct RankedBin {
  int number;  // the bin's index, or the number of bins if they hold too few keys for the rank
  Count rank;  // the rank among the bin's own keys
  Count size;
};

// Given the number of keys in each bin, finds the bin in which the key of this rank lies. With
// counts of 2, 0 and 3, rank 3 lies in bin 2, where it has rank 1. The whole warp must call it.
template <int kBins, class Count>
__device__ __forceinline__ RankedBin<Count> find_bin(const Count* counts, Count rank) {
  constexpr int kOwn = kBins / kWarp;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  counts += lane * kOwn;
  Count total = 0;
#pragma unroll 8
  for (int k = 0; k < kOwn; ++k) total += counts[k];
  const Count end = running_sum(total);
  RankedBin<Count> own{lane * kOwn, rank - (end - total), 0};
#pragma unroll 8
  for (int k = 0; k < kOwn; ++k) {
    if (own.size != 0) continue;
    if (own.rank < counts[k]) {
      own.size = counts[k];
    } else {
      own = {own.number + 1, own.rank - counts[k], 0};
    }
  }
  // Each lane has searched its own bins, and the first lane whose bins reach the rank has the
  // answer. If none does, the mask picks the last lane, whose search has ended at kBins.
  const int owner = __popc(__ballot_sync(kWholeWarp, end <= rank) & (kWholeWarp >> 1));
  return {__shfl_sync(kWholeWarp, own.number, owner), __shfl_sync(kWholeWarp, own.rank, owner),
          __shfl_sync(kWholeWarp, own.size, owner)};
}

// The keys of one list, as a warp reads them again and again. The list must have at least kWarp
// values. The first batch stays in registers, and the others come from the cache.
template <class Key>
struct WarpKeys {
  static constexpr int kBatch = 4;

  KeyReader<Key> reader;
  int length;
  ItemBatch<Key, kBatch> first = read(static_cast<int>(threadIdx.x % kWarp));

  __device__ __forceinline__ ItemBatch<Key, kBatch> read(int at) const {
    return reader.template read<kBatch>(at, kWarp, length);
  }

  // Calls visit(key, exists, is_present) for this thread's keys. They are padded with kLastKey,
  // which sorts last and so changes no rank.
  template <class Visit>
  __device__ __forceinline__ void each(Visit visit) const {
    ItemBatch<Key, kBatch> batch = first;
#pragma unroll 1
    for (int at = static_cast<int>(threadIdx.x % kWarp);; batch = read(at)) {
#pragma unroll
      for (int k = 0; k < kBatch; ++k)
        visit(batch.items[k], at + k * kWarp < length, (batch.missing >> k & 1) == 0);
      if (at += kBatch * kWarp; at >= length) return;
    }
  }
};

inline constexpr int kWarpBinBits = 7;

// Returns the keys at `rank` and `rank` + 1 in sorted order. The second is meaningless if `rank` is
// the last. `least` and `greatest` are the list's extreme keys, and `counts` is the warp's shared
// memory. The whole warp must call it.
template <class Key>
__device__ __forceinline__ Array<Key, 2> select_by_warp(const WarpKeys<Key>& keys, Key least,
                                                        Key greatest, uint32_t rank,
                                                        uint32_t* counts) {
  using Bits = std::make_unsigned_t<Key>;
  constexpr int kBins = 1 << kWarpBinBits;
  static_assert(kBins * sizeof(uint32_t) == kWarp * sizeof(uint4));
  // The wanted key lies in [low, low + 2^shift). Each round narrows that range to one of its bins.
  Bits low = least;
  int shift = 64 - __clzll(static_cast<int64_t>(static_cast<Bits>(greatest) - low));
  RankedBin<uint32_t> bin{};
#pragma unroll 1
  do {
    shift = greater(shift - kWarpBinBits, 0);
    __syncwarp();
    reinterpret_cast<uint4*>(counts)[threadIdx.x % kWarp] = {};
    __syncwarp();
    keys.each([&](Key key, bool /*exists*/, bool /*is_present*/) {
      if (const Bits number = (key - low) >> shift; number < kBins) atomicAdd(counts + number, 1);
    });
    __syncwarp();
    bin = find_bin<kBins>(counts, rank);
    low += static_cast<Bits>(bin.number) << shift;
    rank = bin.rank;
  } while (shift > 0 && bin.size > 1);

  // The bin now holds one key, or is one value wide. Find the least key at or after its start, and
  // the least one at or after its end.
  Bits bounds[] = {low, low + (Bits{1} << shift)};
  Bits distances[] = {~Bits{0}, ~Bits{0}};
  keys.each([&](Key key, bool /*exists*/, bool /*is_present*/) {
    for (int k = 0; k < 2; ++k) distances[k] = lesser<Bits>(distances[k], key - bounds[k]);
  });
  for (int k = 0; k < 2; ++k) bounds[k] += ~greatest_in_warp(~distances[k]);
  return {
      {static_cast<Key>(bounds[0]), static_cast<Key>(rank + 1 < bin.size ? bounds[0] : bounds[1])}};
}

// Writes the quantiles of the lists that are too long for order_short_lists, up to
// kLongestSelectedByWarp values. They are not queued, because the atomics would cost more than
// selecting does. Instead, each of a warp's first `lists_per_warp` lanes reads one list's bounds.
// The warp selects in each medium list in turn, and that list's lane keeps the keys and writes the
// result.
template <class Key>
__global__ __launch_bounds__(kSelectionThreads) void select_in_medium_lists(
    const JAGREDUCE_GRID_CONSTANT OrderLaunch launch, int lists_per_warp) {
  __shared__ uint4 all_counts[kSelectionThreads / kWarp][kWarp];
  if (launch.header->bad != 0 || launch.queues.counts->medium == 0) return;
  const Ordering& how = launch.how;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
#pragma unroll 1
  for (int64_t first = grid_thread() / kWarp * lists_per_warp; first < launch.index.lists;
       first += grid_threads() / kWarp * lists_per_warp) {
    const bool has_list = lane < lists_per_warp && first + lane < launch.index.lists;
    const Span span = has_list ? launch.index.span_of(first + lane) : Span{};
    const int64_t length = span.stop - span.start;
    const bool is_medium = length > launch.longest_short() && length <= launch.longest_medium();
#pragma unroll 1
    for (int j = 0; j < how.width; ++j) {
      Census<uint32_t> own{};
      Array<Key, 2> own_keys{};
#pragma unroll 1
      for (unsigned left = __ballot_sync(kWholeWarp, is_medium); left != 0; left &= left - 1) {
        const int owner = __ffs(static_cast<int>(left)) - 1;
        const WarpKeys<Key> keys{{launch, __shfl_sync(kWholeWarp, span.start, owner)},
                                 __shfl_sync(kWholeWarp, static_cast<int>(length), owner)};
        Census<uint32_t> census{};
        Key least = kLastKey<Key>;
        Key greatest = ~kLastKey<Key>;
        keys.each([&](Key key, bool exists, bool is_present) {
          census.add(how, key, is_present);
          least = lesser(least, key);
          if (exists && is_present) greatest = greater(greatest, key);
        });
        census = {sum_in_warp(census.missing), sum_in_warp(census.nans)};
        if (lane == owner) own = census;
        const int64_t numbers = census.numbers(how, keys.length);
        if (numbers == 0) continue;
        const Array<Key, 2> selected = select_by_warp<Key>(
            keys, ~greatest_in_warp(~least), greatest_in_warp(greatest),
            static_cast<uint32_t>(QuantilePlace(numbers, how.fraction_at(j)).below),
            reinterpret_cast<uint32_t*>(all_counts[threadIdx.x / kWarp]));
        if (lane == owner) own_keys = selected;
      }
      if (!is_medium) continue;
      put_quantile<Key>(launch, span.list, j, own.numbers(how, length), own.missing == length,
                        [&](int64_t /*rank*/, bool is_next) {
                          return is_next ? own_keys.at[1] : own_keys.at[0];
                        });
    }
  }
}

}  // namespace jagreduce::detail::cuda
