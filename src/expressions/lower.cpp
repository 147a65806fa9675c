#include "expressions/lower.hpp"

#include <unordered_map>

#include "core/failure.hpp"
#include "expressions/lower_calls.hpp"

namespace jagreduce::detail::expressions {
namespace {

using Kind = Term::Kind;
using Syntax = Node::Kind;

// A value is present where all its conditions hold. They are kept apart, because a reduction treats
// those that depend on its variables differently from the others.
struct Lowered {
  const Term* value;
  Terms present{};
};

struct Variable {
  const Term* term;
  Terms listed{};  // Where one of these is false, the variable's list is missing.
};

// The entries that a reduction or a histogram ranges over.
struct Range {
  const Term* product;
  Terms inner;  // These conditions leave entries out.
  Terms outer;  // These conditions make the result missing.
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
    return {&node, range.product, range.outer, range.inner, {own.value}};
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

  // The operand's value as `dtype`. Its conditions are added to `present`.
  const Term* operand(const NodePointer& node, int dtype, Terms& present) {
    if (dtype == JAGREDUCE_NONE) dtype = node->dtype;
    if (node->is_weak && dtype != JAGREDUCE_BOOL) return terms_.number(dtype, node->number);
    const Lowered& own = lowered(*node);
    insert(present, own.present);
    return terms_.cast(own.value, dtype);
  }

  Lowered lower(const Node& node) {
    const auto& operands = node.operands;
    Lowered own{};
    switch (node.kind) {
      case Syntax::kNumber:
        return {terms_.number(node.dtype, node.number)};
      case Syntax::kEach:
      case Syntax::kField:
      case Syntax::kPerList:
        return input(node);
      case Syntax::kCall:
        return call(node);
      case Syntax::kCut:
        own = lowered(*operands[0]);
        insert(own.present, {operand(operands[1], JAGREDUCE_BOOL, own.present)});
        return own;
      case Syntax::kBeside:
        own = lowered(*operands[0]);
        insert(own.present, lowered(*operands[1]).present);
        return own;
      case Syntax::kFillNone:
        return filled(node);
      case Syntax::kIsNone:
        return {terms_.negated(terms_.all_of(lowered(*operands[0]).present))};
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
      case Syntax::kCast:
      case Syntax::kLabel:
        own.value = operand(operands[0], node.dtype, own.present);
        return own;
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
        made.listed = {terms_.make(Kind::kIsListed, JAGREDUCE_BOOL, {}, column.number)};
      of_variable = {made.term};
      own.value = terms_.cast(made.term, JAGREDUCE_INT64);
    } else {
      own.value = terms_.make(Kind::kColumn, node.dtype, of_variable, column.number);
    }
    if (column.has_null_values)
      insert(own.present,
             {terms_.make(Kind::kColumn, JAGREDUCE_BOOL, of_variable, column.number, "present")});
    return own;
  }

  Lowered call(const Node& node) {
    Lowered own{};
    Terms values;
    for (const NodePointer& given : node.operands) {
      const bool is_condition = node.name == "where" && values.empty();
      values.push_back(
          operand(given, is_condition ? JAGREDUCE_BOOL : node.operand_dtype, own.present));
    }
    own.value = lower_call(node, values, terms_);
    return own;
  }

  Lowered filled(const Node& node) {
    Terms present[2];
    const Term* value = operand(node.operands[0], node.dtype, present[0]);
    const Term* replacement = operand(node.operands[1], node.dtype, present[1]);
    if (present[0].empty()) return {value};
    const Term* is_present = terms_.all_of(present[0]);
    Lowered own{terms_.call("?:", {is_present, value, replacement})};
    if (!present[1].empty())
      own.present = {terms_.call("|", {is_present, terms_.all_of(present[1])})};
    return own;
  }

  Range range_over(std::span<const Node* const> nodes, const Terms& conditions) {
    Terms variables;
    Range range{};
    for (const Node* node : nodes) {
      variables.push_back(variable(*node).term);
      insert(range.outer, variable(*node).listed);
    }
    for (const Term* condition : conditions) {
      const auto is_ranged = [&](const Term* own) { return contains(variables, own); };
      insert(
          std::ranges::any_of(terms_.variables(condition), is_ranged) ? range.inner : range.outer,
          {condition});
    }
    range.product = terms_.product(variables);
    return range;
  }

  // The present elements of an expression that depends on one variable.
  Range elements_of(const Node& node) {
    return range_over({&node.variables[0].variable, 1}, lowered(node).present);
  }

  // The range of a node that has `where` and `over`, given the conditions of its other operands.
  Range range_of(const Node& node, Terms conditions) {
    for (const NodePointer& own : node.over) insert(conditions, lowered(*own).present);
    const Term* where = node.where ? operand(node.where, JAGREDUCE_BOOL, conditions) : nullptr;
    Range range = range_over(node.reduced, conditions);
    if (where != nullptr) insert(range.inner, {where});
    return range;
  }

  // `value` with `change` applied to it and to its conditions, except those that are known to hold.
  template <class Change>
  Lowered mapped(const Lowered& value, const Range& known, Change change) {
    Lowered own{change(value.value)};
    for (const Term* condition : value.present) {
      if (!contains(known.inner, condition) && !contains(known.outer, condition))
        insert(own.present, {change(condition)});
    }
    return own;
  }

  // A part whose list is missing adds no elements. The joined list is missing if all parts' lists
  // are.
  Lowered concatenation(const Node& node) {
    Terms operands;
    Terms all_missing;
    for (const NodePointer& part : node.operands) {
      Range range = elements_of(*part);
      if (!range.outer.empty()) all_missing.push_back(terms_.negated(terms_.all_of(range.outer)));
      // A null list has no elements, so that condition needs no testing for each element.
      std::erase_if(range.outer, [&](const Term* own) {
        return contains(variable(*part->variables[0].variable).listed, own) &&
               own->kind == Kind::kIsListed;
      });
      insert(range.inner, range.outer);
      operands.insert(operands.end(), {range.product->operands[0], terms_.all_of(range.inner)});
    }
    Variable& made = variables_[&node] = {terms_.make(Kind::kConcatenation, JAGREDUCE_INT32,
                                                      operands, 0, std::to_string(node.serial))};
    if (all_missing.size() == node.operands.size())
      made.listed = {terms_.negated(terms_.all_of(all_missing))};
    return {terms_.cast(made.term, JAGREDUCE_INT64)};
  }

  Lowered joined(const Node& node) {
    const Node& parts = *node.operands[0];
    Terms values{variable(parts).term};
    Terms masks = values;
    bool has_nulls = false;
    for (size_t k = 1; k < node.operands.size(); ++k) {
      const Lowered part =
          mapped(lowered(*node.operands[k]), elements_of(*parts.operands[k - 1]), std::identity());
      values.push_back(terms_.cast(part.value, node.dtype));
      masks.push_back(terms_.all_of(part.present));
      has_nulls |= !part.present.empty();
    }
    Lowered own{terms_.make(Kind::kJoined, node.dtype, values)};
    if (has_nulls) own.present = {terms_.make(Kind::kJoined, JAGREDUCE_BOOL, masks)};
    return own;
  }

  Lowered combinations(const Node& node) {
    const Range range = elements_of(*node.operands[0]);
    variables_[&node] = {terms_.make(Kind::kCombinations, JAGREDUCE_NONE,
                                     {range.product->operands[0], terms_.all_of(range.inner)},
                                     node.index, std::to_string(node.serial)),
                         range.outer};
    return {terms_.integer(JAGREDUCE_INT64, 0)};
  }

  Lowered member(const Node& node) {
    const Node& tuples = *node.operands[0];
    const Term* own = variable(tuples).term;
    return mapped(lowered(*node.operands[1]), elements_of(*tuples.operands[0]),
                  [&](const Term* value) { return terms_.member(own, node.index, value); });
  }

  Lowered element(const Node& node) {
    const Range range = elements_of(*node.operands[0]);
    const Term* own = range.product->operands[0];
    const Term* mask = terms_.all_of(range.inner);
    Terms present = range.outer;
    const Term* nth = operand(
        node.operands[1], node.operands[1]->is_weak ? JAGREDUCE_NONE : JAGREDUCE_INT64, present);
    nth = terms_.cast(nth, JAGREDUCE_INT64);
    // As an unsigned number, a negative position is past the end too.
    insert(present,
           {terms_.call("<", {terms_.cast(nth, JAGREDUCE_UINT64),
                              terms_.cast(terms_.count(range.product, mask), JAGREDUCE_UINT64)})});
    const Term* position =
        range.inner.empty()
            ? nth
            : terms_.cast(terms_.make(Kind::kNthKept, JAGREDUCE_INT32, {own, mask, nth}),
                          JAGREDUCE_INT64);
    Lowered taken = mapped(lowered(*node.operands[2]), range,
                           [&](const Term* value) { return terms_.at(value, own, position); });
    insert(taken.present, present);
    return taken;
  }

  // Conditions that hold wherever the range has an entry, and that cost little. The planner uses
  // them to drop lists before it looks at their tuples.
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

  Lowered reduction(const Node& node) {
    Terms conditions;
    Terms inputs{operand(node.operands[0], JAGREDUCE_NONE, conditions)};
    for (const NodePointer& own : node.operands) insert(conditions, lowered(*own).present);
    for (const NodePointer& own : node.weights)
      inputs.push_back(operand(own, JAGREDUCE_NONE, conditions));
    const Range& range = ranges_[&node] = range_of(node, conditions);
    const Term* mask = terms_.all_of(range.inner);
    if (node.name == "count") return {terms_.count(range.product, mask), range.outer};
    if (node.name == "any") {
      // With the mask in the value, the value is computed only where the mask holds.
      Terms all = range.inner;
      insert(all, {terms_.cast(inputs[0], JAGREDUCE_BOOL)});
      inputs = {terms_.all_of(all)};
      mask = terms_.truth(true);
    }
    Lowered own{terms_.reduction(*node.fold, range.product, mask, inputs), range.outer};
    const jagreduce_kernel_info& info = node.fold->kernel->info;
    const bool has_initial = node.fold->options.find("initial") != std::string::npos;
    if ((info.flags & JAGREDUCE_EMPTY_IS_NULL) == 0 || has_initial) return own;
    insert(own.present, needed_for_entries(range));
    insert(own.present, {terms_.negated(terms_.output(own.value, kNullMask))});
    // The position of a NaN is given only if all keys are NaN, and then nothing is chosen.
    if (node.kind == Syntax::kWinner && is_float(info.values_dtype) &&
        info.nan == JAGREDUCE_NAN_SKIP)
      insert(own.present, {terms_.negated(terms_.call("isnan", {terms_.output(own.value, 1)}))});
    return own;
  }

  // The winner is a position among the joint values of the variables. Its digits, from the last,
  // are the positions of each.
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
    Lowered own = mapped(lowered(*node.operands[1]), range, [&](const Term* value) {
      for (size_t k = 0; k < variables.size(); ++k)
        value = terms_.at(value, variables[k], positions[k]);
      return value;
    });
    insert(own.present, winner.present);
    return own;
  }

  Result histogram(const Node& node) {
    Result own{&node, nullptr, {}, {}, {}};
    Terms conditions;
    const auto as_float = [&](const NodePointer& value, Terms& present) {
      return operand(value,
                     value->dtype == JAGREDUCE_FLOAT32 ? JAGREDUCE_FLOAT32 : JAGREDUCE_FLOAT64,
                     present);
    };
    for (const NodePointer& axis : node.operands)
      own.values.push_back(as_float(axis->operands[0], conditions));
    for (const NodePointer& weight : node.weights) {
      for (const Dependency& dependency : weight->variables) {
        if (dependency.variable->is_row) own.row_variable = variable(*dependency.variable).term;
        if (dependency.variable->is_row) insert(conditions, variable(*dependency.variable).listed);
      }
      // Of several weights, a missing one leaves the entry out of its own variation only.
      Terms present;
      const Term* value = as_float(weight, present);
      if (node.weights.size() == 1 && own.row_variable == nullptr) {
        insert(conditions, present);
      } else if (!present.empty()) {
        value = terms_.call("?:",
                            {terms_.all_of(present), value, terms_.integer(value->type.dtype, 0)});
      }
      own.weights.push_back(value);
    }
    const Range range = range_of(node, conditions);
    own.product = range.product;
    own.listed = range.outer;
    for (const Term* condition : range.inner)
      insert(terms_.variables(condition).empty() ? own.listed : own.present, {condition});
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
  for (const Node* node : nodes) results.push_back(lowering.result(*node));
  return results;
}

}  // namespace jagreduce::detail::expressions
