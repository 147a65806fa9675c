// The CUDA kernels that do not depend on the operator.
#pragma once

#include <optional>

#include "core/job.hpp"
#include "cuda/kernels/launch.hpp"
#include "cuda/memory.hpp"

namespace jagreduce::detail::cuda {

// Resets the header and the long lists, and cuts the tiles, `tile_keys` apart.
void start_cutting(const Launch& launch, int tile_keys, int item_size, cudaStream_t stream);

void start_clearing(ScratchHeader* header, cudaStream_t stream);

// If the header says that the index is bad, puts its first bad entry into the status.
void start_reporting(const Launch& launch, cudaStream_t stream);

// A job on a copy of the values in which each list is one run, in the lists' order.
struct Regrouped {
  Job job;
  const int64_t* sources;  // for global positions: where each copied value came from
};

// Each of these sets `header->bad` for a bad index, and then gives a job that is safe but means
// nothing. Sorting does not synchronise; gathering does so once, to learn the size of the copy.
Regrouped sort_by_parents(const Job& job, ScratchHeader* header, Arena& arena);
Regrouped gather_starts_stops(const Job& job, ScratchHeader* header, Arena& arena);

void start_restoring_positions(const Regrouped& regrouped, cudaStream_t stream);

}  // namespace jagreduce::detail::cuda
