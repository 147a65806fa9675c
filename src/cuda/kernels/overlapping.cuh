// The fallback for lists that overlap so much that their chunks overflow the queues. There are many
// lists in that case, so one warp folds each list in full, which needs no scratch memory.
#pragma once

#include "cuda/kernels/columns.cuh"

namespace jagreduce::detail::cuda {

// Folds one column of a list of any length, and returns the result to every thread. The whole warp
// must call it. Thread t holds accumulator t of each level of chunk results. Three levels cover
// more values than any GPU can store.
template <class Pass>
__device__ __forceinline__ Partial<Pass> fold_list_by_warp(
    const Launch& launch, const ContextOf<Pass, Positions64>& context, const Span& span,
    int64_t column) {
  constexpr int kLevels = 3;
  const PartialFold<Pass> above{context, nullptr, 0};
  const int64_t chunks = ceil_div(span.stop - span.start, kChunk);
  Partial<Pass> lanes[kLevels];
  Partial<Pass> folded{};
#pragma unroll 1
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const int64_t first = span.start + chunk * kChunk;
    const OneColumn<Pass> fold{
        launch, context_in<Pass, Positions32>(context), {launch, first, column}};
    folded = as_partial<Pass>(
        fold_columns_by_group<1>(fold, static_cast<int>(lesser<int64_t>(kChunk, span.stop - first)),
                                 UINT32_MAX),
        chunk * kChunk);
    // Add the result to the next level. If it is the last item of a chunk there, finish that chunk
    // and carry its result up in the same way.
    int64_t count = chunks;
    int64_t number = chunk;
#pragma unroll 1
    for (int level = 0;; ++level, count = ceil_div(count, kChunk), number /= kChunk) {
      folded = from_first_thread<PartialFold<Pass>>(folded);
      if (count == 1) break;
      const int at = static_cast<int>(number % kChunk);
      const int length = static_cast<int>(lesser<int64_t>(kChunk, count - (number - at)));
      if (at == 0) lanes[level] = above.identity();
      if (length <= kLanes || at % kLanes == static_cast<int>(threadIdx.x % kWarp))
        lanes[level] = above.combine(lanes[level], folded);
      if (at < length - 1) break;
      folded = lanes[level];
      if (length > kLanes) folded = combine_threads<false>(above, folded, kWarp);
    }
  }
  return folded;
}

template <class Op>
__global__ __launch_bounds__(kColumnThreads) void reduce_overlapping(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  wait_for_earlier_kernel();
  if (launch.header->overflowed == 0 || launch.header->bad != 0) return;
  const int64_t columns = launch.args.columns;
#pragma unroll 1
  for (int64_t result = grid_thread() / kWarp; result < launch.index.lists * columns;
       result += grid_threads() / kWarp) {
    const Span span = launch.index.span_of(result / columns);
    if (span.stop - span.start <= kLanes) continue;
    reduce_list<Op, Positions64>(
        launch.args, result, span.start, threadIdx.x % kWarp == 0, [&](auto pass, const auto& c) {
          return fold_list_by_warp<decltype(pass)>(launch, c, span, result - span.list * columns);
        });
  }
}

}  // namespace jagreduce::detail::cuda
