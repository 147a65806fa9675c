#include "cuda/strategies.hpp"

#include <algorithm>

#include "cuda/algorithms.hpp"

namespace jagreduce::detail::cuda {
namespace {

constexpr int64_t kAlignment = Arena::kAlignment;

// Returns the bytes of one chunk result, or 0 for a left-to-right operator, which stores none.
int partial_size_of(const OperatorShape& op) {
  return op.traits.has_sequential_pass ? 0 : op.partial_size;
}

// The byte offsets of the arrays in the scratch buffer, which begins with a ScratchStart.
struct Layout {
  int tile_keys;
  int64_t tiles;
  int64_t extents;
  int64_t long_lists;
  int64_t slot_is_used;
  int64_t contexts;
  int64_t chunk_marks;
  int64_t partials;
  int64_t bytes;

  // General tiles are no larger than plain ones, so they need at least as many extents.
  Layout(const jagreduce_kernel& kernel, int64_t values, int64_t lists, bool general_tiles) {
    const auto aligned = [](int64_t size) { return ceil_div(size, kAlignment) * kAlignment; };
    const int64_t slots = long_list_slots(values);
    const int context_size = kernel.op->shape.context_size;
    tile_keys = tuning::tile_keys(kernel.op->item_size, general_tiles);
    tiles = last_key(values, lists, kernel.op->item_size) / tile_keys + 1;
    extents = kAlignment;
    long_lists = extents + aligned(tiles * int64_t{sizeof(TileExtent)});
    slot_is_used = long_lists + aligned(slots * int64_t{sizeof(Span)});
    contexts = slot_is_used + aligned(slots);
    chunk_marks = contexts + aligned(slots * context_size);
    partials = chunk_marks +
               aligned(context_size > 0 ? partial_places(values) * int64_t{sizeof(uint32_t)} : 0);
    bytes = partials + partial_places(values) * partial_size_of(kernel.op->shape);
  }
};

static_assert(sizeof(ScratchStart) <= kAlignment);

bool needs_general_tiles(const Job& job, const Launcher& kernels) {
  return job.args.where.data != nullptr || job.args.needs_staging() || job.order.data != nullptr ||
         !kernels.has(kTiles);
}

bool needs_column_kernels(const Job& job) {
  return job.needs_bounds() || job.index.kind == JAGREDUCE_STARTS_STOPS;
}

// Whether a weighted sum of rows is all float32, and the columns of each 16-byte vector share one
// weight per sample.
bool has_a_weight_per_vector(const Job& job) {
  const Args& args = job.args;
  return job.is_per_sample(1) && args.sample_span % 4 == 0 && job.across == nullptr &&
         args.input_dtypes[0] == JAGREDUCE_FLOAT32 && args.input_dtypes[1] == JAGREDUCE_FLOAT32;
}

Layout layout_of(const Job& job, const Launcher& kernels) {
  return {*job.kernel, job.index.values, job.index.lists, needs_general_tiles(job, kernels)};
}

bool takes_direct(const Job& job, const Workspace& space) {
  const Index& index = job.index;
  // Starts and stops get a lower size limit. Overlapping lists can cover the values many times
  // over, and one block might get all of that work.
  const bool may_overlap =
      index.kind == JAGREDUCE_STARTS_STOPS && !space.variant.asks_for(Strategy::kDirect);
  const bool pays = index.lists <= tuning::kDirectMostLists &&
                    index.values <= index.lists * tuning::kDirectMeanLength + kChunk;
  return space.kernels.has(kDirect) && !job.args.needs_staging() && !job.has_columns() &&
         index.values <= (may_overlap ? int64_t{4} * kChunk : tuning::kDirectMostValues) &&
         space.variant.takes(Strategy::kDirect, pays);
}

bool takes_warps(const Job& job, const Workspace& space) {
  const Index& index = job.index;
  return space.kernels.has(kWarpPerList) && job.args.where.data == nullptr &&
         !job.args.needs_staging() && index.kind == JAGREDUCE_OFFSETS && index.lists > 0 &&
         space.variant.takes(Strategy::kWarps,
                             index.values / index.lists >= tuning::kWarpsMeanLength);
}

// The tiles also handle parents with mostly empty lists. Two alternatives were slower: filling the
// output first and then visiting only the values, and prefetching later tiles into the L2 cache.
void reduce_by_tiles_or_warps(const Job& job, Launch launch, Workspace& space) {
  const Launcher& kernels = space.kernels;
  const Layout layout = layout_of(job, kernels);
  char* scratch = reinterpret_cast<char*>(space.start());
  launch.header = &space.start()->header;
  launch.long_lists = reinterpret_cast<Span*>(scratch + layout.long_lists);
  launch.slot_is_used = reinterpret_cast<uint8_t*>(scratch + layout.slot_is_used);
  launch.partials = scratch + layout.partials;
  if (takes_warps(job, space)) {
    launch.slots = ceil_div(job.index.values, tuning::kRunValues);
    start_clearing(launch.header, space.stream());
    return kernels.warps(launch);
  }
  space.variant.confirm(Strategy::kTiles);
  launch.slots = long_list_slots(job.index.values);
  launch.extents = reinterpret_cast<TileExtent*>(scratch + layout.extents);
  launch.tiles = layout.tiles;
  if (kernels.shape().context_size > 0) {
    launch.contexts = scratch + layout.contexts;
    launch.chunk_marks = reinterpret_cast<uint32_t*>(scratch + layout.chunk_marks);
  }
  start_cutting(launch, {layout.tile_keys, job.kernel->op->item_size}, space.stream());
  kernels.tiles(launch, needs_general_tiles(job, kernels));
}

void reduce_by_columns(const Job& job, Launch launch, Workspace& space) {
  space.variant.confirm(Strategy::kOther);
  const Launcher& kernels = space.kernels;
  const ColumnKernels chosen = column_kernels_for(job, kernels);
  launch.header = &space.start()->header;
  add_queues(job, job.index.values / kLanes, launch, space.arena);
  start_clearing(launch.header, space.stream(), true);
  const int64_t threads_per_list = ceil_div(job.args.columns, chosen.short_width);
  launch.lists_ahead = static_cast<int>(tuning::kThreadsAhead / threads_per_list);
  launch.most_tasks = job.index.lists * threads_per_list;
  kernels.threads(chosen.short_segments, launch);
  launch.most_tasks = (launch.queues.most_medium + launch.queues.most_chunks) *
                      ceil_div(job.args.columns, chosen.chunk_width);
  for (int pass = 0; pass < kernels.shape().traits.passes; ++pass) {
    kernels.tasks(chosen.chunks + pass, chosen.chunks_per_warp, launch);
    kernels.finish(pass, launch);
  }
  if (job.index.kind != JAGREDUCE_STARTS_STOPS) return;
  launch.most_tasks = lesser(job.results(), int64_t{tuning::kMostOverlappingWarps});
  kernels.tasks(kOverlapping, 1, launch);
}

// Runs any method other than a reduction.
void run_method(const Job& job, Launch launch, Workspace& space) {
  space.variant.confirm(Strategy::kOther);
  const Method method = job.kernel->method;
  launch.header = &space.start()->header;
  if (job.clears_outside) start_clearing_outside(job, space.stream());
  start_clearing(launch.header, space.stream(), true);
  if (method == Method::kBroadcast) {
    start_broadcasting(job, launch, space.arena);
  } else if (selects_without_sorting(job) && space.variant.allows(kFirstFew)) {
    start_selecting(job, launch, space);
  } else if (orders_lists(method)) {
    order_lists(job, launch.header, space);
  } else {
    start_per_value(job, launch, space);
  }
  if (launch.status != nullptr) start_reporting(launch, space.stream());
}

}  // namespace

Workspace::Workspace(const Job& job, const jagreduce_call& call)
    : arena(static_cast<cudaStream_t>(call.stream), call.allocator),
      variant(call.variant),
      kernels(*job.kernel->op, job.kernel->cuda, variant, stream()),
      bytes_(needs_column_kernels(job) || job.only_prepares() ? kAlignment
                                                              : layout_of(job, kernels).bytes) {
  if (call.scratch == nullptr) return;
  const int64_t skipped = Arena::bytes_to_alignment(call.scratch);
  if (call.scratch_bytes < bytes_ + skipped) {
    bad_argument("scratch has " + std::to_string(call.scratch_bytes) +
                 " bytes, but this call needs " + std::to_string(bytes_ + kAlignment));
  }
  scratch_ = static_cast<char*>(call.scratch) + skipped;
}

ScratchStart* Workspace::start() {
  // If the scratch is only a ScratchStart, which takes kAlignment bytes, the call takes its other
  // arrays from the arena. They can then share one allocation with it.
  if (scratch_ == nullptr)
    scratch_ = bytes_ == kAlignment ? arena.take_small<char>(bytes_) : arena.take<char>(bytes_);
  return reinterpret_cast<ScratchStart*>(scratch_);
}

int64_t most_scratch_bytes(const jagreduce_kernel& kernel, int64_t values, int64_t lists) {
  if (kernel.method != Method::kReduce) return 2 * kAlignment;
  return Layout(kernel, values, lists, true).bytes + kAlignment;
}

void add_queues(const Job& job, int64_t most_medium, Launch& launch, Arena& arena) {
  const OperatorShape& op = job.kernel->op->shape;
  const auto [data, stops, lists, values, kind, dtype] = job.index;
  ListQueues& queues = launch.queues;
  queues.most_medium = most_medium;
  queues.most_chunks = values / kChunk + lesser(lists, values / kChunk);
  if (kind == JAGREDUCE_STARTS_STOPS) {
    queues.most_medium += tuning::kSpareChunks;
    queues.most_chunks = values <= kChunk ? 0
                                          : lesser(lists, int64_t{tuning::kQueuedOverlap}) *
                                                    ceil_div(values, kChunk) +
                                                lesser(lists, int64_t{tuning::kSpareChunks});
  }
  queues.most_medium = lesser(queues.most_medium, lists);
  queues.most_long =
      lesser(lesser(queues.most_chunks / 2, lists), values / kChunk + tuning::kSpareChunks);
  launch.slots = queues.most_long * job.args.columns;

  const std::array<int64_t, 6> sizes{
      queues.most_medium * int64_t{sizeof(MediumList)},
      queues.most_long * int64_t{sizeof(int64_t)},
      queues.most_long * int64_t{sizeof(Span)},
      queues.most_chunks * job.args.columns * partial_size_of(op),
      (queues.most_long + queues.most_medium) * job.args.columns * op.context_size,
      queues.most_chunks * int64_t{sizeof(uint32_t)}};
  std::array<int64_t, 7> offsets{};
  for (size_t k = 0; k < sizes.size(); ++k)
    offsets[k + 1] = offsets[k] + ceil_div(sizes[k], kAlignment) * kAlignment;
  char* block = arena.take_small<char>(offsets.back());
  queues.medium = reinterpret_cast<MediumList*>(block);
  queues.first_chunks = reinterpret_cast<int64_t*>(block + offsets[1]);
  launch.long_lists = reinterpret_cast<Span*>(block + offsets[2]);
  launch.partials = block + offsets[3];
  launch.contexts = block + offsets[4];
  queues.slots_of_chunks = reinterpret_cast<uint32_t*>(block + offsets[5]);
}

Launch launch_of(const Job& job, IndexError* status) {
  const Args& args = job.args;
  Launch launch{args, job.index, status};
  launch.items_are_rows =
      args.where.data == nullptr && args.gather.data == nullptr && job.across == nullptr;
  launch.row_bytes = static_cast<int>(lesser(args.strides[0], kWidestStride)) * job.input_size(0);
  launch.wants_first_output_alone =
      std::count(args.outputs + 1, std::end(args.outputs), nullptr) == kNullMask;
  return launch;
}

ColumnKernels column_kernels_for(const Job& job, const Launcher& kernels) {
  const Args& args = job.args;
  const bool is_weighted = weighs_rows(kernels.shape());
  const bool is_located = args.where.data != nullptr || args.gather.data != nullptr;
  const ColumnKernels any_layout{.chunks_per_warp = items_in_flight(kernels.shape().traits)};
  if (!job.has_columns()) {
    const bool is_plain = kernels.has(kSpans) && !is_located && !args.converts;
    return is_plain ? ColumnKernels{kSpans, kSpanChunks} : any_layout;
  }
  if (!kernels.has(kRowChunks + int{kLocatedVectors}) ||
      computed_as(args.input_dtypes[0]) != JAGREDUCE_FLOAT32 ||
      (is_weighted && !has_a_weight_per_vector(job)))
    return any_layout;
  const auto reading = [&](Reading way) {
    const int form = way + (is_half(args.input_dtypes[0]) ? kReadings : 0);
    ColumnKernels rows{kShortRows + form, kRowChunks + form, short_row_width(form),
                       chunk_row_width(form), 4};
    if (way == kAcross && kernels.has(kShortRows + int{kAcross}))
      rows.narrow_lists = kShortRows + form;
    return rows;
  };
  if (job.across != nullptr)
    return args.row_inputs == 0 && !is_located ? reading(kAcross) : any_layout;
  if (args.columns == 1 || !args.has_columns(0) || args.strides[0] > kWidestStride)
    return any_layout;
  const uint64_t bytes = reinterpret_cast<uintptr_t>(args.inputs[0]) |
                         reinterpret_cast<uintptr_t>(args.outputs[0]) |
                         (args.columns | args.strides[0]) * job.input_size(0);
  if (is_located || is_weighted) return bytes % 16 == 0 ? reading(kLocatedVectors) : any_layout;
  return reading(bytes % 16 == 0 ? kVectors : kElements);
}

void reduce_within_lists(const Job& job, IndexError* status, Workspace& space) {
  Launch launch = launch_of(job, status);
  if (job.kernel->method != Method::kReduce) return run_method(job, launch, space);
  launch.is_trial = space.is_trial(status);
  if (space.kernels.has(kSequential)) {
    space.variant.confirm(Strategy::kOther);
    launch.most_tasks = job.results();
    space.kernels.sequential(launch);
  } else if (takes_direct(job, space)) {
    space.kernels.direct(launch);
  } else if (needs_column_kernels(job)) {
    reduce_by_columns(job, launch, space);
  } else {
    reduce_by_tiles_or_warps(job, launch, space);
  }
}

}  // namespace jagreduce::detail::cuda
