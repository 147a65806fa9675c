
#include "cuda/passes.hpp"

#include "cuda/kernels/report.cuh"

namespace jagreduce::detail::cuda {
namespace {

using tuning::kFinishThreads;

// Small blocks spread the searches, each a chain of dependent loads, over all multiprocessors.
constexpr int kCutThreads = 64;

__device__ void reset(ScratchHeader* header, int64_t origin, bool uses_slots) {
  *header = {origin, UINT64_MAX, 0, 0, uses_slots};
}

__global__ void cut_tiles(const Launch launch, int tile_keys, int item_size) {
  const Index& index = launch.index;
  let_next_kernel_start();
  for (int64_t slot = grid_thread(); slot < launch.slots; slot += grid_threads()) {
    launch.slot_is_used[slot] = 0;
    if (launch.chunk_marks == nullptr) continue;
    const int64_t place = first_partial(slot * kChunk);
    launch.chunk_marks[place] = launch.chunk_marks[place + 1] = 0;
  }
  if (grid_thread() == 0)
    reset(launch.header, index.by_parents() ? 0 : origin_of(index), launch.chunk_marks == nullptr);
  if (grid_thread() <= launch.tiles) {
    launch.cuts[grid_thread()] = cut_at(index, grid_thread() * tile_keys, item_size);
  }
}

__global__ void clear_header(ScratchHeader* header) {
  let_next_kernel_start();
  reset(header, 0, false);
}

__global__ void report_if_bad(const Launch launch) {
  if (launch.header->bad == 0) return;
  report_from_grid(launch.index, launch.header, launch.status, launch.args.where);
}

}  // namespace

void start_cutting(const Launch& launch, int tile_keys, int item_size, cudaStream_t stream) {
  check(start(cut_tiles, {blocks_for(launch.tiles + 1, kCutThreads), kCutThreads, stream}, launch,
              tile_keys, item_size));
}

void start_clearing(ScratchHeader* header, cudaStream_t stream) {
  check(start(clear_header, {1, 1, stream}, header));
}

void start_reporting(const Launch& launch, cudaStream_t stream) {
  check(start(report_if_bad,
              {blocks_for(launch.index.entries() / kChunk, kFinishThreads), kFinishThreads, stream},
              launch));
}

}  // namespace jagreduce::detail::cuda
