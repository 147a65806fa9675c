/* Index errors of CUDA calls that do not wait, for jagreduce.torch and jagreduce.jax. The library
 * exports these two functions for the Python package alone, and they may change in any release. */
#pragma once

#include <jagreduce/jagreduce.h>

extern "C" {

/* As jagreduce_run without a status, except that a CUDA call does not wait to check its index. If
 * that turns out to be bad, the results are set to NaN (or -1), and the process keeps the error. */
JAGREDUCE_API int32_t jagreduce_detail_run_deferred(const jagreduce_kernel* kernel,
                                                    const jagreduce_call* call,
                                                    jagreduce_error* error);

/* Returns the first error that was kept since the last one was returned, if a GPU has met one by
 * now. It waits only if so. While `stream` is being captured, it leaves the error for later. */
JAGREDUCE_API int32_t jagreduce_detail_deferred_error(void* stream, jagreduce_error* error);
}
