// From CUDA's error codes to a cause and a remedy.
#pragma once

#include <cuda_runtime_api.h>

#include "core/failure.hpp"

namespace jagreduce::detail::cuda {

// What decides the wording. Versions are CUDA's: 13000 is 13.0, and a driver of 0 is none.
struct Stack {
  int runtime;
  int driver;
  std::string architectures;  // as CMake's CUDA_ARCHITECTURES
  int capability;             // of the current device, as 90; 0 if unknown
  bool dense_code = false;    // built with a --compress-mode that older drivers cannot unpack
};

Stack current_stack();
std::string version_text(int version);
// NVIDIA's oldest driver for this build's machine code. PTX needs one as new as the runtime.
std::string oldest_driver(const Stack& stack);
Failure explain(cudaError_t error, const Stack& stack);

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw explain(error, current_stack());
}

}  // namespace jagreduce::detail::cuda
