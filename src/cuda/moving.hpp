// The kernels of core/prepared.hpp and core/products.hpp.
#pragma once

#include "core/prepared.hpp"
#include "core/products.hpp"
#include "cuda/kernels/launch.hpp"
#include "cuda/memory.hpp"

namespace jagreduce::detail::cuda {

void start_copying(const RowCopy& copy, cudaStream_t stream);
void start_copying(const MaskCopy& copy, cudaStream_t stream);
void start_copying(const PositionLookup& lookup, cudaStream_t stream);

// Writes the offsets and the order of a prepared index to the job's two outputs. If the header says
// that the parents are bad, all lists become empty.
void start_writing_prepared(const Job& job, const int64_t* offsets, const int64_t* order,
                            const ScratchHeader* header, cudaStream_t stream);

void start_multiplying(const Products& products, cudaStream_t stream);

}  // namespace jagreduce::detail::cuda
