// What users see of the kernels: C++ and Python functions, test targets, and the manual's table.
#include <jagreduce/detail/dtype.hpp>

#include <algorithm>

#include "codegen/emit.hpp"
#include "codegen/text.hpp"

namespace jagreduce::codegen {
namespace {

using detail::facts;

constexpr std::string_view kHeader = R"(#pragma once

#include <jagreduce/detail/typed.hpp>

namespace @space@ {
@declaration@
/// Scratch that suffices for a CUDA call of any of these reductions on at most these counts.
inline int64_t scratch_bytes(int64_t values, int64_t lists) {
  return jagreduce::detail::most_scratch(@kernel_at@, values, lists);
}
@functions@
}  // namespace @space@
)";

constexpr std::string_view kUsersRegistry = R"(
/// These kernels, for the C interface, from 0; null past the last.
const jagreduce_kernel* kernel_at(int64_t position);
)";

constexpr std::string_view kFunction = R"(
/// @description@
template <class Values, class Out>
@constraint@void @name@(const Values& values, const jagreduce::Index& index, Out&& out,@second@
    const jagreduce::Options& options = {}) {
  static const jagreduce::detail::Typed<Values, Out> kernel(@kernel_at@, "@name@");
  kernel.run(values, index, out, @which_second@, options);
}
)";

constexpr std::string_view kPythonModule = R"(from __future__ import annotations

from typing import Any, Literal

from ._dispatch import reduce
from ._request import Lists, Options, Request

__all__ = [
@names@]
@functions@)";

constexpr std::string_view kPythonFunction = R"(

def @name@(
    values: Any,
    *,
    offsets: Any = None,
    parents: Any = None,
    length: int | None = None,
    ascending: bool = False,
    starts: Any = None,
    stops: Any = None,
    where: Any = None,
    where_bit_offset: int | None = None,
@parameters@    out: Any = None,
    return_empty: bool = False,
    threads: int | None = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """@description@"""
    lists = Lists(offsets, parents, length, ascending, starts, stops, where, where_bit_offset)
    options = Options(out, return_empty, threads, stream, check@options@)
    return reduce(Request("@name@", values, {@arguments@}, lists, options))
)";

constexpr std::string_view kTable = R"(# Kernels

A kernel is named `<reduction>-<values>`, then `-<result>` for a result type other than the default,
then `-propagate` for that NaN rule. Each has the test target `test-<name>`. "Vector" lists the value
types for which the CPU uses Highway's vectors; the others use the portable loops.

| reduction | what | values → result | other results | order | takes | vector | kernels |
|---|---|---|---|---|---|---|---|
@rows@)";

template <class Test>
bool any_kernel(const std::vector<const Kernel*>& kernels, Test test) {
  return std::any_of(kernels.begin(), kernels.end(), [&](const Kernel* k) { return test(*k); });
}

struct Parameter {
  std::string name;
  std::string annotation;  // in Python, with any default
};

std::vector<Parameter> parameters_of(const std::vector<const Kernel*>& kernels) {
  const auto has = [&](uint32_t flag) {
    return any_kernel(kernels, [&](const Kernel& k) { return (k.flags & flag) != 0; });
  };
  const bool has_second = kernels[0]->second_dtype != JAGREDUCE_NONE;
  std::vector<Parameter> parameters;
  for (const auto& [applies, parameter] : std::initializer_list<std::pair<bool, Parameter>>{
           {has(JAGREDUCE_TAKES_INITIAL), {"initial", "Any = None"}},
           {any_kernel(kernels, [](const Kernel& k) { return k.nan == JAGREDUCE_NAN_PROPAGATE; }),
            {"nan", R"(Literal["skip", "propagate"] = "skip")"}},
           {any_kernel(kernels, [](const Kernel& k) { return !k.is_default_result; }),
            {"dtype", "Any = None"}},
           {has(JAGREDUCE_GIVES_POSITIONS),
            {"positions", R"(Literal["local", "global"] = "local")"}},
           {has_second && !has(JAGREDUCE_GIVES_PAIR), {"return_values", "bool = False"}},
           {has(JAGREDUCE_TAKES_POWER), {"power", "int"}},
           {has(JAGREDUCE_TAKES_CENTRES), {"centres", "Any"}},
           {has(JAGREDUCE_TAKES_DDOF), {"ddof", "float = 0"}},
       }) {
    if (applies) parameters.push_back(parameter);
  }
  return parameters;
}

// "bool, int8 → int64; float32 → same", for the kernels that pass the test.
template <class Test>
std::string signatures(const std::vector<const Kernel*>& kernels, Test test) {
  std::vector<std::pair<std::string, std::vector<std::string>>> by_result;
  const bool keeps_type =
      !any_kernel(kernels, [](const Kernel& k) { return k.result_dtype != k.values_dtype; });
  for (const Kernel* kernel : kernels) {
    if (kernel->nan != JAGREDUCE_NAN_SKIP || !test(*kernel)) continue;
    const std::string result = keeps_type ? "the same" : facts(kernel->result_dtype).name;
    auto group = std::find_if(by_result.begin(), by_result.end(),
                              [&](const auto& other) { return other.first == result; });
    if (group == by_result.end()) group = by_result.insert(group, {result, {}});
    group->second.emplace_back(facts(kernel->values_dtype).name);
  }
  std::vector<std::string> parts;
  for (const auto& [result, values] : by_result) {
    const bool all = values.size() == JAGREDUCE_COMPLEX128;
    const bool real = values.size() == JAGREDUCE_FLOAT64 && values.back() == "float64";
    const std::string named = real ? "real" : join(values, ", ");
    parts.push_back((all ? "all" : named) + " → " + result);
  }
  return join(parts, "; ");
}

}  // namespace

void emit_header(const Project& project, Files& files) {
  const std::string kernel_at = project.built_in ? "jagreduce_kernel_at" : "kernel_at";
  std::string functions;
  for (const auto& kernels : listed_reductions(project)) {
    std::vector<std::string> pairs;
    for (const Kernel* kernel : kernels) {
      if (kernel->nan != JAGREDUCE_NAN_SKIP) continue;
      pairs.push_back("{" + dtype_constant(kernel->values_dtype) + ", " +
                      dtype_constant(kernel->result_dtype) + "}");
    }
    const bool is_pair = (kernels[0]->flags & JAGREDUCE_GIVES_PAIR) != 0;
    functions += fill(kFunction,
                      {{"name", kernels[0]->reduction->name},
                       {"description", inert(kernels[0]->reduction->description)},
                       {"constraint", line(2, "requires(jagreduce::detail::accepts<Values, Out>({" +
                                                  join(pairs, ", ") + "}))")},
                       {"second", is_pair ? "\n    jagreduce::Output second," : ""},
                       {"which_second", is_pair ? "second" : "options.second"},
                       {"kernel_at", kernel_at}});
  }
  files[project.built_in ? "include/jagreduce/detail/reductions.hpp"
                         : "include/" + project.name + ".hpp"] =
      fill(kHeader, {{"space", project.name},
                     {"declaration", std::string(project.built_in ? "" : kUsersRegistry)},
                     {"kernel_at", kernel_at},
                     {"functions", functions}});
}

void emit_python(const Project& project, Files& files) {
  std::string names;
  std::string functions;
  for (const auto& kernels : listed_reductions(project)) {
    const Reduction& reduction = *kernels[0]->reduction;
    std::string parameters;
    std::string options;
    std::vector<std::string> arguments;
    for (const Parameter& parameter : parameters_of(kernels)) {
      parameters += "    " + parameter.name + ": " + parameter.annotation + ",\n";
      const std::string& name = parameter.name;
      if (name == "nan" || name == "dtype" || name == "positions" || name == "return_values") {
        options += fill(", @n@=@n@", {{"n", name}});
      } else {
        arguments.push_back(fill("\"@n@\": @n@", {{"n", name}}));
      }
    }
    names += "    \"" + reduction.name + "\",\n";
    functions += fill(kPythonFunction, {{"name", reduction.name},
                                        {"description", escaped(reduction.description)},
                                        {"parameters", parameters},
                                        {"options", options},
                                        {"arguments", join(arguments, ", ")}});
  }
  files["python/_reductions.py"] =
      fill(kPythonModule, {{"names", names}, {"functions", functions}});
}

void emit_cmake(const Project& project, Files& files) {
  std::string units;
  std::string kernels;
  for (const Unit& unit : project.units) {
    units += "  " + unit.name + "\n";
    for (const Kernel& kernel : unit.kernels) kernels += "  " + kernel.name + "\n";
  }
  files["kernels.cmake"] =
      "set(JAGREDUCE_UNITS\n" + units + ")\n\nset(JAGREDUCE_KERNELS\n" + kernels + ")\n";
}

std::string kernel_table(const Project& project) {
  static const std::vector<std::string> kOrders{"any", "lanes", "sequential"};
  std::string rows;
  for (const auto& kernels : listed_reductions(project)) {
    const Reduction& reduction = *kernels[0]->reduction;
    std::string order = kOrders.at(reduction.order);
    if (reduction.integer_order != reduction.order) {
      order += "; integers: " + kOrders.at(reduction.integer_order);
    }
    std::vector<std::string> takes;
    for (const Parameter& parameter : parameters_of(kernels))
      takes.push_back("`" + parameter.name + "`");
    const bool vectors = any_kernel(kernels, [](const Kernel& k) { return k.vectorizable; });
    const bool all_real = !any_kernel(kernels, [](const Kernel& k) {
      return !k.vectorizable && !detail::is_complex(k.values_dtype);
    });
    const std::string which_vectors = all_real ? "real" : "some";
    rows +=
        "| " +
        join({"`" + reduction.name + "`", inert(reduction.description),
              signatures(kernels, [](const Kernel& k) { return k.is_default_result; }),
              signatures(kernels, [](const Kernel& k) { return !k.is_default_result; }), order,
              join(takes, ", "), vectors ? which_vectors : "none", std::to_string(kernels.size())},
             " | ") +
        " |\n";
  }
  return fill(kTable, {{"rows", rows}});
}

}  // namespace jagreduce::codegen
