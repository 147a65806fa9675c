// Launches an operator's CUDA kernels. Generated code includes this file alone.
#pragma once

#include <jagreduce/detail/cuda/atomics.cuh>
#include <jagreduce/detail/cuda/direct.cuh>
#include <jagreduce/detail/cuda/finish.cuh>
#include <jagreduce/detail/cuda/tiles.cuh>

namespace jagreduce::detail::cuda {

inline int64_t blocks_for(int64_t threads, int per_block) {
  return lesser<int64_t>(greater<int64_t>(ceil_div(threads, per_block), 1), INT32_MAX);
}

// Returns this launch's own error, and leaves alone any that the caller has yet to collect.
template <class... Parameters>
cudaError_t start(void (*kernel)(Parameters...), int64_t blocks, int threads, int shared_bytes,
                  void* stream, std::type_identity_t<Parameters>... parameters) {
  void* pointers[] = {&parameters...};
  return cudaLaunchKernel(kernel, dim3(static_cast<unsigned>(blocks)), dim3(threads), pointers,
                          shared_bytes, static_cast<cudaStream_t>(stream));
}

template <class Op, bool kMasked>
cudaError_t start_tiles(const Launch& launch, void* stream) {
  return start(reduce_tiles<Op, kMasked>, launch.tiles, kBlockThreads,
               Tile<Op, kMasked>::Shape::kSharedBytes, stream, launch);
}

template <class Op>
int launch_stage(Stage stage, const Launch& launch, void* stream) {
  const Index& index = launch.index;
  if (stage == Stage::kDirect) {
    const int64_t threads = greater(index.lists, index.entries() / tuning::kDirectMeanLength);
    return start(reduce_directly<Op>, blocks_for(threads, kBlockThreads), kBlockThreads, 0, stream,
                 launch);
  }
  if constexpr (Op::kTraits.order != JAGREDUCE_ORDER_SEQUENTIAL) {
    if (stage == Stage::kTiles) {
      return launch.args.where.data == nullptr ? start_tiles<Op, false>(launch, stream)
                                               : start_tiles<Op, true>(launch, stream);
    }
    if (stage == Stage::kFinish) {
      // The lists count too, because this grid also searches a bad index.
      const int64_t threads = long_list_slots(greater(index.values, index.lists));
      return start(finish_long_lists<Op>, blocks_for(threads, kFinishThreads), kFinishThreads, 0,
                   stream, launch);
    }
  }
  if constexpr (Cells<Op>::kPossible) {
    const int64_t threads = stage == Stage::kScatter ? index.values : ceil_div(index.lists, 4);
    return start(update_cells<Op>, blocks_for(threads, kBlockThreads), kBlockThreads, 0, stream,
                 launch, stage);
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
