// A Python function for each reduction.
#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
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
    offsets: Any = None,
    parents: Any = None,
    length: int | None = None,
    ascending: bool = False,
    starts: Any = None,
    stops: Any = None,
    lengths: Any = None,
    gather: Any = None,
    axis: int | None = -1,
    keepdims: bool = False,
    groups: Any = None,
    where: Any = None,
    where_bit_offset: int | None = None,
@keywords@    out: Any = None,
    return_empty: bool = False,
    threads: int | None = None,
    stream: Any = None,
    check: bool = True,
    same_bits: bool = True,
) -> Any:
    """@description@"""
    return _reduce(_Request(
@request@        _Lists(offsets, parents, length, ascending, starts, stops, where, where_bit_offset,
               lengths, gather, axis, groups, keepdims),
@options@    ))
)";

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
    return std::ranges::count(kernel->compiled->op.context, parameter.symbol + "_given",
                              &Member::name) > 0;
  });
  if (fallback.kind != Expression::Kind::kNumber || !std::isfinite(fallback.number.real) ||
      matters_whether_given) {
    return std::nullopt;
  }
  return detail::to_string(fallback.number);
}

std::string function_text(const std::string& name, const Kernels& kernels,
                          const Reduction* extension) {
  const Reduction& reduction = *kernels[0]->reduction;
  std::map<std::string, std::string> words{{"name", name}, {"inputs", ""}, {"keywords", ""}};
  const auto keyword = [&](const std::string& text) { words["keywords"] += line(4, text + ","); };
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

  std::string options = "_Options(out, return_empty, threads, stream, check, same_bits";
  const auto option_if = [&](const std::string& option, const std::string& annotation,
                             auto applies) {
    if (std::ranges::none_of(kernels, applies)) return;
    keyword(option + ": " + annotation);
    options += ", " + option + "=" + option;
  };
  option_if("nan", R"(Literal["skip", "propagate"] = "skip")",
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
  words["options"] = line(8, options + "),");
  return fill(kFunction, words);
}

}  // namespace

void emit_python(const Project& project, Files& files) {
  const std::vector<Kernels> listed = project.listed();
  std::string names;
  std::string functions;
  for (const Kernels& kernels : listed) {
    const Reduction& reduction = *kernels[0]->reduction;
    if (!reduction.extends.empty()) continue;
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
