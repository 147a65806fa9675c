// The kernels for starts and stops, rows, and reductions across lists.
//
// 1. A thread reduces its columns of each short segment, and queues each longer list.
// 2. A few threads fold those columns of each middling segment, and of each chunk of a long one.
// 3. finish.cuh folds the chunk results of lists, and fold_chunk_results those of groups.
//
// Steps 2 and 3 run once for each pass.
#pragma once

#include "cuda/kernels/column_folds.cuh"

namespace jagreduce::detail::cuda {

using tuning::kColumnThreads;

// Unrolled loops take long to compile, so only tuned operators get them.
template <class Op>
inline constexpr int kItemsInFlight = Op::kTraits.is_tuned ? 4 : 1;

template <class Fold>
__device__ __forceinline__ auto fold_columns_by_thread(const Fold& fold, typename Fold::State state,
                                                       int length) {
  constexpr int kBatch = kItemsInFlight<typename Fold::Op>;
#pragma unroll 1
  for (int at = 0; at < length; at += kBatch) fold.template take<kBatch, 1>(&state, at, 1, length);
  return state;
}

template <class Op, int kWidth>
__global__ __launch_bounds__(
    kColumnThreads,
    resident_blocks(kColumnThreads,
                    tuning::resident_short_threads(sizeof(
                        Partial<Op>)))) void reduce_short_segments(const JAGREDUCE_SHARED_PARAMETER
                                                                       Launch launch) {
  const Args& args = launch.args;
  let_next_kernel_start();
  wait_for_earlier_kernel();
  bool bad = false;
  const OwnColumns own = find_own_columns<kWidth>(launch, bad);
  if (bad) launch.header->bad = 1;
  if (own.result < 0) return;
  const int64_t start = own.segment.start;
  if (own.segment.stop - start > kLanes) {
    if (own.column == 0 && !launch.is_across()) queue_list(launch, own.segment);
    return;
  }
  const int length = static_cast<int>(own.segment.stop - start);
  const ColumnOfItems items(launch, start, own.column);
  if constexpr (kWidth == 1) {
    reduce_list<Op, Positions32>(args, own.result, start, true, [&](auto pass, const auto& c) {
      const OneColumn<decltype(pass)> fold{launch, c, items};
      return fold_columns_by_thread(fold, fold.identity(), length);
    });
  } else {
    const FourColumns<Op> fold{launch, context_of<Op, Positions32>(args, 0), items};
    fold.store(fold_columns_by_thread(fold, fold.identity(), length), own.result,
               static_cast<int>(lesser<int64_t>(args.columns - own.column, kWidth)), start);
  }
}

// Asks the L2 cache for a run of narrow rows ahead of their loads, of which a group has too few in
// flight to hide the latency of memory.
struct RunAhead {
  const char* bytes = nullptr;
  int row_bytes = 0;
  int size = 0;

  __device__ __forceinline__ RunAhead(const Launch& launch, int64_t first, int length)
      : row_bytes(launch.narrow_row_bytes), size(length * row_bytes) {
    bytes = static_cast<const char*>(launch.args.inputs[0]) + first * row_bytes;
  }
  __device__ __forceinline__ void ask_for(int at) const {
    if (at < size) asm volatile("prefetch.global.L2 [%0];" ::"l"(bytes + at));
  }
};

// A warp folds kHeld runs of up to kChunk items, with every kHeld-th thread on the same run, so
// that neighbouring threads read neighbouring columns. Each thread holds kHeld lanes of the order.
// The whole warp must call it, and its first kHeld threads have the results.
template <int kHeld, class Fold>
__device__ __forceinline__ auto fold_columns_by_group(const Fold& fold, int length,
                                                      uint32_t live_rounds) {
  constexpr int kGroup = kWarp / kHeld;
  constexpr int kAhead = tuning::kBytesAhead;
  typename Fold::State lanes[kHeld];
#pragma unroll
  for (auto& lane : lanes) lane = fold.identity();
  const int member = static_cast<int>(threadIdx.x % kWarp / kHeld);
  const RunAhead ahead(fold.launch, fold.items.first, length);
  ahead.ask_for(member * (kAhead / kGroup));
  // The last chunk of a list may be short. Then one lane takes it all, an item to a round.
  const bool is_short = length <= kLanes;
  const int stride = is_short ? kLanes : kGroup;
#pragma unroll 1
  for (int at = is_short && member > 0 ? length : member; at < length;
       at += is_short ? 1 : kLanes) {
    if ((live_rounds >> (at / kLanes) & 1) == 0) continue;
    ahead.ask_for((at + member * (kHeld - 1)) * ahead.row_bytes + kAhead);
    fold.template take<kHeld, kHeld>(lanes, at, stride, length);
  }
#pragma unroll
  for (int half = kHeld / 2; half > 0; half /= 2) {
#pragma unroll
    for (int k = 0; k < half; ++k) lanes[k] = fold.combine(lanes[k], lanes[k + half]);
  }
#pragma unroll 1
  for (int half = kWarp / 2; half >= kHeld; half /= 2)
    lanes[0] = combine_with_partner(fold, lanes[0], half);
  return lanes[0];
}

template <class Pass>
__device__ __forceinline__ auto* kept_contexts(const Launch& launch) {
  return static_cast<ContextOf<Pass, Positions64>*>(launch.contexts);
}

// A task with no results has no context either.
template <class Pass>
__device__ __forceinline__ ContextOf<Pass, Positions64> context_of_task(const Launch& launch,
                                                                        const ColumnTask& task) {
  if ((Pass::kTraits.pass > 0 || Pass::kTraits.has_per_list) && task.results <= 0) return {};
  if constexpr (Pass::kTraits.pass > 0) return kept_contexts<Pass>(launch)[task.context];
  return context_of<Pass, Positions64>(launch.args, task.result);
}

template <class Pass>
__device__ __forceinline__ void complete_task(const Launch& launch, const ColumnTask& task,
                                              const Partial<Pass>& folded,
                                              const ContextOf<Pass, Positions64>& context) {
  if (task.partial >= 0) {
    static_cast<Partial<Pass>*>(launch.partials)[task.partial] = folded;
  } else if (task.results > 0) {
    complete_pass<Pass>(launch.args, {task.result, task.first, 0}, folded, context,
                        kept_contexts<Pass>(launch) + task.context);
  }
}

// Calls run(task) with kHeld tasks to a warp, until all are done. They wait in shared memory, which
// leaves the registers to the folds.
template <int kWidth, int kHeld, class Run>
__device__ __forceinline__ void for_each_task(const Launch& launch, Run run) {
  __shared__ ColumnTask tasks[kColumnThreads / kWarp * kHeld];
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  ColumnTask& task = tasks[threadIdx.x / kWarp * kHeld + lane % kHeld];
  let_next_kernel_start();
  wait_for_earlier_kernel();
  const int64_t count = count_tasks<kWidth>(launch);
#pragma unroll 1
  for (int64_t first = grid_thread() / kWarp * kHeld; first < count;
       first += grid_threads() / kWarp * kHeld) {
    if (lane < kHeld) find_task<kWidth>(launch, first + lane, count, task);
    __syncwarp();
    run(task, lane < kHeld);
    __syncwarp();
  }
}

template <class Pass, int kWidth>
__global__ __launch_bounds__(
    kColumnThreads,
    resident_blocks(
        kColumnThreads,
        tuning::resident_chunk_threads(
            kWidth *
            sizeof(AccOf<Pass,
                         Positions32>)))) void fold_column_chunks(const JAGREDUCE_SHARED_PARAMETER
                                                                      Launch launch) {
  using Fold = std::conditional_t<kWidth == 1, OneColumn<Pass>, FourColumns<Pass>>;
  constexpr int kHeld = kItemsInFlight<Pass>;
  for_each_task<kWidth, kHeld>(launch, [&](const ColumnTask& task, bool leads) {
    const auto context = context_of_task<Pass>(launch, task);
    const Fold fold{
        launch, context_in<Pass, Positions32>(context), {launch, task.first, task.column}};
    const auto state = fold_columns_by_group<kHeld>(fold, task.length, task.live_rounds);
    if (!leads) return;
    if constexpr (kWidth == 1) {
      complete_task<Pass>(launch, task, as_partial<Pass>(state, task.position), context);
    } else if (task.partial >= 0) {
#pragma unroll
      for (int c = 0; c < kWidth; ++c) {
        if (c >= task.results && !launch.is_across()) break;
        static_cast<Partial<Pass>*>(launch.partials)[task.partial + c * task.partial_step] =
            as_partial<Pass>(Fold::column(state, c), task.position);
      }
    } else if (task.results > 0) {
      fold.store(state, task.result, task.results, task.first);
    }
  });
}

// One column of the chunk results of a group. A chunk that is too narrow for it stands for the
// identity.
template <class Pass>
struct ChunkResultsFold : PartialFold<Pass> {
  const int64_t* places;
  int64_t column;
  uint32_t live_rounds;

  __device__ __forceinline__ Partial<Pass> step(const Partial<Pass>& state, int i) const {
    if ((live_rounds >> (i / kLanes) & 1) == 0) return state;
    const int64_t place = places[i] * this->stride + column;
    return place < places[i + 1] * this->stride ? this->combine(state, this->partials[place])
                                                : state;
  }
};

template <class Pass>
__global__ __launch_bounds__(kColumnThreads) void fold_chunk_results(
    const JAGREDUCE_SHARED_PARAMETER Launch launch) {
  for_each_task<1, 1>(launch, [&](const ColumnTask& task, bool leads) {
    const ChunkResultsFold<Pass> fold{
        {context_of_task<Pass>(launch, task),
         static_cast<const Partial<Pass>*>(launch.across.partials_below), launch.args.columns},
        launch.across.places_below + task.first,
        task.column,
        task.live_rounds};
    const bool is_short = task.length <= kLanes;
    auto state = fold.identity();
#pragma unroll 1
    for (int i = is_short ? 0 : static_cast<int>(threadIdx.x % kWarp); i < task.length;
         i += is_short ? 1 : kLanes)
      state = fold.step(state, i);
#pragma unroll 1
    for (int half = is_short ? 0 : kWarp / 2; half > 0; half /= 2)
      state = combine_with_partner(fold, state, half);
    if (leads) complete_task<Pass>(launch, task, state, fold.context);
  });
}

}  // namespace jagreduce::detail::cuda
