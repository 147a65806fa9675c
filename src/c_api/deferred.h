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
  // The call does not wait. On an error its results become NaN (or -1), and the process stores the
  // error for later.
  kRecord,
  kLater,  // Like kRecord, but the call first returns any stored error.
  kNow,    // The call returns any stored error, and otherwise waits and returns its own.
  kOwnNow  // The call waits and returns only its own error, as the public functions do.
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

/* Returns the first deferred error since the last one was returned, if a GPU has stored one by now.
 * It waits only in that case. While `stream` is being captured, it leaves the error for later. */
JAGREDUCE_API int32_t jagreduce_detail_deferred_error(void* stream, jagreduce_error* error);
}
