// Merge-sorts lists of medium length, with one block per list.
//
// Each thread first sorts kShare entries in its registers. At each level, it then finds by binary
// search where its share of the merged output begins in the two input runs, and merges that share
// into its registers.
#pragma once

#include "cuda/order/keys.cuh"

namespace jagreduce::detail::cuda {

using tuning::kBlockThreads;

// A SortEntry compares by key, and then by a tag: the value's position in its list, with this bit
// set if the value is missing. No two entries of a list are equal, so any sort of them is stable.
inline constexpr uint32_t kMissingBit = 1U << 31;

template <class Key>
struct SortEntry;

template <>
struct SortEntry<int32_t> {
  int64_t word;

  __device__ __forceinline__ static SortEntry of(int32_t key, uint32_t tag) {
    return {key * (int64_t{1} << 32) + tag};
  }
  __device__ __forceinline__ int32_t key() const { return static_cast<int32_t>(word >> 32); }
  __device__ __forceinline__ uint32_t tag() const { return static_cast<uint32_t>(word); }
  __device__ __forceinline__ bool operator<(const SortEntry& other) const {
    return word < other.word;
  }
};

template <>
struct alignas(16) SortEntry<int64_t> {
  int64_t words[2];

  __device__ __forceinline__ static SortEntry of(int64_t key, uint32_t tag) { return {{key, tag}}; }
  __device__ __forceinline__ int64_t key() const { return words[0]; }
  __device__ __forceinline__ uint32_t tag() const { return static_cast<uint32_t>(words[1]); }
  __device__ __forceinline__ bool operator<(const SortEntry& other) const {
    return scalar::either(key() < other.key(),
                          scalar::both(key() == other.key(), tag() < other.tag()));
  }
};

inline constexpr int kShare = tuning::kLongestSortedByBlock / kBlockThreads;

template <class Key>
struct Entries {
  // One padding entry follows each thread's kShare entries, to avoid shared memory bank conflicts.
  SortEntry<Key> padded[(kShare + 1) * kBlockThreads];

  __device__ __forceinline__ static SortEntry<Key> last() {
    return SortEntry<Key>::of(kLastKey<Key>, UINT32_MAX);
  }
  __device__ __forceinline__ SortEntry<Key> at(uint32_t place) const {
    return padded[place + place / kShare];
  }
  __device__ __forceinline__ Keyed<Key> keyed(int64_t place) const {
    const SortEntry<Key> entry = at(static_cast<uint32_t>(place));
    return {entry.key(), entry.tag() >= kMissingBit};
  }
  __device__ __forceinline__ int position(int64_t place) const {
    return static_cast<int>(at(static_cast<uint32_t>(place)).tag() & ~kMissingBit);
  }

  __device__ __forceinline__ void store(const SortEntry<Key> (&own)[kShare]) {
#pragma unroll
    for (int k = 0; k < kShare; ++k) padded[threadIdx.x * (kShare + 1) + k] = own[k];
  }

  // Merges this thread's share of two neighbouring sorted runs into `own`. Each run has `run`
  // entries, except that none extends past entry `size`.
  __device__ __forceinline__ void merge(SortEntry<Key> (&own)[kShare], int run, int size) const {
    const int place = static_cast<int>(threadIdx.x) * kShare;
    const int first = place & -(2 * run);
    const int middle = lesser(first + run, size);
    const int end = lesser(middle + run, size);
    // The share begins at `left` in the first run, and at middle + place - left in the second.
    int left = greater(first, middle + place - end);
#pragma unroll 1
    for (int high = lesser(place, middle); left < high;) {
      const int probe = (left + high) >> 1;
      const bool is_taken = at(probe) < at(middle + place - probe - 1);
      left = is_taken ? probe + 1 : left;
      high = is_taken ? high : probe;
    }
    int right = middle + place - left;
    SortEntry<Key> a = left < middle ? at(left) : last();
    SortEntry<Key> b = right < end ? at(right) : last();
#pragma unroll
    for (int k = 0; k < kShare; ++k) {
      const bool takes_right = b < a;
      own[k] = takes_right ? b : a;
      if (k == kShare - 1) break;
      const int next = takes_right ? ++right : ++left;
      const SortEntry<Key> entry = next < (takes_right ? end : middle) ? at(next) : last();
      a = takes_right ? a : entry;
      b = takes_right ? entry : b;
    }
  }

  // Loads one list and sorts it into `padded`. The whole block must call it.
  __device__ __forceinline__ void sort(const OrderLaunch& launch, int64_t start, int length) {
    const int thread = static_cast<int>(threadIdx.x);
    const int threads = (length + kShare - 1) / kShare;
    SortEntry<Key> own[kShare];
    if (thread < threads) {
      const auto loaded =
          KeyReader<Key>{launch, start}.template read<kShare>(thread, threads, length);
#pragma unroll
      for (int k = 0; k < kShare; ++k) {
        const int position = thread + k * threads;
        const uint32_t tag = position | (loaded.missing >> k & 1) * kMissingBit;
        own[k] = position < length ? SortEntry<Key>::of(loaded.items[k], tag) : last();
      }
#pragma unroll
      for (int round = 0; round < kShare; ++round) {
#pragma unroll
        for (int k = round % 2; k + 1 < kShare; k += 2) {
          const SortEntry<Key> a = own[k];
          const SortEntry<Key> b = own[k + 1];
          own[k] = b < a ? b : a;
          own[k + 1] = b < a ? a : b;
        }
      }
    }
#pragma unroll 1
    for (int run = kShare;; run *= 2) {
      if (thread < threads) store(own);
      __syncthreads();
      if (run >= length) return;
      if (thread < threads) merge(own, run, threads * kShare);
      __syncthreads();
    }
  }
};

template <class Key>
inline constexpr int kResidentMergeBlocks = resident_blocks(kBlockThreads,
                                                            sizeof(Key) == 4 ? 1280 : 768);

template <class Key>
__global__ __launch_bounds__(kBlockThreads, kResidentMergeBlocks<Key>) void order_medium_lists(
    const JAGREDUCE_GRID_CONSTANT OrderLaunch launch) {
  __shared__ Entries<Key> sorted;
  if (launch.header->bad != 0) return;
  const int thread = static_cast<int>(threadIdx.x);
#pragma unroll 1
  for (uint64_t slot = blockIdx.x; slot < launch.queues.counts->medium; slot += gridDim.x) {
    const Span span = launch.index.span_of(launch.queues.medium[slot]);
    const int length = static_cast<int>(span.stop - span.start);
    sorted.sort(launch, span.start, length);
    if (gives_per_value(launch.how.method)) {
      with_writer<Key>(launch, [&](auto put) {
#pragma unroll 4
        for (int place = thread; place < length; place += kBlockThreads)
          put(span.start, place, sorted.position(place));
      });
    } else {
      for (int64_t j = thread; j < launch.how.width; j += kBlockThreads)
        put_result<Key>(launch, sorted, span, j);
      int runs = 0;
      for (int place = thread; launch.how.method == Method::kUnique && place < length;
           place += kBlockThreads)
        runs += begins_run<Key>(sorted, place) ? 1 : 0;
      add_runs(launch, span.list, runs);
    }
    __syncthreads();
  }
}

}  // namespace jagreduce::detail::cuda
