// The warp and vector widths of the GPU, and the shape of one kernel launch.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffffU;

// The widest load or copy that a thread can make.
inline constexpr int kVectorBytes = 16;

inline int64_t blocks_for(int64_t threads, int per_block) {
  return lesser<int64_t>(greater<int64_t>(ceil_div(threads, per_block), 1), INT32_MAX);
}

struct Grid {
  int64_t blocks;
  int threads;
  void* stream;
  int shared_bytes = 0;
  bool kernel_waits = false;  // true if the kernel calls wait_for_earlier_kernel
  int layers = 1;             // gridDim.y; `blocks` is gridDim.x
};

}  // namespace jagreduce::detail::cuda
