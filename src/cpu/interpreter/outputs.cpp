// The planner's instructions for writing columns and filling histograms.
#include "cpu/interpreter/planner.hpp"
#include "expressions/sinks.hpp"

namespace jagreduce::detail::cpu::interpreter {

// Returns the scope that has a row for each entry of the result, in the lists that are not missing.
int Planner::rows_of(const Result& result, const Term* product) {
  int depth = terms_.depth(product);
  for (const Terms* terms : {&result.present, &result.values, &result.weights}) {
    for (const Term* term : *terms) depth = greater(depth, terms_.depth(term));
  }
  return scope_over(filtered(0, result.listed), product, depth + 1);
}

// A missing value is written as 0, so that the bits beneath a null are the same on every backend.
void Planner::store_column(const Term* term, const Terms& conditions, int scope, int values,
                           int nulls) {
  const int domain = scopes_[scope].domain;
  int array = guarded(term, conditions, scope);
  if (!conditions.empty()) {
    const Term* is_present = terms_.all_of(conditions);
    array =
        call("?:", domain,
             {value(is_present, scope), array, value(terms_.integer(term->type.dtype, 0), scope)});
    emit({Op::kStore,
          domain,
          JAGREDUCE_NONE,
          {dense(value(terms_.negated(is_present), scope), domain)},
          {nulls}});
  }
  emit({Op::kStore, domain, JAGREDUCE_NONE, {dense(array, domain)}, {values}});
}

void Planner::store(const Result& result, int values, int nulls) {
  if (!result.has_lists()) return store_column(result.values[0], result.listed, 0, values, nulls);
  store_column(result.values[0], result.present, rows_of(result, result.product), values, nulls);
}

void Planner::store_lengths(const Result& result, int lengths, int nulls) {
  store_column(terms_.count(result.product, terms_.truth(true)), result.listed, 0, lengths, nulls);
}

// Returns each row's flat bin number over all axes. The last axis varies fastest.
int Planner::bins_of(const Result& result, int scope) {
  const int domain = scopes_[scope].domain;
  int bins = kNone;
  for (size_t k = 0; k < result.values.size(); ++k) {
    const Axis* axis = result.node->operands[k]->axis.get();
    const auto number =
        std::ranges::find_if(program_.axes, [&](const Axis* known) { return *known == *axis; }) -
        program_.axes.begin();
    if (number == std::ssize(program_.axes)) program_.axes.push_back(axis);
    const int own = emit({Op::kBin,
                          domain,
                          JAGREDUCE_INT32,
                          {dense(value(result.values[k], scope), domain)},
                          {number}});
    const int width = value(terms_.integer(JAGREDUCE_INT32, axis->count + 2), scope);
    bins = k == 0 ? own : call("+", domain, {call("*", domain, {bins, width}), own});
  }
  return bins;
}

void Planner::fill(const Result& result, int histogram) {
  // If the weight splits into a row and a factor, one kRows fill adds the whole row to a bin.
  const auto [row, factor] = expressions::row_and_factor(result, terms_);
  // Without such a split, each weight of a row is an entry of its own.
  const bool ranges_over_row = result.row_variable != nullptr && row == nullptr;
  Terms variables = result.product->operands;
  if (ranges_over_row) variables.push_back(result.row_variable);
  const int scope = filtered(rows_of(result, terms_.product(variables)), result.present);
  const int domain = scopes_[scope].domain;
  const int bins = bins_of(result, scope);
  const auto array_of = [&](const Term* term) { return dense(value(term, scope), domain); };
  const auto add = [&](FillKind kind, std::vector<int> operands, int64_t column) {
    emit({Op::kFill, domain, JAGREDUCE_NONE, std::move(operands), {histogram, kind, column}});
  };
  if (result.weights.empty()) return add(kCounts, {bins}, 0);
  if (ranges_over_row)
    return add(kWeighted, {bins, array_of(result.weights[0]), array_of(result.row_variable)}, 0);
  if (row == nullptr) {
    for (int64_t k = 0; const Term* weight : result.weights)
      add(kWeighted, {bins, array_of(weight)}, k++);
    return;
  }
  // If the row is a plain column, read it from the unfiltered lists, so that it is not copied.
  const int lists = row->kind == Term::Kind::kColumn ? 0 : lists_of(scope);
  const int all = elements(lists, result.row_variable);
  std::vector<int> operands{bins, value(row, all), from_lists(scopes_[all].bounds, lists, scope)};
  if (factor != nullptr) operands.push_back(array_of(factor));
  add(kRows, operands, 0);
}

}  // namespace jagreduce::detail::cpu::interpreter
