// Sorts lists in shared memory: many short ones at a time, or one middling list.
//
// A thread keeps its entries in registers, and only works out where they go. Within a run of
// kLanes, an entry's place is the number of smaller ones. Runs are then merged in pairs, each entry
// finding by bisection how many of the other run go before it.
#pragma once

#include <cub/block/block_scan.cuh>

#include "cuda/order/entries.cuh"

namespace jagreduce::detail::cuda {

using tuning::kBlockThreads;

template <class Key>
struct SortedInShared {
  const Entry<Key>* entries;

  __device__ __forceinline__ Keyed<Key> keyed(int64_t place) const {
    return {entries[place].key(), entries[place].tag() >= kMissingBit};
  }
  __device__ __forceinline__ int64_t position(int64_t place) const {
    return entries[place].tag() & ~kMissingBit;
  }
};

// One of a thread's values, whose list takes `length` slots from `first`. Length 0 stands for none.
struct OwnValue {
  int64_t start;  // of the list
  int first;
  int length;
};

// A thread has the values of slots threadIdx.x, threadIdx.x + kBlockThreads, and so on. The whole
// block must call it, and may read the slots afterwards.
template <class Key, int kHeld>
__device__ __forceinline__ void sort_slots(const OrderLaunch& launch, const OwnValue (&own)[kHeld],
                                           Entry<Key>* slots) {
  Entry<Key> entries[kHeld];
  int places[kHeld];
  int longest = 0;
#pragma unroll
  for (int k = 0; k < kHeld; ++k) {
    if (own[k].length == 0) continue;
    places[k] = static_cast<int>(threadIdx.x) + k * kBlockThreads - own[k].first;
    const Keyed<Key> at = keyed_at<Key>(launch, own[k].start + places[k]);
    entries[k] = Entry<Key>::of(at.key, places[k] | (at.is_missing ? kMissingBit : 0));
    longest = greater(longest, own[k].length);
  }
  // Returns whether any list is longer than `run`.
  const auto store = [&](int run) {
#pragma unroll
    for (int k = 0; k < kHeld; ++k) {
      if (own[k].length > 0) slots[own[k].first + places[k]] = entries[k];
    }
    return __syncthreads_or(longest > run) != 0;
  };
  if (!store(1)) return;
#pragma unroll
  for (int k = 0; k < kHeld; ++k) {
    if (own[k].length == 0) continue;
    const int from = places[k] / kLanes * kLanes;
    const int to = lesser(from + kLanes, own[k].length);
    places[k] = from;
#pragma unroll 2
    for (int j = from; j < to; ++j) places[k] += slots[own[k].first + j] < entries[k] ? 1 : 0;
  }
  __syncthreads();
#pragma unroll 1
  for (int run = kLanes; store(run); run *= 2) {
#pragma unroll
    for (int k = 0; k < kHeld; ++k) {
      if (own[k].length <= run) continue;
      const int other = (places[k] ^ run) & -run;
      const int others = lesser(run, own[k].length - other);
      int smaller = 0;
#pragma unroll 1
      for (int step = run; step > 0; step /= 2) {
        if (smaller + step <= others &&
            slots[own[k].first + other + smaller + step - 1] < entries[k])
          smaller += step;
      }
      places[k] = (places[k] & ~run) + smaller;
    }
    __syncthreads();
  }
}

template <class Key, int kHeld>
__device__ __forceinline__ void put_own_values(const OrderLaunch& launch,
                                               const OwnValue (&own)[kHeld],
                                               const Entry<Key>* slots) {
#pragma unroll
  for (int k = 0; k < kHeld; ++k) {
    const int slot = static_cast<int>(threadIdx.x) + k * kBlockThreads;
    if (own[k].length > 0)
      put_sorted<Key>(launch, own[k].start, slot - own[k].first,
                      SortedInShared<Key>{slots}.position(slot));
  }
}

// Returns the length of a list that this kernel sorts, and 0 for any other.
__device__ __forceinline__ int take_or_queue(const OrderLaunch& launch, const Span& span) {
  const OrderQueues& queues = launch.queues;
  if (!launch.index.is_list(span.start, span.stop)) {
    launch.header->bad = 1;
    return 0;
  }
  const int64_t length = span.stop - span.start;
  if (length <= tuning::kLongestSortedTogether) return static_cast<int>(length);
  const bool is_long = length > tuning::kLongestSortedByBlock;
  const auto slot = static_cast<int64_t>(
      atomicAdd(is_long ? &queues.counts->long_lists : &queues.counts->middling, 1));
  if (slot < queues.room && is_long) queues.long_lists[slot] = span;
  if (slot < queues.room && !is_long) queues.middling[slot] = span.list;
  return 0;
}

// A block packs the short ones among its lists end to end, and sorts them a window at a time. A
// window has the lists that begin in it. The other lists get the results of an empty one.
template <class Key>
__global__ __launch_bounds__(kBlockThreads) void order_short_lists(
    const JAGREDUCE_SHARED_PARAMETER OrderLaunch launch, int lists_per_block) {
  constexpr int kHeld = tuning::kSortedPerThread;
  constexpr int kSlots = kHeld * kBlockThreads;
  constexpr int kWindow = kSlots - tuning::kLongestSortedTogether;
  constexpr int kListsEach = tuning::kMostListsSortedTogether / kBlockThreads;
  constexpr uint16_t kNobody = UINT16_MAX;
  using Scan = cub::BlockScan<int, kBlockThreads>;
  __shared__ typename Scan::TempStorage storage;
  __shared__ Entry<Key> slots[kSlots];
  __shared__ uint16_t owners[kSlots];
  __shared__ int64_t starts[tuning::kMostListsSortedTogether];
  __shared__ int bounds[tuning::kMostListsSortedTogether + 1];

  const int thread = static_cast<int>(threadIdx.x);
  const int64_t first_list = int64_t{blockIdx.x} * lists_per_block;
  const int lists =
      static_cast<int>(lesser<int64_t>(lists_per_block, launch.index.lists - first_list));
  Span spans[kListsEach] = {};
#pragma unroll
  for (int k = 0; k < kListsEach; ++k) {
    if (const int list = thread * kListsEach + k; list < lists)
      spans[k] = launch.index.span_of(first_list + list);
  }
  int ends[kListsEach];
#pragma unroll
  for (int k = 0; k < kListsEach; ++k) ends[k] = take_or_queue(launch, spans[k]);
  Scan(storage).InclusiveSum(ends, ends);
#pragma unroll
  for (int k = 0; k < kListsEach; ++k) {
    starts[thread * kListsEach + k] = spans[k].start;
    bounds[thread * kListsEach + k + 1] = ends[k];
  }
  if (thread == 0) bounds[0] = 0;
  for (int slot = thread; slot < kSlots; slot += kBlockThreads) owners[slot] = kNobody;
  __syncthreads();

#pragma unroll 1
  for (int base = 0; base <= bounds[lists]; base += kWindow) {
    const auto for_own_lists = [&](auto visit) {
#pragma unroll 1
      for (int list = thread; list < lists; list += kBlockThreads) {
        const int first = bounds[list] - base;
        if (first >= 0 && first < kWindow) visit(list, first, bounds[list + 1] - bounds[list]);
      }
    };
    for_own_lists([&](int list, int first, int length) {
      for (int slot = first; slot < first + length; ++slot)
        owners[slot] = static_cast<uint16_t>(list);
    });
    __syncthreads();
    OwnValue own[kHeld] = {};
#pragma unroll
    for (int k = 0; k < kHeld; ++k) {
      uint16_t& owner = owners[thread + k * kBlockThreads];
      if (owner != kNobody)
        own[k] = {starts[owner], bounds[owner] - base, bounds[owner + 1] - bounds[owner]};
      owner = kNobody;
    }
    sort_slots(launch, own, slots);
    if (gives_per_value(launch.how.method)) {
      put_own_values(launch, own, slots);
      continue;
    }
    for_own_lists([&](int list, int first, int length) {
      const SortedInShared<Key> sorted{slots + first};
      const Span span{first_list + list, starts[list], starts[list] + length};
      for (int64_t j = 0; j < launch.how.width; ++j) put_result<Key>(launch, sorted, span, j);
      if (launch.how.method != Method::kUnique) return;
      int runs = 0;
      for (int place = 0; place < length; ++place) runs += begins_run<Key>(sorted, place) ? 1 : 0;
      static_cast<int64_t*>(launch.args.outputs[0])[span.list] = runs;
    });
  }
}

template <class Key>
__global__ __launch_bounds__(kBlockThreads) void order_middling_lists(
    const JAGREDUCE_SHARED_PARAMETER OrderLaunch launch) {
  constexpr int kHeld = tuning::kLongestSortedByBlock / kBlockThreads;
  __shared__ Entry<Key> slots[tuning::kLongestSortedByBlock];
  if (launch.header->bad != 0) return;
  const int thread = static_cast<int>(threadIdx.x);
  const SortedInShared<Key> sorted{slots};
#pragma unroll 1
  for (uint64_t slot = blockIdx.x; slot < launch.queues.counts->middling; slot += gridDim.x) {
    const Span span = launch.index.span_of(launch.queues.middling[slot]);
    const int length = static_cast<int>(span.stop - span.start);
    OwnValue own[kHeld];
#pragma unroll
    for (int k = 0; k < kHeld; ++k)
      own[k] = {span.start, 0, thread + k * kBlockThreads < length ? length : 0};
    sort_slots(launch, own, slots);
    if (gives_per_value(launch.how.method)) {
      put_own_values(launch, own, slots);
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
