#include "codegen/reading.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <set>

#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

using detail::Family, detail::facts, detail::in_quotes;
using Rule = TypeRule::Kind;

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

// Returns the position of the node's text in `names` followed by the dtype names, ignoring case.
size_t name_or_dtype(const Node& node, std::vector<std::string> names) {
  for (const std::string& name : detail::dtype_names()) names.push_back(name);
  Node lowered = node;
  lowered.scalar = lower_case(node.text());
  return lowered.choice(names, "dtype");
}

int read_order(const Node& node) {
  return static_cast<int>(node.choice({"any", "lanes", "sequential"}, "order"));
}

std::vector<Field> read_fields(const Node* node) {
  if (node == nullptr) return {{"", {Rule::kResult}}};
  if (node->kind == Node::Kind::kText) {
    return {{"", read_type_rule(*node, {"value", "result", "wide", "inexact"})}};
  }
  if (node->map().empty()) throw SpecError(node->place, "an accumulator needs a field");
  check_count(*node, node->map().size(), kMostFields, "fields");
  std::vector<Field> fields;
  for (const auto& [key, value] : node->map()) {
    fields.push_back({read_name(*key),
                      read_type_rule(*value, {"value", "result", "wide", "inexact", "position"})});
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

}  // namespace

const std::string& read_name(const Node& node, Letters letters) {
  const std::string& name = node.text();
  const bool takes_capitals = letters == Letters::kAnyCase;
  const auto is_allowed = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
           (takes_capitals && c >= 'A' && c <= 'Z');
  };
  if (name.empty() || name.size() > kLongestName || name[0] < 'a' || name[0] > 'z' ||
      !std::all_of(name.begin(), name.end(), is_allowed)) {
    throw SpecError(node.place, "the name " + in_quotes(name) +
                                    " must be a lower-case letter, then up to 63 more of a-z, " +
                                    (takes_capitals ? "A-Z, " : "") + "0-9 and _");
  }
  return name;
}

Formula read_formula(const Node& node) {
  if (node.kind == Node::Kind::kMap) {
    throw SpecError(node.place, "expected an expression; put one that contains ': ' in quotes");
  }
  return parse_formula(node.text(), node.place);
}

void check_count(const Node& node, size_t count, size_t most, const char* what) {
  if (count > most) throw SpecError(node.place, "over " + std::to_string(most) + " " + what);
}

bool is_built_in_name(const std::string& name) {
  static const std::set<std::string> kNames{"a",    "b",     "position", "count",     "none",
                                            "true", "false", "lowest",   "propagate", "highest"};
  return kNames.contains(name) || detail::parse_scalar(name);
}

bool is_python_keyword(const std::string& name) {
  constexpr std::string_view kKeywords =
      " and as assert async await break class continue def del elif else except finally for from"
      " global if import in is lambda nonlocal not or pass raise return try while with yield ";
  return kKeywords.find(" " + name + " ") != std::string_view::npos;
}

Pass read_pass(const Node& node, const Reduction& reduction, const Definitions& definitions) {
  Pass pass;
  pass.order = read_order(node.at("order"));
  const Node* integer_order = node.find("integer_order");
  pass.integer_order = integer_order != nullptr ? read_order(*integer_order) : pass.order;
  pass.fields = read_fields(node.find("accumulator"));
  pass.definitions = definitions;
  pass.identity = read_step(node.at("identity"), pass.fields);
  pass.combine = read_step(node.at("combine"), pass.fields);
  const bool load_is_plain = pass.fields[0].name.empty() && reduction.inputs.size() == 1;
  pass.load = load_is_plain && node.find("load") == nullptr
                  ? Step{parse_formula(reduction.inputs[0], node.place)}
                  : read_step(node.at("load"), pass.fields);
  if (const Node* step = node.find("step")) pass.step = read_step(*step, pass.fields);
  return pass;
}

Output read_output(const std::string& name, const Node& node) {
  node.allow_only({"result", "finish", "always"});
  const Node* always = node.find("always");
  return {name, read_type_rule(node.at("result"), {"value", "wide", "inexact", "position"}),
          read_formula(node.at("finish")), always != nullptr && always->flag()};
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
    for (int dtype = 1; detail::is_computed(dtype); ++dtype) {
      if (which < groups.size() ? kGroups[which].second.contains(facts(dtype).family)
                                : which + 1 == groups.size() + dtype) {
        dtypes.insert(dtype);
      }
    }
  }
  return {dtypes.begin(), dtypes.end()};
}

TypeRule read_type_rule(const Node& node, const std::vector<std::string>& rules) {
  static const std::map<std::string, Rule> kRules{
      {"value", Rule::kValue},   {"result", Rule::kResult},   {"wide", Rule::kWide},
      {"narrow", Rule::kNarrow}, {"inexact", Rule::kInexact}, {"position", Rule::kPosition}};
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
    case Rule::kInexact:
      return detail::is_inexact(values_dtype) ? values_dtype : JAGREDUCE_FLOAT64;
    case Rule::kPosition:
      return JAGREDUCE_INT64;
    case Rule::kFixed:
      break;
  }
  return rule.dtype;
}

}  // namespace jagreduce::codegen
