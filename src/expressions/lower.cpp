#include "expressions/lower.hpp"

#include <unordered_map>

#include "core/failure.hpp"
#include "expressions/conditions.hpp"
#include "expressions/lower_calls.hpp"

namespace jagreduce::detail::expressions {
namespace {

using Kind = Term::Kind;
using Syntax = Node::Kind;

// A node as terms: its value, and the conditions under which the value is present.
struct Lowered {
  const Term* value;
  Conditions present{};
};

struct Variable {
  const Term* term;
  Conditions listed{};  // The variable's list is missing where any of these is false.
};

// The entries that a reduction or a histogram ranges over.
struct Range {
  const Term* product;
  Conditions inner;  // An entry is left out where any of these is false.
  Conditions outer;  // The whole result is missing where any of these is false.
};

class Lowering {
 public:
  Lowering(TermBuilder& terms, const OpenInput& open) : terms_(terms), open_(open) {}

  Result result(const Node& node) {
    if (node.kind == Syntax::kHistogram) return histogram(node);
    const Lowered& own = lowered(node);
    std::vector<const Node*> variables;
    for (const Dependency& dependency : node.variables) variables.push_back(dependency.variable);
    const Range range = range_over(variables, own.present);
    return {&node, range.product, range.outer.terms(), range.inner.terms(), {own.value}};
  }

 private:
  const Lowered& lowered(const Node& node) {
    if (const auto known = lowered_.find(&node); known != lowered_.end()) return known->second;
    if (lowered_.size() > kMostNodes)
      bad_argument("the expressions have over " + std::to_string(kMostNodes) +
                   " nodes; compute fewer at a time");
    Lowered own = lower(node);
    return lowered_[&node] = std::move(own);
  }

  const Variable& variable(const Node& node) {
    lowered(node);
    return variables_.at(&node);
  }

  // Wraps `term` in a Condition that depends on the variables of `node`.
  Condition condition_of(const Node& node, const Term* term) {
    Condition condition{term};
    for (const Dependency& own : node.variables)
      insert(condition.variables, {variable(*own.variable).term});
    return condition;
  }

  const Term* all_of(const Conditions& conditions) { return terms_.all_of(conditions.terms()); }

  // Lowers an operand and returns its value, converted to `dtype` unless that is JAGREDUCE_NONE.
  // Adds the operand's conditions to `present`.
  const Term* operand(const NodePointer& node, int dtype, Conditions& present) {
    if (dtype == JAGREDUCE_NONE) dtype = node->dtype;
    if (node->is_weak && dtype != JAGREDUCE_BOOL) return terms_.number(dtype, node->number);
    const Lowered& own = lowered(*node);
    present.add(own.present);
    return terms_.cast(own.value, dtype);
  }

  Lowered lower(const Node& node) {
    switch (node.kind) {
      case Syntax::kNumber:
        return {terms_.number(node.dtype, node.number)};
      case Syntax::kEach:
      case Syntax::kField:
      case Syntax::kPerList:
        return input(node);
      case Syntax::kCall:
        return node.name == "where" ? choice(node) : call(node);
      case Syntax::kCast:
      case Syntax::kLabel:
      case Syntax::kCut:
      case Syntax::kBeside:
        return restricted(node);
      case Syntax::kFillNone:
        return filled(node);
      case Syntax::kIsNone:
        return {terms_.negated(all_of(lowered(*node.operands[0]).present))};
      case Syntax::kConcatenation:
        return concatenation(node);
      case Syntax::kJoined:
        return joined(node);
      case Syntax::kCombinations:
        return combinations(node);
      case Syntax::kMember:
        return member(node);
      case Syntax::kElement:
        return element(node);
      case Syntax::kReduction:
      case Syntax::kWinner:
        return reduction(node);
      case Syntax::kChosen:
        return chosen(node);
      default:
        throw Failure(JAGREDUCE_WRONG_TYPE, "bins are computed only as the axis of a histogram");
    }
  }

  Lowered input(const Node& node) {
    Lowered own{};
    Terms of_variable;
    if (node.kind == Syntax::kField) {
      own.present = lowered(*node.operands[0]).present;
      of_variable = {variable(*node.operands[0]).term};
    }
    const InputFacts column = open_(node);
    if (node.kind == Syntax::kEach) {
      Variable& made =
          variables_[&node] = {terms_.make(Kind::kEach, JAGREDUCE_INT32, {}, column.number)};
      if (column.has_null_lists)
        made.listed.add(Condition{terms_.make(Kind::kIsListed, JAGREDUCE_BOOL, {}, column.number)});
      of_variable = {made.term};
      own.value = terms_.cast(made.term, JAGREDUCE_INT64);
    } else {
      own.value = terms_.make(Kind::kColumn, node.dtype, of_variable, column.number);
    }
    if (column.has_null_values)
      own.present.add(Condition{
          terms_.make(Kind::kColumn, JAGREDUCE_BOOL, of_variable, column.number, "present"),
          of_variable});
    return own;
  }

  Lowered call(const Node& node) {
    Lowered own{};
    Terms values;
    for (const NodePointer& given : node.operands)
      values.push_back(operand(given, node.operand_dtype, own.present));
    own.value = lower_call(node, values, terms_);
    return own;
  }

  // Lowers where(test, yes, no). The result is missing if `test` is missing, or if the branch that
  // `test` chooses is missing. So each condition of a branch only has to hold if that branch is
  // chosen: the result gets "condition OR the other branch is chosen".
  Lowered choice(const Node& node) {
    Lowered own{};
    Conditions of_yes;
    Conditions of_no;
    const Term* test = operand(node.operands[0], JAGREDUCE_BOOL, own.present);
    own.value = terms_.call("?:", {test, operand(node.operands[1], node.dtype, of_yes),
                                   operand(node.operands[2], node.dtype, of_no)});
    // A condition of both branches has to hold whichever is chosen, so it is kept as it is.
    for (const Condition& condition : of_yes) {
      if (of_no.has(condition)) own.present.add(condition);
    }
    of_yes = of_yes.joined_without(own.present, terms_);
    of_no = of_no.joined_without(own.present, terms_);
    const Condition takes_yes = condition_of(*node.operands[0], test);
    const Condition takes_no{terms_.negated(test), takes_yes.variables};
    for (const Condition& yes : of_yes) own.present.add(yes.or_else(takes_no, terms_));
    for (const Condition& no : of_no) own.present.add(no.or_else(takes_yes, terms_));
    // The conditions above all depend on the test's variables, so a reduction over those variables
    // only skips the entries where they fail. But in sum(where(muon.pt > 5, a, b), over=muon), a
    // jet whose a and b are both missing must give a missing sum, and not 0. That takes the
    // condition "a or b is present", which does not depend on `muon`.
    for (const Condition& yes : of_yes) {
      for (const Condition& no : of_no) {
        const Condition either = yes.or_else(no, terms_);
        if (!either.depends_on_all(takes_yes.variables)) own.present.add(either);
      }
    }
    return own;
  }

  // Lowers a node whose value is its first operand's. kCut and kBeside also inherit the conditions
  // of the second operand, and kCut adds that operand's value as a condition.
  Lowered restricted(const Node& node) {
    Lowered own{};
    own.value = operand(node.operands[0], node.dtype, own.present);
    if (node.kind != Syntax::kCut && node.kind != Syntax::kBeside) return own;
    const Term* second = operand(node.operands[1], JAGREDUCE_NONE, own.present);
    if (node.kind == Syntax::kCut) own.present.add(condition_of(*node.operands[1], second));
    return own;
  }

  Lowered filled(const Node& node) {
    Conditions present[2];
    const Term* value = operand(node.operands[0], node.dtype, present[0]);
    const Term* replacement = operand(node.operands[1], node.dtype, present[1]);
    if (present[0].empty()) return {value};
    const Term* is_present = all_of(present[0]);
    Lowered own{terms_.call("?:", {is_present, value, replacement})};
    if (!present[1].empty())
      own.present.add(condition_of(node, terms_.call("|", {is_present, all_of(present[1])})));
    return own;
  }

  Range range_over(std::span<const Node* const> nodes, const Conditions& conditions) {
    Terms variables;
    Range range{};
    for (const Node* node : nodes) {
      variables.push_back(variable(*node).term);
      range.outer.add(variable(*node).listed);
    }
    for (const Condition& own : conditions)
      (own.depends_on(variables) ? range.inner : range.outer).add(own);
    range.product = terms_.product(variables);
    return range;
  }

  // Returns the range of the elements at which `node` is present. The node must depend on exactly
  // one variable.
  Range elements_of(const Node& node) {
    return range_over({&node.variables[0].variable, 1}, lowered(node).present);
  }

  // Returns the range of a reduction or histogram, including its `where` and `over`. `conditions`
  // are those of its other operands.
  Range range_of(const Node& node, Conditions conditions) {
    for (const NodePointer& own : node.over) conditions.add(lowered(*own).present);
    const Term* where = node.where ? operand(node.where, JAGREDUCE_BOOL, conditions) : nullptr;
    Range range = range_over(node.reduced, conditions);
    if (where != nullptr) range.inner.add(Condition{where});
    return range;
  }

  // Lowers `node`, which is `value` at one entry of `range`, such as the winner of min_by.
  // take(term) returns a term's value at that entry. The range's own conditions are known to hold
  // there, so they are dropped.
  template <class Take>
  Lowered taken(const Node& node, const Node& value, const Range& range, Take take) {
    const Lowered& whole = lowered(value);
    Lowered own{take(whole.value)};
    for (const Condition& condition : whole.present) {
      if (range.inner.has(condition) || range.outer.has(condition)) continue;
      own.present.add(condition.depends_on(range.product->operands)
                          ? condition_of(node, take(condition.term))
                          : condition);
    }
    return own;
  }

  // A part whose list is missing adds no elements. The concatenated list is missing only if the
  // lists of all parts are.
  Lowered concatenation(const Node& node) {
    Terms operands;
    Terms missing;
    for (const NodePointer& part : node.operands) {
      Range range = elements_of(*part);
      if (!range.outer.empty()) missing.push_back(terms_.negated(all_of(range.outer)));
      const Term* own = range.product->operands[0];
      for (const Condition& condition : range.outer) {
        // Skip the test that the part's own list is not null: a null list has no elements anyway.
        if (condition.term->kind != Kind::kIsListed || condition.term->index != own->index ||
            own->kind != Kind::kEach)
          range.inner.add(condition);
      }
      operands.insert(operands.end(), {own, all_of(range.inner)});
    }
    Variable& made = variables_[&node] = {terms_.make(Kind::kConcatenation, JAGREDUCE_INT32,
                                                      operands, 0, std::to_string(node.serial))};
    if (missing.size() == node.operands.size())
      made.listed.add(Condition{terms_.negated(terms_.all_of(missing))});
    return {terms_.cast(made.term, JAGREDUCE_INT64)};
  }

  Lowered joined(const Node& node) {
    const Node& parts = *node.operands[0];
    Terms values{variable(parts).term};
    Terms masks = values;
    bool has_nulls = false;
    for (size_t k = 1; k < node.operands.size(); ++k) {
      const Lowered part =
          taken(node, *node.operands[k], elements_of(*parts.operands[k - 1]), std::identity());
      values.push_back(terms_.cast(part.value, node.dtype));
      masks.push_back(all_of(part.present));
      has_nulls |= !part.present.empty();
    }
    Lowered own{terms_.make(Kind::kJoined, node.dtype, values)};
    if (has_nulls)
      own.present.add(condition_of(node, terms_.make(Kind::kJoined, JAGREDUCE_BOOL, masks)));
    return own;
  }

  Lowered combinations(const Node& node) {
    const Range range = elements_of(*node.operands[0]);
    const Terms operands{range.product->operands[0], all_of(range.inner)};
    variables_[&node] = {terms_.make(Kind::kCombinations, JAGREDUCE_NONE, operands, node.index,
                                     std::to_string(node.serial)),
                         range.outer};
    return {terms_.integer(JAGREDUCE_INT64, 0)};
  }

  Lowered member(const Node& node) {
    const Node& tuples = *node.operands[0];
    const Term* own = variable(tuples).term;
    return taken(node, *node.operands[1], elements_of(*tuples.operands[0]),
                 [&](const Term* value) { return terms_.member(own, node.index, value); });
  }

  Lowered element(const Node& node) {
    const Range range = elements_of(*node.operands[0]);
    const Term* own = range.product->operands[0];
    const Term* mask = all_of(range.inner);
    Conditions present = range.outer;
    const Term* nth =
        terms_.cast(operand(node.operands[1], JAGREDUCE_NONE, present), JAGREDUCE_INT64);
    // As an unsigned number, a negative position is past the end too.
    const Term* count = terms_.cast(terms_.count(range.product, mask), JAGREDUCE_UINT64);
    present.add(condition_of(node, terms_.call("<", {terms_.cast(nth, JAGREDUCE_UINT64), count})));
    const Term* position =
        range.inner.empty()
            ? nth
            : terms_.cast(terms_.make(Kind::kNthKept, JAGREDUCE_INT32, {own, mask, nth}),
                          JAGREDUCE_INT64);
    Lowered found = taken(node, *node.operands[2], range,
                          [&](const Term* value) { return terms_.at(value, own, position); });
    found.present.add(present);
    return found;
  }

  // Returns cheap conditions that must hold if the range has any entry: a list has k-tuples only if
  // it has at least k elements. The planner uses them to drop lists before it enumerates their
  // tuples.
  Terms needed_for_entries(const Range& range) {
    Terms conditions;
    for (const Term* own : range.product->operands) {
      if (own->kind != Kind::kCombinations) continue;
      const Term* elements = terms_.count(terms_.product({own->operands[0]}), own->operands[1]);
      conditions.push_back(
          terms_.call("<=", {terms_.integer(JAGREDUCE_INT64, own->index), elements}));
    }
    return conditions;
  }

  // Rewrites count, count_nonzero, any, all and a sum of bools as a count of the entries that pass
  // one conjunction. The planner then has to evaluate each condition only where the others hold.
  // Returns null for any other reduction.
  const Term* counted(const Node& node, const Term* value, const Range& range) {
    const std::string& name = node.name;
    const bool sums_conditions =
        name == "sum" && value->type.dtype == JAGREDUCE_BOOL && node.weights.empty();
    if (name != "count" && name != "count_nonzero" && name != "any" && name != "all" &&
        !sums_conditions)
      return nullptr;
    Conditions all = range.inner;
    if (name != "count") value = terms_.cast(value, JAGREDUCE_BOOL);
    if (name != "count") all.add(Condition{name == "all" ? terms_.negated(value) : value});
    const Term* count = terms_.count(range.product, all_of(all));
    if (node.dtype != JAGREDUCE_BOOL) return terms_.cast(count, node.dtype);
    Terms has_some = needed_for_entries(range);
    has_some.push_back(terms_.call("<", {terms_.integer(JAGREDUCE_INT64, 0), count}));
    return name == "any" ? terms_.all_of(has_some) : terms_.negated(terms_.all_of(has_some));
  }

  Lowered reduction(const Node& node) {
    Conditions conditions;
    Terms inputs{operand(node.operands[0], JAGREDUCE_NONE, conditions)};
    for (const NodePointer& own : node.operands) conditions.add(lowered(*own).present);
    for (const NodePointer& own : node.weights)
      inputs.push_back(operand(own, JAGREDUCE_NONE, conditions));
    const Range& range = ranges_[&node] = range_of(node, conditions);
    if (const Term* value = counted(node, inputs[0], range)) return {value, range.outer};
    Lowered own{terms_.reduction(*node.fold, range.product, all_of(range.inner), inputs),
                range.outer};
    const jagreduce_kernel_info& info = node.fold->kernel->info;
    if ((info.flags & JAGREDUCE_EMPTY_IS_NULL) == 0 || node.fold->has_initial) return own;
    Terms needed = needed_for_entries(range);
    needed.push_back(terms_.negated(terms_.output(own.value, kNullMask)));
    // When NaNs are skipped, the winning key is NaN only if all keys are. Then there is no winner.
    if (node.kind == Syntax::kWinner && is_float(info.values_dtype) &&
        info.nan == JAGREDUCE_NAN_SKIP)
      needed.push_back(terms_.negated(terms_.call("isnan", {terms_.output(own.value, 1)})));
    for (const Term* condition : needed) own.present.add(condition_of(node, condition));
    return own;
  }

  // Lowers the value at the winner of min_by or max_by. The winner is a flat position in the
  // product of the variables. For variables (a, b), a is at position / length(b), and b is at
  // position % length(b).
  Lowered chosen(const Node& node) {
    const Lowered& winner = lowered(*node.operands[0]);
    const Range& range = ranges_.at(node.operands[0].get());
    const Terms& variables = range.product->operands;
    Terms positions(variables.size(), winner.value);
    for (size_t k = variables.size() - 1; k > 0; --k) {
      const Term* length = terms_.count(terms_.product({variables[k]}), terms_.truth(true));
      positions[k - 1] = terms_.call("//", {positions[k], length});
      positions[k] = terms_.call("%", {positions[k], length});
    }
    Lowered own = taken(node, *node.operands[1], range, [&](const Term* value) {
      for (size_t k = 0; k < variables.size(); ++k)
        value = terms_.at(value, variables[k], positions[k]);
      return value;
    });
    own.present.add(winner.present);
    return own;
  }

  Result histogram(const Node& node) {
    Result own{&node, nullptr, {}, {}, {}};
    Conditions conditions;
    const auto as_float = [&](const NodePointer& value, Conditions& present) {
      return operand(value,
                     value->dtype == JAGREDUCE_FLOAT32 ? JAGREDUCE_FLOAT32 : JAGREDUCE_FLOAT64,
                     present);
    };
    for (const NodePointer& axis : node.operands)
      own.values.push_back(as_float(axis->operands[0], conditions));
    for (const NodePointer& weight : node.weights) {
      for (const auto& [row, members] : weight->variables) {
        if (!row->is_row) continue;
        own.row_variable = variable(*row).term;
        conditions.add(variable(*row).listed);
      }
      // A missing weight drops the entry if it is the only weight. With several weights or a row of
      // them, it becomes 0, so that the other weights still count.
      const bool is_alone = node.weights.size() == 1 && own.row_variable == nullptr;
      Conditions present;
      const Term* value = as_float(weight, is_alone ? conditions : present);
      own.weights.push_back(
          present.empty()
              ? value
              : terms_.call("?:", {all_of(present), value, terms_.integer(value->type.dtype, 0)}));
    }
    Range range = range_of(node, conditions);
    own.product = range.product;
    range.inner.add(range.outer);
    for (const Term* condition : range.inner.terms())
      (terms_.variables(condition).empty() ? own.listed : own.present).push_back(condition);
    return own;
  }

  TermBuilder& terms_;
  const OpenInput& open_;
  std::unordered_map<const Node*, Lowered> lowered_;
  std::unordered_map<const Node*, Variable> variables_;
  std::unordered_map<const Node*, Range> ranges_;
};

}  // namespace

std::vector<Result> lower(std::span<const Node* const> nodes, TermBuilder& terms,
                          const OpenInput& open) {
  Lowering lowering(terms, open);
  std::vector<Result> results;
  results.reserve(nodes.size());
  for (const Node* node : nodes) results.push_back(lowering.result(*node));
  return results;
}

}  // namespace jagreduce::detail::expressions
