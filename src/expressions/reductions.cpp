// Builds the nodes that range over variables: reductions, the winners of min_by and max_by, and
// histograms.
#include <cmath>

#include "common/scalar.hpp"
#include "common/suggest.hpp"
#include "core/functions.hpp"
#include "expressions/operands.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::expressions {
namespace {

using Kind = Node::Kind;

void read_where(Operands& operands, Node& node) {
  const auto conditions = operands.named("where");
  if (conditions.size() > 1) wrong_type("where is given twice");
  if (!conditions.empty()) require_condition(*(node.where = conditions[0]), "where");
}

Dependencies variables_named_by_over(const Node& node, const std::string& function) {
  Dependencies named;
  for (const NodePointer& own : node.over) {
    const Dependencies& variables = subject_of(*own).variables;
    if (variables.size() != 1)
      wrong_type("over must name variables, which " + brief_text_of(*own) + " is not");
    const auto known = std::ranges::find(named, variables[0].variable, &Dependency::variable);
    (known != named.end() ? *known : named.emplace_back(variables[0])).members |=
        variables[0].members;
  }
  for (const auto& [variable, members] : named) {
    if (members != variable->variables[0].members)
      wrong_type(function + " ranges over whole tuples, so over must name all members of the " +
                 variable->name);
  }
  return named;
}

// Reads the `over` argument and fills `node.reduced`. Returns the variables that are not reduced.
Dependencies read_over(Operands& operands, Node& node, const std::string& function) {
  node.over = operands.named("over");
  Dependencies variables;
  node.for_each_child([&](const NodePointer& child) { merge(variables, child->variables); });
  if (node.kind == Kind::kHistogram)
    std::erase_if(variables, [](const Dependency& own) { return own.variable->is_row; });
  if (node.over.empty() && variables.size() > 1) {
    wrong_type(
        function + " depends on the variables " + names_of(variables) +
        ", so it needs over= to say which to reduce. Each call of each() makes a new variable, "
        "and two variables range over all their pairs. Columns that go together element by element "
        "must be fields of one variable");
  }
  for (const Dependency& own :
       node.over.empty() ? variables : variables_named_by_over(node, function))
    node.reduced.push_back(own.variable);
  std::erase_if(variables, [&](const Dependency& own) {
    return std::ranges::count(node.reduced, own.variable) > 0;
  });
  if (node.reduced.empty() && node.kind != Kind::kHistogram) {
    wrong_type(function + " has nothing to reduce, because " + brief_text_of(*node.operands[0]) +
               " has one value for each list; for a total over all lists, fill a histogram");
  }
  return variables;
}

// Finds the kernel as a call on columns does, and has the engine check its parameters.
std::unique_ptr<Fold> fold_for(const std::string& name, const Node& node, Operands& operands) {
  auto fold = std::make_unique<Fold>();
  const bool seeks_extreme = name.ends_with("min") || name.ends_with("max");
  const std::string nan = seeks_extreme ? operands.text("nan", "skip") : "skip";
  if (nan != "skip" && nan != "propagate")
    bad_argument("nan must be 'skip' or 'propagate', not " + in_quotes(nan));
  if (nan != "skip") fold->options += ", nan='propagate'";
  int dtype = node.operands[0]->dtype;
  detail::Function function = function_named(nullptr, name);
  std::vector<jagreduce_argument> arguments;
  if (!node.weights.empty()) {
    if (node.weights.size() > 1 || !(function = function.extension()).exists())
      wrong_type(name + (node.weights.size() > 1 ? " takes one weight for each value"
                                                 : " takes no weights"));
    dtype = promote(dtype, node.weights[0]->dtype);
    arguments.push_back({"weights", {nullptr, 0, dtype}, {}, {}, {}});
  }
  for (const jagreduce_slot& slot : parameters_of(function.example().info)) {
    const jagreduce_operand* given = operands.find(slot.name);
    if (given == nullptr) continue;
    arguments.push_back({slot.name, {}, given->number, {}, {}});
    fold->options += std::string(", ") + slot.name + "=" + to_string(given->number);
  }
  fold->has_initial = seeks_extreme && !arguments.empty();
  if (seeks_extreme && is_float(dtype) && nan == "skip" && !fold->has_initial)
    function = function_named(nullptr, "column_" + name);
  const bool has_dtype = (name == "sum" || name == "prod") && operands.find("dtype") != nullptr;
  fold->kernel = &function.kernel_for(dtype, has_dtype ? operands.dtype() : JAGREDUCE_NONE,
                                      nan == "skip" ? JAGREDUCE_NAN_SKIP : JAGREDUCE_NAN_PROPAGATE);
  if (has_dtype)
    fold->options += std::string(", dtype=") + facts(fold->kernel->info.result_dtype).name;

  const int64_t offset = 0;
  jagreduce_call of_no_lists{};
  of_no_lists.values = {nullptr, 0, dtype};
  of_no_lists.index = {&offset, 1, JAGREDUCE_INT64};
  of_no_lists.out = {nullptr, 0, fold->kernel->info.result_dtype};
  Job job{};
  Regions regions;
  check_call(*fold->kernel, of_no_lists, arguments, job, regions);
  fold->args = job.args;
  return fold;
}

NodePointer build_fold(Operands& operands, const std::string& name) {
  const bool is_winner = name == "least" || name == "greatest";
  const std::string shown = !is_winner ? name : name == "least" ? "min_by" : "max_by";
  Node node = node_with(is_winner ? Kind::kWinner : Kind::kReduction, JAGREDUCE_NONE,
                        operands.positional(1, is_winner ? kMostColumns : 1), shown);
  node.weights = operands.named("weights");
  read_where(operands, node);
  const Dependencies left = read_over(operands, node, shown);
  node.fold = fold_for(!is_winner ? name : name == "least" ? "argmin" : "argmax", node, operands);
  node.dtype = node.fold->kernel->info.result_dtype;
  return finished(std::move(node), left);
}

void read_edges(const jagreduce_input& edges, Axis& axis) {
  if (edges.dtype != JAGREDUCE_FLOAT64 || edges.data == nullptr || edges.length < 2 ||
      edges.length > kMostBins)
    bad_argument("edges must be from 2 to " + std::to_string(kMostBins) +
                 " numbers of type float64");
  const auto* first = static_cast<const double*>(edges.data);
  axis.edges.assign(first, first + edges.length);
  if (std::ranges::adjacent_find(axis.edges, [](double a, double b) { return !(a < b); }) !=
      axis.edges.end())
    bad_argument("the edges of bins must be strictly ascending, and not NaN");
  axis.count = static_cast<int>(edges.length - 1);
  axis.low = axis.edges.front();
  axis.high = axis.edges.back();
}

NodePointer build_bins(Operands& operands) {
  Node node = node_with(Kind::kBins, JAGREDUCE_INT32, operands.positional(1, 1));
  Axis& axis = *(node.axis = std::make_unique<Axis>());
  axis.includes_high = operands.integer("includes_high", 0) != 0;
  if (const jagreduce_operand* edges = operands.find("edges")) {
    read_edges(edges->array, axis);
    return finished(std::move(node));
  }
  const int64_t count = operands.integer("count", 0);
  if (count < 1 || count > kMostBins)
    bad_argument("the number of bins must be from 1 to " + std::to_string(kMostBins) + ", not " +
                 std::to_string(count));
  axis.count = static_cast<int>(count);
  axis.low = operands.real("low");
  axis.high = operands.real("high");
  if (!std::isfinite(axis.high - axis.low) || axis.high == axis.low)
    bad_argument("the range of bins must be two different, finite numbers, not " +
                 shortest(axis.low) + " and " + shortest(axis.high));
  return finished(std::move(node));
}

void check_rows_of_weights(const Node& node) {
  const auto is_row = [](const Dependency& own) { return own.variable->is_row; };
  node.for_each_child([&](const NodePointer& child) {
    const bool is_only_weight = node.weights.size() == 1 && child == node.weights[0] &&
                                child != node.where && std::ranges::count(node.over, child) == 0;
    if (std::ranges::count_if(child->variables, is_row) > (is_only_weight ? 1 : 0))
      wrong_type("a histogram takes rows only as its one weight, and from one column; " +
                 brief_text_of(*child) + " does not fit that");
  });
}

NodePointer build_histogram(Operands& operands) {
  Node node = node_with(Kind::kHistogram, JAGREDUCE_NONE, operands.positional(1, 3), "histogram");
  node.weights = operands.named("weights");
  read_where(operands, node);
  check_rows_of_weights(node);
  double bins = greater<double>(node.weights.size(), 1);
  for (const NodePointer& axis : node.operands) {
    if (axis->kind != Kind::kBins) wrong_type("the axes of a histogram must be made by 'bins'");
    bins *= axis->axis->count + 2;
  }
  if (bins > kMostBins)
    bad_argument("the histogram has over " + std::to_string(kMostBins) +
                 " bins, with its flow bins and weights");
  if (const Dependencies left = read_over(operands, node, "histogram"); !left.empty())
    wrong_type("a histogram ranges over all its variables, so over must also name " +
               names_of(left));
  return finished(std::move(node), {});
}

}  // namespace

NodePointer build_reduction(Operands& operands) {
  const std::string& name = operands.function();
  if (name == "bins") return build_bins(operands);
  if (name == "histogram") return build_histogram(operands);
  if (name == "least" || name == "greatest" ||
      std::ranges::count(language::kReductionsOfExpressions, name) > 0)
    return build_fold(operands, name);
  if (!function_if_any(nullptr, name).exists()) return nullptr;
  wrong_type(name + " does not take expressions; compute them first, and pass it the column");
}

}  // namespace jagreduce::detail::expressions
