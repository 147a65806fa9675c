// The methods other than reductions. Their index is offsets, or for some starts and stops. Each
// sets `header->bad` if that is wrong.
#pragma once

#include "cuda/strategies.hpp"

namespace jagreduce::detail::cuda {

// Scans, and formulas for each value.
void start_per_value(const Job& job, Launch launch, Workspace& space);

void start_broadcasting(const Job& job, Launch launch, Arena& arena);

// For top_k of a small k, by offsets.
bool selects_without_sorting(const Job& job);
void start_selecting(const Job& job, const Launch& launch, Workspace& space);

// It waits to learn which lists are too long for a block.
void order_lists(const Job& job, ScratchHeader* header, Arena& arena);

}  // namespace jagreduce::detail::cuda
