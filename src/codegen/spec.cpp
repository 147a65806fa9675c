#include "codegen/spec.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "codegen/methods.hpp"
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
  const std::vector<std::string> newer{"extends", "tuned",  "inputs",    "parameters",
                                       "where",   "passes", "outputs",   "null_if",
                                       "scan",    "each",   "derivative"};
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

// Reads the keys that every kind of entry has. A scan may leave out `values`.
Reduction read_heading(const Node& node) {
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
  if (node.find("scan") == nullptr || node.find("values") != nullptr)
    reduction.value_dtypes = reduction.tuned_dtypes = read_dtypes(node.at("values"));
  if (const Node* tuned = node.find("tuned")) {
    const bool is_none = tuned->kind == Node::Kind::kList && tuned->items.empty();
    reduction.tuned_dtypes = is_none ? std::vector<int>() : read_dtypes(*tuned);
  }
  return reduction;
}

// Returns the kernels of the reduction's derivative, if it states one.
std::vector<Reduction> read_arithmetic(const Node& node, Reduction& reduction) {
  if (const Node* where = node.find("where")) reduction.where = read_formula(*where);
  Declared declared;
  Definitions definitions;
  read_arguments(node, declared, reduction);
  const Declared arguments = declared;
  read_earlier_passes(node, declared, definitions, reduction);
  if (node.find("each") != nullptr) {
    read_each(node, definitions, reduction);
  } else {
    reduction.passes.push_back(read_pass(node, reduction, definitions));
    read_outputs(node, reduction);
    if (const Node* seeks = node.find("seeks")) reduction.seeks = read_seeks(*seeks, reduction);
  }
  const Node* derivative = node.find("derivative");
  return derivative != nullptr ? read_derivative(*derivative, reduction, arguments)
                               : std::vector<Reduction>();
}

// Checks a reduction that `extends` another. One function serves both, so they must have the same
// arguments and outputs, apart from the extension's extra input.
void check_extension(const Reduction& extension, const std::vector<Reduction>& reductions) {
  const auto base = std::ranges::find(reductions, extension.extends, &Reduction::name);
  if (base == reductions.end() || !base->extends.empty() || base->method != extension.method ||
      base->listed != extension.listed ||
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

std::vector<Reduction> read_specs(const std::vector<NodePointer>& documents, bool is_built_in) {
  std::vector<Reduction> reductions;
  std::vector<const Node*> of_format_1;
  std::vector<std::pair<size_t, const Node*>> scans;
  const auto add = [&](Reduction reduction, const Node& node, int format) {
    const auto earlier = std::ranges::find(reductions, reduction.name, &Reduction::name);
    if (earlier != reductions.end()) {
      throw SpecError(reduction.place, "the name " + in_quotes(reduction.name) +
                                           " is already used at " + earlier->place.text());
    }
    reductions.push_back(std::move(reduction));
    of_format_1.push_back(format == 1 ? &node : nullptr);
    check_count(node, reductions.size(), kMostReductions, "reductions");
  };
  for (const NodePointer& document : documents) {
    const int format = check_format(*document);
    document->allow_only({"format", "reductions", "$schema"});
    for (const Node* node : document->at("reductions").list()) {
      const bool is_algorithm = is_built_in && node->find("algorithm") != nullptr;
      if (!is_algorithm) check_keys(*node, format);
      Reduction reduction = read_heading(*node);
      std::vector<Reduction> gradients;
      if (is_algorithm) {
        read_algorithm(*node, reduction);
      } else if (node->find("scan") != nullptr) {
        reduction.method = Method::kScan;
        scans.emplace_back(reductions.size(), node);
      } else {
        gradients = read_arithmetic(*node, reduction);
      }
      add(std::move(reduction), *node, format);
      for (Reduction& gradient : gradients) add(std::move(gradient), *node, format);
    }
  }
  migrate_format_1(of_format_1, reductions);
  for (const auto& [k, node] : scans) reductions[k] = read_scan(*node, reductions[k], reductions);
  for (const Reduction& reduction : reductions) {
    if (!reduction.extends.empty()) check_extension(reduction, reductions);
  }
  for (size_t k = 0, stated = reductions.size(); k < stated; ++k) {
    if (reductions[k].listed && reductions[k].where && gives_per_value(reductions[k].method))
      reductions.push_back(presence_of(reductions[k]));
  }
  return reductions;
}

}  // namespace jagreduce::codegen
