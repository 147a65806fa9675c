// The CUDA backend of expressions. A build without CUDA links absent.cpp instead.
#pragma once

#include "expressions/sinks.hpp"

namespace jagreduce::detail::cuda::compiled {

// Fills the sinks, and waits until the GPU has done so.
void compute(const expressions::Work& work);

// Compiles the kernels that `compute` could launch, but runs none, so it needs no GPU.
void compile(const expressions::Work& work, int architecture);

}  // namespace jagreduce::detail::cuda::compiled
