// Loads and starts the kernels that NVRTC has compiled. They stay loaded until the process ends.
#pragma once

#include <cuda.h>

#include <initializer_list>

#include "cuda/kernels/grid.hpp"
#include "cuda/runtime/specs.hpp"

namespace jagreduce::detail::cuda::runtime {

struct Kernel {
  CUkernel handle;
  int architecture;
};

// These give a kernel for the current device, and compile it if need be.
Kernel kernel_of(const Source& source);
Kernel kernel_of(const OperatorFacts& op, int entry);

// `arguments` has the address of each of the kernel's parameters.
void start(const Kernel& kernel, const Grid& grid, std::initializer_list<const void*> arguments);

}  // namespace jagreduce::detail::cuda::runtime
