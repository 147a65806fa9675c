// The C functions that find and describe kernels.

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>

#include "c_api/boundary.hpp"
#include "common/suggest.hpp"
#include "core/job.hpp"

// The generated table, with the unlisted kernels last.
const jagreduce_kernel* jagreduce_built_in_kernel(int64_t position);

namespace jagreduce::detail {
namespace {

// Where NaN has no bearing, one kernel serves both rules.
const jagreduce_kernel* find(jagreduce_kernel_table table, std::string_view reduction, int values,
                             int result, int nan) {
  const jagreduce_kernel* found = nullptr;
  const bool is_rounded = is_half(values) && result == values;
  for (int64_t k = 0; const jagreduce_kernel* kernel = table(k); ++k) {
    check_kernel(kernel);
    const jagreduce_kernel_info& info = kernel->info;
    const bool gives_result = is_rounded
                                  ? (outputs_of(info)[0].flags & JAGREDUCE_FOLLOWS_VALUES) != 0
                                  : result == info.result_dtype;
    if (info.values_dtype == computed_as(values) &&
        (result == JAGREDUCE_NONE ? kernel->is_default_result : gives_result) &&
        reduction == info.reduction && (found == nullptr || info.nan == nan)) {
      found = kernel;
    }
  }
  return found;
}

std::string why_not_found(jagreduce_kernel_table table, const std::string& reduction, int values,
                          int result) {
  std::vector<std::string> reductions;
  std::string results;
  for (int64_t k = 0; const jagreduce_kernel* kernel = table(k); ++k) {
    if (!kernel->listed) continue;
    const jagreduce_kernel_info& info = kernel->info;
    if (reductions.empty() || reductions.back() != info.reduction) {
      reductions.emplace_back(info.reduction);
    }
    if (reduction == info.reduction && info.values_dtype == computed_as(values) &&
        info.nan == JAGREDUCE_NAN_SKIP) {
      if (is_half(values) && (outputs_of(info)[0].flags & JAGREDUCE_FOLLOWS_VALUES) != 0) {
        results += (results.empty() ? "" : " or ") + std::string(facts(values).name);
      }
      results += (results.empty() ? "" : " or ") + std::string(facts(info.result_dtype).name);
    }
  }
  if (std::find(reductions.begin(), reductions.end(), reduction) == reductions.end()) {
    return "unknown reduction " + in_quotes(reduction) + suggestion(reduction, reductions);
  }
  if (results.empty()) return reduction + " does not take " + facts(values).name + " values";
  return reduction + " of " + facts(values).name + " gives " + results + ", not " +
         facts(result).name;
}

}  // namespace
}  // namespace jagreduce::detail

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
    *kernel = detail::find(table, reduction, values_dtype, result_dtype, nan);
    if (*kernel == nullptr) {
      throw detail::Failure(JAGREDUCE_NO_SUCH_KERNEL,
                            detail::why_not_found(table, reduction, values_dtype, result_dtype));
    }
  });
}
