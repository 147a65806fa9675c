#include "cuda/errors.hpp"

namespace jagreduce::detail::cuda {

Stack current_stack() {
  Stack stack{CUDART_VERSION, 0, JAGREDUCE_CUDA_ARCHITECTURES, 0, JAGREDUCE_DENSE_CODE != 0};
  cudaDriverGetVersion(&stack.driver);
  int device = 0;
  int major = 0;
  int minor = 0;
  if (cudaGetDevice(&device) == cudaSuccess &&
      cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device) == cudaSuccess &&
      cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device) == cudaSuccess) {
    stack.capability = 10 * major + minor;
  }
  // Clear any error from these queries, or CUB would find it in a later call and report it as its
  // own.
  cudaGetLastError();
  return stack;
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string oldest_driver(const Stack& stack) {
  switch (stack.runtime / 1000) {
    case 12:
      return stack.dense_code ? "driver 550.54.14 or later" : "driver 525.60.13 or later";
    case 13:
      return "driver 580.65.06 or later";
    default:
      return "a driver for CUDA " + std::to_string(stack.runtime / 1000);
  }
}

Failure explain(cudaError_t error, const Stack& stack) {
  const std::string name = std::string(" (") + cudaGetErrorName(error) + ")";
  const auto unavailable = [&](const std::string& text) {
    return Failure(JAGREDUCE_CUDA_UNAVAILABLE, text + name);
  };
  const std::string capability = std::to_string(stack.capability);
  constexpr int kOldestOfCuda13 = 75;
  constexpr int kFirstToUnpackDenseCode = 12040;
  if (error == cudaErrorInvalidKernelImage && stack.dense_code &&
      stack.driver < kFirstToUnpackDenseCode) {
    return unavailable("the NVIDIA driver cannot unpack these kernels; update to " +
                       oldest_driver(stack) + ", or build jagreduce from source");
  }
  switch (error) {
    case cudaErrorStubLibrary:
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion:
      if (stack.driver == 0 || error == cudaErrorStubLibrary) {
        return unavailable(
            "no NVIDIA driver was found; install one, start the container with GPU access, or use "
            "the CPU");
      }
      return unavailable("the NVIDIA driver supports CUDA " + version_text(stack.driver) +
                         ", but this jagreduce was built with CUDA " + version_text(stack.runtime) +
                         "; update the driver, or build jagreduce with a toolkit no newer than it");
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      return unavailable(
          "the NVIDIA driver's library and kernel module do not match; reboot after a driver "
          "update");
    case cudaErrorNoDevice:
      return unavailable(
          "the NVIDIA driver shows no device; check CUDA_VISIBLE_DEVICES and nvidia-smi, or use "
          "the CPU");
    case cudaErrorInitializationError:
      return unavailable(
          "CUDA could not start, as happens in a forked child of a process that has used it; start "
          "workers with spawn");
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      return unavailable(
          "these kernels have no code for this card, of architecture " + capability +
          " (jagreduce was built for " + stack.architectures +
          "); build again with -DCMAKE_CUDA_ARCHITECTURES=" + capability +
          (stack.capability < kOldestOfCuda13 ? " and CUDA 12, the last to serve it" : ""));
    case cudaErrorMemoryAllocation:
      return {
          JAGREDUCE_OUT_OF_MEMORY,
          "the GPU is out of memory; free some, reduce fewer lists at a time, or use offsets or "
          "ascending parents, which need almost none" +
              name};
    case cudaErrorNotSupported:
      return {JAGREDUCE_CUDA_FAILED,
              "this device lacks a feature, most likely the memory pool, as some virtual GPUs do; "
              "pass scratch, and use offsets or ascending parents; or pass an allocator" +
                  name};
    case cudaErrorInvalidResourceHandle:
      return {JAGREDUCE_INVALID_ARGUMENT,
              "stream is not a live stream of the device that holds the buffers" + name};
    default:
      return {JAGREDUCE_CUDA_FAILED,
              std::string("CUDA failed: ") + cudaGetErrorString(error) + name};
  }
}

}  // namespace jagreduce::detail::cuda
