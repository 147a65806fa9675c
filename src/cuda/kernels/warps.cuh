// Reduces by offsets when the lists are long on average. Warps read straight from global memory,
// without tiles.
//
// The first kernel gives a warp to each list of up to kRunValues values. The second splits any
// longer lists into runs of kRunValues values, gives a warp to each run, and leaves the chunk
// results in scratch for finish.cuh.
#pragma once

#include "cuda/kernels/order.cuh"
#include "cuda/kernels/report.cuh"

namespace jagreduce::detail::cuda {

using tuning::kRunValues, tuning::kWarpsThreads;

// Without a stated occupancy the compiler saves registers by keeping fewer loads in flight.
template <class Op>
inline constexpr int kResidentWarpBlocks =
    resident_blocks(kWarpsThreads, tuning::resident_warp_threads(sizeof(Partial<Op>)));

// Folds `length` values from global memory. The whole warp must call it, and lane 0 has the result.
template <class Op>
__device__ __forceinline__ Counted<Op, Positions32> fold_from_global(const Args& args, int64_t list,
                                                                     int64_t start, int length) {
  return fold_by_warp<tuning::rounds_in_flight(Op::kTraits.inputs)>(
      unmasked_fold<Op>(context_of<Op, Positions32>(args, list), inputs_at<Op>(args, start)),
      length);
}

// Whether the fold can take a whole run at once instead of chunk by chunk. A list's last run can
// have nearly 2 * kRunValues values; see fold_run.
template <class Op>
inline constexpr bool kFoldsWholeRuns = UnmaskedFold<Op>::kLongest >= 2 * kRunValues;

template <class Op>
__global__ __launch_bounds__(kWarpsThreads,
                             kResidentWarpBlocks<Op>) void reduce_by_warps(const Launch launch) {
  const Args& args = launch.args;
  const int64_t list = int64_t{blockIdx.x} * (kWarpsThreads / kWarp) + threadIdx.x / kWarp;
  wait_for_earlier_kernel();
  if (list >= launch.index.lists) return;
  int64_t start = launch.index.at(list);
  const int64_t stop = launch.index.at(list + 1);
  if (!launch.index.is_list(start, stop)) {
    launch.header->bad = 1;
    return;
  }
  if (stop - start > kRunValues) {
    launch.header->uses_slots = 1;
    return;
  }
  const int length = static_cast<int>(stop - start);
  if (length == 0) start = 0;

  const bool leads = threadIdx.x % kWarp == 0;
  if constexpr (kFoldsWholeRuns<Op>) {
    const auto folded = fold_from_global<Op>(args, list, start, length);
    if (leads) store_result<Op>(args, list, start, folded, context_of<Op, Positions32>(args, list));
  } else {
    const PartialFold<Op> chunks{context_of<Op, Positions64>(args, list), nullptr, 0};
    Partial<Op> total = chunks.identity();
#pragma unroll 1
    for (int at = 0; at < length; at += kChunk) {
      const Partial<Op> partial = as_partial<Op>(
          fold_from_global<Op>(args, list, start + at, lesser(int{kChunk}, length - at)), at);
      total = length > kChunk ? chunks.combine(total, partial) : partial;
    }
    if (leads) store_result<Op>(args, list, start, total, chunks.context);
  }
}

// Returns the last list that starts at or before `value`. The warp searches together, with each
// lane probing one offset per round.
__device__ __forceinline__ Span list_around(const Index& offsets, int64_t value) {
  int64_t low = 0;
  for (int64_t range = offsets.lists; range > 1;) {
    const int64_t step = ceil_div(range, kWarp);
    const int64_t ahead = threadIdx.x % kWarp * step;
    const bool before = ahead < range && offsets.at(low + ahead) <= value;
    const int64_t skipped = greater(__popc(__ballot_sync(kWholeWarp, before)) - 1, 0) * step;
    low += skipped;
    range = lesser(step, range - skipped);
  }
  return {low, offsets.at(low), offsets.at(low + 1)};
}

// Folds the run that contains value slot * kRunValues, if that value is in a long list. Runs are
// counted from the start of their list. If a list's last run contains no multiple of kRunValues, it
// is folded together with the run before it.
template <class Op>
__device__ __forceinline__ void fold_run(const Launch& launch, int64_t slot) {
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int64_t value = slot * kRunValues;
  const Span span = list_around(launch.index, value);
  const bool is_long =
      span.start <= value && value < span.stop && span.stop - span.start > kRunValues;
  const bool is_first = is_long && value - span.start < kRunValues;
  if (lane == 0) {
    launch.slot_is_used[slot] = is_first;
    if (is_first) launch.long_lists[slot] = span;
  }
  if (!is_long) return;

  const int64_t offset = (value - span.start) / kRunValues * kRunValues;
  const int64_t first = span.start + offset;
  const int length =
      value + kRunValues < span.stop ? kRunValues : static_cast<int>(span.stop - first);
  auto* partials =
      static_cast<Partial<Op>*>(launch.partials) + first_partial(span.start) + offset / kChunk;
  if constexpr (kFoldsWholeRuns<Op>) {
    // The order does not matter here, so the first chunk's partial holds the result of the whole
    // run, and the other partials hold the identity.
    const auto whole =
        as_partial<Op>(fold_from_global<Op>(launch.args, span.list, first, length), offset);
    const Partial<Op> nothing{Op::identity(context_of<Op, Positions64>(launch.args, span.list)), 0};
    if (lane * kChunk < length) partials[lane] = lane == 0 ? whole : nothing;
  } else {
#pragma unroll 1
    for (int at = 0; at < length; at += kChunk) {
      const auto folded = fold_from_global<Op>(launch.args, span.list, first + at,
                                               lesser(int{kChunk}, length - at));
      if (lane == 0) partials[at / kChunk] = as_partial<Op>(folded, offset + at);
    }
  }
}

// Folds the runs of the long lists. It does nothing if reduce_by_warps found no long list, or found
// bad offsets.
template <class Op>
__global__ __launch_bounds__(kWarpsThreads,
                             kResidentWarpBlocks<Op>) void reduce_runs(const Launch launch) {
  let_next_kernel_start();
  wait_for_earlier_kernel();
  if (launch.header->uses_slots == 0 || launch.header->bad != 0) return;
#pragma unroll 1
  for (int64_t slot = grid_thread() / kWarp; slot < launch.slots; slot += grid_threads() / kWarp) {
    fold_run<Op>(launch, slot);
  }
}

}  // namespace jagreduce::detail::cuda
