// The C functions that find and describe kernels.

#include <jagreduce/detail/dtype.hpp>

#include "c_api/boundary.hpp"
#include "core/functions.hpp"

namespace detail = jagreduce::detail;

const char* jagreduce_version(void) { return JAGREDUCE_VERSION; }

int32_t jagreduce_abi_version(void) { return JAGREDUCE_ABI_VERSION; }

const char* jagreduce_dtype_name(int32_t dtype) {
  return detail::is_dtype(dtype) ? detail::facts(dtype).name : nullptr;
}

const jagreduce_kernel* jagreduce_kernel_at(int64_t position) {
  const jagreduce_kernel* kernel = jagreduce_built_in_kernel(position);
  return kernel != nullptr && kernel->listed ? kernel : nullptr;
}

const jagreduce_kernel_info* jagreduce_describe(const jagreduce_kernel* kernel) {
  return kernel != nullptr ? &kernel->info : nullptr;
}

int32_t jagreduce_find_kernel(const char* reduction, int32_t values_dtype, int32_t result_dtype,
                              int32_t nan, const jagreduce_kernel** kernel,
                              jagreduce_error* error) {
  return jagreduce_find_kernel_in(jagreduce_built_in_kernel, reduction, values_dtype, result_dtype,
                                  nan, kernel, error);
}

int32_t jagreduce_promote(int32_t dtype, int32_t other_dtype) {
  return detail::promote(dtype, other_dtype);
}

int32_t jagreduce_find_kernel_in(jagreduce_kernel_table table, const char* reduction,
                                 int32_t values_dtype, int32_t result_dtype, int32_t nan,
                                 const jagreduce_kernel** kernel, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(kernel, "kernel");
    *kernel = nullptr;
    if (table == nullptr) detail::bad_argument("table is a null pointer");
    detail::require(reduction, "reduction");
    if (nan != JAGREDUCE_NAN_SKIP && nan != JAGREDUCE_NAN_PROPAGATE) {
      detail::bad_argument("nan must be skip or propagate");
    }
    *kernel = &detail::function_named(table, reduction).kernel_for(values_dtype, result_dtype, nan);
  });
}
