// Chooses a strategy for a CUDA call, lays out its scratch, and starts its kernels.
#include "cuda/backend.hpp"

#include <cstring>

#include "cuda/device.hpp"
#include "cuda/passes.hpp"

namespace jagreduce::detail::cuda {
namespace {

constexpr int64_t kAlignment = Arena::kAlignment;

// Where the parts of scratch begin. A header and two statuses come first.
struct Layout {
  int tile_keys;
  int64_t tiles;
  int64_t cuts;
  int64_t long_lists;
  int64_t slot_is_used;
  int64_t contexts;
  int64_t chunk_marks;
  int64_t partials;
  int64_t bytes;

  // The general tiles are the smaller, so there are more of them.
  Layout(const jagreduce_kernel& kernel, int64_t values, int64_t lists, bool general_tiles) {
    const auto aligned = [](int64_t size) { return ceil_div(size, kAlignment) * kAlignment; };
    const int64_t slots = long_list_slots(values);
    const int context_size = kernel.cuda->context_size;
    tile_keys = tuning::tile_keys(kernel.op->item_size, general_tiles);
    tiles = last_key(values, lists, kernel.op->item_size) / tile_keys + 1;
    cuts = kAlignment;
    long_lists = cuts + aligned((tiles + 1) * int64_t{sizeof(Cut)});
    slot_is_used = long_lists + aligned(slots * int64_t{sizeof(Span)});
    contexts = slot_is_used + aligned(slots);
    chunk_marks = contexts + aligned(slots * context_size);
    partials = chunk_marks +
               aligned(context_size > 0 ? partial_places(values) * int64_t{sizeof(uint32_t)} : 0);
    bytes = partials + partial_places(values) * kernel.cuda->partial_size;
  }
};

void check_has_cuda(const jagreduce_kernel& kernel) {
  if (kernel.cuda != nullptr) return;
  throw Failure(JAGREDUCE_CUDA_UNAVAILABLE,
                std::string(kernel.info.name) +
                    " was compiled without CUDA; put nvcc on PATH and configure its project again");
}

bool needs_general_tiles(const Job& job) {
  return job.args.where.data != nullptr || job.args.converts || job.kernel->cuda->tiles == nullptr;
}

struct ScratchStart {
  ScratchHeader header;
  IndexError own_status;  // stands in where the caller gives none
  IndexError trial;       // of parents that were not declared ascending
};
static_assert(sizeof(ScratchStart) <= kAlignment);

enum class Strategy { kAutomatic, kTiles, kDirect, kWarps };

Strategy strategy_named(const char* variant) {
  if (variant == nullptr) return Strategy::kAutomatic;
  if (std::strcmp(variant, "tiles") == 0) return Strategy::kTiles;
  if (std::strcmp(variant, "direct") == 0) return Strategy::kDirect;
  if (std::strcmp(variant, "warps") == 0) return Strategy::kWarps;
  bad_argument(std::string("variant '") + variant + "' does not exist on CUDA");
}

IndexError wait_for(const IndexError* status, cudaStream_t stream) {
  IndexError error{};
  check(cudaMemcpyAsync(&error, status, sizeof(error), cudaMemcpyDefault, stream));
  check(cudaStreamSynchronize(stream));
  return error;
}

class Run {
 public:
  Run(const Job& job, const jagreduce_call& call)
      : job_(job),
        call_(call),
        strategy_(strategy_named(call.variant)),
        arena_(stream(), call.allocator) {}

  void operator()() {
    refuse_to_wait_in_capture();
    const Layout layout = layout_of(job_);
    if (call_.scratch != nullptr) {
      const int64_t skipped = Arena::bytes_to_alignment(call_.scratch);
      if (call_.scratch_bytes < layout.bytes + skipped) {
        bad_argument("scratch has " + std::to_string(call_.scratch_bytes) +
                     " bytes, but this call needs " + std::to_string(layout.bytes + kAlignment));
      }
      scratch_ = static_cast<char*>(call_.scratch) + skipped;
    }
    status_ = call_.status != nullptr ? reinterpret_cast<IndexError*>(call_.status)
                                      : cleared(&start()->own_status);
    if (job_.index.kind == JAGREDUCE_STARTS_STOPS) {
      reduce_regrouped(gather_starts_stops);
    } else if (job_.index.kind != JAGREDUCE_PARENTS) {
      reduce_in_order(job_, status_);
    } else if (reduce_if_ascending()) {
      return;
    } else if (!reduce_atomically()) {
      reduce_regrouped(sort_by_parents);
    }
    if (!waits_for_status()) return;
    if (const IndexError error = wait_for(status_, stream()); error.fault != Fault::kNone) {
      throw Failure(error);
    }
  }

 private:
  [[nodiscard]] cudaStream_t stream() const { return static_cast<cudaStream_t>(call_.stream); }

  [[nodiscard]] bool waits_for_status() const {
    return call_.status == nullptr && call_.discard_status == 0;
  }

  // Waiting would fail, and would spoil the caller's capture too.
  void refuse_to_wait_in_capture() const {
    const int kind = job_.index.kind;
    const bool index_waits = kind == JAGREDUCE_PARENTS || kind == JAGREDUCE_STARTS_STOPS;
    if (!(index_waits || waits_for_status()) || !is_capturing(stream())) return;
    bad_argument(std::string("the stream is being captured in a graph, so the call cannot wait ") +
                 (index_waits ? "to look at this index; use offsets, or declare the parents "
                                "ascending (ascending=True in Python)"
                              : "to report an index error; pass check=False in Python, or a status "
                                "in C and C++"));
  }

  static Layout layout_of(const Job& job) {
    return {*job.kernel, job.index.values, job.index.lists, needs_general_tiles(job)};
  }

  // Scratch is taken on first use, so that a single launch with the caller's status needs none.
  ScratchStart* start() {
    if (scratch_ == nullptr) scratch_ = arena_.take<char>(layout_of(job_).bytes);
    return reinterpret_cast<ScratchStart*>(scratch_);
  }

  IndexError* cleared(IndexError* status) {
    check(cudaMemsetAsync(status, 0, sizeof(*status), stream()));
    return status;
  }

  void launch(Launcher launcher, const Launch& parameters) {
    check(static_cast<cudaError_t>(launcher(parameters, stream())));
  }

  // A strategy that was asked for is taken wherever it can serve the call.
  [[nodiscard]] bool takes(Strategy strategy, bool pays) const {
    return strategy_ == strategy || (strategy_ == Strategy::kAutomatic && pays);
  }

  [[nodiscard]] bool takes_direct(const Job& job) const {
    const Index& index = job.index;
    return job.kernel->cuda->direct != nullptr && !job.args.converts &&
           index.values <= tuning::kDirectMostValues &&
           takes(Strategy::kDirect,
                 index.lists <= tuning::kDirectMostLists &&
                     index.values <= index.lists * tuning::kDirectMeanLength + kChunk);
  }

  [[nodiscard]] bool takes_warps(const Job& job) const {
    const Index& index = job.index;
    return job.kernel->cuda->warps != nullptr && !needs_general_tiles(job) &&
           index.kind == JAGREDUCE_OFFSETS && index.lists > 0 &&
           takes(Strategy::kWarps, index.values / index.lists >= tuning::kWarpsMeanLength);
  }

  // Offsets or ascending parents. Nothing here synchronises.
  void reduce_in_order(const Job& job, IndexError* status) {
    const CudaKernel& cuda = *job.kernel->cuda;
    Launch parameters{job.args, job.index, status};
    if (cuda.sequential != nullptr) return launch(cuda.sequential, parameters);
    if (takes_direct(job)) return launch(cuda.direct, parameters);

    // Overlapping lists can make a regrouped job larger than the scratch was sized for.
    const Layout layout = layout_of(job);
    char* scratch = layout.bytes <= layout_of(job_).bytes ? reinterpret_cast<char*>(start())
                                                          : arena_.take<char>(layout.bytes);
    parameters.header = reinterpret_cast<ScratchHeader*>(scratch);
    parameters.long_lists = reinterpret_cast<Span*>(scratch + layout.long_lists);
    parameters.slot_is_used = reinterpret_cast<uint8_t*>(scratch + layout.slot_is_used);
    parameters.partials = scratch + layout.partials;
    if (takes_warps(job)) {
      parameters.slots = ceil_div(job.index.values, tuning::kRunValues);
      start_clearing(parameters.header, stream());
      return launch(cuda.warps, parameters);
    }
    parameters.slots = long_list_slots(job.index.values);
    parameters.cuts = reinterpret_cast<Cut*>(scratch + layout.cuts);
    parameters.tiles = layout.tiles;
    if (cuda.context_size > 0) {
      parameters.contexts = scratch + layout.contexts;
      parameters.chunk_marks = reinterpret_cast<uint32_t*>(scratch + layout.chunk_marks);
    }
    start_cutting(parameters, layout.tile_keys, job.kernel->op->item_size, stream());
    launch(needs_general_tiles(job) ? cuda.general_tiles : cuda.tiles, parameters);
  }

  bool reduce_if_ascending() {
    Job trial = job_;
    trial.index.kind = JAGREDUCE_ASCENDING_PARENTS;
    reduce_in_order(trial, cleared(&start()->trial));
    return wait_for(&start()->trial, stream()).fault == Fault::kNone;
  }

  Launch checking_launch() {
    start_clearing(&start()->header, stream());
    return {job_.args, job_.index, status_, &start()->header};
  }

  bool reduce_atomically() {
    const jagreduce_kernel& kernel = *job_.kernel;
    const CudaKernel& cuda = *kernel.cuda;
    const Args& args = job_.args;
    // A cell has no count, and knows a position only among all values.
    if (cuda.atomics == nullptr || args.outputs[kEmptyMask] != nullptr ||
        args.outputs[kNullMask] != nullptr ||
        (cuda.cell_has_positions && (!args.global_positions || job_.index.values > INT32_MAX))) {
      return false;
    }
    Launch parameters = checking_launch();
    // Where a cell is the size of a result, the output holds the cells and is finished in place.
    const bool in_place = cuda.cell_size == facts(kernel.info.result_dtype).size &&
                          reinterpret_cast<uintptr_t>(args.outputs[0]) % cuda.cell_size == 0;
    parameters.partials =
        in_place ? args.outputs[0] : arena_.take<char>(job_.index.lists * cuda.cell_size);
    launch(cuda.atomics, parameters);
    start_reporting(parameters, stream());
    return true;
  }

  void reduce_regrouped(Regrouped (*regroup)(const Job&, ScratchHeader*, Arena&)) {
    const Launch checking = checking_launch();
    const Regrouped regrouped = regroup(job_, checking.header, arena_);
    start_reporting(checking, stream());
    reduce_in_order(regrouped.job, status_);
    start_restoring_positions(regrouped, stream());
  }

  const Job& job_;
  const jagreduce_call& call_;
  Strategy strategy_;
  Arena arena_;
  char* scratch_ = nullptr;
  IndexError* status_ = nullptr;
};

Region status_region(const jagreduce_status* status) {
  if (reinterpret_cast<uintptr_t>(status) % alignof(jagreduce_status) != 0) {
    bad_argument("status is not aligned to 8 bytes");
  }
  return {"status", status, status != nullptr ? int64_t{sizeof(*status)} : 0};
}

}  // namespace

std::vector<const char*> variants() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return {};
  return {"tiles", "direct", "warps"};
}

void run(const Job& job, const jagreduce_call& call, const Regions& regions) {
  check_has_cuda(*job.kernel);
  DeviceFinder finder(static_cast<cudaStream_t>(call.stream));
  for (const Region& region : regions) finder.add(region);
  finder.add({"scratch", call.scratch, call.scratch != nullptr ? call.scratch_bytes : 0});
  finder.add(status_region(call.status));
  const OnDevice on_device(finder.device());
  Run(job, call)();
}

int64_t scratch_bytes(const jagreduce_kernel& kernel, int64_t values, int64_t lists) {
  check_has_cuda(kernel);
  return Layout(kernel, values, lists, true).bytes + kAlignment;
}

void read_status(jagreduce_status* status, void* stream) {
  auto* queue = static_cast<cudaStream_t>(stream);
  DeviceFinder finder(queue);
  finder.add(status_region(status));
  const OnDevice on_device(finder.device());
  if (is_capturing(queue)) {
    bad_argument("the stream is being captured in a graph; read the status after a replay");
  }
  const IndexError error = wait_for(reinterpret_cast<IndexError*>(status), queue);
  if (error.fault == Fault::kNone) return;
  check(cudaMemsetAsync(status, 0, sizeof(*status), queue));
  check(cudaStreamSynchronize(queue));
  throw Failure(error);
}

}  // namespace jagreduce::detail::cuda
