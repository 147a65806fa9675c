#include "cuda/launcher.hpp"

#include "cuda/runtime/kernels.hpp"

namespace jagreduce::detail::cuda {
namespace {

using tuning::kBlockThreads, tuning::kColumnThreads, tuning::kFinishThreads, tuning::kWarpsThreads;

// The largest grid, in warps, of the kernels whose warps loop over their tasks.
constexpr int64_t kMostWarps = int64_t{tuning::kMostRunBlocks} * kWarpsThreads / kWarp;

}  // namespace

void Launcher::start(int entry, const Grid& grid, const Launch& launch) const {
  if (compiled_ == nullptr) return runtime::start(runtime::kernel_of(op_, entry), grid, {&launch});
  check(static_cast<cudaError_t>(compiled_->start(compiled_->entries[entry], grid, launch)));
}

Grid Launcher::plain_grid(int64_t threads) const {
  return {blocks_for(threads, kBlockThreads), kBlockThreads, stream_};
}

// Returns a grid with a thread per list, and with enough threads to check the index.
Grid Launcher::grid_of_lists(const Index& index) const {
  return plain_grid(greater(index.lists, index.entries() / tuning::kDirectMeanLength));
}

Grid Launcher::grid_of_warps(int64_t warps) const {
  return {blocks_for(warps, kWarpsThreads / kWarp), kWarpsThreads, stream_, 0, true};
}

void Launcher::threads(int entry, const Launch& launch) const {
  start(entry, {blocks_for(launch.most_tasks, kColumnThreads), kColumnThreads, stream_, 0, true},
        launch);
}

void Launcher::tasks(int entry, int per_warp, const Launch& launch) const {
  const int64_t blocks = blocks_for(launch.most_tasks, kColumnThreads / kWarp * per_warp);
  start(entry, {lesser<int64_t>(blocks, launch.most_blocks), kColumnThreads, stream_, 0, true},
        launch);
}

void Launcher::finish(int pass, const Launch& launch) const {
  // The lists count too, because this grid also searches a bad index.
  const int64_t threads = greater(launch.slots, launch.index.lists / kChunk);
  start(kFinish + pass, {blocks_for(threads, kFinishThreads), kFinishThreads, stream_, 0, true},
        launch);
}

// Finishes the long lists, through all passes. An earlier kernel must have stored the first pass's
// results for their chunks.
void Launcher::finish_all_passes(const Launch& launch) const {
  for (int pass = 0; pass < shape().traits.passes; ++pass) {
    if (pass > 0)
      start(kChunksAgain + pass, grid_of_warps(lesser(launch.slots, kMostWarps)), launch);
    finish(pass, launch);
  }
}

void Launcher::tiles(const Launch& launch, bool is_general) const {
  start(is_general ? kGeneralTiles : kTiles,
        {launch.tiles, kBlockThreads, stream_, tile_shared_bytes(shape(), is_general), true},
        launch);
  finish_all_passes(launch);
}

void Launcher::warps(const Launch& launch) const {
  start(kWarpPerList, grid_of_warps(launch.index.lists), launch);
  start(kRuns, grid_of_warps(lesser(launch.slots, kMostWarps)), launch);
  finish_all_passes(launch);
}

void Launcher::direct(const Launch& launch) const {
  start(kDirect, grid_of_lists(launch.index), launch);
}

void Launcher::sequential(const Launch& launch) const {
  const Args& args = launch.args;
  const bool is_flat = has(kFlatSequential) && launch.items_are_rows && args.row_inputs == 0 &&
                       !args.converts && args.value_count < INT32_MAX / 2;
  start(is_flat ? kFlatSequential : kSequential,
        is_flat || launch.index.by_parents() ? grid_of_lists(launch.index)
                                             : plain_grid(launch.most_tasks),
        launch);
}

void Launcher::atomics(Launch launch) const {
  const Grid over_cells = plain_grid(launch.index.lists / 4);
  start(kVisitCells, over_cells, launch);
  start(kScatterToCells, plain_grid(launch.index.values), launch);
  const bool cells_are_results = shape().traits.acc_is_result &&
                                 shape().accumulator_size == cell_size(shape()) &&
                                 launch.partials == launch.args.outputs[0];
  launch.finishes_cells = true;
  if (!cells_are_results) start(kVisitCells, over_cells, launch);
}

void Launcher::per_value_tiles(const Launch& launch) const {
  start(kPerValueTiles, {launch.tiles, kBlockThreads, stream_, kPerValueTileBytes, true}, launch);
}

void Launcher::short_lists(const Launch& launch, RunForm form) const {
  const int64_t blocks = blocks_for(launch.index.lists * launch.args.columns, kColumnThreads);
  start(kShortLists + int{form}, {blocks, kColumnThreads, stream_, 0, true}, launch);
}

void Launcher::queued_lists(Launch launch, RunForm form) const {
  const Traits& traits = shape().traits;
  const int held = runs_held(traits, form);
  const int queued = kQueued + int{form};
  for (int pass = 0; pass < traits.passes - 1 && launch.index.values > kChunk; ++pass) {
    tasks(kEarlierPass + form * kMostPasses + pass, held, launch);
    finish(pass, launch);
  }
  const int64_t blocks =
      blocks_for(launch.queues.most_chunks * launch.args.columns, kColumnThreads);
  launch.totals_only = true;
  for (launch.stride = 1;
       traits.method == Method::kScan && launch.stride * kChunk < launch.index.values;
       launch.stride *= kLanes) {
    if (launch.stride == 1) tasks(queued, held, launch);
    start(kChunkTotals, {blocks, kColumnThreads, stream_}, launch);
  }
  launch.totals_only = false;
  tasks(queued, held, launch);
}

}  // namespace jagreduce::detail::cuda
