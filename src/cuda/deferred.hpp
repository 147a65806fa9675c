// Deferred errors: a call that does not wait for the GPU leaves its index error in host memory,
// where a later call can see it without waiting.
#pragma once

#include "core/job.hpp"
#include "cuda/errors.hpp"

namespace jagreduce::detail::cuda {

// Queues a kernel to follow the job. If `status` then holds an error, the kernel overwrites the
// results and saves the error for throw_deferred_error.
void start_deferring(const Job& job, const IndexError* status, cudaStream_t stream);

}  // namespace jagreduce::detail::cuda
