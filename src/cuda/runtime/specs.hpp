// The source from which NVRTC compiles one kernel of a user's operator.
#pragma once

#include "cuda/runtime/nvrtc.hpp"
#include "engine/kernel.hpp"

namespace jagreduce::detail::cuda::runtime {

// `entry` is an Entry from cuda/kernels/table.hpp.
inline Source source_of(const OperatorFacts& op, int entry) {
  return {std::string("#include \"cuda/kernels/entries.cuh\"\n") + op.source,
          std::string("cuda::function_of<") + op.name + ", " + std::to_string(entry) + ">()"};
}

}  // namespace jagreduce::detail::cuda::runtime
