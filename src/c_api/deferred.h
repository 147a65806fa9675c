/* The calls of jagreduce.torch and jagreduce.jax, which on a GPU can defer their index errors. The
 * library exports these functions for the Python package alone, and they may change in any release.
 */
#pragma once

#include <jagreduce/jagreduce.h>

namespace jagreduce::detail {

struct Products;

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

/* As jagreduce_prepare without a status. With `skips_strays`, a parent that is out of range is no
 * error, and its value is in no list. */
JAGREDUCE_API int32_t jagreduce_detail_prepare_checked(jagreduce_call* call,
                                                       jagreduce::detail::Check check,
                                                       bool skips_strays, jagreduce_error* error);

/* Computes the products of core/products.hpp. The caller has checked their sizes. */
JAGREDUCE_API int32_t jagreduce_detail_multiply(const jagreduce::detail::Products* products,
                                                int32_t device, int32_t threads, void* stream,
                                                jagreduce_error* error);

/* Returns the first error that was kept since the last one was returned, if a GPU has met one by
 * now. It waits only if so. While `stream` is being captured, it leaves the error for later. */
JAGREDUCE_API int32_t jagreduce_detail_deferred_error(void* stream, jagreduce_error* error);
}
