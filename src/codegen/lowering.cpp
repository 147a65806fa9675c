#include "codegen/lowering.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "codegen/functions.hpp"
#include "common/scalar.hpp"
#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

using detail::facts, detail::in_quotes, detail::is_complex, detail::is_inexact;
using Syntax = Expression::Kind;
using Kind = Type::Kind;

// Definitions may refer to each other, so this is more than one expression's depth.
constexpr int kDeepestLowering = 4 * kDeepestExpression;

Code decided(bool value) { return {{Kind::kCondition, JAGREDUCE_NONE, ""}, "", value}; }
Code undecided(std::string text) {
  return {{Kind::kCondition, JAGREDUCE_NONE, ""}, std::move(text)};
}

Code inverted(const Code& code) {
  return code.known ? decided(!*code.known) : undecided("invert(" + code.text + ")");
}

Code joined(bool is_and, const Code& a, const Code& b) {
  if (a.known) return *a.known == is_and ? b : a;
  if (b.known) return *b.known == is_and ? a : b;
  return undecided((is_and ? "both(" : "either(") + a.text + ", " + b.text + ")");
}

Code constant(const Type& type, const std::string& text) {
  return {type, "constant<M, " + type.spelling + ">(" + text + ")"};
}

// Whether the expression is made of constants, which take their type from their surroundings.
bool is_untyped(const Expression& expression) {
  const std::string& text = expression.text;
  if (expression.kind == Syntax::kNumber) return true;
  if (expression.kind == Syntax::kName) return text == "highest" || text == "lowest";
  if (expression.kind == Syntax::kCall) return false;
  const auto& operands = expression.operands;
  if (text == "?") return is_untyped(operands[1]) && is_untyped(operands[2]);
  return text.size() == 1 && text.find_first_of("+-*/&|^~") == 0 &&
         std::all_of(operands.begin(), operands.end(), is_untyped);
}

unsigned domain_of(const Type& type) {
  if (type.kind != Kind::kNumber) return type.kind == Kind::kPosition ? kPositions : 0U;
  if (is_inexact(type.dtype)) return is_complex(type.dtype) ? kComplexes : kFloats;
  return facts(type.dtype).size < 4 ? kSmallIntegers : kLargeIntegers;
}

std::string number_text(const jagreduce_scalar& number) {
  if (number.dtype == JAGREDUCE_UINT64) {
    return std::to_string(number.uint64) + (number.uint64 > INT64_MAX ? "U" : "");
  }
  if (number.dtype == JAGREDUCE_INT64) {
    return number.int64 == INT64_MIN ? "INT64_MIN" : std::to_string(number.int64);
  }
  if (std::isnan(number.real)) return "not_a_number()";
  if (std::isinf(number.real)) return number.real < 0 ? "-infinity()" : "infinity()";
  const std::string text = detail::shortest(number.real);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string Type::name() const {
  if (kind == Kind::kNumber) return facts(dtype).name;
  return kind == Kind::kPosition ? "a position" : "a condition";
}

std::string cpp_type(int dtype) {
  if (is_complex(dtype)) return "Complex<" + cpp_type(detail::part_dtype(dtype)) + ">";
  if (detail::is_float(dtype)) return dtype == JAGREDUCE_FLOAT32 ? "float" : "double";
  if (dtype == JAGREDUCE_NONE) return "void";
  return facts(dtype).name + std::string(dtype == JAGREDUCE_BOOL ? "" : "_t");
}

Type number_type(int dtype) { return {Kind::kNumber, dtype, cpp_type(dtype)}; }

bool is_built_in_name(const std::string& name) {
  static const std::set<std::string> kNames{"a",       "b",     "x",      "position",  "count",
                                            "initial", "power", "ddof",   "centre",    "none",
                                            "true",    "false", "lowest", "propagate", "highest"};
  return kNames.contains(name) || detail::parse_scalar(name);
}

bool mentions(std::string_view text, std::string_view name) {
  const auto in_word = [&](size_t at) {
    return at < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    if (!in_word(at - 1) && !in_word(at + name.size())) return true;
  }
  return false;
}

std::string Lowering::lower(const Formula& formula, const Type& target) {
  place_ = formula.place;
  return converted(lower(formula.expression, target), target).text;
}

std::vector<std::string> Lowering::declarations(std::string text) const {
  std::vector<std::string> needed;
  for (auto entry = declared_.rbegin(); entry != declared_.rend(); ++entry) {
    if (!mentions(text, entry->first)) continue;
    text += " " + entry->second;
    needed.insert(needed.begin(), "const auto " + entry->first + " = " + entry->second + ";");
  }
  return needed;
}

void Lowering::fail(const std::string& problem) const {
  throw SpecError(
      place_, problem + " (in " + setting_.reduction.name + " of " + setting_.value.name() + ")");
}

Code Lowering::lower(const Expression& expression, const Hint& hint) {
  if (++depth_ > kDeepestLowering) fail("definitions are nested too deeply");
  const std::string& text = expression.text;
  Code code;
  if (expression.kind == Syntax::kNumber) {
    code = literal(expression, hint);
  } else if (expression.kind == Syntax::kName) {
    code = named(text, hint);
  } else if (expression.kind == Syntax::kCall) {
    code = call(expression, hint);
  } else if (text == "?") {
    code = conditional(expression, hint);
  } else {
    code =
        text == "!" || text == "&&" || text == "||" ? logical(expression) : apply(expression, hint);
  }
  --depth_;
  return code;
}

Code Lowering::literal(const Expression& expression, const Hint& hint) const {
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
  return constant(type, number_text(number));
}

Code Lowering::named(const std::string& name, const Hint& hint) {
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  if (name == "none") return constant({Kind::kPosition, JAGREDUCE_NONE, "Position"}, "-1");
  if (name == "propagate") {
    setting_.findings.sees_nan_rule = true;
    return decided(setting_.propagate);
  }
  if (name == "highest" || name == "lowest") {
    const Type type = hint.value_or(setting_.value);
    if (type.kind != Kind::kNumber) fail(type.name() + " has no " + name);
    return constant(type, name + "<" + type.spelling + ">()");
  }
  const auto& definitions = setting_.reduction.definitions;
  if (const auto found = definitions.find(name); found != definitions.end()) {
    return definition(name, found->second);
  }
  std::vector<std::string> known{"highest", "lowest", "none", "propagate"};
  for (const auto& entry : names_) known.push_back(entry.first);
  for (const auto& entry : definitions) known.push_back(entry.first);
  fail(in_quotes(name) + " has no meaning in this step" + detail::suggestion(name, known));
}

Code Lowering::definition(const std::string& name, const Formula& formula) {
  const Place user = std::exchange(place_, formula.place);
  if (!in_progress_.insert(name).second) fail(in_quotes(name) + " is defined by itself");
  Code code = lower(formula.expression, std::nullopt);
  place_ = user;
  if (!code.known) {
    declared_.emplace_back(name + "_", code.text);
    code.text = name + "_";
  }
  return names_[name] = code;
}

Code Lowering::converted(const Code& code, const Type& target) {
  const Type& source = code.type;
  if (source.kind == target.kind && source.spelling == target.spelling) return code;
  if (source.kind == Kind::kPosition || target.kind != Kind::kNumber) {
    fail("expected " + target.name() + ", not " + source.name());
  }
  if (code.known) return constant(target, *code.known ? "1" : "0");
  if (source.kind == Kind::kNumber && target.dtype != JAGREDUCE_BOOL) {
    // An out-of-range float becomes a different integer on each processor.
    if ((is_inexact(source.dtype) && !is_inexact(target.dtype)) ||
        (is_complex(source.dtype) && !is_complex(target.dtype))) {
      fail(source.name() + " does not convert to " + target.name());
    }
    const bool widens = !is_inexact(target.dtype) &&
                        facts(target.dtype).size >= std::max(4, facts(source.dtype).size);
    if (!widens && target.dtype != JAGREDUCE_FLOAT64 && target.dtype != source.dtype) {
      setting_.findings.vectorizable = false;
    }
  }
  return {target, "cast<M, " + target.spelling + ">(" + code.text + ")"};
}

Code Lowering::condition(const Expression& expression) {
  Code code = lower(expression, std::nullopt);
  if (code.type.kind != Kind::kCondition) {
    fail("expected a condition, not " + code.type.name() + "; compare it, as in x != 0");
  }
  return code;
}

// What a decided condition rules out is not typed, so one formula can serve unlike dtypes.
Code Lowering::logical(const Expression& expression) {
  Code left = condition(expression.operands[0]);
  if (expression.text == "!") return inverted(left);
  const bool is_and = expression.text == "&&";
  if (left.known == !is_and) return left;
  return joined(is_and, left, condition(expression.operands[1]));
}

Code Lowering::conditional(const Expression& expression, const Hint& hint) {
  const auto& operands = expression.operands;
  const Code test = condition(operands[0]);
  if (test.known) return lower(operands[*test.known ? 1 : 2], hint);
  const auto branches = alike({&operands[1], &operands[2]}, hint, "?:");
  if (branches[0].type.kind == Kind::kCondition) fail("join conditions with && and ||, not ?:");
  return {branches[0].type,
          "select(" + test.text + ", " + branches[0].text + ", " + branches[1].text + ")"};
}

Code Lowering::call(const Expression& expression, const Hint& hint) {
  const std::string& name = expression.text;
  const auto& operands = expression.operands;
  const int dtype = detail::dtype_named(name);
  if (dtype != JAGREDUCE_NONE || name == "value" || name == "result") {
    if (operands.size() != 1) fail(name + "() converts one value");
    const Type& by_rule = name == "value" ? setting_.value : setting_.result;
    const Type target = dtype != JAGREDUCE_NONE ? number_type(dtype) : by_rule;
    return converted(lower(operands[0], target), target);
  }
  if (name != "powi") return apply(expression, hint);
  if (operands.size() != 2) fail("powi() takes a float and an integer");
  const Code base = lower(operands[0], hint);
  if (domain_of(base.type) != kFloats) fail("powi() does not take " + base.type.name());
  const Type int64 = number_type(JAGREDUCE_INT64);
  const Code exponent = converted(lower(operands[1], int64), int64);
  setting_.findings.vectorizable = false;
  return {base.type, "integer_power(" + base.text + ", " + exponent.text + ")"};
}

Code Lowering::apply(const Expression& expression, const Hint& hint) {
  std::vector<const Expression*> operands;
  for (const Expression& operand : expression.operands) operands.push_back(&operand);
  std::string name = expression.text == "!=" ? "==" : expression.text;
  if (name[0] == '>') {
    name[0] = '<';
    std::swap(operands[0], operands[1]);
  }
  const auto* function = std::find_if(kFunctions.begin(), kFunctions.end(), [&](const Function& f) {
    return f.name == name && f.operands == operands.size();
  });
  if (function == kFunctions.end()) {
    std::vector<std::string> known{"powi", "value", "result", "float64"};
    for (const Function& f : kFunctions) {
      if (f.name == name) fail(name + "() takes " + std::to_string(f.operands) + " operand(s)");
      if (std::isalpha(f.name[0]) != 0) known.emplace_back(f.name);
    }
    fail("unknown function " + in_quotes(name) + detail::suggestion(name, known));
  }

  const auto codes =
      alike(operands, function->gives == Gives::kSame ? hint : std::nullopt, expression.text);
  const Type& type = codes[0].type;
  if ((function->takes & domain_of(type)) == 0) {
    fail(in_quotes(expression.text) + " does not take " + type.name() +
         "; convert it first, as in float64(x)");
  }
  if ((name == "isnan" || name == "isinf") && !is_inexact(type.dtype)) return decided(false);
  setting_.findings.vectorizable &= (function->vectorizes & domain_of(type)) != 0;
  setting_.findings.same_bits &= function->same_bits;

  const std::string text = std::string(function->cpp) + "(" + codes[0].text +
                           (codes.size() == 2 ? ", " + codes[1].text : "") + ")";
  switch (function->gives) {
    case Gives::kCondition:
      return expression.text == "!=" ? inverted(undecided(text)) : undecided(text);
    case Gives::kPart:
      return {{Kind::kNumber, detail::part_dtype(type.dtype), "PartOf<" + type.spelling + ">"},
              text};
    case Gives::kComplex:
      return {{Kind::kNumber,
               type.dtype == JAGREDUCE_FLOAT32 ? JAGREDUCE_COMPLEX64 : JAGREDUCE_COMPLEX128,
               "Complex<" + type.spelling + ">"},
              text};
    case Gives::kSame:
      break;
  }
  return {type, text};
}

// Operands that must share a type. The typed ones go first, and lend it to the constants.
std::vector<Code> Lowering::alike(const std::vector<const Expression*>& operands, const Hint& hint,
                                  const std::string& user) {
  std::vector<Code> codes(operands.size());
  Hint shared;
  for (const bool untyped : {false, true}) {
    for (size_t k = 0; k < operands.size(); ++k) {
      if (is_untyped(*operands[k]) != untyped) continue;
      codes[k] = lower(*operands[k], shared ? shared : hint);
      const Type& type = codes[k].type;
      if (shared && (shared->kind != type.kind || shared->dtype != type.dtype)) {
        fail(in_quotes(user) + " mixes " + shared->name() + " and " + type.name() +
             "; convert one, as in float64(x) or result(x)");
      }
      shared = type;
    }
  }
  return codes;
}

}  // namespace jagreduce::codegen
