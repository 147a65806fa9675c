// One launch and no scratch: a thread per list, straight from global memory, with help from its
// warp and block for longer lists. It serves small inputs, and operators that must go left to
// right.
#pragma once

#include <jagreduce/detail/cuda/order.cuh>
#include <jagreduce/detail/cuda/report.cuh>

namespace jagreduce::detail::cuda {

using tuning::kBlockThreads;

// The searches are monotonic in the list whatever the parents hold, so the span is within bounds.
__device__ __noinline__ inline Span span_by_parents(Index index, int64_t list) {
  const int64_t start = first_true(0, index.values, [&](int64_t i) { return index.at(i) >= list; });
  int64_t reach = 8;
  while (start + reach < index.values && index.at(start + reach) == list) reach *= 8;
  return {list, start, first_true(start, lesser(start + reach, index.values), [&](int64_t i) {
            return index.at(i) > list;
          })};
}

__device__ __noinline__ inline bool share_of_parents_is_bad(Index index) {
  bool bad = false;
  for (int64_t i = grid_thread(); i < index.values; i += grid_threads()) {
    bad |= inspect(index, i).fault != Fault::kNone;
  }
  return bad;
}

template <class Op, class M>
__device__ __forceinline__ ValueFold<Op, M, PresentFrom> global_fold(const Args& args, int64_t list,
                                                                     int64_t start) {
  return {context_of<Op, M>(args, list), values_at<Op>(args, start), {args.where, start}};
}

template <class Op>
__device__ __noinline__ Tally<Op, Narrow> fold_values_by_warp(
    const ValueFold<Op, Narrow, PresentFrom> fold, int length) {
  return fold_by_warp<4>(fold, length);
}

// The block folds a list of up to kChunk chunks. Chunk c belongs to lane c % kLanes of the order,
// which only one warp ever touches.
template <class Op>
__device__ __forceinline__ void fold_by_block(const Args& args, const Span& span) {
  __shared__ Partial<Op> lanes[kLanes];
  const PartialFold<Op> fold{context_of<Op, Wide>(args, span.list), lanes, 1};
  const int chunks = static_cast<int>(ceil_div(span.stop - span.start, kChunk));
  for (int chunk = threadIdx.x / kWarp; chunk < chunks; chunk += kBlockThreads / kWarp) {
    const int64_t start = span.start + chunk * kChunk;
    const auto tally =
        fold_values_by_warp<Op>(global_fold<Op, Narrow>(args, span.list, start),
                                static_cast<int>(lesser<int64_t>(kChunk, span.stop - start)));
    if (threadIdx.x % kWarp != 0) continue;
    Partial<Op> partial = as_partial<Op>(tally, chunk * kChunk);
    if (chunks > kLanes) {
      partial = fold.combine(chunk < kLanes ? fold.identity() : lanes[chunk % kLanes], partial);
    }
    lanes[chunk % kLanes] = partial;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    if (chunks > kLanes) {
#pragma unroll 1
      for (int half = kLanes / 2; half > 0; half /= 2) {
#pragma unroll 1
        for (int k = 0; k < half; ++k) lanes[k] = fold.combine(lanes[k], lanes[k + half]);
      }
    }
    store_result<Op>(args, span.list, span.start,
                     chunks > kLanes ? lanes[0] : fold_by_thread<1>(fold, chunks), fold.context);
  }
  __syncthreads();
}

template <class Op>
__global__ __launch_bounds__(kBlockThreads) void reduce_directly(const Launch launch) {
  constexpr bool kSequential = Op::kTraits.order == JAGREDUCE_ORDER_SEQUENTIAL;
  const Index& index = launch.index;
  const Args& args = launch.args;
  Span span{grid_thread(), 0, 0};
  bool bad = index.by_parents() && share_of_parents_is_bad(index);
  bool longer = false;
  if (span.list < index.lists) {
    span = index.by_parents() ? span_by_parents(index, span.list)
                              : Span{span.list, index.at(span.list), index.at(span.list + 1)};
    bad |= !index.is_list(span.start, span.stop);
    if (bad || span.start == span.stop) span.start = span.stop = 0;
    const int64_t length = span.stop - span.start;
    if constexpr (kSequential) {
      const auto fold = global_fold<Op, Wide>(args, span.list, span.start);
      store_result<Op>(args, span.list, span.start, fold_left(fold, length), fold.context);
    } else if (length <= kLanes) {
      const auto fold = global_fold<Op, Narrow>(args, span.list, span.start);
      store_result<Op>(args, span.list, span.start,
                       fold_by_thread<4>(fold, static_cast<int>(length)), fold.context);
    } else {
      longer = true;
    }
  }
  if (__syncthreads_or(bad || longer) == 0) return;
  if (__syncthreads_or(bad) != 0) {
    report_from_block(index, launch.status);
    return;
  }

  if constexpr (!kSequential) {
    __shared__ Span queue[kBlockThreads];
    __shared__ int queued;
    if (threadIdx.x == 0) queued = 0;
    __syncthreads();
    if (longer) queue[atomicAdd(&queued, 1)] = span;
    __syncthreads();
    for (int k = 0; k < queued; ++k) {
      const Span next = queue[k];
      if (next.stop - next.start > kChunk) {
        fold_by_block<Op>(args, next);
      } else if (k % (kBlockThreads / kWarp) == static_cast<int>(threadIdx.x / kWarp)) {
        const auto fold = global_fold<Op, Narrow>(args, next.list, next.start);
        const auto tally = fold_values_by_warp<Op>(fold, static_cast<int>(next.stop - next.start));
        if (threadIdx.x % kWarp == 0) {
          store_result<Op>(args, next.list, next.start, tally, fold.context);
        }
      }
    }
  }
}

}  // namespace jagreduce::detail::cuda
