// Finds and reports the first bad entry of an index. This runs only after a kernel has noticed that
// the index is invalid.
#pragma once

#include "cuda/kernels/start.cuh"
#include "cuda/kernels/table.hpp"

namespace jagreduce::detail::cuda {

// Writes `error` to `status`, unless that is null or already holds an error.
__device__ __forceinline__ void publish(IndexError* status, const IndexError& error) {
  if (status == nullptr ||
      atomicCAS(reinterpret_cast<int*>(&status->fault), 0, static_cast<int>(error.fault)) != 0) {
    return;
  }
  status->kind = error.kind;
  status->position = error.position;
  status->value = error.value;
  status->bound = error.bound;
}

// Searches for the first bad entry with the whole grid, every thread of which must call it. The
// last block to finish publishes the error.
__device__ __noinline__ inline void report_from_grid(Index index, ScratchHeader* header,
                                                     IndexError* status, Where where = {}) {
  const volatile unsigned long long& first_bad = header->first_bad;
  for (int64_t i = grid_thread(); i < index.entries() && static_cast<uint64_t>(i) < first_bad;
       i += grid_threads()) {
    if (inspect(index, i, where).fault != Fault::kNone) atomicMin(&header->first_bad, i);
  }
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && atomicAdd(&header->blocks_done, 1) == gridDim.x - 1) {
    const uint64_t position = first_bad;
    if (position < static_cast<uint64_t>(index.entries())) {
      publish(status, inspect(index, static_cast<int64_t>(position)));
    }
  }
}

// Searches for the first bad entry with one block, every thread of which must call it. It needs no
// scratch buffer and no other block.
__device__ __noinline__ inline void report_from_block(Index index, IndexError* status) {
  if (status == nullptr) return;
  const volatile Fault& reported = status->fault;
  for (int64_t first = 0; first < index.entries(); first += blockDim.x) {
    const int64_t i = first + threadIdx.x;
    const bool bad = i < index.entries() && inspect(index, i).fault != Fault::kNone;
    if (__syncthreads_or(bad || reported != Fault::kNone) == 0) continue;
    if (bad) {
      int64_t lowest = first;
      while (inspect(index, lowest).fault == Fault::kNone) ++lowest;
      publish(status, inspect(index, lowest));
    }
    return;
  }
}

}  // namespace jagreduce::detail::cuda
