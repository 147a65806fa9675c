// Launches an operator's CUDA kernels, and fills its CudaKernel. Generated code includes this file
// alone.
#pragma once

#include "cuda/kernels/atomics.cuh"
#include "cuda/kernels/direct.cuh"
#include "cuda/kernels/finish.cuh"
#include "cuda/kernels/later_passes.cuh"
#include "cuda/kernels/narrow_across.cuh"
#include "cuda/kernels/overlapping.cuh"
#include "cuda/kernels/per_value.cuh"
#include "cuda/kernels/per_value_tiles.cuh"
#include "cuda/kernels/sequential.cuh"
#include "cuda/kernels/spans.cuh"
#include "cuda/kernels/tiles.cuh"
#include "cuda/kernels/warps.cuh"

namespace jagreduce::detail::cuda {

// Returns from a launcher at the first launch that fails.
#define JAGREDUCE_TRY(launch) \
  if (const int error = launch) return error

inline Grid plain_grid(int64_t threads, void* stream) {
  return {blocks_for(threads, kBlockThreads), kBlockThreads, stream};
}

inline Grid grid_of_warps(int64_t warps, void* stream) {
  return {blocks_for(warps, kWarpsThreads / kWarp), kWarpsThreads, stream, 0, true};
}

// For kernels whose warps each take one task after another.
inline Grid bounded_grid_of_warps(int64_t tasks, void* stream) {
  return grid_of_warps(lesser<int64_t>(tasks, tuning::kMostRunBlocks * kWarpsThreads / kWarp),
                       stream);
}

template <class Pass>
int launch_finish(const Launch& launch, void* stream) {
  // The lists count too, because this grid also searches a bad index.
  const int64_t threads = greater(launch.slots, launch.index.lists / kChunk);
  return start(finish_long_lists<Pass>,
               {blocks_for(threads, kFinishThreads), kFinishThreads, stream, 0, true}, launch);
}

// Follows the kernel that has left the first pass's results for the chunks of long lists. Runs the
// passes up to this one over those lists.
template <class Pass>
int finish_passes(const Launch& launch, void* stream) {
  if constexpr (Pass::kTraits.pass > 0) {
    JAGREDUCE_TRY(finish_passes<typename Pass::Earlier>(launch, stream));
    JAGREDUCE_TRY(
        start(fold_chunks_again<Pass>, bounded_grid_of_warps(launch.slots, stream), launch));
  }
  return launch_finish<Pass>(launch, stream);
}

template <class Op, bool kGeneral>
int launch_tiles(const Launch& launch, void* stream) {
  constexpr int kSharedBytes = Tile<Op, kGeneral>::Shape::kSharedBytes;
  JAGREDUCE_TRY(start(reduce_tiles<Op, kGeneral>,
                      {launch.tiles, kBlockThreads, stream, kSharedBytes, true}, launch));
  return finish_passes<Op>(launch, stream);
}

template <class Op>
int launch_warps(const Launch& launch, void* stream) {
  JAGREDUCE_TRY(start(reduce_by_warps<Op>, grid_of_warps(launch.index.lists, stream), launch));
  JAGREDUCE_TRY(start(reduce_runs<Op>, bounded_grid_of_warps(launch.slots, stream), launch));
  return finish_passes<Op>(launch, stream);
}

// Enough threads for the lists, and for checking the index.
inline Grid grid_of_lists(const Index& index, void* stream) {
  return plain_grid(greater(index.lists, index.entries() / tuning::kDirectMeanLength), stream);
}

template <class Op>
int launch_direct(const Launch& launch, void* stream) {
  return start(reduce_directly<Op>, grid_of_lists(launch.index, stream), launch);
}

template <class Op>
int launch_sequential(const Launch& launch, void* stream) {
  const Args& args = launch.args;
  if constexpr (Op::kTraits.is_tuned && Op::kTraits.passes == 1) {
    if (launch.items_are_rows && args.row_inputs == 0 && !args.converts &&
        args.value_count < INT32_MAX / 2) {
      return start(reduce_sequentially<Op, true>, grid_of_lists(launch.index, stream), launch);
    }
  }
  const Grid grid = launch.index.by_parents() ? grid_of_lists(launch.index, stream)
                                              : plain_grid(launch.most_tasks, stream);
  return start(reduce_sequentially<Op, false>, grid, launch);
}

template <void (*kKernel)(Launch)>
int launch_threads(const Launch& launch, void* stream) {
  return start(kKernel,
               {blocks_for(launch.most_tasks, kColumnThreads), kColumnThreads, stream, 0, true},
               launch);
}

// For the kernels of columns.cuh that give each warp this many tasks at a time.
inline Grid grid_of_tasks(const Launch& launch, int tasks_per_warp, void* stream) {
  const int64_t blocks = blocks_for(launch.most_tasks, kColumnThreads / kWarp * tasks_per_warp);
  return {lesser<int64_t>(blocks, launch.most_blocks), kColumnThreads, stream, 0, true};
}

template <void (*kKernel)(Launch), int kTasksPerWarp>
int launch_tasks(const Launch& launch, void* stream) {
  return start(kKernel, grid_of_tasks(launch, kTasksPerWarp, stream), launch);
}

template <class Run>
int launch_short_lists(const Launch& launch, void* stream) {
  const int64_t blocks = blocks_for(launch.index.lists * launch.args.columns, kColumnThreads);
  return start(run_short_lists<Run>, {blocks, kColumnThreads, stream, 0, true}, launch);
}

template <class Op>
int launch_per_value_tiles(const Launch& launch, void* stream) {
  return start(run_tiles<Op>, {launch.tiles, kBlockThreads, stream, kPerValueTileBytes, true},
               launch);
}

// Runs the passes before this one over the long lists.
template <class Run, class Pass, int kHeld>
int launch_earlier_passes(const Launch& launch, void* stream) {
  if constexpr (Pass::kTraits.pass == 0) {
    return cudaSuccess;
  } else {
    using Earlier = typename Pass::Earlier;
    JAGREDUCE_TRY((launch_earlier_passes<Run, Earlier, kHeld>(launch, stream)));
    JAGREDUCE_TRY((launch_tasks<run_earlier_pass<Run, Earlier, kHeld>, kHeld>(launch, stream)));
    return launch_finish<Earlier>(launch, stream);
  }
}

template <class Run, int kHeld, bool kInShared = false>
int launch_queued(const Launch& launch, void* stream) {
  using Op = typename Run::Op;
  if constexpr (Op::kTraits.method == Method::kEach) {
    if (launch.index.values > kChunk)
      JAGREDUCE_TRY((launch_earlier_passes<Run, Op, kHeld>(launch, stream)));
    return launch_tasks<apply_to_queued<Run, kHeld>, kHeld>(launch, stream);
  } else {
    const Grid tasks = grid_of_tasks(launch, kHeld, stream);
    const int64_t chunks = launch.queues.most_chunks * launch.args.columns;
    for (int64_t stride = 1; stride * kChunk < launch.index.values; stride *= kLanes) {
      if (stride == 1)
        JAGREDUCE_TRY(start(scan_queued<Run, kHeld, kInShared>, tasks, launch, true));
      JAGREDUCE_TRY(start(scan_chunk_totals<Op>,
                          {blocks_for(chunks, kColumnThreads), kColumnThreads, stream}, launch,
                          stride));
    }
    return start(scan_queued<Run, kHeld, kInShared>, tasks, launch, false);
  }
}

template <class Op>
int launch_atomics(const Launch& launch, void* stream) {
  const Grid over_cells = plain_grid(launch.index.lists / 4, stream);
  JAGREDUCE_TRY(start(visit_cells<Op>, over_cells, launch, false));
  JAGREDUCE_TRY(start(scatter_to_cells<Op>, plain_grid(launch.index.values, stream), launch));
  if (Cells<Op>::kAreResults && launch.partials == launch.args.outputs[0]) return cudaSuccess;
  return start(visit_cells<Op>, over_cells, launch, true);
}

#undef JAGREDUCE_TRY

template <class Pass>
constexpr int largest_partial() {
  if constexpr (Pass::kTraits.pass == 0) {
    return sizeof(Partial<Pass>);
  } else {
    return greater<int>(sizeof(Partial<Pass>), largest_partial<typename Pass::Earlier>());
  }
}

template <class Pass>
constexpr void add_passes(CudaKernel& kernel) {
  constexpr int kPass = Pass::kTraits.pass;
  kernel.any_layout.chunks[kPass] = launch_tasks<fold_column_chunks<Pass>, kItemsInFlight<Pass>>;
  if constexpr (Pass::kTraits.is_tuned)
    kernel.spans.chunks[kPass] = launch_tasks<fold_span_chunks<Pass>, 1>;
  kernel.finish[kPass] = launch_finish<Pass>;
  kernel.chunk_results[kPass] = launch_tasks<fold_chunk_results<Pass>, 1>;
  if constexpr (kPass > 0) add_passes<typename Pass::Earlier>(kernel);
}

template <class Op, class Element, int kNumber = 0>
constexpr void add_readings(ColumnLaunchers* launchers) {
  constexpr auto kReading = static_cast<Reading>(kNumber);
  constexpr bool kLoadsVectors = SeveralColumns<Op, Element, kReading, 4>::kLoadsVectors;
  // Rows that are read by elements are most often 3-vectors. A short list gives a thread few loads,
  // so there each is as wide as can be.
  constexpr int kWidth = kReading == Reading::kElements ? 3 : 4;
  constexpr int kShortWidth = kLoadsVectors ? kVectorBytes / sizeof(Element) : kWidth;
  launchers[kNumber] = {
      nullptr,
      {launch_tasks<fold_row_chunks<SeveralColumns<Op, Element, kReading, kWidth>>, 4>},
      kShortWidth,
      kWidth};
  if constexpr (kReading == Reading::kAcross) {
    launchers[kNumber].narrow_lists =
        launch_threads<fold_narrow_across<SeveralColumns<Op, Element, kReading, 8>>>;
  } else {
    launchers[kNumber].short_segments =
        launch_threads<reduce_short_rows<SeveralColumns<Op, Element, kReading, kShortWidth>>>;
  }
  if constexpr (kNumber + 1 < kReadings) add_readings<Op, Element, kNumber + 1>(launchers);
}

template <class Op>
constexpr PerValueLaunchers per_value_launchers() {
  PerValueLaunchers launchers{launch_short_lists<AnyRun<Op>>};
  if constexpr (!Op::kTraits.has_sequential_pass)
    launchers.queued = launch_queued<AnyRun<Op>, kItemsInFlight<Op>>;
  if constexpr (kHasQuickRuns<Op>) {
    launchers.tiles = launch_per_value_tiles<Op>;
    launchers.staged_size = staged_item_size<Op>();
    if constexpr (Op::kTraits.inputs == 1 || Op::kTraits.method == Method::kEach)
      launchers.flat_queued = launch_queued<PlainRun<Op>, 1, true>;
    if constexpr (std::is_same_v<typename Op::Value, float>) {
      launchers.plain_short_lists = launch_short_lists<PlainRun<Op>>;
      launchers.plain_queued = launch_queued<PlainRun<Op>, 8>;
    }
  }
  return launchers;
}

template <class Op>
constexpr CudaKernel make_kernel() {
  constexpr Traits kTraits = Op::kTraits;
  CudaKernel kernel{};
  kernel.passes = kTraits.passes;
  kernel.context_size = kTraits.passes > 1 ? sizeof(ContextOf<Op, Positions64>) : 0;
  kernel.partial_size = kTraits.has_sequential_pass ? 0 : largest_partial<Op>();
  if constexpr (kTraits.method != Method::kReduce) {
    kernel.per_value = per_value_launchers<Op>();
  } else if constexpr (kTraits.has_sequential_pass) {
    kernel.sequential = launch_sequential<Op>;
  } else {
    add_passes<Op>(kernel);
    kernel.general_tiles = launch_tiles<Op, true>;
    kernel.any_layout.short_segments = launch_threads<reduce_short_segments<Op>>;
    kernel.overlapping = launch_tasks<reduce_overlapping<Op>, 1>;
    if constexpr (kFoldsSeveralColumns<Op>) {
      add_readings<Op, float>(kernel.of_floats);
      add_readings<Op, uint16_t>(kernel.of_halves);
    }
    if constexpr (kTraits.is_tuned) {
      kernel.tiles = launch_tiles<Op, false>;
      kernel.spans.short_segments = launch_threads<reduce_spans<Op>>;
      kernel.direct = launch_direct<Op>;
      if constexpr (kTraits.passes == 1) kernel.warps = launch_warps<Op>;
    }
    if constexpr (Cells<Op>::kPossible) {
      kernel.atomics = launch_atomics<Op>;
      kernel.cell_size = sizeof(typename Cells<Op>::Word);
      kernel.cell_has_positions = kTraits.has_positions;
      kernel.atomics_change_bits = kTraits.order != JAGREDUCE_ORDER_ANY;
    }
  }
  return kernel;
}

}  // namespace jagreduce::detail::cuda
