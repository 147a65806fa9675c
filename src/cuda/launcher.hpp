// Starts the CUDA kernels of one operator, whether they were compiled ahead or are compiled now.
#pragma once

#include "cuda/errors.hpp"
#include "cuda/kernels/table.hpp"
#include "cuda/variant.hpp"

namespace jagreduce::detail::cuda {

// The entries chosen for steps 1 and 2 of columns.cuh: the general kernels, or faster replacements.
struct ColumnKernels {
  int short_segments = kShortSegments;
  int chunks = kColumnChunks;  // Add the pass to this.
  int short_width = 1;         // These two are the columns per thread of each kernel.
  int chunk_width = 1;
  int chunks_per_warp = 1;
  int narrow_lists = -1;  // Across lists, this entry can replace `chunks`; -1 if there is none.
};

class Launcher {
 public:
  // If `compiled` is null, NVRTC compiles each kernel from the operator's source on its first
  // launch.
  Launcher(const OperatorFacts& op, const CudaKernel* compiled, const Variant& variant,
           cudaStream_t stream)
      : op_(op), compiled_(compiled), variant_(variant), stream_(stream) {}

  [[nodiscard]] const OperatorShape& shape() const { return op_.shape; }
  // Whether the operator has the kernel, and the call has not switched it off.
  [[nodiscard]] bool has(int entry) const {
    return has_entry(shape(), entry) && variant_.allows(entry);
  }

  // Each of these starts all kernels of one strategy.
  void tiles(const Launch& launch, bool is_general) const;
  void warps(const Launch& launch) const;
  void direct(const Launch& launch) const;
  void sequential(const Launch& launch) const;
  void atomics(Launch launch) const;
  void per_value_tiles(const Launch& launch) const;
  void short_lists(const Launch& launch, RunForm form) const;
  void queued_lists(Launch launch, RunForm form) const;

  // Each of these starts one kernel of columns.cuh or finish.cuh. `threads` has a thread for each
  // of `launch.most_tasks`. In `tasks`, each warp takes `per_warp` tasks at a time.
  void threads(int entry, const Launch& launch) const;
  void tasks(int entry, int per_warp, const Launch& launch) const;
  void finish(int pass, const Launch& launch) const;

 private:
  void start(int entry, const Grid& grid, const Launch& launch) const;
  void finish_all_passes(const Launch& launch) const;
  [[nodiscard]] Grid plain_grid(int64_t threads) const;
  [[nodiscard]] Grid grid_of_lists(const Index& index) const;
  [[nodiscard]] Grid grid_of_warps(int64_t warps) const;

  const OperatorFacts& op_;
  const CudaKernel* compiled_;
  const Variant& variant_;
  cudaStream_t stream_;
};

}  // namespace jagreduce::detail::cuda
