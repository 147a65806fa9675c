// A later pass over the chunks of long lists. Its context depends on the whole list, so the chunks
// are read again, from global memory, once finish.cuh has completed the pass before.
#pragma once

#include "cuda/kernels/columns.cuh"
#include "cuda/kernels/warps.cuh"

namespace jagreduce::detail::cuda {

// Folds one chunk from global memory. The whole warp must call it, and lane 0 has the result.
template <class Pass>
__device__ __forceinline__ Counted<Pass, Positions32> fold_chunk(
    const Launch& launch, const ContextOf<Pass, Positions32>& context, int64_t start, int length) {
  const Args& args = launch.args;
  if constexpr (Pass::kTraits.is_tuned) {
    if (args.where.data == nullptr && !args.needs_staging()) {
      return fold_by_warp<tuning::rounds_in_flight(Pass::kTraits.inputs)>(
          unmasked_fold<Pass>(context, inputs_at<Pass>(args, start)), length);
    }
  }
  const auto fold = column_fold<Pass>(launch, context, start, 0);
  return fold_columns_by_group<1>(fold, length, UINT32_MAX);
}

// Recomputes the partial of every chunk for a later pass. Each thread checks one entry of
// `chunk_marks`, and then its warp folds the chunks whose entries are set. Neighbouring chunks go
// to different warps.
template <class Pass>
__global__ __launch_bounds__(kWarpsThreads, kResidentWarpBlocks<Pass>) void fold_chunks_again(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  let_next_kernel_start();
  wait_for_earlier_kernel();
  if (launch.header->bad != 0 || launch.header->uses_slots == 0) return;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int64_t places = partial_places(launch.index.values);
  const int64_t warps = grid_threads() / kWarp;
#pragma unroll 1
  for (int64_t first = grid_thread() / kWarp; first < places; first += grid_threads()) {
    const int64_t mine = first + lane * warps;
    const uint32_t mark = mine < places ? launch.chunk_marks[mine] : 0;
#pragma unroll 1
    for (unsigned left = __ballot_sync(kWholeWarp, mark != 0); left != 0; left &= left - 1) {
      const int owner = __ffs(static_cast<int>(left)) - 1;
      const int64_t place = first + owner * warps;
      const int64_t chunk = __shfl_sync(kWholeWarp, mark, owner) - 1;
      const int64_t slot = slot_of_first_partial(place - chunk);
      const Span span = launch.long_lists[slot];
      const auto* contexts = static_cast<const ContextOf<Pass, Positions64>*>(launch.contexts);
      const int64_t start = span.start + chunk * kChunk;
      const auto folded =
          fold_chunk<Pass>(launch, context_in<Pass, Positions32>(contexts[slot]), start,
                           static_cast<int>(lesser<int64_t>(kChunk, span.stop - start)));
      if (lane != 0) continue;
      static_cast<Partial<Pass>*>(launch.partials)[place] =
          as_partial<Pass>(folded, chunk * kChunk);
    }
  }
}

}  // namespace jagreduce::detail::cuda
