// Scans and per-value formulas over tiles of whole lists in shared memory. No value may be missing,
// and the rows must be contiguous.
//
// 1. Stage the tile's values and bounds, and sort its lists by length.
// 2. Overwrite each column of each list with its results, using a warp, four threads or one thread.
// 3. Copy the tile to the output.
#pragma once

#include "cuda/kernels/staging.cuh"
#include "cuda/kernels/teams.cuh"

namespace jagreduce::detail::cuda {

// Like `stage`, but converts float16 or bfloat16 values to float. It reads up to one vector before
// and after the values.
__device__ __noinline__ inline int stage_halves(const uint16_t* halves, int dtype, int count,
                                                int room) {
  constexpr int kPerVector = kVectorBytes / sizeof(uint16_t);
  constexpr int kInFlight = 4;
  const int skew = static_cast<int>(reinterpret_cast<uintptr_t>(halves) % kVectorBytes / 2);
  const auto* vectors = reinterpret_cast<const uint4*>(halves - skew);
  const int length = (skew + count + kPerVector - 1) / kPerVector;
  uint4* staged = tile_memory + room / kVectorBytes;
#pragma unroll 1
  for (int at = threadIdx.x; at < length; at += kInFlight * kBlockThreads) {
    uint4 loaded[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (k * kBlockThreads < length - at) loaded[k] = __ldg(vectors + at + k * kBlockThreads);
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (k * kBlockThreads >= length - at) break;
      const auto packed = with_bits_of<Array<uint16_t, kPerVector>>(loaded[k]);
      Array<float, kPerVector> numbers;
#pragma unroll
      for (int j = 0; j < kPerVector; ++j) numbers.at[j] = from_half(packed.at[j], dtype);
      const auto widened = with_bits_of<Array<uint4, 2>>(numbers);
      staged[2 * (at + k * kBlockThreads)] = widened.at[0];
      staged[2 * (at + k * kBlockThreads) + 1] = widened.at[1];
    }
  }
  return room + skew * static_cast<int>(sizeof(float));
}

// Copies elements [first, first + count) of an input to shared memory, at or just after byte offset
// `room`, converting them if necessary. Returns the byte offset of the first element.
template <class Value>
__device__ __noinline__ int stage_cells(const Args& args, int input, int64_t first, int count,
                                        int room) {
  constexpr int kSize = sizeof(Value);
  const int dtype = args.input_dtypes[input];
  const int64_t size = args.value_count * args.columns;
  if (dtype == kDtypeOfValue<Value>)
    return stage(args.inputs[input], size * kSize, first * kSize, count * kSize, room);
  if (std::is_same_v<Value, float> && (dtype == JAGREDUCE_FLOAT16 || dtype == JAGREDUCE_BFLOAT16) &&
      first >= kVectorBytes && first + count + kVectorBytes <= size) {
    return stage_halves(static_cast<const uint16_t*>(args.inputs[input]) + first, dtype, count,
                        room);
  }
  stage_one_by_one<Value, true>(args.inputs[input], dtype, {}, {}, first, count, room, 0);
  return room;
}

// A tile's non-empty lists are sorted from the longest down, so that the threads of a warp finish
// together. These are the ends of three consecutive ranges of that order: the lists that get a
// warp, a group of threads, and a single thread.
struct ListsByLength {
  int for_warps;
  int for_groups;
  int all;  // -1 if the offsets decrease somewhere
};

// Sorts the tile's non-empty lists by length class, and writes their numbers to shared memory after
// the bounds. `sizes` must point to kWarp zeros. The whole block must call it.
__device__ __noinline__ inline ListsByLength sort_by_length(int lists, bool has_warp_teams,
                                                            int* sizes) {
  constexpr int kLastMedium = (tuning::kLongestForGroup - kLanes) / 16;
  constexpr int kLongestExact = 8;
  constexpr int kLastCoarse = kLastMedium + (kLanes - kLongestExact) / 4;
  static_assert(kLastCoarse + kLongestExact < kWarp);
  const auto class_of = [&](int length) {
    if (length <= kLongestExact) return kLastCoarse + 1 + kLongestExact - length;
    if (length <= kLanes) return kLastCoarse - ((length - kLongestExact - 1) >> 2);
    return greater(kLastMedium - ((length - kLanes - 1) >> 4), has_warp_teams ? 0 : 1);
  };
  __shared__ int next[kWarp];
  auto* bounds = reinterpret_cast<uint16_t*>(tile_memory);
  bool falls = false;
  for (int list = threadIdx.x; list < lists; list += kBlockThreads) {
    const int length = bounds[list + 1] - bounds[list];
    falls |= length < 0;
    if (length > 0) atomicAdd(sizes + class_of(length), 1);
  }
  if (__syncthreads_or(falls) != 0) return {0, 0, -1};
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int end = running_sum(sizes[lane]);
  if (threadIdx.x < kWarp) next[lane] = end - sizes[lane];
  __syncthreads();
  for (int list = threadIdx.x; list < lists; list += kBlockThreads) {
    if (const int length = bounds[list + 1] - bounds[list]; length > 0)
      bounds[lists + 1 + atomicAdd(next + class_of(length), 1)] = static_cast<uint16_t>(list);
  }
  __syncthreads();
  return {__shfl_sync(kWholeWarp, end, 0), __shfl_sync(kWholeWarp, end, kLastMedium),
          __shfl_sync(kWholeWarp, end, kWarp - 1)};
}

// A ParameterSource that only prefetches a list's parameters, and returns dummy values.
struct ParametersAhead : ParameterSource {
  template <class T>
  __device__ __forceinline__ T per_list(int k) const {
    prefetch(static_cast<const Stored<T>*>(args.parameters[k].per_list) + list, 0);
    return {};
  }
};

// Overwrites one column of a list with its results. A formula with two stages, such as softmax,
// runs them one after the other, so that it computes their costly term once.
template <int kHeld, class Op>
__device__ __forceinline__ void run_in_place(const Args& args, const InShared<Op>& run,
                                             int64_t result, int length) {
  if constexpr (requires { typename Op::Stage0; }) {
    run_in_place<kHeld>(args, run.template for_stage<typename Op::Stage0>(), result, length);
    if (kHeld < kWarp) __syncwarp();
    run_in_place<kHeld>(args, run.template for_stage<typename Op::Stage1>(), result, length);
  } else {
    run_whole_list<Op, kHeld>(run, context_of<Op, Positions64>(args, result), length, false);
  }
}

template <class Op>
inline constexpr int kResidentPerValueTiles = resident_blocks(
    kBlockThreads, tuning::resident_per_value_tile_threads(kItemSize<Op> + sizeof(Partial<Op>)));

template <class Op>
__global__ __launch_bounds__(kBlockThreads, kResidentPerValueTiles<Op>) void run_tiles(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  using Value = typename Op::Value;
  constexpr int kWarps = kBlockThreads / kWarp;
  const Args& args = launch.args;
  __shared__ int class_sizes[kWarp];
  wait_for_earlier_kernel();
  const TileExtent tile = launch.extents[blockIdx.x];
  if (tile.lists <= 0) return;
  const int thread = static_cast<int>(threadIdx.x);
  const int columns = static_cast<int>(args.columns);
  const int count = tile.values * columns;

  constexpr int kSize = sizeof(Value);
  InShared<Op> cells{tile_bytes(), {}, columns * kSize, 0};
  int room = (tile.lists * kListWeight + kVectorBytes) & -kVectorBytes;
#pragma unroll
  for (int input = 0; input < Op::kTraits.inputs; ++input) {
    if (!uses_input<Op>(input)) continue;
    cells.offsets[input] = stage_cells<Value>(args, input, tile.from.value * columns, count, room);
    room += (count * kSize + kInputPadding) & -kVectorBytes;
  }
  if constexpr (Op::kTraits.has_per_list) {
    constexpr int kPerSector = 32 / kSize;
#pragma unroll 1
    for (int k = thread * kPerSector; k < tile.lists * columns; k += kBlockThreads * kPerSector)
      Op::template context<Positions32>(ParametersAhead{{args, tile.from.list * columns + k}});
  }
  if (thread < kWarp) class_sizes[thread] = 0;
  ListsByLength sorted{0, 0, -1};
  if (!call_stage_bounds(launch.index.data, launch.index.dtype, false, tile.from,
                         launch.header->origin, tile.lists, tile.values)) {
    sorted = sort_by_length(tile.lists, columns <= tuning::kWidestForWarps, class_sizes);
  }
  if (sorted.all < 0) {
    launch.header->bad = 1;
    return;
  }

  const auto* bounds = reinterpret_cast<const uint16_t*>(tile_memory);
  const SmallDivisor by_columns(columns);
  int turn = static_cast<int>(threadIdx.x / kWarp);
  const auto run_lists = [&]<int kHeld>(int first_list, int last_list) {
    const int mine = static_cast<int>(threadIdx.x % kHeld);
    const int last = last_list * columns;
    int first = first_list * columns + turn * kHeld;
#pragma unroll 1
    for (; first < last; first += kWarps * kHeld) {
      const int task = lesser(first + mine, last - 1);
      const int slot = by_columns.quotient(task);
      const int column = task - slot * columns;
      const int list = bounds[tile.lists + 1 + slot];
      run_in_place<kHeld>(args, cells.after_bytes((bounds[list] * columns + column) * kSize),
                          tile.from.list * columns + (list * columns + column),
                          first + mine < last ? bounds[list + 1] - bounds[list] : 0);
    }
    // Start the next range with the warps that got the least work in this one.
    turn = (first - last) / kHeld;
  };
  run_lists.template operator()<1>(0, sorted.for_warps);
  run_lists.template operator()<8>(sorted.for_warps, sorted.for_groups);
  run_lists.template operator()<kWarp>(sorted.for_groups, sorted.all);
  __syncthreads();

  const Value* results = &cells.result(0);
  const auto copy = [&]<class Element>(Element /*type*/, auto convert) {
    auto* output = static_cast<Element*>(args.outputs[0]) + tile.from.value * columns;
#pragma unroll 4
    for (int i = thread; i < count; i += kBlockThreads) output[i] = convert(results[i]);
  };
  if constexpr (std::is_same_v<Value, float>) {
    if (args.rounded_outputs != 0)
      return copy(uint16_t{}, [&](float result) { return to_half(result, args.half_dtype); });
  }
  copy(Value{}, [](Value result) { return result; });
}

}  // namespace jagreduce::detail::cuda
