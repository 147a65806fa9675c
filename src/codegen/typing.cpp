#include "codegen/typing.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/suggest.hpp"
#include "language/functions.hpp"

namespace jagreduce::codegen {
namespace {

using detail::in_quotes, detail::is_complex, detail::is_inexact;
using Syntax = Expression::Kind;
using Kind = Type::Kind;

// The limit on recursion while typing. It exceeds one expression's depth, because definitions may
// refer to each other.
constexpr int kDeepestTyping = 4 * kDeepestExpression;

bool is_known(const Term* condition) { return condition->kind == Term::Kind::kTruth; }

// Whether the expression is made of constants, which take their type from their surroundings. A
// spec may give the name pi a meaning of its own.
bool is_untyped(const Expression& expression, bool has_own_pi) {
  const auto is_constant = [&](const Expression& part) { return is_untyped(part, has_own_pi); };
  const std::string& text = expression.text;
  if (expression.kind == Syntax::kNumber) return true;
  if (expression.kind == Syntax::kName)
    return text == "highest" || text == "lowest" || (text == "pi" && !has_own_pi);
  if (expression.kind == Syntax::kCall) return false;
  const auto& operands = expression.operands;
  if (text == "?") return is_constant(operands[1]) && is_constant(operands[2]);
  const bool is_arithmetic = text.find_first_not_of("+-*/%^~") == std::string::npos ||
                             text == "&" || text == "|" || text == "<<" || text == ">>";
  return is_arithmetic && std::all_of(operands.begin(), operands.end(), is_constant);
}

unsigned domain_of(const Type& type) {
  if (type.kind != Kind::kNumber) return type.kind == Kind::kPosition ? kPositions : 0U;
  if (is_inexact(type.dtype)) return is_complex(type.dtype) ? kComplexes : kFloats;
  return kIntegers;
}

// Returns the canonical spelling of a number. A float always has a point or an exponent.
std::string number_text(const jagreduce_scalar& number) {
  if (detail::is_nan(number)) return "nan";
  const std::string text = detail::to_string(number);
  const bool looks_whole = text.find_first_of(".en") == std::string::npos;
  return number.dtype == JAGREDUCE_FLOAT64 && looks_whole ? text + ".0" : text;
}

Type type_given_by(const Function& function, const Type& operand) {
  switch (function.gives) {
    case Gives::kCondition:
      return kConditionType;
    case Gives::kPart:
      return number_type(detail::part_dtype(operand.dtype));
    case Gives::kComplex:
      return number_type(detail::promote(operand.dtype, JAGREDUCE_COMPLEX64));
    case Gives::kSame:
      break;
  }
  return operand;
}

}  // namespace

const Term* Scope::typed(const Formula& formula, const Type& target) {
  place_ = formula.place;
  if (target == kConditionType) return condition(formula.expression);
  return converted(typed(formula.expression, target), target);
}

const Term* Scope::number(const Formula& formula, bool may_be_position) {
  place_ = formula.place;
  const Term* term = typed(formula.expression, std::nullopt);
  if (may_be_position && term->type == kPositionType)
    return pool_.cast(term, number_type(JAGREDUCE_INT64));
  if (term->type.kind != Kind::kNumber) fail("expected a number, not " + term->type.name());
  return term;
}

void Scope::fail(const std::string& problem) const {
  throw SpecError(place_,
                  problem + " (in " + setting_.reduction + " of " + setting_.value.name() + ")");
}

const Term* Scope::typed(const Expression& expression, const Hint& hint) {
  if (++depth_ > kDeepestTyping) fail("definitions are nested too deeply");
  const std::string& text = expression.text;
  const Term* term = nullptr;
  if (expression.kind == Syntax::kNumber) {
    term = literal(expression, hint);
  } else if (expression.kind == Syntax::kName) {
    term = named(text, hint);
  } else if (expression.kind == Syntax::kCall) {
    term = call(expression, hint);
  } else if (text == "?") {
    term = conditional(expression, hint);
  } else {
    term =
        text == "!" || text == "&&" || text == "||" ? logical(expression) : apply(expression, hint);
  }
  --depth_;
  return term;
}

const Term* Scope::literal(const Expression& expression, const Hint& hint) {
  const detail::Literal& number = expression.number;
  const bool looks_whole =
      number.dtype != JAGREDUCE_FLOAT64 && expression.text.find('.') == std::string::npos;
  const Type type = hint.value_or(number_type(looks_whole ? JAGREDUCE_INT64 : JAGREDUCE_FLOAT64));
  if (type.kind == Kind::kPosition) fail("a position cannot be a number; 'none' is no position");
  if (type.kind == Kind::kCondition) fail("expected a condition, not a number");
  if (std::array<char, 16> room{}; !detail::store_parsed(number, type.dtype, room.data())) {
    fail(in_quotes(expression.text) + " does not fit " + type.name() +
         "; 'highest' and 'lowest' are each type's extremes");
  }
  return pool_.constant(type, number_text(number));
}

const Term* Scope::named(const std::string& name, const Hint& hint) {
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  if (name == "none") return pool_.constant(kPositionType, "-1");
  if (name == "propagate") {
    setting_.sees_nan_rule = true;
    return pool_.truth(setting_.propagate);
  }
  if (name == "highest" || name == "lowest") {
    const Type type = hint.value_or(setting_.value);
    if (type.kind != Kind::kNumber) fail(type.name() + " has no " + name);
    return pool_.constant(type, name);
  }
  if (const auto found = definitions_.find(name); found != definitions_.end()) {
    return definition(name, found->second);
  }
  if (name == "pi") {
    const bool takes_hint = hint && is_inexact(hint->dtype);
    return pool_.constant(takes_hint ? *hint : number_type(JAGREDUCE_FLOAT64), "3.141592653589793");
  }
  std::vector<std::string> known{"highest", "lowest", "none", "pi", "propagate"};
  for (const auto& entry : names_) known.push_back(entry.first);
  for (const auto& entry : definitions_) known.push_back(entry.first);
  fail(in_quotes(name) + " has no meaning in this step" + detail::suggestion(name, known));
}

const Term* Scope::definition(const std::string& name, const Formula& formula) {
  const Place user = std::exchange(place_, formula.place);
  if (!in_progress_.insert(name).second) fail(in_quotes(name) + " is defined by itself");
  const Term* term = typed(formula.expression, std::nullopt);
  place_ = user;
  pool_.label(term, name);
  return names_[name] = term;
}

const Term* Scope::converted(const Term* term, const Type& target) {
  const Type& source = term->type;
  if (source == target) return term;
  if (source.kind == Kind::kPosition || target.kind != Kind::kNumber) {
    fail("expected " + target.name() + ", not " + source.name());
  }
  // An out-of-range float becomes a different integer on each processor.
  if (target.dtype != JAGREDUCE_BOOL && ((is_inexact(source.dtype) && !is_inexact(target.dtype)) ||
                                         (is_complex(source.dtype) && !is_complex(target.dtype)))) {
    fail(source.name() + " does not convert to " + target.name());
  }
  return pool_.cast(term, target);
}

const Term* Scope::condition(const Expression& expression) {
  const Term* term = typed(expression, std::nullopt);
  if (term->type != kConditionType) {
    fail("expected a condition, not " + term->type.name() + "; compare it, as in x != 0");
  }
  return term;
}

const Term* Scope::inverted(const Term* term) {
  return is_known(term) ? pool_.truth(term->index == 0) : pool_.call("!", kConditionType, {term});
}

// Types !, && and ||. An operand that a constant condition rules out is not typed, so one formula
// can serve dtypes for which that operand would be an error.
const Term* Scope::logical(const Expression& expression) {
  const Term* left = condition(expression.operands[0]);
  if (expression.text == "!") return inverted(left);
  const Term* decisive = pool_.truth(expression.text == "||");
  if (left == decisive) return left;
  const Term* right = condition(expression.operands[1]);
  if (is_known(left) || right == decisive) return right;
  return is_known(right) ? left : pool_.call(expression.text, kConditionType, {left, right});
}

const Term* Scope::conditional(const Expression& expression, const Hint& hint) {
  const auto& operands = expression.operands;
  const Term* test = condition(operands[0]);
  if (is_known(test)) return typed(operands[test->index != 0 ? 1 : 2], hint);
  const Terms branches = alike({&operands[1], &operands[2]}, hint, "?:");
  if (branches[0]->type == kConditionType) fail("join conditions with && and ||, not ?:");
  return pool_.select(test, branches[0], branches[1]);
}

const Term* Scope::call(const Expression& expression, const Hint& hint) {
  const std::string& name = expression.text;
  const auto& operands = expression.operands;
  const int dtype = detail::dtype_named(name);
  if (dtype != JAGREDUCE_NONE || name == "value" || name == "result") {
    if (operands.size() != 1) fail(name + "() converts one value");
    const Type& by_rule = name == "value" ? setting_.value : setting_.result;
    const Type target = dtype != JAGREDUCE_NONE ? number_type(dtype) : by_rule;
    return converted(typed(operands[0], target), target);
  }
  if (name == "given") {
    const auto found = names_.find("given(" + operands[0].text + ")");
    if (operands.size() != 1 || operands[0].kind != Syntax::kName || found == names_.end()) {
      fail("given() takes the name of a parameter that has a default");
    }
    return found->second;
  }
  if (name != "powi") return apply(expression, hint);
  if (operands.size() != 2) fail("powi() takes a float and an integer");
  const Term* base = typed(operands[0], hint);
  if (domain_of(base->type) != kFloats) fail("powi() does not take " + base->type.name());
  const Type int64 = number_type(JAGREDUCE_INT64);
  return pool_.call(name, base->type, {base, converted(typed(operands[1], int64), int64)});
}

const Term* Scope::apply(const Expression& expression, const Hint& hint) {
  std::vector<const Expression*> operands;
  for (const Expression& operand : expression.operands) operands.push_back(&operand);
  std::string name = expression.text == "!=" ? "==" : expression.text;
  if (name == "**") name = "pow";
  if (name == ">" || name == ">=") {
    name[0] = '<';
    std::swap(operands[0], operands[1]);
  }
  const Function* function = function_named(name, operands.size());
  if (function == nullptr) {
    std::vector<std::string> known{"given", "value", "result", "float64"};
    for (const Function& f : kFunctions) {
      if (f.name == name) fail(name + "() takes " + std::to_string(f.operands) + " operand(s)");
      if (std::isalpha(f.name[0]) != 0) known.emplace_back(f.name);
    }
    fail("unknown function " + in_quotes(name) + detail::suggestion(name, known));
  }

  const Terms terms =
      alike(operands, function->gives == Gives::kSame ? hint : std::nullopt, expression.text);
  const Type& type = terms[0]->type;
  if ((function->takes & domain_of(type)) == 0) {
    fail(in_quotes(expression.text) + " does not take " + type.name() +
         "; convert it first, as in float64(x)");
  }
  if ((name == "isnan" || name == "isinf") && !is_inexact(type.dtype)) return pool_.truth(false);
  // A square is far quicker as a product, which is also rounded once.
  if (name == "pow" && terms[1] == pool_.constant(type, "2"))
    return pool_.call("*", type, {terms[0], terms[0]});
  const Term* term = pool_.call(name, type_given_by(*function, type), terms);
  return expression.text == "!=" ? inverted(term) : term;
}

// Types operands that must share one type. Those with a type of their own go first, and the
// constants then take that type.
Terms Scope::alike(const std::vector<const Expression*>& operands, const Hint& hint,
                   const std::string& user) {
  Terms terms(operands.size());
  Hint shared;
  const bool has_own_pi = names_.contains("pi") || definitions_.contains("pi");
  for (const bool untyped : {false, true}) {
    for (size_t k = 0; k < operands.size(); ++k) {
      if (is_untyped(*operands[k], has_own_pi) != untyped) continue;
      terms[k] = typed(*operands[k], shared ? shared : hint);
      const Type& type = terms[k]->type;
      if (shared && *shared != type) {
        fail(in_quotes(user) + " mixes " + shared->name() + " and " + type.name() +
             "; convert one, as in float64(x) or result(x)");
      }
      shared = type;
    }
  }
  return terms;
}

}  // namespace jagreduce::codegen
