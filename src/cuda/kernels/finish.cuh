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

// One column of a long list, and where its chunk results begin in `launch.partials`.
struct LongColumn {
  Span span;  // span.list holds the index of the result, not of the list
  int64_t first_partial;
};

__device__ __forceinline__ bool is_in_use(const Launch& launch, int64_t slot) {
  const ScratchHeader& header = *launch.header;
  if (launch.queues.first_chunks == nullptr)
    return slot < launch.slots && launch.slot_is_used[slot] != 0;
  return header.overflowed == 0 &&
         slot < static_cast<int64_t>(header.long_lists_and_chunks >> 32) * launch.args.columns;
}

__device__ __noinline__ inline LongColumn long_column_at(const Launch& launch, int64_t slot) {
  if (launch.queues.first_chunks == nullptr)
    return {launch.long_lists[slot], first_partial(launch.long_lists[slot].start)};
  const int64_t columns = launch.args.columns;
  const Span span = launch.long_lists[slot / columns];
  return {{span.list * columns + slot % columns, span.start, span.stop},
          first_partial_of_column(launch, slot / columns, slot % columns)};
}

template <class Op>
__global__ __launch_bounds__(kFinishThreads) void finish_long_lists(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  // Neighbouring slots go to different blocks, to balance the load. If the slots are flagged in
  // `slot_is_used`, each warp takes kWarp consecutive ones, and so reads consecutive bytes.
  const auto slot_of = [&](unsigned thread) {
    if (launch.queues.first_chunks != nullptr) return int64_t{thread} * gridDim.x + blockIdx.x;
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
  const bool is_used = is_in_use(launch, slot_of(threadIdx.x));
  __syncthreads();

  const auto chunks_of = [](const Span& span) { return ceil_div(span.stop - span.start, kChunk); };
  const auto partials_of = [&](const LongColumn& column) {
    return static_cast<Partial<Op>*>(launch.partials) + column.first_partial;
  };
  auto* contexts = static_cast<ContextOf<Op, Positions64>*>(launch.contexts);
  const auto fold_of = [&](int64_t slot, const LongColumn& column, int64_t first, int64_t stride) {
    return PartialFold<Op>{Op::kTraits.pass == 0
                               ? context_of<Op, Positions64>(launch.args, column.span.list)
                               : contexts[slot],
                           partials_of(column) + first * stride, stride};
  };

  // Each thread finishes its own list if that has at most kLanes chunks, and queues it otherwise.
  if (is_used) {
    const int64_t slot = slot_of(threadIdx.x);
    const LongColumn column = long_column_at(launch, slot);
    if (chunks_of(column.span) > kLanes) {
      queue[atomicAdd(&queued, 1)] = static_cast<uint16_t>(threadIdx.x);
    } else {
      const auto fold = fold_of(slot, column, 0, 1);
      complete_pass<Op>(launch.args, column.span,
                        fold_by_thread<2>(fold, static_cast<int>(chunks_of(column.span))),
                        fold.context, contexts + slot);
    }
  }
  __syncthreads();

  // The block reduces each queued list level by level, until one warp can finish it. This is done
  // in place: the result of kChunk partials overwrites the first of them.
  constexpr int kWarps = kFinishThreads / kWarp;
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const bool leads = threadIdx.x % kWarp == 0;
#pragma unroll 1
  for (int k = 0; k < queued; ++k) {
    const int64_t slot = slot_of(queue[k]);
    const LongColumn column = long_column_at(launch, slot);
    int64_t count = chunks_of(column.span);
    int64_t stride = 1;
    for (; count > kChunk; count = ceil_div(count, kChunk), stride *= kChunk) {
      for (int64_t first = int64_t{warp} * kChunk; first < count; first += kWarps * kChunk) {
        const auto folded =
            fold_partials_by_warp(fold_of(slot, column, first, stride),
                                  static_cast<int>(lesser<int64_t>(kChunk, count - first)));
        __syncwarp();
        if (leads) partials_of(column)[first * stride] = folded;
      }
      __syncthreads();
    }
    if (k % kWarps != warp) continue;
    const auto fold = fold_of(slot, column, 0, stride);
    const auto folded = fold_partials_by_warp(fold, static_cast<int>(count));
    __syncwarp();
    if (leads) complete_pass<Op>(launch.args, column.span, folded, fold.context, contexts + slot);
  }
}

}  // namespace jagreduce::detail::cuda
