// Scans and per-value formulas that read straight from global memory. The lists must be contiguous.
//
// 1. A thread computes one column of a short list, or queues a longer list. For the commonest
//    layouts, per_value_tiles.cuh replaces this step, and queues far fewer lists.
// 2. For a formula, each earlier pass runs over the chunks of the long lists. For a scan, each of
//    those chunks is reduced to a total, and the totals are scanned level by level.
// 3. A team of threads writes the results of each chunk, and of each queued list of up to kChunk
//    values.
#pragma once

#include "cuda/kernels/sequential.cuh"
#include "cuda/kernels/teams.cuh"

namespace jagreduce::detail::cuda {

template <class Op>
inline constexpr int kResidentPerValueBlocks = resident_blocks(
    kColumnThreads, tuning::resident_per_value_threads(kItemSize<Op> + sizeof(Partial<Op>)));

// Computes one column of a list of any length on a single thread, a chunk at a time.
template <class Op>
__device__ __forceinline__ void run_sequentially(const Launch& launch, const OwnColumns& own) {
  const int64_t length = own.segment.stop - own.segment.start;
  const auto context = after_earlier_passes<Op>(
      context_of<Op, Positions64>(launch.args, own.result),
      [&](auto pass, const auto& c) { return fold_alone<decltype(pass)>(launch, c, own); });
  const PartialFold<Op> fold{context, nullptr, 0};
  [[maybe_unused]] auto state = fold.identity();
#pragma unroll 1
  for (int64_t at = 0; at < length; at += kChunk) {
    const AnyRun<Op> run{launch, own.segment.start + at, at, own.column};
    const auto count = static_cast<int>(lesser<int64_t>(kChunk, length - at));
    if constexpr (Op::kTraits.method == Method::kScan) {
      state = ScanResults<Op, AnyRun<Op>>{run, fold, launch.args.is_exclusive, length - at}.write(
          state, count);
    } else {
      apply_formula<Op, kWarp>(run, context, count);
    }
  }
}

// Step 1: computes the short lists and queues the others. If the operator has a pass that must go
// left to right, nothing is queued, and each thread computes its list however long it is.
template <class Run, class Op = typename Run::Op>
__global__ __launch_bounds__(kColumnThreads, kResidentPerValueBlocks<Op>) void run_short_lists(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  if constexpr (Op::kTraits.has_sequential_pass) {
    let_next_kernel_start();
    wait_for_earlier_kernel();
    const OwnColumns own = find_own_columns<1>(launch);
    if (own.segment.stop > own.segment.start) run_sequentially<Op>(launch, own);
  } else {
    with_thread_per_list<1>(launch, false, [&](const OwnColumns& own, int length) {
      if (length == 0) return;
      run_whole_list<Op, kWarp>(Run{launch, own.segment.start, 0, own.column},
                                context_of<Op, Positions64>(launch.args, own.result), length,
                                launch.args.is_exclusive);
    });
  }
}

template <class Run>
__device__ __forceinline__ Run run_of(const Launch& launch, const ColumnTask& task) {
  return {launch, task.first, task.position, task.column};
}

template <class Run, class Pass, int kHeld>
__global__ __launch_bounds__(kColumnThreads, kResidentPerValueBlocks<Pass>) void run_earlier_pass(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  for_each_task<Tasks::kChunks, 1, kHeld>(launch, [&](const ColumnTask& task, bool leads) {
    const auto context = context_in<Pass, Positions32>(context_of_task<Pass>(launch, task));
    const auto folded =
        fold_chunk_of<Pass, kHeld>(run_of<Run>(launch, task), context, 0, task.length);
    if (leads && task.partial >= 0)
      static_cast<Partial<Pass>*>(launch.partials)[task.partial] =
          as_partial<Pass>(folded, task.position);
  });
}

// Step 3 for a formula. A queued list of up to kChunk values also gets its earlier passes here,
// while it is in the cache.
template <class Run, int kHeld, class Op = typename Run::Op>
__global__ __launch_bounds__(kColumnThreads, kResidentPerValueBlocks<Op>) void apply_to_queued(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  for_each_task<Tasks::kQueued, 1, kHeld>(launch, [&](const ColumnTask& task, bool /*leads*/) {
    const Run run = run_of<Run>(launch, task);
    const bool is_whole = task.partial < 0;
    ContextOf<Op, Positions64> context{};
    if (task.results > 0) context = context_of<Op, Positions64>(launch.args, task.result);
    if (__any_sync(kWholeWarp, is_whole))
      context = after_passes_over<Op, kHeld>(run, context, is_whole ? task.length : 0);
    if (!is_whole) context = context_of_task<Op>(launch, task);
    apply_formula<Op, kHeld>(run, context, task.length);
  });
}

// Scans one level of a long list's chunk totals in place. At this level, the chunks form spans of
// `stride` chunks, and a thread scans a group of kLanes spans. The partial of a span's last chunk
// holds the span's total on entry, and the group's running total on exit. The last partial of a
// full group thus holds the total that the next level reads.
template <class Op>
__global__ __launch_bounds__(kColumnThreads) void scan_chunk_totals(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  const int64_t stride = launch.stride;
  const auto chunks = static_cast<uint32_t>(launch.header->long_lists_and_chunks);
  if (grid_thread() >= count_tasks<Tasks::kChunks, 1>(launch, false)) return;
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

// Returns the total of all chunks before the task's chunk. From the top level down, it combines the
// running totals that scan_chunk_totals left for the earlier spans in the chunk's group.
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

// Copies a flat, unmasked run to shared memory, calls scan(copy), and writes the results out if
// `stores` is true. The copy makes the warp's global loads and stores coalesced.
template <class Op, class Scan>
__device__ __forceinline__ void scan_in_shared(const PlainRun<Op>& run, int length, bool stores,
                                               Scan scan) {
  constexpr int kSize = 64 / sizeof(typename Op::Value);
  __shared__ typename Op::Value all[kColumnThreads / kWarp][kChunk];
  auto* cells = all[threadIdx.x / kWarp];
  const int lane = static_cast<int>(threadIdx.x % kWarp);
#pragma unroll 1
  for (int at = lane; at < length; at += kSize * kWarp) {
    const auto batch = run.template read<kSize>(at, kWarp, length);
#pragma unroll
    for (int k = 0; k < kSize; ++k) cells[at + k * kWarp] = batch.items[k].at[0];
  }
  __syncwarp();
  scan(InShared<Op>{reinterpret_cast<char*>(cells), {}, sizeof(cells[0]), run.position});
  __syncwarp();
#pragma unroll 4
  for (int i = lane; stores && i < length; i += kWarp) run.put(i, cells[i]);
}

// Scans the queued lists and chunks or, with `launch.totals_only`, stores only the chunks' totals.
// kInShared stages the values in shared memory, and does not support exclusive scans.
template <class Run, int kHeld, bool kInShared, class Op = typename Run::Op>
__global__ __launch_bounds__(kColumnThreads, kResidentPerValueBlocks<Op>) void scan_queued(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  const bool totals_only = launch.totals_only;
  for_each_task<Tasks::kQueued, 1, kHeld>(launch, [&](const ColumnTask& task, bool leads) {
    const bool goes_on = task.position / kChunk + 1 < task.partial_step;
    const int length = totals_only && !goes_on ? 0 : task.length;
    const PartialFold<Op> fold{context_of_task<Op>(launch, task), nullptr, 0};
    const auto before = totals_only ? fold.identity() : before_chunk(launch, task, fold);
    const auto scan = [&]<class Source>(const Source& run) {
      const ScanResults<Op, Source> results{run, fold, !kInShared && launch.args.is_exclusive,
                                            length + (goes_on ? 1 : 0)};
      const auto total = scan_chunk<kHeld>(results, before, length, totals_only);
      if (totals_only && goes_on && leads)
        static_cast<Partial<Op>*>(launch.partials)[task.partial] = total;
    };
    if constexpr (kInShared) {
      scan_in_shared(run_of<Run>(launch, task), length, !totals_only, scan);
    } else {
      scan(run_of<Run>(launch, task));
    }
  });
}

}  // namespace jagreduce::detail::cuda
