// The one order on a thread, on a few lanes, and on a warp.
//
// The shuffles are written out because the order of CUB's WarpReduce is not part of its contract.
#pragma once

#include <jagreduce/detail/quick.hpp>

namespace jagreduce::detail::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffffU;

// The widest load or copy that a thread can make.
inline constexpr int kVectorBytes = 16;

template <class T>
__device__ __forceinline__ T exchange(T value, int distance) {
  if constexpr (kIsComplex<T>) {
    return {exchange(value.real, distance), exchange(value.imag, distance)};
  } else if constexpr (sizeof(T) < 4) {
    return static_cast<T>(__shfl_xor_sync(kWholeWarp, int{value}, distance));
  } else {
    return __shfl_xor_sync(kWholeWarp, value, distance);
  }
}

// Combines each group of kWidth lanes; its first has done so in the one order. The whole warp must
// call it.
template <int kWidth, class Fold>
__device__ __forceinline__ auto fold_across(const Fold& fold, typename Fold::State state) {
#pragma unroll
  for (int half = kWidth / 2; half > 0; half /= 2) {
    const auto from_partner = [half](auto part) { return exchange(part, half); };
    state = fold.combine(state, Fold::moved(state, from_partner));
  }
  return state;
}

// Rule 1. Lengths differ across a warp, so steps are predicated: a remainder loop would diverge.
template <int kUnroll, int kBeforeLoop = 0, class Fold>
__device__ __forceinline__ auto fold_by_thread(const Fold& fold, int length) {
  auto state = fold.identity();
#pragma unroll
  for (int k = 0; k < kBeforeLoop; ++k) {
    if (k < length) state = fold.step(state, k);
  }
#pragma unroll 1
  for (int first = kBeforeLoop; first < length; first += kUnroll) {
    state = fold.step(state, first);
#pragma unroll
    for (int k = 1; k < kUnroll; ++k) {
      if (k < length - first) state = fold.step(state, first + k);
    }
  }
  return fold.finished(state, length);
}

// Rule 2 on groups of kWidth threads, each of which holds kLanes / kWidth of the order's lanes, or
// just one if any order will do. The whole warp must call it; a group's first thread has the
// result.
template <int kWidth, int kRounds, class Fold>
__device__ __forceinline__ auto fold_by_group(const Fold& fold, int length) {
  constexpr int kHeld = Fold::Op::kTraits.order == JAGREDUCE_ORDER_ANY ? 1 : kLanes / kWidth;
  constexpr int kSteps = kRounds * kLanes / kWidth;
  typename Fold::State lanes[kHeld];
#pragma unroll
  for (auto& lane : lanes) lane = fold.identity();
  int at = static_cast<int>(threadIdx.x % kWidth);
#pragma unroll 1
  for (; at + (kSteps - 1) * kWidth < length; at += kSteps * kWidth) {
#pragma unroll
    for (int k = 0; k < kSteps; ++k)
      lanes[k % kHeld] = fold.step(lanes[k % kHeld], at + k * kWidth);
  }
#pragma unroll
  for (int k = 0; k < kSteps - 1; ++k) {
    if (k * kWidth < length - at) lanes[k % kHeld] = fold.step(lanes[k % kHeld], at + k * kWidth);
  }
#pragma unroll
  for (int half = kHeld / 2; half > 0; half /= 2) {
#pragma unroll
    for (int k = 0; k < half; ++k) lanes[k] = fold.combine(lanes[k], lanes[k + half]);
  }
  return fold.finished(fold_across<kWidth>(fold, lanes[0]), length);
}

// A quick fold on a warp, with 16-byte loads. The values before the first aligned vector and after
// the last go to half of the warp each.
template <int kInFlight, class Fold>
__device__ __forceinline__ auto fold_by_vectors(const Fold& fold, int length) {
  using Value = typename Fold::Value;
  constexpr int kPerVector = kVectorBytes / sizeof(Value);
  struct alignas(kVectorBytes) Vector {
    Stored<Value> values[kPerVector];
  };
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int skew = static_cast<int>(-reinterpret_cast<uintptr_t>(fold.values) % kVectorBytes);
  const int head = lesser<int>(skew / sizeof(Value), length);
  const int tail = length - (length - head) % kPerVector;
  const int edge = lane < kWarp / 2 ? lane : tail + lane - kWarp / 2;
  const bool has_edge = edge < (lane < kWarp / 2 ? head : length);
  const auto edge_value = has_edge ? fold.values[edge] : Stored<Value>{};

  constexpr int kStride = kWarp * kPerVector;
  auto state = fold.identity();
#pragma unroll 1
  for (int at = head + lane * kPerVector; at < tail; at += kInFlight * kStride) {
    uint4 loaded[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (k * kStride < tail - at)
        loaded[k] = reinterpret_cast<const uint4*>(fold.values + at)[k * kWarp];
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (k * kStride >= tail - at) break;
      Vector vector;
      std::memcpy(&vector, &loaded[k], kVectorBytes);
#pragma unroll
      for (int j = 0; j < kPerVector; ++j) {
        state = fold.take(state, static_cast<Value>(vector.values[j]), at + k * kStride + j);
      }
    }
  }
  if (has_edge) {
    state = fold.combine(state, fold.take(fold.identity(), static_cast<Value>(edge_value), edge));
  }
  return fold.finished(fold_across<kWarp>(fold, state), length);
}

// Rules 1 and 2 for up to kChunk items, or kLongestQuick of a quick fold, with kRounds four-byte
// loads in flight in each lane. Lane 0 has the result.
template <int kRounds, class Fold>
__device__ __forceinline__ auto fold_by_warp(const Fold& fold, int length) {
  using Op = typename Fold::Op;
  if constexpr (std::is_base_of_v<QuickRun<Op>, Fold>) {
    return fold_by_vectors<kRounds * 4 / kVectorBytes>(fold, length);
  } else {
    if (Op::kTraits.order != JAGREDUCE_ORDER_ANY && length <= kLanes) {
      return fold_by_thread<1>(fold, length);
    }
    return fold_by_group<kWarp, kRounds>(fold, length);
  }
}

}  // namespace jagreduce::detail::cuda
