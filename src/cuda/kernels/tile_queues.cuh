// The queues in shared memory that distribute a tile's lists among its threads. Nothing here
// depends on the operator.
#pragma once

#include "cuda/kernels/staging.cuh"

namespace jagreduce::detail::cuda {

// Work for a warp: a whole list, or a chunk of a long one.
struct WarpTask {
  uint16_t list;
  uint16_t start;
  uint16_t length;
  uint16_t is_chunk;
};

// Offsets that decrease can produce more work than the queues hold. The excess is dropped, and the
// tile gives up at the next barrier.
template <int kMostValues, int kMostHeads>
struct Queues {
  static constexpr int kMostTasks = kMostValues / tuning::kLongestForGroup + 4;
  static constexpr int kMostOrdered = greater(kMostValues / kLanes + 1, tuning::kMostSortedLists);

  WarpTask tasks[kMostTasks];
  // The medium lists (over kLanes and up to kLongestForGroup values). After `sort`, the other lists
  // follow them.
  uint16_t order[kMostOrdered + kMostHeads];
  int class_sizes[kWarp];
  int task_count;
  int medium_count;

  // For a sparse tile, the list that begins at each value. See stage_parents.
  __device__ __forceinline__ uint16_t* heads() { return order + kMostOrdered; }

  // Empties the queues. Exactly the threads of the block's first warp must call it.
  __device__ __forceinline__ void clear() {
    class_sizes[threadIdx.x] = 0;
    if (threadIdx.x == 0) task_count = medium_count = 0;
  }

  __device__ __forceinline__ void add_medium(int list) {
    const int slot = atomicAdd(&medium_count, 1);
    if (slot < kMostOrdered) order[slot] = static_cast<uint16_t>(list);
  }

  __device__ __forceinline__ void add_tasks(int list, int start, int stop, bool are_chunks) {
    int slot = atomicAdd(&task_count, (stop - start + kChunk - 1) / kChunk);
#pragma unroll 1
    for (int at = start; at < stop && slot < kMostTasks; at += kChunk) {
      tasks[slot++] = {static_cast<uint16_t>(list), static_cast<uint16_t>(at),
                       static_cast<uint16_t>(lesser(int{kChunk}, stop - at)), are_chunks};
    }
  }

  // `sort` groups lists into classes of about equal work: first the medium lists from the longest
  // down, then the short lists from the longest down, and last the long or invalid ones.
  static constexpr int kFirstShortClass = (tuning::kLongestForGroup - kLanes) / 16;
  static constexpr int kLastClass = kFirstShortClass + kLanes / 4 + 1;

  __device__ __forceinline__ static int class_of(uint32_t length) {
    if (length <= kLanes) return kFirstShortClass + (kLanes - length) / 4;
    return length <= tuning::kLongestForGroup ? (tuning::kLongestForGroup - length) / 16
                                              : kLastClass;
  }

  // Sorts lists [first, last) by length class into `order`, so that the threads of a warp finish
  // together. The whole block must call it. Returns the number of medium lists.
  __device__ __forceinline__ int sort(int first, int last, int bounds_stride) {
    constexpr int kEach = tuning::kMostSortedLists / kBlockThreads;
    int classes[kEach] = {};
    int ranks[kEach] = {};
#pragma unroll
    for (int k = 0; k < kEach; ++k) {
      const int list = first + threadIdx.x + k * kBlockThreads;
      if (list >= last) break;
      const uint16_t* bounds =
          reinterpret_cast<const uint16_t*>(tile_memory) + list * bounds_stride;
      classes[k] = class_of(bounds[1] - bounds[0]);
      ranks[k] = atomicAdd(class_sizes + classes[k], 1);
    }
    __syncthreads();
    const int size = class_sizes[threadIdx.x % kWarp];
    const int end = running_sum(size);
#pragma unroll
    for (int k = 0; k < kEach; ++k) {
      const int list = first + threadIdx.x + k * kBlockThreads;
      const int slot = __shfl_sync(kWholeWarp, end - size, classes[k]) + ranks[k];
      if (list < last) order[slot] = static_cast<uint16_t>(list);
    }
    __syncthreads();
    return __shfl_sync(kWholeWarp, end, kFirstShortClass - 1);
  }
};

}  // namespace jagreduce::detail::cuda
