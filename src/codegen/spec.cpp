#include "codegen/spec.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <set>

#include "codegen/lowering.hpp"
#include "common/scalar.hpp"
#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

using detail::Family, detail::facts, detail::in_quotes;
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

const std::string& read_name(const Node& node) {
  const std::string& name = node.text();
  if (name.empty() || name.size() > kLongestName || name[0] < 'a' || name[0] > 'z' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw SpecError(node.place, "the name " + in_quotes(name) +
                                    " must be a lower-case letter, then up to 63 more of a-z, 0-9"
                                    " and _");
  }
  return name;
}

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

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

// Which of `names` or, after them, of the dtypes the node holds, in any letter case.
size_t name_or_dtype(const Node& node, std::vector<std::string> names) {
  for (const std::string& name : detail::dtype_names()) names.push_back(name);
  Node lowered = node;
  lowered.scalar = lower_case(node.text());
  return lowered.choice(names, "dtype");
}

Formula read_formula(const Node& node) {
  if (node.kind == Node::Kind::kMap) {
    throw SpecError(node.place, "expected an expression; put one that contains ': ' in quotes");
  }
  return parse_formula(node.text(), node.place);
}

int read_order(const Node& node) {
  return static_cast<int>(node.choice({"any", "lanes", "sequential"}, "order"));
}

void check_count(const Node& node, size_t count, size_t most, const char* what) {
  if (count > most) throw SpecError(node.place, "over " + std::to_string(most) + " " + what);
}

std::vector<Field> read_fields(const Node* node) {
  if (node == nullptr) return {{"", {Rule::kResult}}};
  if (node->kind == Node::Kind::kText) {
    return {{"", read_type_rule(*node, {"value", "result", "wide"})}};
  }
  if (node->map().empty()) throw SpecError(node->place, "an accumulator needs a field");
  check_count(*node, node->map().size(), kMostFields, "fields");
  std::vector<Field> fields;
  for (const auto& [key, value] : node->map()) {
    fields.push_back(
        {read_name(*key), read_type_rule(*value, {"value", "result", "wide", "position"})});
  }
  return fields;
}

Step read_step(const Node& node, const std::vector<Field>& fields) {
  if (fields[0].name.empty()) return {read_formula(node)};
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(field.name);
  node.allow_only(names);
  Step step;
  for (const std::string& name : names) step.push_back(read_formula(node.at(name)));
  return step;
}

void read_arithmetic(const Node& node, Reduction& reduction) {
  reduction.fields = read_fields(node.find("accumulator"));
  const bool single = reduction.fields[0].name.empty();
  if (const Node* definitions = node.find("define")) {
    check_count(*definitions, definitions->map().size(), kMostDefinitions, "definitions");
    for (const auto& [key, value] : definitions->map()) {
      if (is_built_in_name(read_name(*key))) {
        throw SpecError(key->place, in_quotes(key->scalar) + " already has a meaning; rename it");
      }
      reduction.definitions[key->scalar] = read_formula(*value);
    }
  }
  if (const Node* initial = node.find("initial")) reduction.initial = read_formula(*initial);
  reduction.identity = read_step(node.at("identity"), reduction.fields);
  reduction.combine = read_step(node.at("combine"), reduction.fields);
  reduction.load = single && node.find("load") == nullptr
                       ? Step{parse_formula("x", node.place)}
                       : read_step(node.at("load"), reduction.fields);
  if (const Node* step = node.find("step")) reduction.step = read_step(*step, reduction.fields);
  reduction.finish = single && node.find("finish") == nullptr ? parse_formula("a", node.place)
                                                              : read_formula(node.at("finish"));
  if (const Node* second = node.find("second")) {
    second->allow_only({"result", "finish", "always"});
    const Node* always = second->find("always");
    reduction.second = {read_type_rule(second->at("result"), {"value", "wide"}),
                        read_formula(second->at("finish")), always != nullptr && always->flag()};
  }
}

std::string read_seeks(const Node& node, const Reduction& reduction) {
  const std::vector<std::string> ends{"least", "greatest"};
  if (std::find(ends.begin(), ends.end(), node.text()) == ends.end()) {
    throw SpecError(node.place, "seeks is least or greatest, not " + in_quotes(node.text()) +
                                    detail::suggestion(node.text(), ends));
  }
  if (reduction.result.kind != Rule::kPosition || reduction.integer_order != JAGREDUCE_ORDER_ANY) {
    throw SpecError(node.place, "a reduction that seeks needs result: position and order: any");
  }
  return node.text();
}

Reduction read_reduction(const Node& node) {
  node.allow_only({"name",          "description", "listed",        "values",        "result",
                   "other_results", "order",       "integer_order", "empty_is_null", "accumulator",
                   "define",        "initial",     "identity",      "load",          "combine",
                   "step",          "finish",      "second",        "centre_from",   "seeks"});
  Reduction reduction;
  reduction.place = node.at("name").place;
  reduction.name = read_name(node.at("name"));
  if (kUnusableNames.find(" " + reduction.name + " ") != std::string_view::npos) {
    throw SpecError(reduction.place,
                    in_quotes(reduction.name) + " cannot name a C++ function; choose another name");
  }
  if (const Node* text = node.find("description")) reduction.description = read_description(*text);
  if (const Node* flag = node.find("listed")) reduction.listed = flag->flag();
  if (const Node* flag = node.find("empty_is_null")) reduction.empty_is_null = flag->flag();
  if (const Node* name = node.find("centre_from")) reduction.centre_from = read_name(*name);
  reduction.value_dtypes = read_dtypes(node.at("values"));
  reduction.result = read_type_rule(node.at("result"), {"value", "wide", "position"});
  if (const Node* others = node.find("other_results")) {
    if (reduction.result.kind == Rule::kPosition) {
      throw SpecError(others->place, "a position has no other result type");
    }
    for (const Node* other : others->list()) {
      reduction.other_results.push_back(read_type_rule(*other, {"value", "wide", "narrow"}));
    }
  }
  reduction.order = read_order(node.at("order"));
  const Node* integer_order = node.find("integer_order");
  reduction.integer_order = integer_order != nullptr ? read_order(*integer_order) : reduction.order;
  read_arithmetic(node, reduction);
  if (const Node* seeks = node.find("seeks")) reduction.seeks = read_seeks(*seeks, reduction);
  return reduction;
}

}  // namespace

void check_format(const Node& document) {
  const Node* format = document.find("format");
  if (format == nullptr) {
    throw SpecError(document.place, "the key 'format' is missing; begin the file with format: 1");
  }
  const auto version = detail::parse_scalar(format->text());
  if (!version || version->dtype != JAGREDUCE_UINT64 || version->uint64 == 0) {
    throw SpecError(format->place, in_quotes(format->scalar) + " is no format version; write 1");
  }
  if (version->uint64 > kFormatVersion) {
    throw SpecError(format->place, "format " + format->scalar + " is newer than format " +
                                       std::to_string(kFormatVersion) +
                                       ", the last that this jagreduce reads; upgrade jagreduce");
  }
}

std::vector<int> read_dtypes(const Node& node) {
  static const std::vector<std::pair<std::string, std::set<Family>>> kGroups{
      {"all",
       {Family::kBool, Family::kSigned, Family::kUnsigned, Family::kFloat, Family::kComplex}},
      {"real", {Family::kBool, Family::kSigned, Family::kUnsigned, Family::kFloat}},
      {"integer", {Family::kSigned, Family::kUnsigned}},
      {"signed", {Family::kSigned}},
      {"unsigned", {Family::kUnsigned}},
      {"float", {Family::kFloat}},
      {"complex", {Family::kComplex}}};
  std::vector<std::string> groups;
  groups.reserve(kGroups.size());
  for (const auto& group : kGroups) groups.push_back(group.first);
  std::set<int> dtypes;
  for (const Node* item : node.list()) {
    const size_t which = name_or_dtype(*item, groups);
    for (int dtype = 1; detail::is_dtype(dtype); ++dtype) {
      if (which < groups.size() ? kGroups[which].second.contains(facts(dtype).family)
                                : which + 1 == groups.size() + dtype) {
        dtypes.insert(dtype);
      }
    }
  }
  return {dtypes.begin(), dtypes.end()};
}

TypeRule read_type_rule(const Node& node, const std::vector<std::string>& rules) {
  static const std::map<std::string, Rule> kRules{{"value", Rule::kValue},
                                                  {"result", Rule::kResult},
                                                  {"wide", Rule::kWide},
                                                  {"narrow", Rule::kNarrow},
                                                  {"position", Rule::kPosition}};
  const size_t which = name_or_dtype(node, rules);
  if (which < rules.size()) return {kRules.at(rules[which])};
  return {Rule::kFixed, static_cast<int>(which - rules.size()) + 1};
}

int resolve(const TypeRule& rule, int values_dtype, int result_dtype) {
  const bool is_unsigned = facts(values_dtype).family == Family::kUnsigned;
  switch (rule.kind) {
    case Rule::kValue:
      return values_dtype;
    case Rule::kResult:
      return result_dtype;
    case Rule::kWide:
      if (detail::is_inexact(values_dtype)) return values_dtype;
      return is_unsigned ? JAGREDUCE_UINT64 : JAGREDUCE_INT64;
    case Rule::kNarrow:
      if (detail::is_inexact(values_dtype) || facts(values_dtype).size > 4) return JAGREDUCE_NONE;
      return is_unsigned ? JAGREDUCE_UINT32 : JAGREDUCE_INT32;
    case Rule::kPosition:
      return JAGREDUCE_INT64;
    case Rule::kFixed:
      break;
  }
  return rule.dtype;
}

void read_spec(const Node& document, std::vector<Reduction>& reductions) {
  check_format(document);
  document.allow_only({"format", "reductions", "$schema"});
  for (const Node* node : document.at("reductions").list()) {
    Reduction reduction = read_reduction(*node);
    for (const Reduction& earlier : reductions) {
      if (earlier.name != reduction.name) continue;
      throw SpecError(reduction.place, "the name " + in_quotes(reduction.name) +
                                           " is already used at " + earlier.place.text());
    }
    reductions.push_back(std::move(reduction));
    check_count(*node, reductions.size(), kMostReductions, "reductions");
  }
}

}  // namespace jagreduce::codegen
