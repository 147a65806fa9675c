// The methods that have no operator. Their index is offsets, or for some starts and stops. Each
// sets `header->bad` if that is wrong.
#pragma once

#include "cuda/strategies.hpp"

namespace jagreduce::detail::cuda {

void start_broadcasting(const Job& job, ScratchHeader* header, cudaStream_t stream);

// It waits to learn which lists are too long for a block.
void order_lists(const Job& job, ScratchHeader* header, Arena& arena);

}  // namespace jagreduce::detail::cuda
