// Finds the kernels of a reduction by its name, and one of them by its dtypes.
#pragma once

#include <string_view>

#include "core/job.hpp"

namespace jagreduce::detail {

// The kernels of one reduction, which are entries [first, last) of their table.
struct Function {
  jagreduce_kernel_table table = nullptr;
  int32_t first = 0;
  int32_t last = 0;
  const jagreduce_kernel* first_kernel = nullptr;

  [[nodiscard]] bool exists() const { return first != last; }
  [[nodiscard]] bool is_built_in() const;
  // Returns a representative kernel. All kernels of a function have the same method, and slots of
  // the same names and kinds.
  [[nodiscard]] const jagreduce_kernel& example() const { return *first_kernel; }
  [[nodiscard]] std::string_view name() const { return example().info.reduction; }
  [[nodiscard]] Method method() const { return example().method; }

  // Returns the kernel for these dtypes and this NaN rule, or throws if there is none. Pass
  // JAGREDUCE_NONE as `result` for the default result type.
  [[nodiscard]] const jagreduce_kernel& kernel_for(int values, int result, int nan) const;
  // The reduction that takes one more input than this, as weighted_sum does for sum, if there is
  // one.
  [[nodiscard]] Function extension() const;
};

// Looks up a function by name. A null table means the built-in one. For an unknown name, the
// result's exists() is false.
Function function_if_any(jagreduce_kernel_table table, std::string_view name);

// Like function_if_any, but throws for an unknown name.
Function function_named(jagreduce_kernel_table table, std::string_view name);

}  // namespace jagreduce::detail

// The generated table, with the unlisted kernels last.
const jagreduce_kernel* jagreduce_built_in_kernel(int64_t position);
