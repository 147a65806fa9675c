#include "codegen/methods.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>

#include "codegen/reading.hpp"
#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

using detail::in_quotes;
using Rule = TypeRule::Kind;

// Appends a last pass that computes a formula for each value. The formula is the pass's `load`, and
// a missing value gets the pass's identity, which is 0.
void end_with_formula(const Formula& formula, const Definitions& definitions,
                      const TypeRule& result, Reduction& reduction) {
  Pass& pass = reduction.passes.emplace_back();
  pass.fields = {{"", {Rule::kResult}}};
  pass.definitions = definitions;
  pass.identity = {parse_formula("0", formula.place)};
  pass.load = {formula};
  pass.combine = {parse_formula("b", formula.place)};
  reduction.method = Method::kEach;
  reduction.outputs = {{"out", result, parse_formula("a", formula.place)}};
}

void refuse_other_keys(const Node& node, const std::string& key, std::vector<std::string> allowed) {
  allowed.insert(allowed.end(), {key, "name", "description", "listed", "values", "tuned"});
  for (const auto& entry : node.map()) {
    if (std::ranges::count(allowed, entry.key->text()) > 0) continue;
    throw SpecError(entry.key->place,
                    in_quotes(entry.key->text()) + " does not go with " + in_quotes(key));
  }
}

}  // namespace

void read_each(const Node& node, const Definitions& definitions, Reduction& reduction) {
  refuse_other_keys(
      node, "each",
      {"extends", "inputs", "parameters", "where", "define", "passes", "result", "derivative"});
  end_with_formula(read_formula(node.at("each")), definitions,
                   read_type_rule(node.at("result"), {"value", "wide", "inexact"}), reduction);
}

Reduction read_scan(const Node& node, const Reduction& heading,
                    const std::vector<Reduction>& reductions) {
  refuse_other_keys(node, "scan", {});
  const Node& named = node.at("scan");
  const auto base = std::ranges::find(reductions, read_name(named), &Reduction::name);
  const auto refuse = [&](const std::string& why) {
    throw SpecError(named.place, in_quotes(named.text()) + " cannot be scanned: " + why);
  };
  if (base == reductions.end() || base->method != Method::kReduce)
    refuse("no reduction in these specs has that name");
  if (base->passes.size() > 1) {
    refuse("its earlier passes would have to start again at every value; state it in one pass");
  }
  if (std::ssize(base->parameters) == detail::kMostParameters ||
      std::ranges::count(base->parameters, "exclusive", &Parameter::name) > 0 ||
      std::ranges::count(base->outputs, "exclusive", &Output::name) > 0 ||
      std::ranges::count(base->inputs, "exclusive") > 0) {
    refuse("a scan needs room for one more parameter, named exclusive");
  }
  Reduction scan = *base;
  scan.place = heading.place;
  scan.name = heading.name;
  scan.description = heading.description;
  scan.listed = heading.listed;
  scan.method = Method::kScan;
  scan.extends.clear();
  scan.seeks.clear();
  if (node.find("values") != nullptr) scan.value_dtypes = heading.value_dtypes;
  if (node.find("tuned") != nullptr) scan.tuned_dtypes = heading.tuned_dtypes;
  // The symbol starts with an underscore, so it cannot collide with a name in the spec.
  scan.parameters.push_back({"exclusive",
                             "_exclusive",
                             {Rule::kFixed, JAGREDUCE_BOOL},
                             parse_formula("false", named.place)});
  scan.parameters.back().description = "Whether each result leaves out its own value.";
  return scan;
}

void read_algorithm(const Node& node, Reduction& reduction) {
  refuse_other_keys(node, "algorithm", {"result", "nan", "parameters", "outputs", "empty_is_null"});
  reduction.method = static_cast<Method>(
      static_cast<size_t>(Method::kBroadcast) +
      node.at("algorithm")
          .choice({"broadcast", "sort", "argsort", "top_k", "quantile", "unique"}, "algorithm"));
  Declared declared;
  read_arguments(node, declared, reduction);
  if (reduction.method == Method::kTopK)
    reduction.parameters.at(0).flags = JAGREDUCE_COUNTS_RESULTS;
  if (reduction.method == Method::kQuantile && !reduction.parameters.empty())
    reduction.parameters[0].flags = JAGREDUCE_MAY_BE_SEVERAL;
  reduction.nan_rules = {"skip"};
  if (const Node* rules = node.find("nan"))
    reduction.nan_rules = {read_name(*rules->list().at(0)), read_name(*rules->list().at(1))};
  const std::vector<std::string> rules{"value", "position"};
  reduction.outputs = {{"out", read_type_rule(node.at("result"), rules), {}}};
  if (const Node* outputs = node.find("outputs")) {
    for (const auto& [key, type] : outputs->map())
      reduction.outputs.push_back({read_name(*key), read_type_rule(*type, rules), {}, false});
  }
  if (const Node* flag = node.find("empty_is_null"); flag != nullptr && flag->flag())
    reduction.null_if = parse_formula("count == 0", flag->place);
}

Reduction presence_of(const Reduction& reduction) {
  Reduction presence = reduction;
  presence.name += "_Present";
  presence.description = "Which values take part in " + reduction.name + ".";
  presence.listed = false;
  presence.extends.clear();
  presence.null_if.reset();
  presence.other_results.clear();
  presence.tuned_dtypes.clear();
  presence.passes.clear();
  end_with_formula(parse_formula("true", reduction.place), reduction.passes.front().definitions,
                   {Rule::kFixed, JAGREDUCE_BOOL}, presence);
  return presence;
}

std::vector<Reduction> read_derivative(const Node& node, const Reduction& reduction,
                                       Declared declared) {
  node.allow_only({"define", "passes", "by"});
  if (!reduction.own_dtypes.empty())
    throw SpecError(node.place, "a derivative needs all inputs to have the values' type");
  Reduction shared = reduction;
  shared.listed = false;
  shared.extends.clear();
  shared.seeks.clear();
  shared.null_if.reset();
  shared.other_results.clear();
  shared.passes.clear();
  for (auto* dtypes : {&shared.value_dtypes, &shared.tuned_dtypes})
    std::erase_if(*dtypes, [](int dtype) { return !detail::is_float(dtype); });
  if (shared.value_dtypes.empty() || reduction.outputs[0].type.kind == Rule::kPosition)
    throw SpecError(node.place, "a derivative needs float values, and a result that is a number");
  // The derivative also takes `gradient` and `output`, which have the shape of the result.
  for (const char* name : {"gradient", "output"}) {
    if (!declared.reserve(name))
      throw SpecError(node.place, "a derivative needs the name " + in_quotes(name) + " for itself");
    if (reduction.method == Method::kEach) {
      shared.inputs.emplace_back(name);
    } else {
      shared.parameters.push_back({name, name, {Rule::kValue}, std::nullopt, true});
    }
  }
  check_count(node, shared.inputs.size(), detail::kMostInputs, "inputs, with gradient and output");
  check_count(node, shared.parameters.size(), detail::kMostParameters,
              "parameters, with gradient and output");
  // The derivative inherits the reduction's definitions. Unused ones are harmless, because a
  // definition is typed only where it is used.
  Definitions definitions = reduction.passes.back().definitions;
  read_earlier_passes(node, declared, definitions, shared);

  const Node& formulas = node.at("by");
  formulas.allow_only(reduction.inputs);
  std::vector<Reduction> gradients;
  for (const std::string& input : reduction.inputs) {
    Reduction& gradient = gradients.emplace_back(shared);
    gradient.name = reduction.name + "_gradient_" + input;
    gradient.description = "The gradient of " + reduction.name + " by " + input + ".";
    end_with_formula(read_formula(formulas.at(input)), definitions, {Rule::kValue}, gradient);
  }
  return gradients;
}

}  // namespace jagreduce::codegen
