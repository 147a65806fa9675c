// Operators that must go left to right: one launch, and a thread for each list however long.
#pragma once

#include "cuda/kernels/own_list.cuh"
#include "engine/folds.hpp"

namespace jagreduce::detail::cuda {

// A fold whose items are runs of kChunk^kLevel values, each reduced in the one order.
template <class Values, int kLevel>
struct LevelFold : Values {
  int64_t first;
  int64_t last;

  static constexpr int64_t kRun = int64_t{1} << 10 * kLevel;
  static_assert(kChunk == 1 << 10);

  __device__ typename Values::State step(const typename Values::State& state, int64_t i) const {
    const int64_t start = first + i * kRun;
    if constexpr (kLevel == 0) {
      return Values::step(state, start);
    } else {
      const LevelFold<Values, kLevel - 1> below{*this, start, lesser(start + kRun, last)};
      return Values::combine(state, below.reduced());
    }
  }

  __device__ typename Values::State reduced() const {
    return fold_in_order(*this, static_cast<int>(ceil_div(last - first, kRun)));
  }
};

// Another pass of the same operator may have lanes, and then this thread follows that order alone.
// Four levels hold more values than any card.
template <int kLevel = 3, class Fold>
__device__ __forceinline__ auto fold_alone(const Fold& fold, int64_t length) {
  if constexpr (Fold::Op::kTraits.order != JAGREDUCE_ORDER_LANES) {
    return fold_left(fold, length);
  } else {
    if constexpr (kLevel > 0) {
      if (length <= LevelFold<Fold, kLevel>::kRun) return fold_alone<kLevel - 1>(fold, length);
    }
    return LevelFold<Fold, kLevel>{fold, 0, length}.reduced();
  }
}

template <class Op>
__global__ __launch_bounds__(tuning::kBlockThreads) void reduce_sequentially(const Launch launch) {
  const Args& args = launch.args;
  Span span;
  const bool bad = find_own_list(launch.index, span);
  if (span.list < launch.index.lists) {
    reduce_list<Op, Positions64>(args, span.list, span.start, true, [&](auto pass, const auto& c) {
      using Pass = decltype(pass);
      const int64_t length = span.stop - span.start;
      if constexpr (Op::kTraits.converts) {
        if (args.converts) {
          return fold_alone(masked_fold<Pass, Positions64, AnyInputsOf<Op>>(args, c, span.start),
                            length);
        }
      }
      return fold_alone(masked_fold<Pass, Positions64>(args, c, span.start), length);
    });
  }
  if (__syncthreads_or(bad) != 0) report_from_block(launch.index, launch.status);
}

}  // namespace jagreduce::detail::cuda
