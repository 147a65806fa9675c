// Helpers that launch a kernel with one thread per element, or run a CUB algorithm.
#pragma once

#include "cuda/kernels/report.cuh"
#include "cuda/passes.hpp"

namespace jagreduce::detail::cuda {

template <class... Parameters>
void for_each(void (*kernel)(Parameters...), int64_t count, cudaStream_t stream,
              std::type_identity_t<Parameters>... parameters) {
  check(start(kernel, {blocks_for(count, tuning::kBlockThreads), tuning::kBlockThreads, stream},
              parameters...));
}

// Calls a CUB algorithm once for the size of its storage, and once to run.
template <class Algorithm>
void run_cub(Arena& arena, Algorithm algorithm) {
  size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  check(algorithm(arena.take<char>(static_cast<int64_t>(bytes)), bytes));
}

}  // namespace jagreduce::detail::cuda
