// Launches kernels, overlapping consecutive launches where the GPU can, and defines small helpers
// that many kernels use.
#pragma once

#include <type_traits>

#include "cuda/kernels/grid.hpp"

namespace jagreduce::detail::cuda {

__device__ __forceinline__ int64_t grid_thread() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ int64_t grid_threads() { return int64_t{gridDim.x} * blockDim.x; }

// Prefetches `from + bytes_ahead` into the L2 cache. The address need not be valid.
__device__ __forceinline__ void prefetch(const void* from, int bytes_ahead) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char*>(from) + bytes_ahead));
}

// From Hopper on, a kernel can start while the previous one still runs (programmatic dependent
// launch), which hides the gap between them. Such a kernel must call wait_for_earlier_kernel before
// it touches memory. On older GPUs the next two functions do nothing.
__device__ __forceinline__ void wait_for_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Marks a kernel parameter that is passed by reference to functions that are not inlined. Without
// it, every thread would make its own copy of the parameter.
#if __CUDA_ARCH__ >= 700
#define JAGREDUCE_GRID_CONSTANT __grid_constant__
#else
#define JAGREDUCE_GRID_CONSTANT
#endif

// Returns the blocks per multiprocessor for __launch_bounds__, limited to what the architecture can
// hold: only 1024 threads on Turing, and 1536 on most later GPUs.
constexpr int resident_blocks(int block_threads, int wanted_threads) {
#if __CUDA_ARCH__ == 750
  wanted_threads = lesser(wanted_threads, 1024);
#elif __CUDA_ARCH__ > 800 && __CUDA_ARCH__ != 900 && __CUDA_ARCH__ != 1000
  wanted_threads = lesser(wanted_threads, 1536);
#endif
  return wanted_threads / block_threads;
}

// Divides by multiplying. The product of the dividend and the divisor must be below 2^31.
class SmallDivisor {
 public:
  __device__ __forceinline__ explicit SmallDivisor(int divisor)
      : factor_((1U << 31) / static_cast<uint32_t>(divisor) + 1) {}
  __device__ __forceinline__ int quotient(int dividend) const {
    return static_cast<int>(__umulhi(2 * static_cast<uint32_t>(dividend), factor_));
  }

 private:
  uint32_t factor_;
};

#ifndef __CUDACC_RTC__
// Launches a kernel and returns the error of this launch only. An earlier error that the caller has
// not yet collected stays pending.
template <class... Parameters>
cudaError_t start(void (*kernel)(Parameters...), const Grid& grid,
                  std::type_identity_t<Parameters>... parameters) {
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{dim3(static_cast<unsigned>(grid.blocks), grid.layers),
                            dim3(grid.threads),
                            static_cast<size_t>(grid.shared_bytes),
                            static_cast<cudaStream_t>(grid.stream),
                            &overlap,
                            0};
  if (grid.kernel_waits) {
    // Overlap depends on the compiled code, not on the GPU: Hopper may be running older PTX.
    cudaFuncAttributes code{};
    if (const cudaError_t error = cudaFuncGetAttributes(&code, kernel)) return error;
    config.numAttrs = code.ptxVersion >= 90 ? 1 : 0;
  }
  return cudaLaunchKernelEx(&config, kernel, parameters...);
}
#endif

}  // namespace jagreduce::detail::cuda
