// The one order on a thread, on a few lanes, and on a warp.
//
// The shuffles are written out because the order of CUB's WarpReduce is not part of its contract.
#pragma once

#include <jagreduce/detail/fold.hpp>

namespace jagreduce::detail::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffffU;

template <class T>
__device__ __forceinline__ T shuffle_down(T value, int by) {
  if constexpr (kIsComplex<T>) {
    return {shuffle_down(value.real, by), shuffle_down(value.imag, by)};
  } else if constexpr (sizeof(T) < 4) {
    return static_cast<T>(__shfl_down_sync(kWholeWarp, int{value}, by));
  } else {
    return __shfl_down_sync(kWholeWarp, value, by);
  }
}

// Combines each group of kWidth lanes into its first. The whole warp must call it.
template <int kWidth, class Fold, class Op, class M>
__device__ __forceinline__ Tally<Op, M> fold_across(const Fold& fold, Tally<Op, M> state) {
#pragma unroll
  for (int half = kWidth / 2; half > 0; half /= 2) {
    const auto from_above = [half](auto field) { return shuffle_down(field, half); };
    Tally<Op, M> other{Op::template map<M>(state.acc, from_above, from_above), 0};
    if constexpr (Fold::kCounts) other.count = from_above(state.count);
    state = fold.combine(state, other);
  }
  return state;
}

// Rule 1. Lengths differ across a warp, so steps are predicated: a remainder loop would diverge.
template <int kUnroll, class Fold>
__device__ __forceinline__ typename Fold::State fold_by_thread(const Fold& fold, int length) {
  auto state = fold.identity();
#pragma unroll 1
  for (int first = 0; first < length; first += kUnroll) {
    state = fold.step(state, first);
#pragma unroll
    for (int k = 1; k < kUnroll; ++k) {
      if (k < length - first) state = fold.step(state, first + k);
    }
  }
  return Fold::counted(state, length);
}

// Rule 2 on groups of kWidth threads, each of which holds kLanes / kWidth of the order's lanes, or
// just one if any order will do. The whole warp must call it; a group's first thread has the
// result.
template <int kWidth, int kRounds, class Fold>
__device__ __forceinline__ typename Fold::State fold_by_group(const Fold& fold, int length) {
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
  return Fold::counted(fold_across<kWidth>(fold, lanes[0]), length);
}

// Rules 1 and 2 for up to kChunk items; lane 0 has the result.
template <int kRounds, class Fold>
__device__ __forceinline__ typename Fold::State fold_by_warp(const Fold& fold, int length) {
  if (Fold::Op::kTraits.order != JAGREDUCE_ORDER_ANY && length <= kLanes) {
    return fold_by_thread<1>(fold, length);
  }
  return fold_by_group<kWarp, kRounds>(fold, length);
}

}  // namespace jagreduce::detail::cuda
