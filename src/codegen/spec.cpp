#include "codegen/spec.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "codegen/reading.hpp"
#include "codegen/released.hpp"
#include "common/suggest.hpp"
#include "engine/base.hpp"

namespace jagreduce::codegen {
namespace {

using detail::in_quotes;
using Rule = TypeRule::Kind;

// A reduction's name becomes a C++ function beside the generated helpers.
constexpr std::string_view kUnusableNames =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char16_t"
    " char32_t char8_t class co_await co_return co_yield compl concept const const_cast consteval"
    " constexpr constinit continue decltype default delete detail do double dynamic_cast else enum"
    " errno explicit export extern false float for friend goto if inline int kernel_at linux long"
    " mutable namespace new noexcept not not_eq nullptr offsetof operator or or_eq private"
    " protected public register reinterpret_cast requires return scratch_bytes short signed sizeof"
    " static static_assert static_cast stderr stdin stdout struct switch template this"
    " thread_local throw true try typedef typeid typename typeof union unix unsigned using virtual"
    " void volatile wchar_t while xor xor_eq ";

// Inputs and parameters become Python arguments beside these.
constexpr std::string_view kCallKeywords =
    " offsets parents length ascending starts stops where where_bit_offset out threads stream check"
    " dtype positions lengths gather axis groups keepdims same_bits ";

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

// The names that one reduction declares, which must differ from each other and from built-in ones.
class Declared {
 public:
  const std::string& add(const Node& node) {
    const std::string& name = read_name(node);
    if (is_built_in_name(name) || !names_.insert(name).second) {
      throw SpecError(node.place, in_quotes(name) + " already has a meaning; rename it");
    }
    return name;
  }

  const std::string& add_argument(const Node& node) {
    const std::string& name = add(node);
    if (is_python_keyword(name) || name.starts_with("return_") ||
        kCallKeywords.find(" " + name + " ") != std::string_view::npos) {
      throw SpecError(node.place,
                      in_quotes(name) + " cannot name an argument of a call; rename it");
    }
    return name;
  }

  void reserve(const std::string& name) { names_.insert(name); }

 private:
  std::set<std::string> names_;
};

Parameter read_parameter(const std::string& name, const Node& node) {
  const bool is_short = node.kind == Node::Kind::kText;
  Parameter parameter{
      name, name, read_type_rule(is_short ? node : node.at("type"), {"value", "wide", "inexact"})};
  if (is_short) return parameter;
  node.allow_only({"type", "default", "per_list", "refuses"});
  if (const Node* fallback = node.find("default")) parameter.fallback = read_formula(*fallback);
  if (const Node* flag = node.find("per_list")) parameter.per_list = flag->flag();
  if (const Node* refuses = node.find("refuses")) {
    for (const Node* kind : refuses->list()) {
      parameter.refuses |= kind->choice({"nan", "infinity"}, "kind of number") == 0
                               ? JAGREDUCE_REFUSES_NAN
                               : JAGREDUCE_REFUSES_INFINITY;
    }
  }
  if (parameter.per_list && (parameter.fallback || parameter.refuses != 0)) {
    throw SpecError(node.place, "a parameter for each list has no default, and refuses nothing");
  }
  return parameter;
}

void read_arguments(const Node& node, Declared& declared, Reduction& reduction) {
  if (const Node* inputs = node.find("inputs")) {
    check_count(*inputs, inputs->list().size(), detail::kMostInputs, "inputs");
    reduction.inputs.clear();
    for (const Node* input : inputs->list()) {
      reduction.inputs.push_back(declared.add_argument(*input));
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

void read_passes(const Node& node, Declared& declared, Reduction& reduction) {
  Definitions definitions;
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
  reduction.passes.push_back(read_pass(node, reduction, definitions));
}

void read_outputs(const Node& node, Reduction& reduction) {
  const bool is_plain =
      reduction.passes.back().fields[0].name.empty() && node.find("finish") == nullptr;
  reduction.outputs = {
      {"out", read_type_rule(node.at("result"), {"value", "wide", "inexact", "position"}),
       is_plain ? parse_formula("a", node.place) : read_formula(node.at("finish"))}};
  if (const Node* others = node.find("other_results")) {
    if (reduction.outputs[0].type.kind == Rule::kPosition) {
      throw SpecError(others->place, "a position has no other result type");
    }
    for (const Node* other : others->list()) {
      reduction.other_results.push_back(read_type_rule(*other, {"value", "wide", "narrow"}));
    }
  }
  if (const Node* outputs = node.find("outputs")) {
    check_count(*outputs, outputs->map().size(), detail::kMostOutputs - 1, "further outputs");
    for (const auto& [key, value] : outputs->map()) {
      const std::string& name = read_name(*key);
      if (name == "out" || name == "empty" || name == "null" ||
          std::count(reduction.inputs.begin() + 1, reduction.inputs.end(), name) > 0 ||
          std::ranges::count(reduction.parameters, name, &Parameter::name) > 0) {
        throw SpecError(key->place, in_quotes(name) + " already names an argument; rename it");
      }
      reduction.outputs.push_back(read_output(name, *value));
    }
  }
  const Node* when_empty = node.find("empty_is_null");
  if (when_empty != nullptr && when_empty->flag()) {
    reduction.null_if = parse_formula("count == 0", when_empty->place);
  }
  if (const Node* condition = node.find("null_if")) {
    if (when_empty != nullptr)
      throw SpecError(condition->place, "give null_if or empty_is_null, not both");
    reduction.null_if = read_formula(*condition);
  }
}

std::string read_seeks(const Node& node, const Reduction& reduction) {
  const std::vector<std::string> ends{"least", "greatest"};
  if (std::find(ends.begin(), ends.end(), node.text()) == ends.end()) {
    throw SpecError(node.place, "seeks is least or greatest, not " + in_quotes(node.text()) +
                                    detail::suggestion(node.text(), ends));
  }
  if (reduction.outputs[0].type.kind != Rule::kPosition ||
      reduction.passes.back().integer_order != JAGREDUCE_ORDER_ANY) {
    throw SpecError(node.place, "a reduction that seeks needs result: position and order: any");
  }
  return node.text();
}

void check_keys(const Node& node, int format) {
  const std::vector<std::string> newer{"extends", "tuned",  "inputs",  "parameters",
                                       "where",   "passes", "outputs", "null_if"};
  std::vector<std::string> keys{
      "name",  "description",   "listed", "values",   "result",        "other_results",
      "order", "integer_order", "define", "identity", "empty_is_null", "accumulator",
      "load",  "combine",       "step",   "finish",   "seeks"};
  for (const std::string& key : format == 1 ? newer : format_1_keys()) {
    if (node.find(key) == nullptr) continue;
    throw SpecError(
        node.at(key).place,
        in_quotes(key) + (format == 1 ? " needs format: 2"
                                      : " is of format 1; use parameters, outputs or passes"));
  }
  const std::vector<std::string>& own = format == 1 ? format_1_keys() : newer;
  keys.insert(keys.end(), own.begin(), own.end());
  node.allow_only(keys);
}

Reduction read_reduction(const Node& node) {
  Reduction reduction;
  reduction.place = node.at("name").place;
  reduction.name = read_name(node.at("name"));
  if (kUnusableNames.find(" " + reduction.name + " ") != std::string_view::npos) {
    throw SpecError(reduction.place,
                    in_quotes(reduction.name) + " cannot name a C++ function; choose another name");
  }
  if (const Node* text = node.find("description")) reduction.description = read_description(*text);
  if (const Node* flag = node.find("listed")) reduction.listed = flag->flag();
  if (const Node* name = node.find("extends")) reduction.extends = read_name(*name);
  reduction.value_dtypes = reduction.tuned_dtypes = read_dtypes(node.at("values"));
  if (const Node* tuned = node.find("tuned")) {
    const bool is_none = tuned->kind == Node::Kind::kList && tuned->items.empty();
    reduction.tuned_dtypes = is_none ? std::vector<int>() : read_dtypes(*tuned);
  }
  if (const Node* where = node.find("where")) reduction.where = read_formula(*where);
  Declared declared;
  read_arguments(node, declared, reduction);
  read_passes(node, declared, reduction);
  read_outputs(node, reduction);
  if (const Node* seeks = node.find("seeks")) reduction.seeks = read_seeks(*seeks, reduction);
  return reduction;
}

// One function serves both reductions, so they must agree in everything that a caller passes.
void check_extension(const Reduction& extension, const std::vector<Reduction>& reductions) {
  const auto base = std::ranges::find(reductions, extension.extends, &Reduction::name);
  if (base == reductions.end() || !base->extends.empty() || base->listed != extension.listed ||
      std::ranges::count(reductions, extension.extends, &Reduction::extends) > 1 ||
      !std::ranges::equal(base->inputs,
                          std::span(extension.inputs).first(extension.inputs.size() - 1)) ||
      !std::ranges::equal(base->parameters, extension.parameters, {}, &Parameter::name,
                          &Parameter::name) ||
      !std::ranges::equal(base->outputs, extension.outputs, {}, &Output::name, &Output::name)) {
    throw SpecError(
        extension.place,
        "to extend " + in_quotes(extension.extends) +
            ", a reduction must be the only one "
            "that does, and have its parameters, its outputs, and its inputs and one more");
  }
}

}  // namespace

int check_format(const Node& document) {
  const Node* format = document.find("format");
  if (format == nullptr) {
    throw SpecError(document.place, "the key 'format' is missing; begin the file with format: 2");
  }
  const auto version = detail::parse_scalar(format->text());
  if (!version || version->dtype != JAGREDUCE_UINT64 || version->uint64 == 0) {
    throw SpecError(format->place, in_quotes(format->scalar) + " is no format version; write 2");
  }
  if (version->uint64 > kFormatVersion) {
    throw SpecError(format->place, "format " + format->scalar + " is newer than format " +
                                       std::to_string(kFormatVersion) +
                                       ", the last that this jagreduce reads; upgrade jagreduce");
  }
  return static_cast<int>(version->uint64);
}

std::vector<Reduction> read_specs(const std::vector<NodePointer>& documents) {
  std::vector<Reduction> reductions;
  std::vector<const Node*> of_format_1;
  for (const NodePointer& document : documents) {
    const int format = check_format(*document);
    document->allow_only({"format", "reductions", "$schema"});
    for (const Node* node : document->at("reductions").list()) {
      check_keys(*node, format);
      Reduction reduction = read_reduction(*node);
      const auto earlier = std::ranges::find(reductions, reduction.name, &Reduction::name);
      if (earlier != reductions.end()) {
        throw SpecError(reduction.place, "the name " + in_quotes(reduction.name) +
                                             " is already used at " + earlier->place.text());
      }
      reductions.push_back(std::move(reduction));
      of_format_1.push_back(format == 1 ? node : nullptr);
      check_count(*node, reductions.size(), kMostReductions, "reductions");
    }
  }
  migrate_format_1(of_format_1, reductions);
  for (const Reduction& reduction : reductions) {
    if (!reduction.extends.empty()) check_extension(reduction, reductions);
  }
  return reductions;
}

}  // namespace jagreduce::codegen
