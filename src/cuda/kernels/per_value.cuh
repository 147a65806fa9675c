// Scans, and formulas for each value. Their lists lie end to end.
//
// 1. A thread takes one column of each short list, and queues each longer list.
// 2. For a formula, columns.cuh runs the earlier passes over the queued lists. For a scan, a warp
//    adds up each chunk of the long ones, and those totals are scanned a level at a time.
// 3. A warp writes the results of each chunk.
#pragma once

#include "cuda/kernels/sequential.cuh"

namespace jagreduce::detail::cuda {

// One column of a run of a list's values, and of its results, in any layout.
template <class Op>
struct InGlobal {
  using Item = int64_t;

  const Args& args;
  int64_t first;
  int64_t position;  // of the first value in its list
  int64_t column;

  __device__ __forceinline__ bool read(Item i, ItemOf<Op>& x) const {
    const int64_t row = args.row_of(first + i);
    if (row >= 0) x = read_item<Op>(args, row, column);
    return row >= 0;
  }
  __device__ __forceinline__ void put(Item i, const Partial<Op>& state,
                                      const ContextOf<Op, Positions64>& c) const {
    store_result<Op>(args, (first + i) * args.columns + column, first - position, state, c);
  }
};

// The same in a warp's copy of the values, in which each result replaces its value.
template <class Op>
struct InShared {
  using Item = int;

  typename Op::Value* cells;
  int first;
  int64_t position;

  // Threads that are kLanes values apart use different banks.
  __device__ __forceinline__ auto& cell(Item i) const {
    return cells[first + i + (first + i) / kLanes];
  }
  __device__ __forceinline__ bool read(Item i, ItemOf<Op>& x) const {
    x.at[0] = cell(i);
    return true;
  }
  __device__ __forceinline__ void put(Item i, const Partial<Op>& state,
                                      const ContextOf<Op, Positions64>& c) const {
    cell(i) = Op::finish(state.acc, state.count, c);
  }
};

template <class Op>
inline constexpr bool kRunsInShared =
    Op::kTraits.is_tuned&& Op::kTraits.inputs == 1 && !Op::kTraits.gives_positions &&
    std::is_same_v<typename Op::Value, typename Op::Result>;

__device__ __forceinline__ bool suits_shared(const Launch& launch) {
  const Args& args = launch.args;
  return launch.items_are_rows && args.row_inputs == 0 && args.has_plain_output &&
         !args.is_exclusive;
}

// Calls run(cells) on a copy of up to kChunk values, which makes the loads and the stores of a warp
// contiguous. The whole warp must call it.
template <class Op, class Run>
__device__ __forceinline__ void run_in_shared(const Args& args, int64_t first, int count,
                                              bool stores, Run run) {
  using Value = typename Op::Value;
  __shared__ Value all[kColumnThreads / kWarp][kChunk + kLanes];
  const InShared<Op> copy{all[threadIdx.x / kWarp], 0, 0};
  const int lane = static_cast<int>(threadIdx.x % kWarp);
#pragma unroll 4
  for (int i = lane; i < count; i += kWarp) copy.cell(i) = read_item<Op>(args, first + i).at[0];
  __syncwarp();
  run(copy.cells);
  __syncwarp();
#pragma unroll 4
  for (int i = lane; stores && i < count; i += kWarp)
    static_cast<Value*>(args.outputs[0])[first + i] = copy.cell(i);
}

// Steps the items [from, to) from left to right, and calls visit(i, state) after each.
template <class Pass, class Values, class Visit>
__device__ __forceinline__ Partial<Pass> step_along(const Values& values,
                                                    const ContextOf<Pass, Positions64>& c,
                                                    typename Values::Item from,
                                                    typename Values::Item to, Visit visit) {
  Partial<Pass> state{Pass::identity(c), 0};
#pragma unroll 1
  for (auto i = from; i < to; ++i) {
    if (ItemOf<Pass> x; values.read(i, x))
      state = {Pass::step(state.acc, x, values.position + i, c), state.count + 1};
    visit(i, state);
  }
  return state;
}

// Scans one block. The list has `left` values from the run's first, and `before` is what comes
// before any block but the first.
template <class Op, class Values, class Item>
__device__ __forceinline__ void scan_block(const Args& args, const Values& values,
                                           const PartialFold<Op>& fold, const Partial<Op>& before,
                                           Item from, Item to, Item left) {
  const bool is_first = values.position + from == 0;
  const int shift = args.is_exclusive ? 1 : 0;
  if (args.is_exclusive && is_first) values.put(0, fold.identity(), fold.context);
  step_along<Op>(values, fold.context, from, to, [&](auto i, const Partial<Op>& state) {
    if (i + shift < left)
      values.put(i + shift, is_first ? state : fold.combine(before, state), fold.context);
  });
}

template <class Op, class Values>
__device__ __forceinline__ void map_value(const Values& values, const ContextOf<Op, Positions64>& c,
                                          typename Values::Item i) {
  ItemOf<Op> x;
  values.put(i, {values.read(i, x) ? Op::load(x, values.position + i, c) : Op::identity(c), 1}, c);
}

template <class Op, class Values>
__device__ __forceinline__ void run_own_list(const Launch& launch, const OwnColumns& own,
                                             const Values& values) {
  using Item = typename Values::Item;
  const auto length = static_cast<Item>(own.segment.stop - own.segment.start);
  const auto context = after_earlier_passes<Op>(
      context_of<Op, Positions64>(launch.args, own.result), [&](auto pass, const auto& c) {
        using Pass = decltype(pass);
        if constexpr (Op::kTraits.has_sequential_pass) {
          return fold_alone(
              OneColumn<Pass, Positions64>{launch, c, {launch, own.segment.start, own.column}},
              own.segment);
        } else {
          return step_along<Pass>(values, c, 0, length, [](auto /*i*/, const auto& /*state*/) {});
        }
      });
  if constexpr (Op::kTraits.method == Method::kScan) {
    const PartialFold<Op> fold{context, nullptr, 0};
    scan_block(launch.args, values, fold, fold.identity(), Item{0}, length, length);
  } else {
#pragma unroll 1
    for (Item i = 0; i < length; ++i) map_value<Op>(values, context, i);
  }
}

// If a pass has to go left to right, every list counts as short.
template <class Op>
__global__ __launch_bounds__(kColumnThreads) void run_short_lists(
    const JAGREDUCE_SHARED_PARAMETER Launch launch) {
  let_next_kernel_start();
  wait_for_earlier_kernel();
  const OwnColumns own = find_own_columns<1>(launch);
  const Span& span = own.segment;
  const bool is_queued = !Op::kTraits.has_sequential_pass && span.stop - span.start > kLanes;
  if constexpr (!Op::kTraits.has_sequential_pass)
    queue_lists(launch, span, is_queued && own.column == 0);
  const bool is_own = span.stop > span.start && !is_queued;
  if constexpr (kRunsInShared<Op>) {
    const unsigned owners = __ballot_sync(kWholeWarp, is_own);
    if (owners == 0) return;
    const int64_t first = __shfl_sync(kWholeWarp, span.start, __ffs(static_cast<int>(owners)) - 1);
    const int64_t last =
        __shfl_sync(kWholeWarp, span.stop, kWarp - 1 - __clz(static_cast<int>(owners)));
    // Only in a bad index does a list lie outside these bounds. A queued list between them gets its
    // own values for results, which a later kernel replaces.
    if (suits_shared(launch) && last - first <= kChunk &&
        __all_sync(kWholeWarp, !is_own || (span.start >= first && span.stop <= last))) {
      return run_in_shared<Op>(
          launch.args, first, static_cast<int>(last - first), true, [&](auto* cells) {
            if (is_own)
              run_own_list<Op>(launch, own,
                               InShared<Op>{cells, static_cast<int>(span.start - first), 0});
          });
    }
  }
  if (is_own) run_own_list<Op>(launch, own, InGlobal<Op>{launch.args, span.start, 0, own.column});
}

// A warp takes kHeld tasks. For rows those are neighbouring columns, which share sectors of memory.
template <class Op, int kHeld>
__global__ __launch_bounds__(kColumnThreads) void map_chunks(
    const JAGREDUCE_SHARED_PARAMETER Launch launch) {
  for_each_task<Tasks::kQueued, 1, kHeld>(launch, [&](const ColumnTask& task, bool /*leads*/) {
    const auto context = context_of_task<Op>(launch, task);
    const InGlobal<Op> values{launch.args, task.first, task.position, task.column};
#pragma unroll 2
    for (int i = static_cast<int>(threadIdx.x % kWarp / kHeld); i < task.length; i += kWarp / kHeld)
      map_value<Op>(values, context, i);
  });
}

// The members of a level are runs of `stride` chunks, and form groups of kLanes. The partial of a
// member's last chunk holds that member's total, and becomes the total of its group so far. Where
// that is a whole group's, the next level takes it up.
template <class Op>
__global__ __launch_bounds__(kColumnThreads) void scan_chunk_totals(
    const JAGREDUCE_SHARED_PARAMETER Launch launch, int64_t stride) {
  const auto chunks = static_cast<uint32_t>(launch.header->long_lists_and_chunks);
  if (launch.header->bad != 0 || grid_thread() >= chunks * launch.args.columns) return;
  const ColumnTask task = task_from_queues(launch, grid_thread(), 1, chunks);
  const int64_t chunk = task.position / kChunk;
  if (chunk % (stride * kLanes) != 0) return;
  const PartialFold<Op> fold{context_of_task<Op>(launch, task), nullptr, 0};
  auto* totals = static_cast<Partial<Op>*>(launch.partials) + task.partial;
  // Nothing comes after a list's last chunk, so it has no total.
  const int64_t end = lesser(stride * kLanes, task.partial_step - 1 - chunk);
  auto total = fold.identity();
#pragma unroll 1
  for (int64_t k = stride - 1; k < end; k += stride)
    totals[k] = total = fold.combine(total, totals[k]);
}

// What comes before a chunk: the earlier members of its group at each level, from the top.
template <class Op>
__device__ __forceinline__ Partial<Op> before_chunk(const Launch& launch, const ColumnTask& task,
                                                    const PartialFold<Op>& fold) {
  const int64_t chunk = task.position / kChunk;
  const auto* totals = static_cast<const Partial<Op>*>(launch.partials) + (task.partial - chunk);
  constexpr int kLevelBits = 5;
  static_assert(kLanes == 1 << kLevelBits);
  int shift = 0;
  while (chunk >> shift >= kLanes) shift += kLevelBits;
  auto before = fold.identity();
#pragma unroll 1
  for (; shift >= 0; shift -= kLevelBits) {
    if ((chunk >> shift) % kLanes != 0)
      before = fold.combine(before, totals[(chunk >> shift << shift) - 1]);
  }
  return before;
}

// Each thread of the warp takes a block of the chunk.
template <class Op, class Values>
__device__ __forceinline__ void scan_chunk(const Launch& launch, const ColumnTask& task,
                                           const Values& values, bool only_adds_up) {
  const PartialFold<Op> fold{context_of_task<Op>(launch, task), nullptr, 0};
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int from = lane * kLanes;
  const int to = lesser(from + kLanes, task.length);
  const auto own =
      step_along<Op>(values, fold.context, from, to, [](auto /*i*/, const auto& /*state*/) {});
  auto total = fold.identity();
  auto earlier = total;
#pragma unroll 1
  for (int block = 0; block * kLanes < task.length; ++block) {
    if (block == lane) earlier = total;
    total = fold.combine(total, fold.moved(own, [block](auto part) {
      return shuffled(part, [block](auto word) { return __shfl_sync(kWholeWarp, word, block); });
    }));
  }
  if (only_adds_up) {
    if (lane == 0) static_cast<Partial<Op>*>(launch.partials)[task.partial] = total;
    return;
  }
  const bool goes_on = task.position / kChunk + 1 < task.partial_step;
  scan_block(launch.args, values, fold, fold.combine(before_chunk(launch, task, fold), earlier),
             from, to, task.length + (goes_on ? 1 : 0));
}

template <class Op>
__global__ __launch_bounds__(kColumnThreads) void scan_chunks(
    const JAGREDUCE_SHARED_PARAMETER Launch launch, bool only_adds_up) {
  for_each_task<Tasks::kQueued, 1, 1>(launch, [&](const ColumnTask& task, bool /*leads*/) {
    if (only_adds_up && task.position / kChunk + 1 >= task.partial_step) return;
    if constexpr (kRunsInShared<Op>) {
      if (suits_shared(launch)) {
        return run_in_shared<Op>(
            launch.args, task.first, task.length, !only_adds_up, [&](auto* cells) {
              scan_chunk<Op>(launch, task, InShared<Op>{cells, 0, task.position}, only_adds_up);
            });
      }
    }
    scan_chunk<Op>(launch, task, InGlobal<Op>{launch.args, task.first, task.position, task.column},
                   only_adds_up);
  });
}

}  // namespace jagreduce::detail::cuda
