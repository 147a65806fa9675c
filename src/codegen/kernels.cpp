#include "codegen/kernels.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>

#include "codegen/analysis.hpp"
#include "codegen/released.hpp"
#include "codegen/text.hpp"

namespace jagreduce::codegen {
namespace {

using detail::facts, detail::is_complex, detail::is_inexact;

std::vector<int> results_of(const Reduction& reduction, int values) {
  std::vector<int> results{resolve(reduction.outputs[0].type, values)};
  for (const TypeRule& rule : reduction.other_results) {
    const int other = resolve(rule, values);
    const bool loses_a_part =
        (is_complex(values) && !is_complex(other)) || (is_inexact(values) && !is_inexact(other));
    if (other != JAGREDUCE_NONE && !loses_a_part && std::ranges::count(results, other) == 0) {
      results.push_back(other);
    }
  }
  return results;
}

// Adds a kernel to the project, and its own unshared operator to `own_operators`. Returns whether
// the NaN rule matters, in which case a second kernel is needed for the other rule.
bool add_kernel(const Reduction& reduction, const Choice& choice, bool is_default, Project& project,
                std::vector<Operator>& own_operators) {
  std::string name = reduction.name + "-" + facts(choice.values_dtype).name;
  if (!is_default) name += std::string("-") + facts(choice.result_dtype).name;
  if (choice.nan == JAGREDUCE_NAN_PROPAGATE) name += "-" + reduction.nan_rules[1];
  project.kernels.push_back({&reduction, name, choice, is_default});
  if (!has_operator(reduction.method)) {
    own_operators.emplace_back();
    return reduction.nan_rules.size() > 1 && is_inexact(choice.values_dtype);
  }
  bool sees_nan_rule = false;
  Operator& op =
      own_operators.emplace_back(type_operator(reduction, choice, project.pool, sees_nan_rule));
  // A spec's `seeks` promise holds only for real numbers with NaNs skipped.
  if (choice.nan == JAGREDUCE_NAN_PROPAGATE || is_complex(op.dtype)) op.seeks.clear();
  if (op.inputs * facts(op.dtype).size > detail::kMostItemBytes) {
    throw SpecError(reduction.place, "one value of each input may take " +
                                         std::to_string(detail::kMostItemBytes) + " bytes, and " +
                                         name + " needs more; leave out that dtype");
  }
  return sees_nan_rule && is_inexact(choice.values_dtype);
}

void expand(const Reduction& reduction, Project& project, std::vector<Operator>& own_operators) {
  for (const int values : reduction.value_dtypes) {
    const std::vector<int> results = results_of(reduction, values);
    for (const int result : results) {
      const auto add = [&](int nan) {
        return add_kernel(reduction, {values, result, nan}, result == results[0], project,
                          own_operators);
      };
      if (add(JAGREDUCE_NAN_SKIP)) add(JAGREDUCE_NAN_PROPAGATE);
    }
  }
}

// Returns whether the spec wants tuned loops for this kernel. An integer kernel with a non-default
// result type is rarely used, so it never asks for them.
bool asks_for_tuning(const Kernel& kernel) {
  const int dtype = kernel.choice.values_dtype;
  return std::ranges::count(kernel.reduction->tuned_dtypes, dtype) > 0 &&
         (kernel.is_default_result || is_inexact(dtype));
}

Compiled& compiled_as(const Operator& op, const Kernel& kernel, Project& project) {
  const auto found = std::ranges::find(project.operators, op, &Compiled::op);
  if (found != project.operators.end()) return *found;
  return project.operators.emplace_back(Compiled{op, identifier(kernel.name),
                                                 project.unit_of(*kernel.reduction), false, false,
                                                 in_two_stages(op, project.pool)});
}

// Picks the operator for a kernel. A kernel that is not tuned reuses an existing operator with
// identical arithmetic. Failing that, it has its inputs converted if it can, and shares the
// operator of the type that they become.
void assign_operator(Kernel& kernel, const Operator& own, Project& project) {
  const Operator in_place = with_signed_types(own, project.pool);
  const bool has_twin = std::ranges::count(project.operators, in_place, &Compiled::op) > 0;
  const auto converted =
      asks_for_tuning(kernel) || has_twin ? std::nullopt : on_converted_inputs(own, project.pool);
  Compiled& compiled = compiled_as(
      converted ? with_signed_types(*converted, project.pool) : in_place, kernel, project);
  kernel.compiled = &compiled;
  kernel.is_converted = converted.has_value();
  // The operator must also be able to convert its inputs if there are several, which may differ in
  // type, or if they are float32, whose kernel also reads float16 and bfloat16.
  compiled.converts |=
      compiled.op.inputs > 0 && (kernel.is_converted || kernel.reduction->inputs.size() > 1 ||
                                 kernel.choice.values_dtype == JAGREDUCE_FLOAT32);
  compiled.is_tuned |=
      asks_for_tuning(kernel) || (kernel.is_converted && !kernel.reduction->tuned_dtypes.empty() &&
                                  !is_complex(compiled.op.dtype));
}

}  // namespace

uint32_t Kernel::flags() const {
  const auto is_position = [](const Output& o) { return o.type.kind == TypeRule::Kind::kPosition; };
  return released_flags(*reduction) |
         (std::ranges::any_of(reduction->outputs, is_position) ? JAGREDUCE_GIVES_POSITIONS : 0) |
         (compiled != nullptr && compiled->op.inputs == 0 ? JAGREDUCE_IGNORES_VALUES : 0) |
         (gives_per_value(reduction->method) ? JAGREDUCE_GIVES_PER_VALUE : 0) |
         (reduction->method == Method::kBroadcast ? JAGREDUCE_TAKES_PER_LIST : 0);
}

int Kernel::order() const {
  // A per-value formula depends on all its earlier passes, so it has the strictest of their orders.
  if (reduction->method == Method::kEach)
    return std::ranges::max(compiled->op.passes, {}, &TypedPass::order).order;
  return compiled != nullptr ? compiled->op.passes.back().order : JAGREDUCE_ORDER_ANY;
}

int Kernel::output_dtype(size_t k) const {
  if (k == 0) return choice.result_dtype;
  if (k >= reduction->outputs.size()) return JAGREDUCE_NONE;
  return resolve(reduction->outputs[k].type, choice.values_dtype, choice.result_dtype);
}

bool Kernel::follows_values(size_t k) const {
  const int of_doubles = resolve(reduction->outputs[0].type, JAGREDUCE_FLOAT64);
  return choice.values_dtype == JAGREDUCE_FLOAT32 && output_dtype(k) == JAGREDUCE_FLOAT32 &&
         resolve(reduction->outputs[k].type, JAGREDUCE_FLOAT64, of_doubles) == JAGREDUCE_FLOAT64;
}

Project::Project(std::string space, bool is_built_in, const std::vector<Reduction>& reductions)
    : name(std::move(space)), built_in(is_built_in) {
  std::vector<Operator> own_operators;
  for (const bool listed : {true, false}) {
    for (const Reduction& reduction : reductions) {
      if (reduction.listed == listed) expand(reduction, *this, own_operators);
    }
  }
  // Kernel names become C++ identifiers, in which "a-int8-int32" and "a_int8-int32" would collide.
  std::map<std::string, const Kernel*> seen;
  for (const Kernel& kernel : kernels) {
    const auto [other, is_new] = seen.emplace(identifier(kernel.name), &kernel);
    if (is_new) continue;
    throw SpecError(kernel.reduction->place, "the kernels " + kernel.name + " and " +
                                                 other->second->name + " are too alike in name");
  }
  // Kernels that need no conversion go first, so that operators are named after them.
  for (int round = 0; round < 3; ++round) {
    for (size_t k = 0; k < kernels.size(); ++k) {
      if (!has_operator(kernels[k].reduction->method)) continue;
      const bool could_convert = on_converted_inputs(own_operators[k], pool).has_value();
      if (round == (asks_for_tuning(kernels[k]) ? 0 : (could_convert ? 2 : 1))) {
        assign_operator(kernels[k], own_operators[k], *this);
      }
    }
  }
}

std::vector<Kernels> Project::listed() const {
  std::vector<Kernels> groups;
  for (const Kernel& kernel : kernels) {
    if (!kernel.reduction->listed) continue;
    if (groups.empty() || groups.back()[0]->reduction != kernel.reduction) groups.emplace_back();
    groups.back().push_back(&kernel);
  }
  return groups;
}

std::string Project::unit_of(const Reduction& reduction) const {
  return built_in ? identifier(std::filesystem::path(reduction.place.file).stem()) : "kernels";
}

std::vector<std::string> Project::units() const {
  std::vector<std::string> names;
  for (const Kernel& kernel : kernels) {
    const std::string unit = unit_of(*kernel.reduction);
    if (std::ranges::count(names, unit) == 0) names.push_back(unit);
  }
  return names;
}

}  // namespace jagreduce::codegen
