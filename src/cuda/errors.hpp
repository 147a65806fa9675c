// Turns CUDA's error codes into messages that give a cause and a remedy.
#pragma once

#include <cuda_runtime_api.h>

#include "core/failure.hpp"

namespace jagreduce::detail::cuda {

// The facts about the build, driver and GPU on which an error message depends. Versions use CUDA's
// encoding, in which 13000 is 13.0. `driver` is 0 if there is no driver.
struct Stack {
  int runtime;
  int driver;
  std::string architectures;  // in the format of CMake's CUDA_ARCHITECTURES
  int capability;           // the current device's compute capability (90 is 9.0), or 0 if unknown
  bool dense_code = false;  // built with a --compress-mode that older drivers cannot unpack
};

Stack current_stack();
std::string version_text(int version);
// Names the oldest NVIDIA driver that runs this build's machine code. Running its PTX needs a
// driver as new as the runtime.
std::string oldest_driver(const Stack& stack);
Failure explain(cudaError_t error, const Stack& stack);

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw explain(error, current_stack());
}

}  // namespace jagreduce::detail::cuda
