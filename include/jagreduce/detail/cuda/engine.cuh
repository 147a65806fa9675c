// Launches an operator's CUDA kernels. Generated code includes this file alone.
#pragma once

#include <jagreduce/detail/cuda/atomics.cuh>
#include <jagreduce/detail/cuda/direct.cuh>
#include <jagreduce/detail/cuda/finish.cuh>
#include <jagreduce/detail/cuda/tiles.cuh>
#include <jagreduce/detail/cuda/warps.cuh>

namespace jagreduce::detail::cuda {

template <class Op, bool kMasked>
cudaError_t start_tiles(const Launch& launch, void* stream) {
  constexpr int kSharedBytes = Tile<Op, kMasked>::Shape::kSharedBytes;
  return start(reduce_tiles<Op, kMasked>, {launch.tiles, kBlockThreads, stream, kSharedBytes, true},
               launch);
}

template <class Op>
cudaError_t start_warps(const Launch& launch, void* stream) {
  const auto grid_of = [&](int64_t warps) {
    return Grid{blocks_for(warps, kWarpsThreads / kWarp), kWarpsThreads, stream, 0, true};
  };
  if (const cudaError_t error = start(reduce_by_warps<Op>, grid_of(launch.index.lists), launch))
    return error;
  return start(
      reduce_runs<Op>,
      grid_of(lesser<int64_t>(launch.slots, tuning::kMostRunBlocks * kWarpsThreads / kWarp)),
      launch);
}

template <class Op>
int launch_stage(Stage stage, const Launch& launch, void* stream) {
  const Index& index = launch.index;
  const auto grid_of = [&](int64_t threads) {
    return Grid{blocks_for(threads, kBlockThreads), kBlockThreads, stream};
  };
  if (stage == Stage::kDirect) {
    const int64_t threads = greater(index.lists, index.entries() / tuning::kDirectMeanLength);
    return start(reduce_directly<Op>, grid_of(threads), launch);
  }
  if constexpr (Op::kTraits.order != JAGREDUCE_ORDER_SEQUENTIAL) {
    if (stage == Stage::kTiles) {
      return launch.args.where.data == nullptr ? start_tiles<Op, false>(launch, stream)
                                               : start_tiles<Op, true>(launch, stream);
    }
    if (stage == Stage::kWarps) return start_warps<Op>(launch, stream);
    if (stage == Stage::kFinish) {
      // The lists count too, because this grid also searches a bad index.
      const int64_t threads = greater(launch.slots, index.lists / kChunk);
      return start(finish_long_lists<Op>,
                   {blocks_for(threads, kFinishThreads), kFinishThreads, stream, 0, true}, launch);
    }
  }
  if constexpr (Cells<Op>::kPossible) {
    if (stage == Stage::kScatter) return start(scatter_to_cells<Op>, grid_of(index.values), launch);
    return start(visit_cells<Op>, grid_of(index.lists / 4), launch, stage);
  }
  return cudaErrorInvalidValue;
}

template <class Op>
constexpr CudaKernel make_kernel() {
  using Cell = Cells<Op>;
  return {launch_stage<Op>, sizeof(Partial<Op>),
          Cell::kPossible ? int{sizeof(typename Cell::Word)} : 0, Cell::kAreResults,
          Op::kTraits.has_positions};
}

}  // namespace jagreduce::detail::cuda
