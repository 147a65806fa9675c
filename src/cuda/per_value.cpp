// Chooses and starts the kernels of a scan, or of a formula for each value.
#include <algorithm>
#include <bit>

#include "cuda/algorithms.hpp"

namespace jagreduce::detail::cuda {
namespace {

// Whether the inputs are contiguous rows with no gather, and only the first output is wanted. Both
// the tiles and the PlainRun kernels require this.
bool is_dense(const Job& job, const Launch& launch) {
  const Args& args = job.args;
  bool is_dense = args.gather.data == nullptr && launch.wants_first_output_alone &&
                  args.columns <= kWidestStride;
  for (int k = 0; k < job.kernel->op->inputs; ++k)
    is_dense &= args.strides[k] == args.columns && (args.has_columns(k) || args.columns == 1);
  return is_dense;
}

bool has_plain_dtypes(const Job& job) {
  const std::span dtypes(job.args.input_dtypes, job.kernel->op->inputs);
  return std::ranges::all_of(dtypes, [&](int dtype) {
    return dtype == dtypes[0] && computed_as(dtype) == job.kernel->op->dtype;
  });
}

// Whether the tiles are worth using. Wide rows use them only if the lists are short, because
// otherwise most lists would overflow their tile and be queued.
bool lists_fit_tiles(const Index& index, int64_t row_bytes) {
  const int64_t mean_length = index.values / greater<int64_t>(index.lists, 1) + 1;
  return row_bytes <= tuning::kWidestTiledRow ||
         mean_length <= (tuning::kMostPerValueKeys - tuning::kPerValueKeys) / 2 / row_bytes;
}

}  // namespace

void start_per_value(const Job& job, Launch launch, Workspace& space) {
  const Launcher& kernels = space.kernels;
  const OperatorShape& op = kernels.shape();
  const int used_inputs =
      op.traits.inputs - std::popcount(static_cast<unsigned>(op.traits.unused_inputs) &
                                       ((1U << op.traits.inputs) - 1));
  const int staged_size = used_inputs * op.value_size;
  const Args& args = job.args;
  const Index& index = job.index;
  const bool is_plain = is_dense(job, launch) && has_plain_dtypes(job);
  const bool suits_shared = args.where.data == nullptr && !args.is_exclusive;
  const RunForm form = is_plain && kernels.has(kQueued + int{kPlainRuns}) ? kPlainRuns : kAnyRuns;

  if (kernels.has(kPerValueTiles) && is_dense(job, launch) && suits_shared &&
      lists_fit_tiles(index, args.columns * staged_size)) {
    const int weight = static_cast<int>(args.columns) * staged_size;
    launch.tiles = last_key(index.values, index.lists, weight) / tuning::kPerValueKeys + 1;
    launch.extents = space.arena.take_small<TileExtent>(launch.tiles);
    add_queues(job, launch.tiles, launch, space.arena);
    start_cutting_between_lists(launch, weight, space.stream());
    kernels.per_value_tiles(launch);
    if (launch.tiles == 1) return;
  } else {
    add_queues(job, index.values / kLanes, launch, space.arena);
    launch.lists_ahead = static_cast<int>(tuning::kThreadsAhead / args.columns);
    kernels.short_lists(launch, form);
    if (!kernels.has(kQueued)) return;
  }

  launch.most_blocks = tuning::kMostPerValueBlocks;
  launch.most_tasks = (launch.queues.most_medium + launch.queues.most_chunks) * args.columns;
  const bool is_flat =
      kernels.has(kQueued + int{kFlatRuns}) && is_plain && suits_shared && args.columns == 1;
  kernels.queued_lists(launch, is_flat ? kFlatRuns : form);
}

}  // namespace jagreduce::detail::cuda
