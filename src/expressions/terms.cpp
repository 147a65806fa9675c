#include "expressions/terms.hpp"

#include "common/scalar.hpp"
#include "core/functions.hpp"
#include "engine/inputs.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::expressions {

using Kind = Term::Kind;

void insert(Terms& set, const Terms& more) {
  for (const Term* term : more) {
    const auto place = std::ranges::lower_bound(set, term->id, {}, &Term::id);
    if (place == set.end() || *place != term) set.insert(place, term);
  }
}

Terms TermBuilder::free_variables(const Term* term) const {
  const Terms& operands = term->operands;
  Terms free;
  switch (term->kind) {
    case Kind::kEach:
    case Kind::kConcatenation:
    case Kind::kCombinations:
      return {term};
    case Kind::kJoined:
    case Kind::kMember:
      return {operands[0]};
    case Kind::kLength:
      return {};
    case Kind::kNthKept:
      return variables(operands[2]);
    case Kind::kAt:
      free = variables(operands[0]);
      std::erase(free, operands[1]);
      insert(free, variables(operands[2]));
      return free;
    default:
      for (const Term* operand : operands) insert(free, variables(operand));
      if (term->kind == Kind::kReduction)
        std::erase_if(
            free, [&](const Term* variable) { return contains(operands[0]->operands, variable); });
      return free;
  }
}

const Term* TermBuilder::make(Kind kind, int dtype, Terms operands, int index, std::string name) {
  const Term* term = pool_.intern(
      {kind, language::number_type(dtype), std::move(name), index, std::move(operands)});
  if (term->id < std::ssize(facts_)) return term;
  int deepest = 0;
  for (const Term* operand : term->operands) deepest = greater(deepest, depth(operand));
  facts_.push_back({free_variables(term), deepest + (kind == Kind::kReduction ? 1 : 0)});
  return term;
}

const Term* TermBuilder::number(int dtype, const jagreduce_scalar& number) {
  uint64_t bits = 0;
  store_scalar(number, dtype, &bits);
  return make(Kind::kNumber, dtype, {}, 0, std::to_string(bits));
}

bool TermBuilder::is_nan(const Term* number) {
  const uint64_t bits = bits_of(number);
  return std::isnan(read_converted<double>(&bits, number->type.dtype, 0));
}

const Term* TermBuilder::integer(int dtype, int64_t value) {
  return number(dtype, {value, 0, 0, 0, JAGREDUCE_INT64});
}

// Makes a call or a cast. If its operands depend only on one member of a tuple, f(member(x)) is
// rewritten as member(f(x)), so that f is computed once for each element, and not for each tuple.
const Term* TermBuilder::within_member(Kind kind, int dtype, const Terms& operands,
                                       const std::string& name) {
  const auto first = std::ranges::find(operands, Kind::kMember, &Term::kind);
  if (first == operands.end()) return make(kind, dtype, operands, 0, name);
  const Term* tuples = (*first)->operands[0];
  Terms of_element;
  for (const Term* operand : operands) {
    const bool is_same = operand->kind == Kind::kMember && operand->operands[0] == tuples &&
                         operand->index == (*first)->index;
    if (!is_same && !variables(operand).empty()) return make(kind, dtype, operands, 0, name);
    of_element.push_back(is_same ? operand->operands[1] : operand);
  }
  return member(tuples, (*first)->index, make(kind, dtype, of_element, 0, name));
}

const Term* TermBuilder::call(const std::string& function, Terms operands) {
  const bool compares =
      language::function_named(function, operands.size())->gives == language::Gives::kCondition;
  return within_member(Kind::kCall, compares ? JAGREDUCE_BOOL : operands.back()->type.dtype,
                       operands, function);
}

const Term* TermBuilder::cast(const Term* value, int dtype) {
  if (value->type.dtype == dtype) return value;
  if (dtype == JAGREDUCE_BOOL) return negated(call("==", {value, integer(value->type.dtype, 0)}));
  return within_member(Kind::kCast, dtype, {value}, "");
}

// The conditions are joined as a balanced tree, which keeps the recursion over it shallow.
const Term* TermBuilder::all_of(const Terms& conditions) {
  if (conditions.size() <= 1) return conditions.empty() ? truth(true) : conditions[0];
  const auto middle = conditions.begin() + (std::ssize(conditions) + 1) / 2;
  const Term* first = all_of({conditions.begin(), middle});
  return call("&&", {first, all_of({middle, conditions.end()})});
}

const Term* TermBuilder::member(const Term* tuples, int index, const Term* value) {
  return variables(value).empty() ? value
                                  : make(Kind::kMember, value->type.dtype, {tuples, value}, index);
}

const Term* TermBuilder::at(const Term* value, const Term* variable, const Term* position) {
  if (!contains(variables(value), variable)) return value;
  return make(Kind::kAt, value->type.dtype, {value, variable, position});
}

const Term* TermBuilder::reduction(const Fold& fold, const Term* product, const Term* mask,
                                   const Terms& inputs) {
  const auto is_same = [&](const Fold& known) {
    return known.kernel == fold.kernel && known.options == fold.options;
  };
  const auto number = std::ranges::find_if(folds_, is_same) - folds_.begin();
  if (number == std::ssize(folds_)) folds_.push_back(fold);
  const jagreduce_kernel& kernel = *fold.kernel;
  Terms operands{product, mask};
  // The inputs are converted here, so the engine never has to stage them.
  for (const Term* input : inputs)
    operands.push_back(cast(cast(input, kernel.info.values_dtype), kernel.op->dtype));
  return make(Kind::kReduction, kernel.info.result_dtype, std::move(operands),
              static_cast<int>(number));
}

const Term* TermBuilder::output(const Term* reduction, int index) {
  const int dtype = index == kNullMask ? JAGREDUCE_BOOL
                                       : outputs_of(fold_of(reduction).kernel->info)[index].dtype;
  return make(Kind::kOutput, dtype, {reduction}, index);
}

const Term* TermBuilder::count(const Term* product, const Term* mask) {
  if (mask == truth(true)) return make(Kind::kLength, JAGREDUCE_INT64, {product});
  const Fold sum{&function_named(nullptr, "sum")
                      .kernel_for(JAGREDUCE_BOOL, JAGREDUCE_NONE, JAGREDUCE_NAN_SKIP)};
  return reduction(sum, product, truth(true), {mask});
}

}  // namespace jagreduce::detail::expressions
