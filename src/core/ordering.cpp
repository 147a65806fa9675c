#include <cstring>

#include "common/scalar.hpp"
#include "core/buffers.hpp"
#include "core/layout.hpp"

namespace jagreduce::detail {
namespace {

// Returns the parameter of this name, or `fallback` if the kernel has none or the caller left it
// out.
template <class T>
T parameter_or(const Job& job, const char* name, T fallback) {
  for (int k = 0; const jagreduce_slot& slot : parameters_of(job.kernel->info)) {
    const ParameterSource source{job.args, 0};
    if (std::strcmp(slot.name, name) == 0 && source.given(k)) return source.number<T>(k);
    ++k;
  }
  return fallback;
}

}  // namespace

void check_ordering(const jagreduce_input& several, Job& job) {
  const jagreduce_kernel& kernel = *job.kernel;
  Ordering& how = job.ordering;
  how = {kernel.method,
         kernel.op->dtype,
         kernel.method == Method::kTopK ? parameter_or(job, "largest", true)
                                        : parameter_or(job, "descending", false),
         kernel.info.nan == JAGREDUCE_NAN_PROPAGATE,
         kernel.info.result_dtype == JAGREDUCE_INT64,
         parameter_or<int64_t>(job, "k", 1),
         nullptr,
         parameter_or(job, "q", 0.5)};
  if (is_given(several)) {
    checked(several, {"q", JAGREDUCE_FLOAT64, kAnyLength, ""});
    how.width = several.length;
    how.fractions = static_cast<const double*>(several.data);
  }
  if (how.width < 0) bad_argument("k is " + std::to_string(how.width) + ", which is negative");
  if (how.width > kLargestCount / greater<int64_t>(job.index.lists, 1))
    bad_argument("the call has too many results for each list");
  for (int64_t k = 0; kernel.method == Method::kQuantile && k < how.width; ++k) {
    if (const double q = how.fraction_at(k); q < 0 || q > 1 || std::isnan(q))
      bad_argument("q is " + shortest(q) + ", but must be from 0 to 1");
  }
}

}  // namespace jagreduce::detail
