// Reduces small inputs in one launch, with no scratch buffer. Each thread reads one list straight
// from global memory. Longer lists are then folded by a warp, or by the whole block.
#pragma once

#include "cuda/kernels/order.cuh"
#include "cuda/kernels/own_list.cuh"

namespace jagreduce::detail::cuda {

using tuning::kBlockThreads;

template <class Pass>
__device__ __noinline__ Counted<Pass, Positions32> fold_values_by_warp(
    const ValueFold<Pass, Positions32, PresentFrom> fold, int length) {
  return fold_by_warp<2>(fold, length);
}

// Folds a list of up to kChunk chunks with the whole block, and returns the result to every thread.
// Chunk c goes into accumulator c % kLanes, so each accumulator is only ever touched by one warp.
template <class Pass>
__device__ __forceinline__ Partial<Pass> fold_by_block(const Args& args,
                                                       const ContextOf<Pass, Positions64>& context,
                                                       const Span& span) {
  __shared__ Partial<Pass> lanes[kLanes];
  const PartialFold<Pass> fold{context, lanes, 1};
  const int chunks = static_cast<int>(ceil_div(span.stop - span.start, kChunk));
#pragma unroll 1
  for (int chunk = threadIdx.x / kWarp; chunk < chunks; chunk += kBlockThreads / kWarp) {
    const int64_t start = span.start + chunk * kChunk;
    const auto folded = fold_values_by_warp<Pass>(
        masked_fold<Pass, Positions32>(args, context_in<Pass, Positions32>(context), start),
        static_cast<int>(lesser<int64_t>(kChunk, span.stop - start)));
    if (threadIdx.x % kWarp != 0) continue;
    Partial<Pass> partial = as_partial<Pass>(folded, chunk * kChunk);
    if (chunks > kLanes) {
      partial = fold.combine(chunk < kLanes ? fold.identity() : lanes[chunk % kLanes], partial);
    }
    lanes[chunk % kLanes] = partial;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    if (chunks <= kLanes) {
      lanes[0] = fold_by_thread<1>(fold, chunks);
    } else {
      combine_lanes<kLanes, false>(lanes, combiner_of(fold));
    }
  }
  __syncthreads();
  const Partial<Pass> result = lanes[0];
  __syncthreads();
  return result;
}

template <class Op>
__global__ __launch_bounds__(kBlockThreads) void reduce_directly(const Launch launch) {
  const Args& args = launch.args;
  Span own;
  const bool bad = find_own_list(launch.index, own);
  const bool longer = own.stop - own.start > kLanes;
  if (own.list < launch.index.lists && !longer) {
    reduce_list<Op, Positions32>(args, own.list, own.start, true, [&](auto pass, const auto& c) {
      return fold_by_thread<4>(masked_fold<decltype(pass), Positions32>(args, c, own.start),
                               static_cast<int>(own.stop - own.start));
    });
  }
  if (__syncthreads_or(bad || longer) == 0) return;
  if (__syncthreads_or(bad) != 0) {
    report_from_block(launch.index, launch.status);
    return;
  }

  __shared__ Span queue[kBlockThreads];
  __shared__ int queued;
  if (threadIdx.x == 0) queued = 0;
  __syncthreads();
  if (longer) queue[atomicAdd(&queued, 1)] = own;
  __syncthreads();
#pragma unroll 1
  for (int k = 0; k < queued; ++k) {
    const Span span = queue[k];
    if (span.stop - span.start > kChunk) {
      reduce_list<Op, Positions64>(
          args, span.list, span.start, threadIdx.x == 0,
          [&](auto pass, const auto& c) { return fold_by_block<decltype(pass)>(args, c, span); });
    } else if (k % (kBlockThreads / kWarp) == static_cast<int>(threadIdx.x / kWarp)) {
      const bool leads = threadIdx.x % kWarp == 0;
      reduce_list<Op, Positions32>(
          args, span.list, span.start, leads, [&](auto pass, const auto& c) {
            return for_next_pass<kWarp>(
                fold_values_by_warp(masked_fold<decltype(pass), Positions32>(args, c, span.start),
                                    static_cast<int>(span.stop - span.start)));
          });
    }
  }
}

}  // namespace jagreduce::detail::cuda
