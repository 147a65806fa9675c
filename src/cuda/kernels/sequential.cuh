// The kernel for operators that must fold from left to right. It takes one launch, and gives each
// list to one thread, however long the list is.
#pragma once

#include "cuda/kernels/columns.cuh"
#include "cuda/kernels/own_list.cuh"

namespace jagreduce::detail::cuda {

template <class Fold>
__device__ __forceinline__ Fold from_item(Fold fold, int64_t item) {
  fold.items.first += item;
  fold.position += item;
  return fold;
}

// A fold whose items are blocks of kChunk^kLevel values, each of which is reduced in the one order.
template <class Values, int kLevel>
struct LevelFold : Values {
  int64_t first;
  int64_t last;

  static constexpr int64_t kRun = int64_t{1} << 10 * kLevel;
  static_assert(kChunk == 1 << 10);

  __device__ typename Values::State step(const typename Values::State& state, int64_t i) const {
    const int64_t start = first + i * kRun;
    if constexpr (kLevel == 0) {
      auto next = state;
      from_item(static_cast<const Values&>(*this), start).template take<1, 1>(&next, 0, 1, 1);
      return next;
    } else {
      const LevelFold<Values, kLevel - 1> below{*this, start, lesser(start + kRun, last)};
      return Values::combine(state, below.reduced());
    }
  }

  __device__ static auto finished(const typename Values::State& state, int64_t /*length*/) {
    return state;
  }

  __device__ typename Values::State reduced() const {
    return fold_in_order(*this, static_cast<int>(ceil_div(last - first, kRun)));
  }
};

// Folds a segment of any length on one thread. An operator with a sequential pass may have other
// passes that use the one order, which this thread then reproduces by itself. Four levels of chunks
// cover more values than any GPU can store.
template <int kLevel = 3, class Fold>
__device__ __forceinline__ auto fold_alone(const Fold& fold, const Span& segment) {
  const int64_t length = segment.stop - segment.start;
  if constexpr (Fold::Op::kTraits.order == JAGREDUCE_ORDER_LANES) {
    if constexpr (kLevel > 0) {
      if (length <= LevelFold<Fold, kLevel>::kRun) return fold_alone<kLevel - 1>(fold, segment);
    }
    return LevelFold<Fold, kLevel>{fold, 0, length}.reduced();
  } else {
    // Across lists, skip each chunk whose lists are all too short to reach the column.
    const AcrossLevel& across = fold.launch.across;
    const int64_t* places = fold.launch.is_across() && length > kLanes
                                ? across.places + across.first_chunks[segment.list]
                                : nullptr;
    auto state = fold.identity();
#pragma unroll 1
    for (int64_t chunk = 0; chunk * kChunk < length; ++chunk) {
      if (places != nullptr && places[chunk + 1] - places[chunk] <= fold.items.reach) continue;
      state = fold_columns_by_thread(
          from_item(fold, chunk * kChunk), state,
          static_cast<int>(lesser<int64_t>(kChunk, length - chunk * kChunk)));
    }
    return state;
  }
}

// kFlat selects the fast form: a one-pass operator on an unmasked flat column of its own type, with
// positions that fit in 32 bits. The index may be parents only if each list has a single result.
template <class Op, bool kFlat>
__global__ __launch_bounds__(
    tuning::kBlockThreads,
    resident_blocks(
        tuning::kBlockThreads,
        kFlat ? 2048 : 512)) void reduce_sequentially(const JAGREDUCE_GRID_CONSTANT Launch launch) {
  const Args& args = launch.args;
  OwnColumns own{};
  bool bad = false;
  if (kFlat || launch.index.by_parents()) {
    bad = find_own_list(launch.index, own.segment);
    own.result = own.segment.list < launch.index.lists ? own.segment.list : -1;
  } else {
    own = launch.is_across() ? find_own_result(launch) : find_own_columns<1>(launch, bad);
  }
  const int64_t start = own.segment.start;
  if (own.result >= 0) {
    if constexpr (kFlat) {
      reduce_list<Op, Positions32>(
          args, own.result, start, true, [&](auto /*pass*/, const auto& c) {
            return fold_by_thread<4>(unmasked_fold<Op>(c, inputs_at<Op>(args, start)),
                                     static_cast<int>(own.segment.stop - start));
          });
    } else {
      reduce_list<Op, Positions64>(args, own.result, start, true, [&](auto pass, const auto& c) {
        return fold_alone(
            OneColumn<decltype(pass), Positions64>{launch, c, {launch, start, own.column}},
            own.segment);
      });
    }
  }
  if (__syncthreads_or(bad) != 0) report_from_block(launch.index, launch.status);
}

}  // namespace jagreduce::detail::cuda
