// The fallback for lists that overlap so much that their chunks overflow the queues. There are many
// lists in that case, so one warp folds each list in full, which needs no scratch memory.
#pragma once

#include "cuda/kernels/columns.cuh"
#include "cuda/kernels/levels.cuh"

namespace jagreduce::detail::cuda {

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
          const auto fold = column_fold<decltype(pass), Positions64>(launch, c, span.start,
                                                                     result - span.list * columns);
          return fold_all_by_warp<kMostLevels>(fold, int64_t{0}, span.stop - span.start);
        });
  }
}

}  // namespace jagreduce::detail::cuda
