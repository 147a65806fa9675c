// Keeps the index error of a call that does not wait, where the host can see it without waiting.
#pragma once

#include "core/job.hpp"
#include "cuda/errors.hpp"

namespace jagreduce::detail::cuda {

// Once the job has run: if `status` holds an error, overwrites the results and keeps the error for
// throw_deferred_error.
void start_deferring(const Job& job, const IndexError* status, cudaStream_t stream);

}  // namespace jagreduce::detail::cuda
