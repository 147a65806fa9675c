// Reduces the entries of an expression in the one order, on one thread or on a warp.
#pragma once

#include "cuda/expressions/frame.cuh"
#include "cuda/kernels/order.cuh"

namespace jagreduce::detail::cuda::compiled {

// The one order (docs/semantics.md) is a tree with a fan-in of 1024. This is the number of its
// levels above the chunks: 1 for a light list, whose positions have 32 bits, and 3 for a heavy one.
template <class Int>
inline constexpr int kLevelsFor = sizeof(Int) == 4 ? 1 : 3;

// A fold, as engine/folds.hpp describes it, whose values are computed as they are needed.
// read(position, item) fills in an item, or returns false for one that is missing.
template <class Pass, class Int, class Frame, class Read>
struct ExpressionFold : ValueFold<Pass, Scalars<Int>, PresentFrom> {
  using State = Counted<Pass, Scalars<Int>>;

  Frame frame;
  Read read;

  __device__ __forceinline__ State step(const State& state, Int position) const {
    ItemOf<Pass> item;
    if (!read(position, item)) return state;
    return {Pass::step(state.acc, item, position, this->context), state.count + 1};
  }
  // The result of a stopped call is never used, so long loops may give up.
  __device__ __forceinline__ bool is_stopped() const {
    return sizeof(Int) == 8 && frame.is_stopped();
  }
};

template <class Pass, class Int, class Frame, class Read>
__device__ __forceinline__ ExpressionFold<Pass, Int, Frame, Read> expression_fold(
    const ContextOf<Pass, Scalars<Int>>& context, const Frame& f, Read read) {
  return {{context}, f, read};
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
inline constexpr Int kEntriesAt = Int{1} << 10 * kLevel;
static_assert(kEntriesAt<1, int> == kChunk);

template <int kLevel, class Fold, class Int>
__device__ __forceinline__ typename Fold::State fold_all_by_thread(const Fold& fold, Int first,
                                                                   Int count) {
  if constexpr (Fold::Op::kTraits.order != JAGREDUCE_ORDER_LANES) {
    auto state = fold.identity();
#pragma unroll 1
    for (Int i = 0; i < count && (i % kChunk != kChunk - 1 || !fold.is_stopped()); ++i)
      state = fold.step(state, first + i);
    return state;
  } else if constexpr (kLevel == 0) {
    return fold_lane_by_lane(fold, static_cast<int>(count),
                             [&](const auto& state, int i) { return fold.step(state, first + i); });
  } else {
    constexpr Int kPiece = kEntriesAt<kLevel, Int>;
    return fold_lane_by_lane(
        fold, static_cast<int>((count + kPiece - 1) / kPiece), [&](const auto& state, int k) {
          if (k > 0 && fold.is_stopped()) return state;
          return fold.combine(state,
                              fold_all_by_thread<kLevel - 1>(fold, first + k * kPiece,
                                                             lesser(kPiece, count - k * kPiece)));
        });
  }
}

// Folds `count` entries with a warp. All its threads must call this function, and all get the
// result. Thread t holds the accumulator of lane t at each level of the tree.
template <int kLevel, class Fold, class Int>
__device__ __forceinline__ typename Fold::State fold_all_by_warp(const Fold& fold, Int first,
                                                                 Int count) {
  if constexpr (kLevel == 0) {
    return from_first_thread<Fold>(
        fold_chunk_compactly<true>(fold, first, static_cast<int>(count)));
  } else {
    constexpr Int kPiece = kEntriesAt<kLevel, Int>;
    const auto pieces = static_cast<int>((count + kPiece - 1) / kPiece);
    auto state = fold.identity();
#pragma unroll 1
    for (int k = 0; k < pieces; ++k) {
      if constexpr (requires { fold.is_stopped(); }) {
        if (k % 8 == 7 && __any_sync(kWholeWarp, fold.is_stopped())) break;
      }
      const auto piece = fold_all_by_warp<kLevel - 1>(fold, first + k * kPiece,
                                                      lesser(kPiece, count - k * kPiece));
      if (pieces <= kLanes || k % kLanes == lane_in_warp()) state = fold.combine(state, piece);
    }
    if (pieces <= kLanes) return state;
    return from_first_thread<Fold>(combine_threads<false>(fold, state, kWarp));
  }
}

// The outputs of a fold. The struct also has the interface of an OutputSink, so that Op::extras can
// write into it.
template <class Op>
struct Reduced {
  typename Op::Result value;
  mutable typename Op::Value second;  // Output 1. For argmin, this is the least value.
  mutable bool is_null;

  __device__ __forceinline__ bool wants(int k) const { return k == 1 || k == kNullMask; }
  template <class T>
  __device__ __forceinline__ void put(int k, T output) const {
    if (k == 1) second = scalar::convert<typename Op::Value>(output);
    if (k == kNullMask) is_null = output != T{};
  }
};

template <class Op, class M>
__device__ __forceinline__ Reduced<Op> outputs_of(const Counted<Op, M>& folded,
                                                  const ContextOf<Op, M>& context) {
  Reduced<Op> outputs{Op::finish(folded.acc, folded.count, context), {}, false};
  Op::extras(folded.acc, folded.count, context, outputs);
  return outputs;
}

// Reads a fold's parameters from the argument words. Word `first` is a bit mask of the parameters
// that were given, and word `first + 1 + k` holds parameter k.
template <class Frame>
struct ParameterWords {
  const Frame& frame;
  int first;

  template <class T>
  __device__ __forceinline__ T number(int k) const {
    return frame.template argument<T>(first + 1 + k);
  }
  __device__ __forceinline__ bool given(int k) const {
    return (frame.template argument<uint64_t>(first) >> k & 1) != 0;
  }
};

template <class Op, class Int, class Frame>
__device__ __forceinline__ auto first_context(const Frame& f, int word) {
  return Op::template context<Scalars<Int>>(ParameterWords<Frame>{f, word});
}

// Runs every pass over `count` entries. If kByWarp, the whole warp must call it.
template <class Op, bool kByWarp = false, class Frame, class Int, class Read>
__device__ __forceinline__ Reduced<Op> reduce(const Frame& f, int word, Int count, Read read) {
  const auto fold_pass = [&]<class Pass>(Pass /*pass*/, const auto& context) {
    const auto fold = expression_fold<Pass, Int>(context, f, read);
    if constexpr (kByWarp) {
      return fold_all_by_warp<kLevelsFor<Int>>(fold, Int{0}, count);
    } else {
      return fold_all_by_thread<kLevelsFor<Int>>(fold, Int{0}, count);
    }
  };
  const auto context = after_earlier_passes<Op>(first_context<Op, Int>(f, word), fold_pass);
  return outputs_of(fold_pass(Op{}, context), context);
}

// Returns the `read` callback that `reduce` needs for a kFold job.
template <class Job, class Frame>
__device__ __forceinline__ auto reader_of(const Frame& f) {
  return [f](auto position, auto& item) { return Job::entry(f, position, item); };
}

}  // namespace jagreduce::detail::cuda::compiled
