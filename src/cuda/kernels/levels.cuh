// Folds any number of items in the one order (docs/semantics.md), with one thread or one warp and
// no scratch memory. The order is a tree with a fan-in of kChunk. kLevel is the number of its
// levels above the chunks, and kMostLevels cover more values than any GPU can store.
#pragma once

#include "cuda/kernels/order.cuh"

namespace jagreduce::detail::cuda {

inline constexpr int kMostLevels = 3;

// Whether the fold's call has been interrupted, so that a long loop may give up.
template <class Fold>
__device__ __forceinline__ bool is_stopped(const Fold& fold) {
  if constexpr (requires { fold.reader.is_stopped(); }) return fold.reader.is_stopped();
  return false;
}

// Folds up to kChunk items on one thread in the one order, with `step` inlined only once. Visiting
// the 32 lanes in bit-reversed order walks the tree that combines them from left to right, so only
// one state for each of its levels has to be stored.
template <class Fold, class Step>
__device__ __forceinline__ auto fold_lane_by_lane(const Fold& fold, int length, Step step) {
  constexpr int kLevels = 5;
  static_assert(kLanes == 1 << kLevels);
  typename Fold::State waiting[kLevels];
  const int stride = length > kLanes ? kLanes : 1;
#pragma unroll 1
  for (unsigned turn = 0;; ++turn) {
    auto state = fold.identity();
#pragma unroll 1
    for (int i = __brev(turn) >> (32 - kLevels); i < length; i += stride) state = step(state, i);
    int level = 0;
#pragma unroll 1
    for (; (turn >> level & 1) != 0; ++level) state = fold.combine(waiting[level], state);
    if (stride == 1 || level == kLevels) return state;
    waiting[level] = state;
  }
}

template <int kLevel, class Int>
inline constexpr Int kItemsAt = Int{1} << 10 * kLevel;
static_assert(kItemsAt<1, int> == kChunk);

// Folds `count` items on one thread.
template <int kLevel, class Fold, class Int>
__device__ __forceinline__ typename Fold::State fold_all_by_thread(const Fold& fold, Int first,
                                                                   Int count) {
  if constexpr (Fold::Op::kTraits.order != JAGREDUCE_ORDER_LANES) {
    auto state = fold.identity();
#pragma unroll 1
    for (Int i = 0; i < count && (i % kChunk != kChunk - 1 || !is_stopped(fold)); ++i)
      state = fold.step(state, first + i);
    return state;
  } else if constexpr (kLevel == 0) {
    return fold_lane_by_lane(fold, static_cast<int>(count),
                             [&](const auto& state, int i) { return fold.step(state, first + i); });
  } else {
    constexpr Int kPiece = kItemsAt<kLevel, Int>;
    return fold_lane_by_lane(fold, static_cast<int>((count + kPiece - 1) / kPiece),
                             [&](const auto& state, int k) {
                               if (k > 0 && is_stopped(fold)) return state;
                               const auto piece = fold_all_by_thread<kLevel - 1>(
                                   fold, first + k * kPiece, lesser(kPiece, count - k * kPiece));
                               return count <= kPiece ? piece : fold.combine(state, piece);
                             });
  }
}

// Folds `count` items with a warp. All its threads must call this function, and all get the
// result. Thread t holds the accumulator of lane t at each level of the tree.
template <int kLevel, class Fold, class Int>
__device__ __forceinline__ typename Fold::State fold_all_by_warp(const Fold& fold, Int first,
                                                                 Int count) {
  if constexpr (kLevel == 0) {
    return from_first_thread<Fold>(
        fold_chunk_compactly<true>(fold, first, static_cast<int>(count)));
  } else {
    constexpr Int kPiece = kItemsAt<kLevel, Int>;
    const auto pieces = static_cast<int>((count + kPiece - 1) / kPiece);
    auto state = fold.identity();
#pragma unroll 1
    for (int k = 0; k < pieces; ++k) {
      // Asking whether the call was interrupted takes a load, so it is done only now and then.
      if (k % 8 == 7 && __any_sync(kWholeWarp, is_stopped(fold))) break;
      const auto piece = fold_all_by_warp<kLevel - 1>(fold, first + k * kPiece,
                                                      lesser(kPiece, count - k * kPiece));
      if (pieces == 1) return piece;
      if (pieces <= kLanes || k % kLanes == static_cast<int>(threadIdx.x % kWarp))
        state = fold.combine(state, piece);
    }
    if (pieces <= kLanes) return state;
    return from_first_thread<Fold>(combine_threads<false>(fold, state, kWarp));
  }
}

}  // namespace jagreduce::detail::cuda
