// The last CUDA kernel of a pass: folds the chunk results of long lists, or reports a bad index.
#pragma once

#include "cuda/kernels/order.cuh"
#include "cuda/kernels/report.cuh"

namespace jagreduce::detail::cuda {

using tuning::kFinishThreads;

template <class Op>
__device__ __noinline__ Partial<Op> fold_partials_by_warp(const PartialFold<Op> fold, int length) {
  constexpr int kRounds = !Op::kTraits.is_tuned ? 1 : (sizeof(Partial<Op>) <= 16 ? 8 : 4);
  return fold_by_warp<kRounds>(fold, length);
}

template <class Op>
__global__ __launch_bounds__(kFinishThreads) void finish_long_lists(const Launch launch) {
  // Neighbouring slots go to different blocks, in runs of a warp, so that they share the work.
  const auto slot_of = [](unsigned thread) {
    return (int64_t{thread / kWarp} * gridDim.x + blockIdx.x) * kWarp + thread % kWarp;
  };
  __shared__ uint16_t queue[kFinishThreads];
  __shared__ int queued;
  if (threadIdx.x == 0) queued = 0;
  if (!kIsLastPass<Op>) let_next_kernel_start();
  wait_for_earlier_kernel();
  if (launch.header->bad != 0) {
    if (Op::kTraits.pass == 0) report_from_grid(launch.index, launch.header, launch.status);
    return;
  }
  if (launch.header->uses_slots == 0) return;
  const bool is_used =
      slot_of(threadIdx.x) < launch.slots && launch.slot_is_used[slot_of(threadIdx.x)] != 0;
  __syncthreads();

  const auto chunks_of = [](const Span& span) { return ceil_div(span.stop - span.start, kChunk); };
  const auto partials_of = [&](const Span& span) {
    return static_cast<Partial<Op>*>(launch.partials) + first_partial(span.start);
  };
  const auto kept_context = [&](const Span& span) {
    return static_cast<ContextOf<Op, Positions64>*>(launch.contexts) + span.start / kChunk;
  };
  const auto fold_of = [&](const Span& span, int64_t first, int64_t stride) {
    return PartialFold<Op>{Op::kTraits.pass == 0
                               ? context_of<Op, Positions64>(launch.args, span.list)
                               : *kept_context(span),
                           partials_of(span) + first * stride, stride};
  };

  // A thread finishes each list of few chunks, and queues the others.
  if (is_used) {
    const Span span = launch.long_lists[slot_of(threadIdx.x)];
    if (chunks_of(span) > kLanes) {
      queue[atomicAdd(&queued, 1)] = static_cast<uint16_t>(threadIdx.x);
    } else {
      const auto fold = fold_of(span, 0, 1);
      complete_pass<Op>(launch.args, span,
                        fold_by_thread<2>(fold, static_cast<int>(chunks_of(span))), fold.context,
                        kept_context(span));
    }
  }
  __syncthreads();

  // The block folds a queued list level by level, each result over the first of its inputs, until
  // one warp can finish it.
  constexpr int kWarps = kFinishThreads / kWarp;
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const bool leads = threadIdx.x % kWarp == 0;
#pragma unroll 1
  for (int k = 0; k < queued; ++k) {
    const Span span = launch.long_lists[slot_of(queue[k])];
    int64_t count = chunks_of(span);
    int64_t stride = 1;
    for (; count > kChunk; count = ceil_div(count, kChunk), stride *= kChunk) {
      for (int64_t first = int64_t{warp} * kChunk; first < count; first += kWarps * kChunk) {
        const auto folded = fold_partials_by_warp(
            fold_of(span, first, stride), static_cast<int>(lesser<int64_t>(kChunk, count - first)));
        __syncwarp();
        if (leads) partials_of(span)[first * stride] = folded;
      }
      __syncthreads();
    }
    if (k % kWarps != warp) continue;
    const auto fold = fold_of(span, 0, stride);
    const auto folded = fold_partials_by_warp(fold, static_cast<int>(count));
    __syncwarp();
    if (leads) complete_pass<Op>(launch.args, span, folded, fold.context, kept_context(span));
  }
}

}  // namespace jagreduce::detail::cuda
