// The kernels for starts and stops, rows, and reductions across lists.
//
// 1. A thread reduces its columns of a segment of up to kLanes items, or queues a longer list.
// 2. A few threads fold the columns of each remaining segment of up to kChunk items, and of each
//    chunk of a longer segment.
// 3. The chunk results are folded: by finish.cuh within lists, and by fold_chunk_results across
//    lists.
//
// Steps 2 and 3 run once for each pass. The kernels here take any layout and dtype. spans.cuh and
// rows.cuh have quicker ones for common cases.
#pragma once

#include "cuda/kernels/column_reader.cuh"

namespace jagreduce::detail::cuda {

using tuning::kColumnThreads;

template <class Op>
inline constexpr int kItemsInFlight = items_in_flight(Op::kTraits);

template <class Fold>
__device__ __forceinline__ auto fold_columns_by_thread(const Fold& fold, typename Fold::State state,
                                                       int length) {
  constexpr int kBatch = kItemsInFlight<typename Fold::Op>;
#pragma unroll 1
  for (int at = 0; at < length; at += kBatch) fold.template take<kBatch, 1>(&state, at, 1, length);
  return state;
}

template <class Pass>
inline constexpr int kResidentColumnBlocks = resident_blocks(
    kColumnThreads, tuning::resident_column_threads(sizeof(Partial<Pass>) * Pass::kTraits.inputs));

template <class Op>
__global__ __launch_bounds__(kColumnThreads, kResidentColumnBlocks<Op>) void reduce_short_segments(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  with_thread_per_list<1>(launch, launch.is_across(), [&](const OwnColumns& own, int length) {
    const int64_t start = own.segment.start;
    reduce_list<Op, Positions32>(
        launch.args, own.result, start, true, [&](auto pass, const auto& c) {
          const auto fold = column_fold<decltype(pass)>(launch, c, start, own.column);
          return fold_columns_by_thread(fold, fold.identity(), length);
        });
  });
}

// Folds kHeld tasks of up to kChunk items each with one warp. Thread t works on task t % kHeld, so
// that neighbouring threads read neighbouring columns. Each thread holds kHeld of its task's kLanes
// accumulators. The whole warp must call it, and its first kHeld threads have the results.
template <int kHeld, class Fold>
__device__ __forceinline__ auto fold_columns_by_group(const Fold& fold, int length,
                                                      uint32_t live_rounds) {
  constexpr int kGroup = kWarp / kHeld;
  constexpr int kAhead = tuning::kBytesAhead;
  typename Fold::State lanes[kHeld];
#pragma unroll
  for (auto& lane : lanes) lane = fold.identity();
  const int member = static_cast<int>(threadIdx.x % kWarp / kHeld);
  constexpr bool kPrefetches = requires { fold.prefetch_rows(0, 0); };
  if constexpr (kPrefetches) fold.prefetch_rows(member * (kAhead / kGroup), length);
  // A list's last chunk may have kLanes items or fewer, which must be folded left to right. One
  // thread then takes them all, one item per iteration.
  const bool is_short = length <= kLanes;
  const int stride = is_short ? kLanes : kGroup;
#pragma unroll 1
  for (int at = is_short && member > 0 ? length : member; at < length;
       at += is_short ? 1 : kLanes * Fold::kRoundsInFlight) {
    if ((live_rounds >> (at / kLanes) & 1) == 0) continue;
    if constexpr (kPrefetches)
      fold.prefetch_rows((at + member * (kHeld - 1)) * fold.launch.row_bytes + kAhead, length);
    fold.template take<kHeld * Fold::kRoundsInFlight, kHeld>(lanes, at, stride, length);
  }
  combine_lanes<kHeld>(lanes, combiner_of(fold));
  return combine_threads<false>(fold, lanes[0], kWarp, kHeld);
}

template <class Pass>
__device__ __forceinline__ auto* kept_contexts(const Launch& launch) {
  return static_cast<ContextOf<Pass, Positions64>*>(launch.contexts);
}

// Returns the context for a task's pass. A padding task, which has no results, has no stored
// context or per-list parameters to read.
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

template <class Pass>
__global__ __launch_bounds__(kColumnThreads, kResidentColumnBlocks<Pass>) void fold_column_chunks(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  constexpr int kHeld = kItemsInFlight<Pass>;
  for_each_task<Tasks::kEither, 1, kHeld>(launch, [&](const ColumnTask& task, bool leads) {
    const auto context = context_of_task<Pass>(launch, task);
    const auto fold =
        column_fold<Pass>(launch, context_in<Pass, Positions32>(context), task.first, task.column);
    const auto folded = fold_columns_by_group<kHeld>(fold, task.length, task.live_rounds);
    if (leads) complete_task<Pass>(launch, task, as_partial<Pass>(folded, task.position), context);
  });
}

// Folds one column of a group's chunk results. A chunk whose lists are all too short to reach the
// column contributes the identity.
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
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  for_each_task<Tasks::kAcross, 1, 1>(launch, [&](const ColumnTask& task, bool leads) {
    const ChunkResultsFold<Pass> fold{
        {context_of_task<Pass>(launch, task),
         static_cast<const Partial<Pass>*>(launch.across.partials_below), launch.args.columns},
        launch.across.places_below + task.first,
        task.column,
        task.live_rounds};
    const auto state = fold_chunk_compactly(fold, 0, task.length);
    if (leads) complete_task<Pass>(launch, task, state, fold.context);
  });
}

}  // namespace jagreduce::detail::cuda
