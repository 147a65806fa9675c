// The kernel for operators that must fold from left to right. It takes one launch, and gives each
// list to one thread, however long the list is.
#pragma once

#include "cuda/kernels/columns.cuh"
#include "cuda/kernels/levels.cuh"
#include "cuda/kernels/own_list.cuh"

namespace jagreduce::detail::cuda {

// Folds one column of a segment of any length on one thread. An operator with a sequential pass may
// have other passes that use the one order, which this thread then reproduces by itself.
template <class Pass>
__device__ __forceinline__ Partial<Pass> fold_alone(const Launch& launch,
                                                    const ContextOf<Pass, Positions64>& context,
                                                    const OwnColumns& own) {
  const Span& segment = own.segment;
  const int64_t length = segment.stop - segment.start;
  const auto fold = column_fold<Pass, Positions64>(launch, context, segment.start, own.column);
  if constexpr (Pass::kTraits.order == JAGREDUCE_ORDER_LANES) {
    return fold_all_by_thread<kMostLevels>(fold, int64_t{0}, length);
  } else {
    // Across lists, skip each chunk whose lists are all too short to reach the column.
    const AcrossLevel& across = launch.across;
    const int64_t* places = launch.is_across() && length > kLanes
                                ? across.places + across.first_chunks[segment.list]
                                : nullptr;
    auto state = fold.identity();
#pragma unroll 1
    for (int64_t chunk = 0; chunk * kChunk < length; ++chunk) {
      if (places != nullptr && places[chunk + 1] - places[chunk] <= fold.reader.reach) continue;
      state = fold_columns_by_thread(
          fold.from(chunk * kChunk), state,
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
        return fold_alone<decltype(pass)>(launch, c, own);
      });
    }
  }
  if (__syncthreads_or(bad) != 0) report_from_block(launch.index, launch.status);
}

}  // namespace jagreduce::detail::cuda
