// Repeats each list's entry for each of its values. It copies words, so one kernel serves all
// dtypes.
#include "cuda/algorithms.hpp"
#include "cuda/kernels/order.cuh"
#include "cuda/plain_kernels.cuh"

namespace jagreduce::detail::cuda {
namespace {

using tuning::kBlockThreads;

// This leaves a margin, because a cut can overshoot by one value and a list or two.
constexpr int kTileKeys = (tuning::kMostInBroadcastTile - 16) * kListWeight;

// Sets owners[i] to the number of value i's list within the tile, counted from 1. Each list writes
// its number at its first value and at each multiple of kRun within it, and then a warp fills the
// gaps in each run of kRun values. Returns false to the whole block if the index is bad.
__device__ __noinline__ bool find_owners(const Index& index, const TileExtent& tile, int* owners) {
  constexpr int kRun = 4 * kWarp;
  constexpr int kInFlight = 4;
  const int thread = static_cast<int>(threadIdx.x);
  if (tile.lists < 0 || tile.lists > tuning::kMostInBroadcastTile ||
      tile.values > tuning::kMostInBroadcastTile)
    return false;
  for (int value = thread; value < tile.values; value += kBlockThreads) owners[value] = 0;
  __syncthreads();
  bool bad = false;
  with_bounds(index, tile.from.list, [&](const auto* starts, const auto* stops) {
    for (int first = thread; first < tile.lists; first += kInFlight * kBlockThreads) {
      Span spans[kInFlight] = {};
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        if (const int list = first + k * kBlockThreads; list < tile.lists)
          spans[k] = {list, __ldg(starts + list), __ldg(stops + list)};
      }
#pragma unroll
      for (const Span& span : spans) {
        if (span.start == span.stop) continue;
        bad |= !index.is_list(span.start, span.stop);
        const auto within = [&](int64_t bound) {
          return static_cast<int>(lesser<int64_t>(
              greater<int64_t>(wrapping_sub(bound, tile.from.value), 0), tile.values));
        };
        // The update is atomic only because lists can overlap if the index is bad.
#pragma unroll 1
        for (int at = within(span.start); at < within(span.stop); at = (at + kRun) & -kRun)
          atomicMax(owners + at, static_cast<int>(span.list) + 1);
      }
    }
  });
  if (__syncthreads_or(bad) != 0) return false;
  const int lane = thread % kWarp;
  for (int run = thread / kWarp * kRun; run < tile.values; run += kBlockThreads / kWarp * kRun) {
    int latest = 0;
#pragma unroll
    for (int k = 0; k < kRun; k += kWarp) {
      const int value = run + k + lane;
      const int mark = value < tile.values ? owners[value] : 0;
      const unsigned marks = __ballot_sync(kWholeWarp, mark != 0) << (kWarp - 1 - lane);
      const int nearest = __shfl_sync(kWholeWarp, mark, lane - __clz(static_cast<int>(marks)));
      owners[value] = latest = marks != 0 ? nearest : latest;
      latest = __shfl_sync(kWholeWarp, latest, kWarp - 1);
    }
  }
  __syncthreads();
  return true;
}

// Copies each list's entry to all of its values in one tile. `width` is the size of an entry and
// `stride` the distance between entries, both in words.
template <class Word>
__global__ __launch_bounds__(kBlockThreads) void broadcast(
    const JAGREDUCE_GRID_CONSTANT Launch launch, int64_t width, int64_t stride) {
  constexpr int kInFlight = sizeof(Word) > 4 ? 4 : 8;
  __shared__ int owners[tuning::kMostInBroadcastTile];
  wait_for_earlier_kernel();
  const Args& args = launch.args;
  const TileExtent tile = launch.extents[blockIdx.x];
  if (!find_owners(launch.index, tile, owners)) {
    launch.header->bad = 1;
    return;
  }
  // Values that the mask excludes get owner 0, which makes their output zero.
  if (args.where.data != nullptr) {
    for (int value = threadIdx.x; value < tile.values; value += kBlockThreads) {
      if (!args.where.present(tile.from.value + value)) owners[value] = 0;
    }
    __syncthreads();
  }
  for (int64_t left = int64_t{blockIdx.y} * tuning::kWidestBroadcastSlice; left < width;
       left += int64_t{gridDim.y} * tuning::kWidestBroadcastSlice) {
    const auto slice =
        static_cast<int>(lesser<int64_t>(width - left, tuning::kWidestBroadcastSlice));
    const SmallDivisor by_slice(slice);
    const auto* entries = static_cast<const Word*>(args.inputs[0]) + tile.from.list * stride + left;
    auto* output = static_cast<Word*>(args.outputs[0]) + tile.from.value * width + left;
    const int count = tile.values * slice;
#pragma unroll 1
    for (int first = threadIdx.x; first < count; first += kInFlight * kBlockThreads) {
      Word words[kInFlight] = {};
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const int at = lesser(first + k * kBlockThreads, count - 1);
        const int value = by_slice.quotient(at);
        if (const int owner = owners[value]; owner > 0)
          words[k] = __ldg(entries + (owner - 1) * stride + (at - value * slice));
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const int at = first + k * kBlockThreads;
        if (at >= count) break;
        output[slice == width ? at : at + by_slice.quotient(at) * (width - slice)] = words[k];
      }
    }
  }
}

}  // namespace

void start_broadcasting(const Job& job, Launch launch, Arena& arena) {
  const Args& args = job.args;
  const int64_t width = args.columns * job.input_size(0);
  const int64_t stride = args.strides[0] * job.input_size(0);
  const uint64_t bytes = reinterpret_cast<uintptr_t>(args.inputs[0]) |
                         reinterpret_cast<uintptr_t>(args.outputs[0]) | width | stride;
  const auto by_words = [&]<class Word>(Word /*type*/) {
    constexpr int64_t kSize = sizeof(Word);
    constexpr int64_t kMostSlices = UINT16_MAX;
    // A value needs no shared memory except its entry in `owners`, so it counts as only half of its
    // bytes when the tiles are cut.
    const auto weight = static_cast<int>(
        greater<int64_t>(lesser(width, tuning::kWidestBroadcastSlice * kSize) / 2, kListWeight));
    launch.tiles = last_key(job.index.values, job.index.lists, weight) / kTileKeys + 1;
    launch.extents = arena.take_small<TileExtent>(launch.tiles);
    start_cutting(launch, {kTileKeys, weight, 1}, arena.stream());
    Grid grid{launch.tiles, kBlockThreads, arena.stream(), 0, true};
    grid.layers = static_cast<int>(
        lesser(blocks_for(width / kSize, tuning::kWidestBroadcastSlice), kMostSlices));
    check(start(broadcast<Word>, grid, launch, width / kSize, stride / kSize));
  };
  if (bytes % 16 == 0) return by_words(uint4{});
  if (bytes % 8 == 0) return by_words(uint2{});
  if (bytes % 4 == 0) return by_words(uint32_t{});
  if (bytes % 2 == 0) return by_words(uint16_t{});
  by_words(uint8_t{});
}

}  // namespace jagreduce::detail::cuda
