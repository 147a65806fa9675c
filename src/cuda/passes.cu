#include "cuda/passes.hpp"

#include "cuda/kernels/column_tasks.cuh"

namespace jagreduce::detail::cuda {
namespace {

using tuning::kFinishThreads;

__device__ void reset(ScratchHeader* header, int64_t origin, bool uses_slots) {
  *header = {origin, UINT64_MAX, 0, 0, uses_slots, 0, 0, 0};
}

__global__ void cut_tiles(const Launch launch, const Cutting cutting) {
  const Index& index = launch.index;
  const auto [tile_keys, item_size, granule] = cutting;
  let_next_kernel_start();
  for (int64_t slot = grid_thread(); slot < launch.slots; slot += grid_threads()) {
    launch.slot_is_used[slot] = 0;
    if (launch.chunk_marks == nullptr) continue;
    const int64_t place = first_partial(slot * kChunk);
    launch.chunk_marks[place] = launch.chunk_marks[place + 1] = 0;
  }
  if (grid_thread() == 0)
    reset(launch.header, index.by_parents() ? 0 : origin_of(index), launch.chunk_marks == nullptr);

  // Each thread finds one cut. A tile needs the cuts at both of its ends, so a block writes only
  // tuning::kCutThreads - 1 tiles.
  __shared__ Cut cuts[tuning::kCutThreads];
  const int64_t tile = int64_t{blockIdx.x} * (tuning::kCutThreads - 1) + threadIdx.x;
  if (tile <= launch.tiles) cuts[threadIdx.x] = cut_at(index, tile * tile_keys, item_size, granule);
  __syncthreads();
  if (tile >= launch.tiles || threadIdx.x == tuning::kCutThreads - 1) return;
  // Cuts from a bad index can be out of order or too far apart, so check that the tile fits.
  const Cut& from = cuts[threadIdx.x];
  const Cut& to = cuts[threadIdx.x + 1];
  const int64_t lists = to.list - from.list + (to.inside_list() ? 1 : 0);
  const bool fits = in_sequence(from, to) && last_key(to.value - from.value, lists, item_size) <=
                                                 most_keys(tile_keys, item_size);
  launch.extents[tile] = {from, fits ? static_cast<int>(lists) : -1,
                          static_cast<uint16_t>(to.value - from.value),
                          static_cast<uint16_t>(to.inside_list())};
}

// Cuts tiles at list boundaries only. A tile has the lists that begin in it, so only its last list
// can overflow it. Such a list is left out of the tile and queued.
__global__ void cut_between_lists(const JAGREDUCE_GRID_CONSTANT Launch launch, int row_bytes) {
  const Index& index = launch.index;
  let_next_kernel_start();
  const int64_t origin = origin_of(index);
  if (grid_thread() == 0) launch.header->origin = origin;

  __shared__ Cut cuts[tuning::kCutThreads];
  const int64_t tile = int64_t{blockIdx.x} * (tuning::kCutThreads - 1) + threadIdx.x;
  if (tile <= launch.tiles) {
    cuts[threadIdx.x] =
        cut_offsets(index, tile * tuning::kPerValueKeys, row_bytes, index.values + 1);
  }
  __syncthreads();
  Span left_out{};
  if (tile < launch.tiles && threadIdx.x < tuning::kCutThreads - 1) {
    const Cut& from = cuts[threadIdx.x];
    Cut to = cuts[threadIdx.x + 1];
    const auto fits = [&] {
      return in_sequence(from, to) && last_key(to.value - from.value, to.list - from.list,
                                               row_bytes) <= tuning::kMostPerValueKeys;
    };
    if (!fits() && in_sequence(from, to) && to.list > from.list) {
      const int64_t start = wrapping_sub(index.at(to.list - 1), origin);
      if (start < to.value) {
        left_out = {to.list - 1, start, to.value};
        to = {left_out.list, start, start};
      }
    }
    if (!fits()) {
      launch.header->bad = 1;
      left_out = {};
    }
    launch.extents[tile] = {from, fits() ? static_cast<int>(to.list - from.list) : -1,
                            static_cast<uint16_t>(to.value - from.value), 0};
  }
  queue_lists(launch, left_out, left_out.stop > left_out.start);
}

__global__ void clear_header(ScratchHeader* header, bool uses_slots) {
  let_next_kernel_start();
  reset(header, 0, uses_slots);
}

__global__ void report_if_bad(const Launch launch) {
  if (launch.header->bad == 0) return;
  report_from_grid(launch.index, launch.header, launch.status, launch.args.where);
}

// Zeroes the output rows before the first list and after the last. The offsets are clamped, because
// they can lie outside the values if they are invalid or all equal.
__global__ void clear_outside(Index offsets, char* output, int64_t row_bytes) {
  const auto bound = [&](int64_t list) {
    return lesser(greater<int64_t>(offsets.at(list), 0), offsets.values) * row_bytes;
  };
  const int64_t first = bound(0);
  const int64_t inside = greater<int64_t>(bound(offsets.lists) - first, 0);
  for (int64_t i = grid_thread(); i < offsets.values * row_bytes - inside; i += grid_threads())
    output[i < first ? i : i + inside] = 0;
}

// Reports the first bad gather entry that lies in a list. With starts and stops, a warp searches
// each list. Other lists are contiguous, so the grid searches them as one range.
__global__ void report_bad_gather(const Launch launch, GatherCheck* state) {
  if (state->met_bad == 0) return;
  const Index& index = launch.index;
  const auto search = [&](int64_t start, int64_t stop, int64_t first, int64_t step) {
    if (start == stop || !index.is_list(start, stop)) return;
    for (int64_t i = start + first; i < stop; i += step) {
      if (inspect_gather(launch.args, i).fault == Fault::kNone) continue;
      atomicMax(&state->entries_from_bad, index.values - i);
      return;
    }
  };
  if (index.kind == JAGREDUCE_STARTS_STOPS) {
    for (int64_t list = grid_thread() / kLanes; list < index.lists;
         list += grid_threads() / kLanes) {
      search(index.at(list), index.stop_at(list), threadIdx.x % kLanes, kLanes);
    }
  } else {
    search(index.by_parents() ? 0 : index.at(0),
           index.by_parents() ? index.values : index.at(index.lists), grid_thread(),
           grid_threads());
  }
  __threadfence();
  __syncthreads();
  if (threadIdx.x != 0 || atomicAdd(&state->blocks_done, 1) != gridDim.x - 1) return;
  if (const int64_t left = atomicMax(&state->entries_from_bad, 0); left > 0)
    publish(launch.status, inspect_gather(launch.args, index.values - left));
}

}  // namespace

void start_cutting(const Launch& launch, const Cutting& cutting, cudaStream_t stream) {
  check(start(cut_tiles,
              {blocks_for(launch.tiles, tuning::kCutThreads - 1), tuning::kCutThreads, stream},
              launch, cutting));
}

void start_cutting_between_lists(const Launch& launch, int row_bytes, cudaStream_t stream) {
  check(start(cut_between_lists,
              {blocks_for(launch.tiles, tuning::kCutThreads - 1), tuning::kCutThreads, stream},
              launch, row_bytes));
}

void start_clearing(ScratchHeader* header, cudaStream_t stream, bool uses_slots) {
  check(start(clear_header, {1, 1, stream}, header, uses_slots));
}

void start_clearing_outside(const Job& job, cudaStream_t stream) {
  constexpr int kMostBlocks = 256;
  const int64_t blocks = lesser<int64_t>(blocks_for(job.results(), kFinishThreads), kMostBlocks);
  for (int k = 0; k <= kNullMask; ++k) {
    if (auto* output = static_cast<char*>(job.args.outputs[k]); output != nullptr) {
      check(start(clear_outside, {blocks, kFinishThreads, stream}, job.index, output,
                  job.output_size(k) * job.args.columns));
    }
  }
}

void start_checking_gather(const Job& job, GatherCheck* state, IndexError* status,
                           cudaStream_t stream) {
  constexpr int kMostBlocks = 128;
  const int64_t blocks =
      lesser<int64_t>(blocks_for(job.index.values / kLanes, kFinishThreads), kMostBlocks);
  check(start(report_bad_gather, {blocks, kFinishThreads, stream},
              Launch{job.args, job.index, status}, state));
}

void start_reporting(const Launch& launch, cudaStream_t stream) {
  check(start(report_if_bad,
              {blocks_for(launch.index.entries() / kChunk, kFinishThreads), kFinishThreads, stream},
              launch));
}

}  // namespace jagreduce::detail::cuda
