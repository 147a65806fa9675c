/* Index errors of CUDA calls that do not wait, for jagreduce.torch and jagreduce.jax. The library
 * exports these two functions for the Python package alone, and they may change in any release. */
#pragma once

#include <jagreduce/jagreduce.h>

namespace jagreduce::detail {

// When a call on a GPU reports a bad index. On the CPU, every call does so at once.
enum class Check : int64_t {
  kNever,
  kRecord,  // It does not wait. Its results become NaN (or -1), and the process keeps the error.
  kLater,   // The same, and it first returns any error that has been kept.
  kNow,     // It returns any error that has been kept, and then waits to return its own.
  kOwnNow   // It waits to return its own, as the public functions do.
};

}  // namespace jagreduce::detail

extern "C" {

/* As jagreduce_run without a status. */
JAGREDUCE_API int32_t jagreduce_detail_run_checked(const jagreduce_kernel* kernel,
                                                   jagreduce_call* call,
                                                   jagreduce::detail::Check check,
                                                   jagreduce_error* error);

/* Returns the first error that was kept since the last one was returned, if a GPU has met one by
 * now. It waits only if so. While `stream` is being captured, it leaves the error for later. */
JAGREDUCE_API int32_t jagreduce_detail_deferred_error(void* stream, jagreduce_error* error);
}
