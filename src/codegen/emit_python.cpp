// A Python function for each reduction.
#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "codegen/emit.hpp"
#include "codegen/reading.hpp"
#include "codegen/text.hpp"

namespace jagreduce::codegen {
namespace {

// Imports begin with _, so that no name of a spec hides them. jagreduce.load gives a user's module
// its _TABLE.
constexpr std::string_view kModule = R"(from __future__ import annotations

from typing import Any, Literal

from @package@._dispatch import reduce as _reduce
from @package@._request import Lists as _Lists
from @package@._request import Options as _Options
from @package@._request import Request as _Request
from @package@._request import given as _given
@table@
__all__ = [
@names@]
@functions@)";

constexpr std::string_view kFunction = R"(

def @name@(
@inputs@    *,
@keywords@) -> Any:
    """@description@"""
    return _reduce(_Request(
@request@@lists@@options@    ))
)";

// In the order of Method.
constexpr std::array kMethodNames{"reduce",  "scan",  "each",     "broadcast", "sort",
                                  "argsort", "top_k", "quantile", "unique"};

// A keyword of most functions. One that a method does not take is passed on as its default.
struct Common {
  const char* name;
  const char* annotation;
  const char* fallback;
  bool (*is_taken)(Method) = [](Method /*any*/) { return true; };
};

constexpr auto kPerList = [](Method method) { return !detail::gives_per_value(method); };
constexpr auto kReduces = [](Method method) { return method == Method::kReduce; };

// These two are in the order of the fields of Lists and Options.
const std::vector<Common> kOfLists{{"offsets", "Any", "None"},
                                   {"parents", "Any", "None"},
                                   {"length", "int | None", "None"},
                                   {"ascending", "bool", "False"},
                                   {"starts", "Any", "None", kPerList},
                                   {"stops", "Any", "None", kPerList},
                                   {"where", "Any", "None"},
                                   {"where_bit_offset", "int | None", "None"},
                                   {"lengths", "Any", "None"},
                                   {"gather", "Any", "None"},
                                   {"axis", "int | None", "-1"},
                                   {"groups", "Any", "None", kReduces},
                                   {"keepdims", "bool", "False", kPerList}};
const std::vector<Common> kOfOptions{
    {"out", "Any", "None"},
    {"return_empty", "bool", "False", [](Method method) { return method != Method::kEach; }},
    {"threads", "int | None", "None"},
    {"stream", "Any", "None"},
    {"check", "bool", "True"},
    {"same_bits", "bool", "True", kReduces}};

// Adds those that the method takes to a signature, and returns the arguments that pass them on.
std::string declare(const std::vector<Common>& all, Method method, std::string& keywords) {
  std::vector<std::string> arguments;
  for (const auto& [name, annotation, fallback, is_taken] : all) {
    arguments.emplace_back(is_taken(method) ? name : fallback);
    if (is_taken(method))
      keywords += line(4, std::string(name) + ": " + annotation + " = " + fallback + ",");
  }
  return join(arguments, ", ");
}

// A dict whose keys are the names of its values.
struct Dict {
  std::vector<std::string> items;

  void add(const std::string& name) { items.push_back(fill("\"@n@\": @n@", {{"n", name}})); }
  void add_unless_none(const std::string& name) {
    items.push_back(fill("**_given(\"@n@\", @n@)", {{"n", name}}));
  }
  [[nodiscard]] std::string text() const { return "{" + join(items, ", ") + "}"; }
};

// A default that is a plain number shows in the signature.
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
                          const Reduction* extension) {
  const Reduction& reduction = *kernels[0]->reduction;
  std::map<std::string, std::string> words{{"name", name}, {"inputs", ""}, {"keywords", ""}};
  const auto keyword = [&](const std::string& text) { words["keywords"] += line(4, text + ","); };
  words["lists"] =
      line(8, "_Lists(" + declare(kOfLists, reduction.method, words["keywords"]) + "),");
  Dict inputs;
  for (const std::string& input : reduction.inputs) {
    const std::string shown = reduction.inputs == std::vector<std::string>{"x"} ? "values" : input;
    words["inputs"] += line(4, shown + ": Any,");
    inputs.add(shown);
  }
  std::string chosen = '"' + reduction.name + '"';
  if (extension != nullptr) {
    const std::string& extra = extension->inputs.back();
    keyword(extra + ": Any = None");
    inputs.add_unless_none(extra);
    chosen += " if " + extra + " is None else \"" + extension->name + '"';
  }

  Dict numbers;
  Dict per_list;
  for (const Parameter& parameter : reduction.parameters) {
    const auto shown = parameter.fallback ? shown_default(parameter, kernels) : std::nullopt;
    keyword(parameter.name + ": Any" + (parameter.fallback ? " = " + shown.value_or("None") : ""));
    if (parameter.fallback && !shown) {
      numbers.add_unless_none(parameter.name);
    } else {
      (parameter.per_list ? per_list : numbers).add(parameter.name);
    }
  }

  std::string options;
  if (reduction.method != Method::kReduce)
    options =
        ", method=\"" + std::string(kMethodNames.at(static_cast<size_t>(reduction.method))) + '"';
  const auto option_if = [&](const std::string& option, const std::string& annotation,
                             auto applies) {
    if (std::ranges::none_of(kernels, applies)) return;
    keyword(option + ": " + annotation);
    options += ", " + option + "=" + option;
  };
  const std::map<std::string, std::string> rules{{"a", reduction.nan_rules.front()},
                                                 {"b", reduction.nan_rules.back()}};
  option_if("nan", fill(R"(Literal["@a@", "@b@"] = "@a@")", rules),
            [](const Kernel* k) { return k->choice.nan == JAGREDUCE_NAN_PROPAGATE; });
  option_if("dtype", "Any = None", [](const Kernel* k) { return !k->is_default_result; });
  option_if("positions", R"(Literal["local", "global"] = "local")",
            [](const Kernel* k) { return (k->flags() & JAGREDUCE_GIVES_POSITIONS) != 0; });
  Dict returns;
  for (const Output& output : reduction.outputs) {
    if (output.always) continue;
    keyword("return_" + output.name + ": bool = False");
    returns.add("return_" + output.name);
  }
  if (!returns.items.empty()) options += ", returns=" + returns.text();

  words["description"] = escaped(reduction.description);
  words["request"] =
      line(8, join({"_TABLE", chosen, inputs.text(), numbers.text(), per_list.text()}, ", ") + ",");
  words["options"] = line(
      8, "_Options(" + declare(kOfOptions, reduction.method, words["keywords"]) + options + "),");
  return fill(kFunction, words);
}

}  // namespace

void emit_python(const Project& project, Files& files) {
  const std::vector<Kernels> listed = project.listed();
  std::string names;
  std::string functions;
  for (const Kernels& kernels : listed) {
    const Reduction& reduction = *kernels[0]->reduction;
    // broadcast has another signature than all others, and a function of its own in the package.
    if (!reduction.extends.empty() || reduction.method == Method::kBroadcast) continue;
    const Reduction* extension = nullptr;
    for (const Kernels& other : listed) {
      if (other[0]->reduction->extends == reduction.name) extension = other[0]->reduction;
    }
    const std::string name = reduction.name + (is_python_keyword(reduction.name) ? "_" : "");
    names += "    \"" + name + "\",\n";
    functions += function_text(name, kernels, extension);
  }
  files["python/_reductions.py"] = fill(
      kModule, {{"package", project.built_in ? "" : "jagreduce"},
                {"table", project.built_in ? "from ._kernels import BUILT_IN as _TABLE\n" : ""},
                {"names", names},
                {"functions", functions}});
}

}  // namespace jagreduce::codegen
