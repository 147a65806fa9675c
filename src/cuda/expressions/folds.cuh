// Reduces the entries of an expression in the one order, on one thread or on a warp.
#pragma once

#include "cuda/expressions/frame.cuh"
#include "cuda/kernels/levels.cuh"
#include "cuda/kernels/reader.cuh"

namespace jagreduce::detail::cuda::compiled {

// The levels of the one order above the chunks. A light list, whose positions have 32 bits, needs
// one.
template <class Int>
inline constexpr int kLevelsFor = sizeof(Int) == 4 ? 1 : kMostLevels;

// A reader whose items are computed as they are needed. compute(position, item) fills in an item,
// or returns false for one that is missing.
template <class Item, class Int, class Frame, class Compute>
struct ExpressionReader {
  Frame frame;
  Compute compute;
  Int first = 0;

  __device__ __forceinline__ ExpressionReader from(Int i) const {
    return {frame, compute, first + i};
  }

  template <int kSize>
  __device__ __forceinline__ ItemBatch<Item, kSize> read(int at, int step, int length) const {
    ItemBatch<Item, kSize> batch;
    batch.missing = 0;
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      if (at + k * step < length && !compute(first + (at + k * step), batch.items[k]))
        batch.missing |= 1U << k;
    }
    return batch;
  }

  // The result of a stopped call is never used, so long loops may give up.
  __device__ __forceinline__ bool is_stopped() const {
    return sizeof(Int) == 8 && frame.is_stopped();
  }
};

template <class Pass, class Int, class Frame, class Compute>
__device__ __forceinline__ auto expression_fold(const ContextOf<Pass, Scalars<Int>>& context,
                                                const Frame& f, Compute compute) {
  using Source = ExpressionReader<ItemOf<Pass>, Int, Frame, Compute>;
  return ReaderFold<Pass, Scalars<Int>, Source>{context, {f, compute}};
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
