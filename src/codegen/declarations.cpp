#include "codegen/declarations.hpp"

#include <jagreduce/detail/dtype.hpp>

#include "codegen/reading.hpp"
#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

using detail::in_quotes;

// The keywords of the generated Python functions, which a spec's inputs and parameters must not
// use.
constexpr std::string_view kCallKeywords =
    " offsets parents length ascending starts stops where where_bit_offset out threads stream check"
    " dtype positions lengths gather axis groups keepdims same_bits ";

Parameter read_parameter(const std::string& name, const Node& node) {
  const bool is_short = node.kind == Node::Kind::kText;
  Parameter parameter{
      name, name, read_type_rule(is_short ? node : node.at("type"), {"value", "wide", "inexact"})};
  if (is_short) return parameter;
  node.allow_only({"type", "default", "per_list", "refuses", "description"});
  if (const Node* text = node.find("description")) parameter.description = read_description(*text);
  if (const Node* fallback = node.find("default")) parameter.fallback = read_formula(*fallback);
  if (const Node* flag = node.find("per_list")) parameter.per_list = flag->flag();
  if (const Node* refuses = node.find("refuses")) {
    for (const Node* kind : refuses->list()) {
      parameter.flags |= kind->choice({"nan", "infinity"}, "kind of number") == 0
                             ? JAGREDUCE_REFUSES_NAN
                             : JAGREDUCE_REFUSES_INFINITY;
    }
  }
  if (parameter.per_list && (parameter.fallback || parameter.flags != 0)) {
    throw SpecError(node.place, "a parameter for each list has no default, and refuses nothing");
  }
  return parameter;
}

// An input is a name, or a name with its own dtype, as in {jetId: int32}.
void read_input(const Node& node, Declared& declared, Reduction& reduction) {
  if (node.kind != Node::Kind::kMap)
    return reduction.inputs.push_back(declared.add_argument(node, Letters::kAnyCase));
  if (node.map().size() != 1)
    throw SpecError(node.place, "expected one name with its dtype, as in {flags: int32}");
  if (reduction.inputs.empty())
    throw SpecError(node.place,
                    "the first input has the types under 'values'; give its name alone");
  const auto& [name, type] = node.map()[0];
  const int dtype = read_type_rule(*type, {}).dtype;
  if (detail::is_complex(dtype))
    throw SpecError(type->place, "an input's own dtype cannot be complex");
  reduction
      .own_dtypes[reduction.inputs.emplace_back(declared.add_argument(*name, Letters::kAnyCase))] =
      dtype;
}

}  // namespace

std::string read_description(const Node& node) {
  if (node.kind == Node::Kind::kNull) return "";
  if (node.text().size() > kLongestDescription) {
    throw SpecError(node.place,
                    "the description has over " + std::to_string(kLongestDescription) + " bytes");
  }
  std::string line;
  for (const char c : node.text()) {
    if (static_cast<unsigned char>(c) > ' ' && c != '\x7f') {
      line += c;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

const std::string& Declared::add(const Node& node, Letters letters) {
  const std::string& name = read_name(node, letters);
  if (is_built_in_name(name) || !reserve(name)) {
    throw SpecError(node.place, in_quotes(name) + " already has a meaning; rename it");
  }
  return name;
}

const std::string& Declared::add_argument(const Node& node, Letters letters) {
  const std::string& name = add(node, letters);
  if (is_python_keyword(name) || name.starts_with("return_") ||
      kCallKeywords.find(" " + name + " ") != std::string_view::npos) {
    throw SpecError(node.place, in_quotes(name) + " cannot name an argument of a call; rename it");
  }
  return name;
}

void read_arguments(const Node& node, Declared& declared, Reduction& reduction) {
  if (const Node* inputs = node.find("inputs")) {
    check_count(*inputs, inputs->list().size(), detail::kMostInputs, "inputs");
    reduction.inputs.clear();
    for (const Node* input : inputs->list()) {
      read_input(*input, declared, reduction);
      declared.reserve("values");  // what messages call the first input
    }
  } else {
    declared.reserve("x");
  }
  if (const Node* parameters = node.find("parameters")) {
    declared.reserve("values");
    check_count(*parameters, parameters->map().size(), detail::kMostParameters, "parameters");
    for (const auto& [key, value] : parameters->map()) {
      reduction.parameters.push_back(read_parameter(declared.add_argument(*key), *value));
    }
  }
}

void read_earlier_passes(const Node& node, Declared& declared, Definitions& definitions,
                         Reduction& reduction) {
  if (const Node* defined = node.find("define")) {
    check_count(*defined, defined->map().size(), kMostDefinitions, "definitions");
    for (const auto& [key, value] : defined->map())
      definitions[declared.add(*key)] = read_formula(*value);
  }
  size_t carried = 0;
  const Node* earlier = node.find("passes");
  for (const Node* item : earlier != nullptr ? earlier->list() : std::vector<const Node*>()) {
    item->allow_only(
        {"order", "integer_order", "accumulator", "identity", "load", "combine", "step", "gives"});
    Pass& pass = reduction.passes.emplace_back(read_pass(*item, reduction, definitions));
    for (const auto& [key, value] : item->at("gives").map()) {
      pass.gives.emplace_back(declared.add(*key), read_formula(*value));
    }
    check_count(*item, reduction.passes.size(), detail::kMostPasses - 1, "earlier passes");
    check_count(*item, carried += pass.gives.size(), kMostCarried, "results of earlier passes");
  }
}

}  // namespace jagreduce::codegen
