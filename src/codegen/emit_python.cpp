// A Python function for each reduction.
#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "codegen/emit.hpp"
#include "codegen/reading.hpp"
#include "codegen/text.hpp"
#include "language/functions.hpp"

namespace jagreduce::codegen {
namespace {

// The template of the Python module. Its imports begin with an underscore, so that no name from a
// spec hides them. For a user's module, jagreduce.load supplies _TABLE. Each function is only a
// signature and a docstring, which the decorator turns into a callable.
constexpr std::string_view kModule = R"(from __future__ import annotations

from typing import Any, Literal
from typing import overload as _overload

from jagreduce import _types
from @package@._calls import function_in as _function_in
@table@
__all__ = [
@names@]
@functions@)";

constexpr std::string_view kFunction = R"(

@overloads@@decorator@
def @name@(
@declared@) -> Any:
    """@description@

    Args:
@explained@
    Returns:
        A result for each @each@, in the library and on the device of the first input. Several
        outputs come as a tuple.

    Example:
        # The lists [3, 1], [] and [2].
@example@    """
)";

// A keyword argument that most functions take.
struct Common {
  const char* name;
  const char* annotation;
  const char* fallback;
  const char* meaning;
  bool (*is_taken)(Method) = [](Method /*any*/) { return true; };
};

constexpr auto kPerList = [](Method method) { return !detail::gives_per_value(method); };
constexpr auto kReduces = [](Method method) { return method == Method::kReduce; };

const std::vector<Common> kOfLists{
    {"offsets", "Any", "None", "List k has the values from offsets[k] up to offsets[k + 1]."},
    {"parents", "Any", "None", "In place of offsets, the number of each value's list."},
    {"length", "int | None", "None", "With parents, the number of lists."},
    {"ascending", "bool | None", "None",
     "A promise that the parents ascend. It is not about the order of the results."},
    {"starts", "Any", "None", "In place of offsets, where each list begins.", kPerList},
    {"stops", "Any", "None", "With starts, where each list ends.", kPerList},
    {"where", "Any", "None", "A bool for each value. One that is false makes its value missing."},
    {"where_bit_offset", "int | None", "None", "Makes `where` a bitmap, which begins at this bit."},
    {"lengths", "Any", "None", "In place of offsets, how many values each list has."},
    {"gather", "Any", "None",
     "Value i is entry gather[i] of each input, or missing if that is negative."},
    {"axis", "int | str | None", "-1",
     "The dimension to work along, or its name. The last is within each list."},
    {"groups", "Any", "None", "With axis=0, the offsets of groups of lists to reduce apart.",
     kReduces},
    {"keepdims", "bool", "False", "Whether a nested column keeps the axis, with length 1.",
     kPerList}};
const std::vector<Common> kOfOptions{
    {"out", "Any", "None", "An array to fill, or a tuple of them for several outputs."},
    {"return_empty", "bool", "False", "Also returns a mask of the results that no value went into.",
     [](Method method) { return method != Method::kEach; }},
    {"threads", "int | None", "None", "The most CPU threads to use; by default, OpenMP's count."},
    {"stream", "Any", "None", "The CUDA stream; by default, the array library's current one."},
    {"check", "bool", "True", "False lets a GPU call return at once, and report no bad index."},
    {"same_bits", "bool", "True", "False lets float sums by unordered parents take any order.",
     kReduces}};

// A function's arguments, as its signature and its docstring state them.
struct Arguments {
  std::vector<std::pair<std::string, std::string>> annotated;
  std::string declared;
  std::string explained;

  void add(const std::string& name, const std::string& annotation, const std::string& meaning) {
    annotated.emplace_back(name, annotation);
    declared += line(4, name + ": " + annotation + ",");
    explained += line(8, name + ": " + meaning);
  }

  // Adds the keywords in `all` that apply to this method.
  void add_common(const std::vector<Common>& all, Method method) {
    for (const auto& [name, annotation, fallback, meaning, is_taken] : all) {
      if (is_taken(method)) add(name, std::string(annotation) + " = " + fallback, meaning);
    }
  }
};

// Returns one @overload signature. `changed` overrides the annotations of some arguments, and an
// empty one leaves its argument out.
std::string overload_text(const std::string& name, const Arguments& arguments, size_t inputs,
                          const std::map<std::string, std::string>& changed,
                          const std::string& result) {
  std::vector<std::string> declared;
  for (const auto& [argument, usual] : arguments.annotated) {
    if (declared.size() == inputs) declared.emplace_back("*");
    const std::string& annotation = changed.contains(argument) ? changed.at(argument) : usual;
    if (!annotation.empty()) declared.push_back(join({argument, annotation}, ": "));
  }
  return "@_overload\ndef " + name + "(" + join(declared, ", ") + ") -> " + result + ": ...\n";
}

// Returns a function's @overload signatures. The result's type follows that of the first input, and
// is a tuple if a return_* option is set. The last signature accepts every call, such as one on
// arrays of a library without annotations.
std::string overloads_of(const std::string& name, const Arguments& arguments,
                         const Reduction& reduction) {
  const std::string& first = arguments.annotated[0].first;
  const auto text = [&](const std::map<std::string, std::string>& changed,
                        const std::string& result) {
    return overload_text(name, arguments, reduction.inputs.size(), changed, result);
  };
  std::map<std::string, std::string> plain{{"groups", "None = None"}};
  std::string tuples;
  for (const auto& [argument, annotation] : arguments.annotated) {
    if (!argument.starts_with("return_")) continue;
    plain[argument] = "Literal[False] = False";
    tuples += text({{first, "_types.Anything"}, {argument, "Literal[True]"}}, "tuple[Any, ...]");
  }
  const auto outputs = std::ranges::count(reduction.outputs, true, &Output::always);
  const auto giving = [&](const std::string& taken, const std::string& given) {
    plain[first] = taken;
    const std::vector<std::string> all(outputs, given);
    return text(plain, outputs == 1 ? given : "tuple[" + join(all, ", ") + "]");
  };
  std::string singles = giving("_types.OnHost", "_types.NumPy");
  singles += giving("_types.Listed", "_types.NumPy");
  singles += giving("_types.Tensor", "_types.Tensor");
  for (const char* index : {"offsets", "parents", "starts", "stops", "lengths"}) plain[index] = "";
  plain["axis"] = "int = -1";
  singles += giving("_types.Polars", "_types.Polars");
  return singles + tuples + text({{first, "_types.Anything"}}, "Any");
}

// Returns the docstring's example: a call on three lists, with 1 for each required parameter.
std::string example_of(const std::string& name, const Reduction& reduction) {
  const bool takes_floats = std::ranges::count(reduction.value_dtypes, JAGREDUCE_FLOAT64) > 0;
  const std::string dtype = detail::facts(reduction.value_dtypes.back()).name;
  std::vector<std::string> arguments(
      reduction.inputs.size(),
      takes_floats ? "[3.0, 1.0, 2.0]" : "numpy.array([3, 1, 2], '" + dtype + "')");
  arguments.emplace_back("offsets=[0, 2, 2, 3]");
  for (const Parameter& parameter : reduction.parameters) {
    if (!parameter.fallback)
      arguments.push_back(parameter.name + (parameter.per_list ? "=[1, 1, 1]" : "=1"));
  }
  return line(8, name + "(" + join(arguments, ", ") + ")");
}

// Returns the default to show in a parameter's signature. Returns nullopt unless the default is a
// finite number, and the spec never asks whether the parameter was given.
std::optional<std::string> shown_default(const Parameter& parameter, const Kernels& kernels) {
  const Expression& fallback = parameter.fallback->expression;
  const bool matters_whether_given = std::ranges::any_of(kernels, [&](const Kernel* kernel) {
    return kernel->compiled != nullptr &&
           std::ranges::count(kernel->compiled->op.context, parameter.symbol + "_given",
                              &Member::name) > 0;
  });
  if (fallback.kind != Expression::Kind::kNumber || !std::isfinite(fallback.number.real) ||
      matters_whether_given) {
    return std::nullopt;
  }
  const std::string number = detail::to_string(fallback.number);
  if (parameter.type.dtype != JAGREDUCE_BOOL) return number;
  return number == "0" ? "False" : "True";
}

std::string function_text(const std::string& name, const Kernels& kernels,
                          const Reduction* extension, bool is_built_in) {
  const Reduction& reduction = *kernels[0]->reduction;
  Arguments arguments;
  for (const std::string& input : reduction.inputs) {
    arguments.add(reduction.inputs == std::vector<std::string>{"x"} ? "values" : input, "Any",
                  arguments.annotated.empty()
                      ? "Flat values with an index, or a column of lists without one."
                      : "One for each value, in the same form.");
  }
  arguments.declared += line(4, "*,");
  arguments.add_common(kOfLists, reduction.method);
  // Add the keyword `index`, unless the spec has an input or a parameter of that name.
  const auto takes_name = [](const Reduction& own) {
    return std::ranges::count(own.inputs, "index") > 0 ||
           std::ranges::count(own.parameters, "index", &Parameter::name) > 0;
  };
  if (!takes_name(extension != nullptr ? *extension : reduction) && !takes_name(reduction))
    arguments.add("index", "Any = None", "In place of offsets, what jagreduce.prepare has given.");
  if (is_built_in && name == "sum")
    arguments.add("per_sample_weights", "Any = None",
                  "One for each entry of gather. They broadcast over a row.");
  if (is_built_in && std::ranges::count(kReductionsOfExpressions, name) > 0)
    arguments.add("over", "Any = None", "For an expression, the variable or variables to reduce.");
  if (extension != nullptr)
    arguments.add(extension->inputs.back(), "Any = None",
                  "One for each value. " + escaped(extension->description));
  for (const Parameter& parameter : reduction.parameters) {
    const auto shown = parameter.fallback ? shown_default(parameter, kernels) : std::nullopt;
    const char* kind = parameter.per_list ? "A number for each list." : "A number.";
    arguments.add(parameter.name, parameter.fallback ? "Any = " + shown.value_or("None") : "Any",
                  parameter.description.empty() ? kind : escaped(parameter.description));
  }

  const auto option_if = [&](const std::string& option, const std::string& annotation,
                             const std::string& meaning, auto applies) {
    if (std::ranges::any_of(kernels, applies)) arguments.add(option, annotation, meaning);
  };
  const std::map<std::string, std::string> rules{{"a", reduction.nan_rules.front()},
                                                 {"b", reduction.nan_rules.back()}};
  option_if("nan", fill(R"(Literal["@a@", "@b@"] = "@a@")", rules),
            rules.at("a") == "skip" ? "Whether a NaN is passed over, or decides the result."
                                    : "Where NaN goes.",
            [](const Kernel* k) { return k->choice.nan == JAGREDUCE_NAN_PROPAGATE; });
  option_if("dtype", "Any = None", "Another type for the result.",
            [](const Kernel* k) { return !k->is_default_result; });
  option_if("positions", R"(Literal["local", "global"] = "local")",
            "Whether they count within each list, or among all values.",
            [](const Kernel* k) { return (k->flags() & JAGREDUCE_GIVES_POSITIONS) != 0; });
  for (const Output& output : reduction.outputs) {
    if (output.always) continue;
    arguments.add("return_" + output.name, "bool = False",
                  "Also returns the output `" + output.name + "`.");
  }
  arguments.add_common(kOfOptions, reduction.method);

  std::map<std::string, std::string> words{{"name", name},
                                           {"example", example_of(name, reduction)}};
  words["decorator"] = "@_function_in(_TABLE, \"" + reduction.name + "\")";
  words["overloads"] = overloads_of(name, arguments, reduction);
  words["declared"] = arguments.declared;
  words["explained"] = arguments.explained;
  words["description"] = escaped(reduction.description);
  words["each"] = detail::gives_per_value(reduction.method) ? "value" : "list";
  return fill(kFunction, words);
}

}  // namespace

void emit_python(const Project& project, Files& files) {
  const std::vector<Kernels> listed = project.listed();
  std::string names;
  std::string functions;
  for (const Kernels& kernels : listed) {
    const Reduction& reduction = *kernels[0]->reduction;
    // broadcast has a different signature from the others, so it is written out in _elements.py.
    if (!reduction.extends.empty() || reduction.method == Method::kBroadcast) continue;
    const Reduction* extension = nullptr;
    for (const Kernels& other : listed) {
      if (other[0]->reduction->extends == reduction.name) extension = other[0]->reduction;
    }
    const std::string name = reduction.name + (is_python_keyword(reduction.name) ? "_" : "");
    names += "    \"" + name + "\",\n";
    functions += function_text(name, kernels, extension, project.built_in);
  }
  files["python/_reductions.py"] = fill(
      kModule, {{"package", project.built_in ? "" : "jagreduce"},
                {"table", project.built_in ? "from ._kernels import BUILT_IN as _TABLE\n" : ""},
                {"names", names},
                {"functions", functions}});
}

}  // namespace jagreduce::codegen
