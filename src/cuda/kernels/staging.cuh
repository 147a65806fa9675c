// Copies a tile's values and list bounds to shared memory. A parameter named `room` is a byte
// offset into that memory. Nothing here depends on the operator's arithmetic.
#pragma once

#include "cuda/kernels/order.cuh"
#include "cuda/kernels/table.hpp"

namespace jagreduce::detail::cuda {

using tuning::kBlockThreads, tuning::kLoadsInFlight;

// A tile's dynamic shared memory. It holds the list bounds, then the values, then the mask.
extern __shared__ uint4 tile_memory[];

__device__ __forceinline__ char* tile_bytes() { return reinterpret_cast<char*>(tile_memory); }

// The next two functions use inline PTX, because NVRTC lacks the toolkit's headers, and because
// __pipeline_memcpy_async recomputes the shared memory address for each copy.
__device__ __forceinline__ void start_copying_vector(uint32_t shared_address, const char* source) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address), "l"(source)
               : "memory");
#else
  *static_cast<uint4*>(__cvta_shared_to_generic(shared_address)) =
      *reinterpret_cast<const uint4*>(source);
#endif
}

__device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;\n cp.async.wait_group 0;" ::: "memory");
#endif
}

// Starts copying bytes [first, first + count) of `buffer` to shared memory. Returns the offset of
// the first byte, which is `room` plus the source's misalignment. Copies are 16 bytes wide, except
// where that would read outside the buffer.
__device__ __forceinline__ int stage(const void* buffer, int64_t buffer_size, int64_t first,
                                     int count, int room) {
  const char* source = static_cast<const char*>(buffer) + first;
  const int skew = static_cast<int>(reinterpret_cast<uintptr_t>(source) % kVectorBytes);
  const int mine = static_cast<int>(threadIdx.x);
  if (first >= skew && first + count + kVectorBytes <= buffer_size) {
    // Each warp's copies are aligned to cache lines, so that no two warps request the same line.
    const int before = static_cast<int>(reinterpret_cast<uintptr_t>(source - skew) % 128);
    constexpr int kRound = kBlockThreads * kVectorBytes;
    const int end = skew + count;
    int at = mine * kVectorBytes - before;
    const char* from = source - skew + at;
    auto to = static_cast<uint32_t>(__cvta_generic_to_shared(tile_bytes())) + room + at;
#pragma unroll 1
    for (; at < end; at += 4 * kRound, from += 4 * kRound, to += 4 * kRound) {
      if (at >= 0) start_copying_vector(to, from);
#pragma unroll
      for (int k = 1; k < 4; ++k) {
        if (k * kRound < end - at) start_copying_vector(to + k * kRound, from + k * kRound);
      }
    }
  } else {
    const int head = lesser((kVectorBytes - skew) % kVectorBytes, count);
    const int tail = head + (count - head) / kVectorBytes * kVectorBytes;
    char* target = tile_bytes() + room + skew;
#pragma unroll 1
    for (int at = head + mine * kVectorBytes; at < tail; at += kBlockThreads * kVectorBytes) {
      start_copying_vector(static_cast<uint32_t>(__cvta_generic_to_shared(target + at)),
                           source + at);
    }
    if (mine < head) target[mine] = source[mine];
    if (tail + mine < count) target[tail + mine] = source[tail + mine];
  }
  return room + skew;
}

// Like `stage`, for values that are gathered or have to be converted to To. `room` must be aligned
// for To. With a gather, it also writes a validity byte for each value, from offset `mask_room` on.
template <class To, bool kMayConvert>
__device__ __noinline__ void stage_one_by_one(const void* input, int dtype, const Gather gather,
                                              const Where where, int64_t first, int count, int room,
                                              int mask_room) {
  constexpr int kInFlight = 4;
  auto* staged = reinterpret_cast<Stored<To>*>(tile_bytes() + room);
#pragma unroll 1
  for (int at = threadIdx.x; at < count; at += kInFlight * kBlockThreads) {
    int64_t rows[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) rows[k] = first + lesser(at + k * kBlockThreads, count - 1);
    if (gather.data != nullptr) {
      bool excluded[kInFlight] = {};
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        excluded[k] = where.excludes(rows[k]);
        rows[k] = gather.at(rows[k]);
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        rows[k] = gather.row_of(excluded[k] ? -1 : rows[k]);
        if (at + k * kBlockThreads < count)
          tile_bytes()[mask_room + at + k * kBlockThreads] = rows[k] >= 0 ? 1 : 0;
      }
    }
    if (input == nullptr) continue;
    To loaded[kInFlight] = {};
    const auto load = [&](auto from) {
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        if (rows[k] >= 0) loaded[k] = read_as<To, decltype(from)>(input, rows[k]);
      }
    };
    if constexpr (kMayConvert) {
      with_source_type<To>(dtype, load);
    } else {
      load(To{});
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (at + k * kBlockThreads < count) staged[at + k * kBlockThreads] = loaded[k];
    }
  }
}

// Stages values [first, first + count) of every input, from offset `room` on.
template <class Op, bool kGeneral>
__device__ __forceinline__ InputsOf<Op> stage_inputs(const Args& args, int64_t first, int count,
                                                     int room, int mask_room) {
  using Value = typename Op::Value;
  constexpr int kSize = sizeof(Value);
  constexpr int kInputs = Op::kTraits.inputs;
  InputsOf<Op> staged{};
#pragma unroll
  for (int k = 0; k < greater(kInputs, 1); ++k) {
    int at = room;
    bool is_in_place = true;
    if constexpr (kGeneral) {
      is_in_place = args.gather.data == nullptr &&
                    (!Op::kTraits.converts || args.input_dtypes[k] == kDtypeOfValue<Value>);
      if (!is_in_place) {
        stage_one_by_one<Value, Op::kTraits.converts>(kInputs > 0 ? args.inputs[k] : nullptr,
                                                      args.input_dtypes[k], args.gather, args.where,
                                                      first, count, room, mask_room);
      }
    }
    if (kInputs > 0 && is_in_place)
      at = stage(args.inputs[k], args.value_count * kSize, first * kSize, count * kSize, room);
    staged.data[k] = reinterpret_cast<const Stored<Value>*>(tile_bytes() + at);
    room += staged_size(count * kSize);
  }
  return staged;
}

// A tile's validity mask in shared memory. `shift` and `probe` let the same branch-free code read a
// byte mask and a bitmap.
struct StagedWhere {
  const uint8_t* data;
  int first;
  int shift;  // 3 for a bitmap, 0 for bytes, and 31 where one byte stands for all values
  int probe;  // 0x01010101 for a bitmap, else all ones

  __device__ __forceinline__ bool operator()(int item) const {
    const int at = first + item;
    return (data[at >> shift] & __funnelshift_l(probe, probe, at)) != 0;
  }
};

__device__ __forceinline__ StagedWhere stage_where(const Args& args, int64_t first_value,
                                                   int length, int room) {
  // `where.data` is assigned once, at the end, so that the compiler knows that it points to shared
  // memory.
  StagedWhere where{nullptr, 0, 31, -1};
  if (args.gather.data != nullptr) {
    where.shift = 0;  // stage_one_by_one has already written a validity byte for each value
  } else if (args.where.data == nullptr) {
    if (threadIdx.x == 0) tile_bytes()[room] = 1;
  } else {
    const int shift = args.where.is_bitmap ? 3 : 0;
    const int spare = (1 << shift) - 1;
    const int64_t first = args.where.offset + first_value;
    const int skipped = static_cast<int>(first & spare);
    room = stage(args.where.data, (args.where.offset + args.value_count + spare) >> shift,
                 first >> shift, (skipped + length + spare) >> shift, room);
    where = {nullptr, skipped, shift, args.where.is_bitmap ? 0x01010101 : -1};
  }
  where.data = reinterpret_cast<const uint8_t*>(tile_bytes() + room);
  return where;
}

// Writes bounds[0 .. lists] to shared memory as offsets from `base`, and returns whether this
// thread found one outside the tile. The first and the last bound come from the cuts. The code that
// reads the bounds later must check that they ascend.
template <class Offset>
__device__ __forceinline__ bool stage_offsets(const Offset* offsets, int64_t base, int lists,
                                              int values) {
  auto* bounds = reinterpret_cast<uint16_t*>(tile_memory);
  if (threadIdx.x == 0) {
    bounds[0] = 0;
    bounds[lists] = static_cast<uint16_t>(values);
  }
  bool bad = false;
#pragma unroll 1
  for (int first = 1 + threadIdx.x; first < lists; first += kLoadsInFlight * kBlockThreads) {
    const Offset* mine = offsets + first;
    Offset loaded[kLoadsInFlight];
#pragma unroll
    for (int k = 0; k < kLoadsInFlight; ++k) {
      if (k * kBlockThreads < lists - first) loaded[k] = __ldg(mine + k * kBlockThreads);
    }
#pragma unroll
    for (int k = 0; k < kLoadsInFlight; ++k) {
      if (k * kBlockThreads >= lists - first) break;
      const auto bound = static_cast<uint64_t>(wrapping_sub(loaded[k], base));
      bad |= bound > static_cast<uint32_t>(values);
      bounds[first + k * kBlockThreads] = static_cast<uint16_t>(bound);
    }
  }
  return bad;
}

inline constexpr uint16_t kNoList = UINT16_MAX;

// Turns a tile's parents into a 16-bit (start, stop) pair for each non-empty list. The pairs must
// be zero beforehand. Returns whether this thread found a parent that decreases or lies outside the
// tile. A warp takes consecutive parents, so each thread gets the previous one with a shuffle. If
// `heads` is not null, heads[i] becomes the list that begins at value i, or kNoList.
template <class Parent>
__device__ __forceinline__ bool stage_parents(const Parent* parents, int64_t first_list, int lists,
                                              int values, uint16_t* heads) {
  auto* pairs = reinterpret_cast<uint32_t*>(tile_memory);
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  bool bad = false;
  const auto list_of = [&](Parent parent) {
    const auto list = static_cast<uint64_t>(wrapping_sub(parent, first_list));
    bad |= list >= static_cast<uint32_t>(lists);
    return static_cast<int>(list);
  };
  constexpr int kRun = kLoadsInFlight * kWarp;
#pragma unroll 1
  for (int run = static_cast<int>(threadIdx.x / kWarp) * kRun; run < values;
       run += kLoadsInFlight * kBlockThreads) {
    const Parent* mine = parents + run + lane;
    Parent loaded[kLoadsInFlight];
    if (run + kRun <= values) {
#pragma unroll
      for (int k = 0; k < kLoadsInFlight; ++k) loaded[k] = __ldg(mine + k * kWarp);
    } else {
      // Past the end, the last parent is read again, which changes nothing.
#pragma unroll
      for (int k = 0; k < kLoadsInFlight; ++k)
        loaded[k] = __ldg(mine + lesser(k * kWarp, values - 1 - run - lane));
    }
    int above = list_of(__ldg(parents + greater(run - 1, 0)));
#pragma unroll
    for (int k = 0; k < kLoadsInFlight; ++k) {
      const int list = list_of(loaded[k]);
      const int before = __shfl_sync(kWholeWarp, lane == kWarp - 1 ? above : list, lane - 1);
      above = list;
      const int at = run + k * kWarp + lane;
      if (heads != nullptr && at < values) heads[at] = list != before || at == 0 ? list : kNoList;
      if (list == before) continue;
      bad |= static_cast<uint32_t>(before) > static_cast<uint32_t>(list);
      // The updates are atomic only because invalid parents can name a list twice.
      if (!bad) {
        atomicOr(pairs + before, at << 16);
        atomicOr(pairs + list, at);
      }
    }
    if (lane == kWarp - 1 && run + kRun >= values && !bad) {
      atomicOr(pairs + above, static_cast<uint32_t>(values) << 16);
    }
  }
  return bad;
}

// Stages the tile's list bounds from offsets or parents, and returns to every thread whether the
// index is bad. It ends with a barrier, after which all staged data, including values, can be read.
__device__ __forceinline__ bool stage_bounds(const void* data, int dtype, bool by_parents,
                                             const Cut& from, int64_t origin, int lists, int values,
                                             uint16_t* heads = nullptr) {
  bool bad = false;
  if (by_parents) {
    for (int at = threadIdx.x; at * 4 < lists; at += kBlockThreads) tile_memory[at] = {};
    __syncthreads();
    if (dtype == JAGREDUCE_INT64) {
      bad = stage_parents(static_cast<const int64_t*>(data) + from.value, from.list, lists, values,
                          heads);
    } else {
      bad = stage_parents(static_cast<const int32_t*>(data) + from.value, from.list, lists, values,
                          heads);
    }
  } else if (dtype == JAGREDUCE_INT64) {
    bad = stage_offsets(static_cast<const int64_t*>(data) + from.list, from.value + origin, lists,
                        values);
  } else if (dtype == JAGREDUCE_INT32) {
    bad = stage_offsets(static_cast<const int32_t*>(data) + from.list, from.value + origin, lists,
                        values);
  } else {
    bad = stage_offsets(static_cast<const uint32_t*>(data) + from.list, from.value + origin, lists,
                        values);
  }
  wait_for_copies();
  return __syncthreads_or(bad) != 0;
}

// An out-of-line stage_bounds. Inlining it accounts for much of a tile kernel's compile time.
__device__ __noinline__ inline bool call_stage_bounds(const void* data, int dtype, bool by_parents,
                                                      Cut from, int64_t origin, int lists,
                                                      int values) {
  return stage_bounds(data, dtype, by_parents, from, origin, lists, values);
}

}  // namespace jagreduce::detail::cuda
