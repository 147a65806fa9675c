#include "core/functions.hpp"

#include <unordered_map>
#include <vector>

#include "common/suggest.hpp"
#include "core/failure.hpp"

namespace jagreduce::detail {
namespace {

// Calls visit(function) for each function in a table.
template <class Visit>
void for_each_function(jagreduce_kernel_table table, Visit visit) {
  Function function{table};
  for (; const jagreduce_kernel* kernel = table(function.last); ++function.last) {
    check_kernel(kernel);
    if (function.exists() && function.name() != kernel->info.reduction) {
      visit(function);
      function.first = function.last;
    }
    if (!function.exists()) function.first_kernel = kernel;
  }
  if (function.exists()) visit(function);
}

using ByName = std::unordered_map<std::string_view, Function>;

// The lookup tables of the built-in kernels. A user's table is searched linearly instead, because
// it is short and its library may be unloaded.
struct BuiltIn {
  std::vector<const jagreduce_kernel*> kernels;
  ByName functions;
  ByName extensions;
};

const BuiltIn& built_in() {
  static const BuiltIn& kIndex = *[] {
    // The index is never destroyed, so that other threads can still use it while the process exits.
    auto* index = new BuiltIn;
    while (const jagreduce_kernel* kernel = jagreduce_built_in_kernel(std::ssize(index->kernels)))
      index->kernels.push_back(kernel);
    for_each_function(jagreduce_built_in_kernel, [&](const Function& function) {
      index->functions[function.name()] = function;
      if (const char* shorter = function.example().info.extends)
        index->extensions[shorter] = function;
    });
    return index;
  }();
  return kIndex;
}

Function found_in(const ByName& functions, std::string_view name) {
  const auto found = functions.find(name);
  return found != functions.end() ? found->second : Function{};
}

bool follows_values(const jagreduce_kernel_info& info) {
  return (outputs_of(info)[0].flags & JAGREDUCE_FOLLOWS_VALUES) != 0;
}

std::string why_not_found(const Function& function, int values, int result) {
  std::string results;
  const auto add = [&](int dtype) {
    results += (results.empty() ? "" : " or ") + std::string(facts(dtype).name);
  };
  for (int k = function.first; k < function.last; ++k) {
    const jagreduce_kernel_info& info = function.table(k)->info;
    if (info.values_dtype != computed_as(values) || info.nan != JAGREDUCE_NAN_SKIP) continue;
    if (is_half(values) && follows_values(info)) add(values);
    add(info.result_dtype);
  }
  const std::string name(function.name());
  if (results.empty()) return name + " does not take " + facts(values).name + " values";
  return name + " of " + facts(values).name + " gives " + results + ", not " + facts(result).name;
}

}  // namespace

bool Function::is_built_in() const { return table == jagreduce_built_in_kernel; }

// If no kernel has the requested NaN rule, the rule makes no difference, and the other kernel
// serves.
const jagreduce_kernel& Function::kernel_for(int values, int result, int nan) const {
  const jagreduce_kernel* found = nullptr;
  const bool is_rounded = is_half(values) && result == values;
  const jagreduce_kernel* const* indexed = is_built_in() ? built_in().kernels.data() : nullptr;
  for (int k = first; k < last && (found == nullptr || found->info.nan != nan); ++k) {
    const jagreduce_kernel* kernel = indexed != nullptr ? indexed[k] : table(k);
    const jagreduce_kernel_info& info = kernel->info;
    if (info.values_dtype != computed_as(values)) continue;
    const bool gives_result = is_rounded ? follows_values(info) : result == info.result_dtype;
    if ((result == JAGREDUCE_NONE ? kernel->is_default_result : gives_result) &&
        (found == nullptr || info.nan == nan))
      found = kernel;
  }
  if (found == nullptr)
    throw Failure(JAGREDUCE_NO_SUCH_KERNEL, why_not_found(*this, values, result));
  return *found;
}

Function Function::extension() const {
  if (is_built_in()) return found_in(built_in().extensions, name());
  Function found;
  for_each_function(table, [&](const Function& other) {
    if (const char* shorter = other.example().info.extends; shorter != nullptr && shorter == name())
      found = other;
  });
  return found;
}

Function function_if_any(jagreduce_kernel_table table, std::string_view name) {
  if (table == nullptr || table == jagreduce_built_in_kernel)
    return found_in(built_in().functions, name);
  Function found;
  for_each_function(table, [&](const Function& function) {
    if (function.name() == name) found = function;
  });
  return found;
}

Function function_named(jagreduce_kernel_table table, std::string_view name) {
  if (const Function function = function_if_any(table, name); function.exists()) return function;
  std::vector<std::string> listed;
  for_each_function(table != nullptr ? table : jagreduce_built_in_kernel,
                    [&](const Function& function) {
                      if (function.example().listed) listed.emplace_back(function.name());
                    });
  const std::string asked(name);
  throw Failure(JAGREDUCE_NO_SUCH_KERNEL,
                "unknown reduction " + in_quotes(asked) + suggestion(asked, listed));
}

}  // namespace jagreduce::detail
