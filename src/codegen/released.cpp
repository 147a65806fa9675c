#include "codegen/released.hpp"

#include <algorithm>
#include <set>

#include "codegen/reading.hpp"
#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

constexpr TypeRule kFloat64{TypeRule::Kind::kFixed, JAGREDUCE_FLOAT64};

template <class Visit>
void for_each_formula(Pass& pass, Visit visit) {
  for (Step* step : {&pass.identity, &pass.load, &pass.combine, &pass.step}) {
    for (Formula& formula : *step) visit(formula);
  }
  for (auto& given : pass.gives) visit(given.second);
}

void add_names(const Expression& expression, const Definitions& definitions,
               std::set<std::string>& names) {
  for (const Expression& operand : expression.operands) add_names(operand, definitions, names);
  if (expression.kind != Expression::Kind::kName || !names.insert(expression.text).second) return;
  if (const auto found = definitions.find(expression.text); found != definitions.end()) {
    add_names(found->second.expression, definitions, names);
  }
}

// The names that a reduction's steps use, directly or through definitions.
std::set<std::string> names_in(Reduction& reduction) {
  std::set<std::string> all;
  for (Pass& pass : reduction.passes) {
    std::set<std::string> names;
    const auto add = [&](const Formula& f) { add_names(f.expression, pass.definitions, names); };
    for_each_formula(pass, add);
    if (&pass == &reduction.passes.back()) {
      for (const Output& output : reduction.outputs) add(output.finish);
    }
    all.merge(names);
  }
  return all;
}

void replace(Expression& expression, const std::string& name, const Expression& replacement) {
  if (expression.kind == Expression::Kind::kName && expression.text == name) {
    expression = replacement;
    return;
  }
  for (Expression& operand : expression.operands) replace(operand, name, replacement);
}

// Parses `outer`, and substitutes `inner` for the name "it" in it.
Expression around(std::string_view outer, const Formula& inner) {
  Expression expression = parse_formula(outer, inner.place).expression;
  replace(expression, "it", inner.expression);
  return expression;
}

// Turns the reduction named by `centre_from` into a first pass that gives the centre. That pass
// always skips NaN, and keeps its own default for `initial`.
Pass first_pass_of(const Reduction& source, const Node& source_node, bool takes_initial) {
  Pass pass = source.passes.back();
  const Formula& finish = source.outputs[0].finish;
  pass.gives = {{"centre", {around("float64(it)", finish), finish.place}}};
  const auto rewrite = [&](Formula& formula) {
    replace(formula.expression, "propagate", around("isnan(0)", formula));
    if (const Node* initial = source_node.find("initial")) {
      const char* text = takes_initial ? "given(initial) ? initial : value(it)" : "value(it)";
      replace(formula.expression, "initial", around(text, read_formula(*initial)));
    }
  };
  for_each_formula(pass, rewrite);
  for (auto& definition : pass.definitions) rewrite(definition.second);
  return pass;
}

bool gives_float64(const Reduction& reduction, int dtype, bool in_every_kernel) {
  std::set<int> results{resolve(reduction.outputs[0].type, dtype)};
  for (const TypeRule& rule : reduction.other_results) results.insert(resolve(rule, dtype));
  results.erase(JAGREDUCE_NONE);
  return std::ranges::count(reduction.value_dtypes, dtype) > 0 &&
         results.contains(JAGREDUCE_FLOAT64) && (!in_every_kernel || results.size() == 1);
}

void add_centre_pass(size_t k, const std::vector<const Node*>& nodes,
                     std::vector<Reduction>& reductions) {
  Reduction& reduction = reductions[k];
  const std::string& name = read_name(nodes[k]->at("centre_from"));
  const auto source = std::ranges::find(reductions, name, &Reduction::name);
  const Node* source_node =
      source == reductions.end() ? nullptr : nodes[source - reductions.begin()];
  for (const int dtype : reduction.value_dtypes) {
    if (source_node != nullptr && source_node->find("centre_from") == nullptr &&
        !names_in(*source).contains("centre") && gives_float64(*source, dtype, false) &&
        gives_float64(reduction, dtype, true)) {
      continue;
    }
    throw SpecError(reduction.place,
                    "centre_from needs float64 results from both this reduction and " +
                        detail::in_quotes(name) +
                        ", which must take the same values and no centre itself");
  }
  const bool takes_initial = nodes[k]->find("initial") && names_in(reduction).contains("initial");
  reduction.passes.insert(reduction.passes.begin(),
                          first_pass_of(*source, *source_node, takes_initial));
}

void declare_parameters(const Node& node, Reduction& reduction) {
  const std::set<std::string> names = names_in(reduction);
  auto& parameters = reduction.parameters;
  if (const Node* initial = node.find("initial"); initial != nullptr && names.contains("initial")) {
    parameters.push_back({"initial",
                          "initial",
                          {},
                          read_formula(*initial),
                          false,
                          reduction.listed ? uint32_t{JAGREDUCE_REFUSES_NAN} : 0});
    if (reduction.null_if) {
      reduction.null_if->expression = around("it && !given(initial)", *reduction.null_if);
    }
  }
  if (names.contains("power")) {
    parameters.push_back({"power", "power", {TypeRule::Kind::kFixed, JAGREDUCE_INT64}});
  }
  if (names.contains("centre") && node.find("centre_from") == nullptr) {
    parameters.push_back({"centres", "centre", kFloat64, std::nullopt, true});
  }
  if (names.contains("ddof")) {
    parameters.push_back({"ddof", "ddof", kFloat64, parse_formula("0", node.place), false,
                          JAGREDUCE_REFUSES_NAN | JAGREDUCE_REFUSES_INFINITY});
  }
}

}  // namespace

const std::vector<std::string>& format_1_keys() {
  static const std::vector<std::string> kKeys{"initial", "second", "centre_from"};
  return kKeys;
}

void migrate_format_1(const std::vector<const Node*>& nodes, std::vector<Reduction>& reductions) {
  for (size_t k = 0; k < nodes.size(); ++k) {
    if (nodes[k] == nullptr) continue;
    for (const char* name : {"initial", "power", "ddof", "centre"}) {
      const Definitions& definitions = reductions[k].passes.back().definitions;
      if (!definitions.contains(name)) continue;
      throw SpecError(definitions.at(name).place,
                      detail::in_quotes(name) + " already has a meaning; rename it");
    }
    if (const Node* second = nodes[k]->find("second")) {
      Output& output = reductions[k].outputs.emplace_back(read_output("second", *second));
      if (!output.always) output.name = "values";
    }
  }
  for (size_t k = 0; k < nodes.size(); ++k) {
    if (nodes[k] == nullptr) continue;
    if (nodes[k]->find("centre_from") != nullptr) add_centre_pass(k, nodes, reductions);
    declare_parameters(*nodes[k], reductions[k]);
  }
}

uint32_t released_flags(const Reduction& reduction) {
  static const std::map<std::string, uint32_t> kByName{{"initial", JAGREDUCE_TAKES_INITIAL},
                                                       {"power", JAGREDUCE_TAKES_POWER},
                                                       {"ddof", JAGREDUCE_TAKES_DDOF},
                                                       {"centres", JAGREDUCE_TAKES_CENTRES}};
  uint32_t flags = reduction.null_if ? JAGREDUCE_EMPTY_IS_NULL : 0;
  for (const Parameter& parameter : reduction.parameters) {
    if (kByName.contains(parameter.name)) flags |= kByName.at(parameter.name);
  }
  if (reduction.outputs.size() > 1 && reduction.outputs[1].always) flags |= JAGREDUCE_GIVES_PAIR;
  return flags;
}

}  // namespace jagreduce::codegen
