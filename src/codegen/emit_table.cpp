// The manual's table of kernels.
#include <jagreduce/detail/dtype.hpp>

#include <algorithm>

#include "codegen/analysis.hpp"
#include "codegen/emit.hpp"
#include "codegen/text.hpp"

namespace jagreduce::codegen {
namespace {

using detail::facts;

constexpr std::string_view kTable = R"(# Kernels

A kernel is named `<reduction>-<values>`, then `-<result>` for a result type other than the default,
then `-propagate` or `-first` for that NaN rule. Each has the test target `test-<name>`. With several inputs,
`<values>` is their promoted type. Python, C++ and the command line reach `weighted_sum` and its like
through `sum` with `weights`.

| reduction | what | values → result | other results | order | takes | kernels |
|---|---|---|---|---|---|---|
@rows@
## Which kernels take a slower path

All paths give the same bits. The kernels that are not named here have every loop that is tuned for
speed. That includes vectors on the CPU, unless they count, scan or go from left to right.

- A **converted** kernel shares the loops of another type. Its values are converted to that type a
  block at a time, in the cache or in shared memory. Inputs of differing dtypes go the same way.
- A **plain** kernel has only the scalar loops on the CPU, and only the general tiles on the GPU.

| reduction | converted | plain |
|---|---|---|
@paths@)";

// Returns "all" or "real" if the dtypes are exactly that group, and otherwise lists their names.
std::string dtypes_text(const std::vector<int>& dtypes) {
  std::vector<std::string> names;
  names.reserve(dtypes.size());
  for (const int dtype : dtypes) names.emplace_back(facts(dtype).name);
  if (!detail::is_computed(static_cast<int>(dtypes.size()) + 1)) return "all";
  const bool is_real =
      std::ssize(dtypes) == JAGREDUCE_FLOAT64 && dtypes.back() == JAGREDUCE_FLOAT64;
  return is_real ? "real" : join(names, ", ");
}

// Lists the types of the kernels that pass `test`, as in "bool, int8 → int64; float32 → float32".
template <class Test>
std::string signatures(const Kernels& kernels, Test test) {
  using Group = std::pair<std::string, std::vector<int>>;
  std::vector<Group> by_result;
  const bool keeps_type = std::ranges::all_of(
      kernels, [](const Kernel* k) { return k->choice.result_dtype == k->choice.values_dtype; });
  for (const Kernel* kernel : kernels) {
    if (kernel->choice.nan != JAGREDUCE_NAN_SKIP || !test(*kernel)) continue;
    const std::string result = keeps_type ? "the same" : facts(kernel->choice.result_dtype).name;
    auto group = std::ranges::find(by_result, result, &Group::first);
    if (group == by_result.end()) group = by_result.insert(group, {result, {}});
    group->second.push_back(kernel->choice.values_dtype);
  }
  std::vector<std::string> parts;
  parts.reserve(by_result.size());
  for (const auto& [result, values] : by_result)
    parts.push_back(dtypes_text(values) + " → " + result);
  return join(parts, "; ");
}

std::string takes_text(const Kernels& kernels) {
  const Reduction& reduction = *kernels[0]->reduction;
  std::vector<std::string> takes(reduction.inputs.begin() + 1, reduction.inputs.end());
  for (const Parameter& parameter : reduction.parameters) takes.push_back(parameter.name);
  const auto add_if = [&](const char* name, auto applies) {
    if (std::ranges::any_of(kernels, applies)) takes.emplace_back(name);
  };
  add_if("nan", [](const Kernel* k) { return k->choice.nan == JAGREDUCE_NAN_PROPAGATE; });
  add_if("dtype", [](const Kernel* k) { return !k->is_default_result; });
  add_if("positions",
         [](const Kernel* k) { return (k->flags() & JAGREDUCE_GIVES_POSITIONS) != 0; });
  for (const Output& output : reduction.outputs) {
    if (!output.always) takes.push_back("return_" + output.name);
  }
  return takes.empty() ? "" : "`" + join(takes, "`, `") + "`";
}

std::string order_text(const Reduction& reduction) {
  if (reduction.method != Method::kReduce && reduction.method != Method::kScan) return "";
  const Pass& pass = reduction.passes.back();
  static const std::vector<std::string> kOrders{"any", "lanes", "sequential"};
  return kOrders.at(pass.order) +
         (pass.integer_order == pass.order ? "" : "; integers: " + kOrders.at(pass.integer_order));
}

std::string row(const std::vector<std::string>& cells) {
  return "| " + join(cells, " | ") + " |\n";
}

}  // namespace

std::string kernel_table(const Project& project) {
  std::string rows;
  std::string paths;
  for (const Kernels& kernels : project.listed()) {
    const Reduction& reduction = *kernels[0]->reduction;
    const std::string name = "`" + reduction.name + "`";
    rows += row({name, inert(reduction.description),
                 signatures(kernels, [](const Kernel& k) { return k.is_default_result; }),
                 signatures(kernels, [](const Kernel& k) { return !k.is_default_result; }),
                 order_text(reduction), takes_text(kernels), std::to_string(kernels.size())});
    if (!has_operator(reduction.method)) continue;
    paths += row({name, signatures(kernels, [](const Kernel& k) { return k.is_converted; }),
                  signatures(kernels, [](const Kernel& k) { return !k.compiled->is_tuned; })});
  }
  return fill(kTable, {{"rows", rows}, {"paths", paths}});
}

}  // namespace jagreduce::codegen
