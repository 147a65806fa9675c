// Folds that follow the one order (see docs/semantics.md) on one thread, on a group of threads, or
// on a warp.
//
// The shuffles are written out because the order of CUB's WarpReduce is not part of its contract.
#pragma once

#include "cuda/kernels/grid.hpp"
#include "engine/shortcuts.hpp"

namespace jagreduce::detail::cuda {

// Passes a number of any type through a shuffle, which takes only whole words.
template <class T, class Shuffle>
__device__ __forceinline__ T shuffled(T value, Shuffle shuffle) {
  if constexpr (kIsComplex<T>) {
    return {shuffle(value.real), shuffle(value.imag)};
  } else if constexpr (sizeof(T) < 4) {
    return static_cast<T>(shuffle(int{value}));
  } else {
    return shuffle(value);
  }
}

// Returns the inclusive prefix sum of `number` over the warp. The whole warp must call this
// function, and the next two.
template <class Word>
__device__ __forceinline__ Word running_sum(Word number) {
#pragma unroll
  for (int by = 1; by < kWarp; by *= 2) {
    const Word before = __shfl_up_sync(kWholeWarp, number, by);
    if (static_cast<int>(threadIdx.x % kWarp) >= by) number += before;
  }
  return number;
}

template <class Word>
__device__ __forceinline__ Word greatest_in_warp(Word number) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Word) == 4) {
    return __reduce_max_sync(kWholeWarp, number);
  } else
#endif
  {
    for (int half = kWarp / 2; half > 0; half /= 2)
      number = greater<Word>(number, __shfl_xor_sync(kWholeWarp, number, half));
    return number;
  }
}

__device__ __forceinline__ uint32_t sum_in_warp(uint32_t number) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kWholeWarp, number);
#else
  return __shfl_sync(kWholeWarp, running_sum(number), kWarp - 1);
#endif
}

// Broadcasts a pass's result from the first thread of each group of kWidth threads, because all of
// them need it for the next pass. It does nothing after the last pass.
template <int kWidth, class Pass>
__device__ __forceinline__ Counted<Pass, Positions32> for_next_pass(
    const Counted<Pass, Positions32>& folded) {
  if constexpr (kIsLastPass<Pass>) {
    return folded;
  } else {
    const auto from_first = [](auto part) {
      return shuffled(part, [](auto word) { return __shfl_sync(kWholeWarp, word, 0, kWidth); });
    };
    return {Pass::template map<Positions32>(folded.acc, from_first, from_first),
            from_first(folded.count)};
  }
}

// The next two functions form the halving tree of the one order. With kUnrolls false, their loops
// are not unrolled, which saves compile time.

// Combines the kHeld accumulators that one thread holds into lanes[0].
template <int kHeld, bool kUnrolls = true, class State, class Combine>
__device__ __forceinline__ void combine_lanes(State* lanes, Combine combine) {
  // The accumulators stay in registers only if every index is a constant. nvcc unrolls a single
  // loop early enough for that, but not two nested ones with a count in their pragmas.
#pragma unroll(kUnrolls ? kLanes : 1)
  for (int from = kHeld - 1, half = kHeld / 2; from > 0; --from) {
    if (from < half) half /= 2;
    lanes[from - half] = combine(lanes[from - half], lanes[from]);
  }
}

// Within each group of `width` threads, combines the states of those that lie a multiple of `apart`
// from each other. The first `apart` threads have the results. The whole warp must call it.
template <bool kUnrolls = true, class Fold, class State>
__device__ __forceinline__ State combine_threads(const Fold& fold, State state, int width,
                                                 int apart = 1) {
#pragma unroll(kUnrolls ? kLanes : 1)
  for (int half = width / 2; half >= apart; half /= 2) {
    const auto from_partner = [half](auto part) {
      return shuffled(part, [half](auto word) { return __shfl_xor_sync(kWholeWarp, word, half); });
    };
    state = fold.combine(state, Fold::moved(state, from_partner));
  }
  return state;
}

template <class Fold>
__device__ __forceinline__ auto combiner_of(const Fold& fold) {
  return [&fold](const auto& a, const auto& b) { return fold.combine(a, b); };
}

// Gives every thread of the warp the state of the first.
template <class Fold, class State>
__device__ __forceinline__ State from_first_thread(const State& state) {
  return Fold::moved(state, [](auto part) {
    return shuffled(part, [](auto word) { return __shfl_sync(kWholeWarp, word, 0); });
  });
}

// Folds up to kChunk items, starting at item `first`, with a warp. The step is inlined only once,
// which keeps the code small. The whole warp must call it, and its first thread has the result.
template <bool kUnrollsTree = false, class Fold, class Integer>
__device__ __forceinline__ auto fold_chunk_compactly(const Fold& fold, Integer first, int length) {
  const bool is_short = length <= kLanes;
  auto state = fold.identity();
#pragma unroll 1
  for (int i = is_short ? 0 : static_cast<int>(threadIdx.x % kWarp); i < length;
       i += is_short ? 1 : kLanes)
    state = fold.step(state, first + i);
  return is_short ? state : combine_threads<kUnrollsTree>(fold, state, kWarp);
}

// Folds up to kLanes items from left to right on one thread. Lengths differ across a warp, so the
// steps are predicated: a remainder loop would diverge. The loop begins with `delay` idle steps,
// which lets a caller stagger its threads to avoid bank conflicts.
template <int kUnroll, int kBeforeLoop = 0, class Fold>
__device__ __forceinline__ auto fold_by_thread(const Fold& fold, int length, int delay = 0) {
  auto state = fold.identity();
#pragma unroll
  for (int k = 0; k < kBeforeLoop; ++k) {
    if (k < length) state = fold.step(state, k);
  }
  if (const int rest = length - kBeforeLoop; rest > 0) {
    int at = -delay;
#pragma unroll 1
    do {
#pragma unroll
      for (int k = 0; k < kUnroll; ++k) {
        if (static_cast<uint32_t>(at + k) < static_cast<uint32_t>(rest))
          state = fold.step(state, kBeforeLoop + at + k);
      }
      at += kUnroll;
    } while (at < rest);
  }
  return fold.finished(state, length);
}

// Sums of bytes or bools, and extremes of bools, can fold four values at once as a 32-bit word.
template <class Fold>
concept TakesWords = std::is_same_v<Fold, NumberFold<typename Fold::Op>> &&
    (std::is_same_v<typename Fold::Value, bool> ||
     (std::is_same_v<typename Fold::Value, uint8_t> && Fold::kAdds));

template <TakesWords Fold>
__device__ __forceinline__ int take_word(const Fold& /*fold*/, int state, uint32_t word) {
  if (!std::is_same_v<typename Fold::Value, bool>)
    return state + static_cast<int>(__vsadu4(word, 0));
  const uint32_t trues = (((word & 0x7F7F7F7F) + 0x7F7F7F7F) | word) & 0x80808080;
  if (Fold::kAdds) return state + __popc(trues);
  return kWantsLeast<typename Fold::Op> ? (trues == 0x80808080 ? state : 0)
                                        : (word != 0 ? 1 : state);
}

// Like fold_by_group, for one-byte values in shared memory, which it loads eight at a time. It
// reads up to seven bytes before and after the values.
template <int kWidth, TakesWords Fold>
__device__ __forceinline__ auto fold_by_words(const Fold& fold, int length) {
  const int member = static_cast<int>(threadIdx.x % kWidth);
  const int skew = static_cast<int>(reinterpret_cast<uintptr_t>(fold.values) % 8);
  const auto* words = reinterpret_cast<const uint64_t*>(fold.values - skew);
  const int last = (skew + length - 1) / 8;
  const auto take = [&](int state, uint64_t word) {
    return take_word(fold, take_word(fold, state, static_cast<uint32_t>(word)),
                     static_cast<uint32_t>(word >> 32));
  };
  // Threads 0 and 1 of the group take the first and the last word, and replace the bytes that lie
  // outside the list by the identity.
  const uint64_t harmless = static_cast<uint8_t>(fold.identity()) * 0x0101010101010101U;
  uint64_t own =
      member == 0 ? UINT64_MAX << 8 * skew : UINT64_MAX >> 8 * (8 * last + 8 - skew - length);
  if (member > 1) own = 0;
  int state = take(fold.identity(), (words[member == 0 ? 0 : last] & own) | (harmless & ~own));
#pragma unroll 1
  for (int at = 1 + member; at < last; at += kWidth) state = take(state, words[at]);
  return fold.finished(combine_threads(fold, state, kWidth), length);
}

// Folds a list of more than kLanes items with a group of kWidth threads. Each thread holds kLanes /
// kWidth accumulators, or just one if the order does not matter. The whole warp must call it, and
// each group's first thread has the result.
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
  combine_lanes<kHeld>(lanes, combiner_of(fold));
  return fold.finished(combine_threads(fold, lanes[0], kWidth), length);
}

// Folds with a warp and 16-byte loads, for operators that allow any order. The lower half of the
// warp takes the values before the first aligned vector, and the upper half those after the last.
template <int kInFlight, class Fold>
__device__ __forceinline__ auto fold_by_vectors(const Fold& fold, int length) {
  using Value = typename Fold::Value;
  constexpr int kPerVector = kVectorBytes / sizeof(Value);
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
      if constexpr (TakesWords<Fold>) {
        state = take_word(fold, take_word(fold, state, loaded[k].x), loaded[k].y);
        state = take_word(fold, take_word(fold, state, loaded[k].z), loaded[k].w);
      } else {
        const auto vector = with_bits_of<Array<Stored<Value>, kPerVector>>(loaded[k]);
#pragma unroll
        for (int j = 0; j < kPerVector; ++j) {
          state = fold.take(state, static_cast<Value>(vector.at[j]), at + k * kStride + j);
        }
      }
    }
  }
  if (has_edge) {
    state = fold.combine(state, fold.take(fold.identity(), static_cast<Value>(edge_value), edge));
  }
  return fold.finished(combine_threads(fold, state, kWarp), length);
}

// A warp folds up to Fold::kLongest items, with kRounds four-byte loads in flight in each lane.
// Lane 0 has the result.
template <int kRounds, class Fold>
__device__ __forceinline__ auto fold_by_warp(const Fold& fold, int length) {
  using Op = typename Fold::Op;
  if constexpr (Fold::kTakesVectors) {
    return fold_by_vectors<greater(kRounds * 4 / kVectorBytes, 1)>(fold, length);
  } else {
    if (Op::kTraits.order != JAGREDUCE_ORDER_ANY && length <= kLanes) {
      return fold_by_thread<1>(fold, length);
    }
    return fold_by_group<kWarp, kRounds>(fold, length);
  }
}

}  // namespace jagreduce::detail::cuda
