#include "codegen/expression.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "common/scalar.hpp"
#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

using detail::in_quotes;
using Kind = Expression::Kind;

struct Binary {
  std::string_view symbol;
  int precedence;
};

// The binary operators, with C's precedence. The first match wins, so "<<" must come before "<".
constexpr auto kBinary = std::to_array<Binary>({{"||", 1},
                                                {"&&", 2},
                                                {"|", 3},
                                                {"^", 4},
                                                {"&", 5},
                                                {"==", 6},
                                                {"!=", 6},
                                                {"<<", 8},
                                                {">>", 8},
                                                {"<=", 7},
                                                {">=", 7},
                                                {"<", 7},
                                                {">", 7},
                                                {"+", 9},
                                                {"-", 9},
                                                {"*", 10},
                                                {"//", 10},
                                                {"/", 10},
                                                {"%", 10}});

class Parser {
 public:
  Parser(std::string_view text, const Place& place) : rest_(text), place_(place) {}

  Expression whole() {
    Expression expression = conditional();
    if (!skip_space().empty()) fail("expected an operator");
    return expression;
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    throw SpecError(place_, problem + (rest_.empty() ? " at the end of the expression"
                                                     : " before " + in_quotes(rest_)));
  }

  std::string_view skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_;
  }

  bool take(std::string_view symbol) {
    if (!skip_space().starts_with(symbol)) return false;
    rest_.remove_prefix(symbol.size());
    return true;
  }

  void expect(std::string_view symbol) {
    if (!take(symbol)) fail("expected " + in_quotes(symbol));
  }

  void check_depth(int depth) const {
    if (depth > kDeepestExpression) {
      fail("the expression is over " + std::to_string(kDeepestExpression) + " levels deep");
    }
  }

  template <class... Operands>
  Expression node(Kind kind, std::string_view text, Operands... operands) const {
    Expression expression{kind, std::string(text), {}, {}, 1};
    (attach(expression, std::move(operands)), ...);
    return expression;
  }

  void attach(Expression& parent, Expression operand) const {
    parent.depth = std::max(parent.depth, operand.depth + 1);
    check_depth(parent.depth);
    parent.operands.push_back(std::move(operand));
  }

  Expression conditional() {
    check_depth(++nesting_);
    Expression result = binary(1);
    if (take("?")) {
      Expression yes = conditional();
      expect(":");
      result = node(Kind::kOperator, "?", std::move(result), std::move(yes), conditional());
    }
    --nesting_;
    return result;
  }

  Expression binary(int weakest) {
    Expression left = unary();
    for (;;) {
      const auto* next = std::find_if(kBinary.begin(), kBinary.end(), [&](const Binary& candidate) {
        return skip_space().starts_with(candidate.symbol);
      });
      if (next == kBinary.end() || next->precedence < weakest) return left;
      expect(next->symbol);
      left = node(Kind::kOperator, next->symbol, std::move(left), binary(next->precedence + 1));
    }
  }

  Expression unary() {
    for (const std::string_view symbol : {"-", "+", "!", "~"}) {
      if (!take(symbol)) continue;
      check_depth(++nesting_);
      Expression operand = unary();
      --nesting_;
      if (symbol == "+") return operand;
      // The sign is part of a number, so that -128 fits int8.
      if (symbol == "-" && operand.kind == Kind::kNumber && !operand.text.starts_with('-')) {
        return number("-" + operand.text);
      }
      return node(Kind::kOperator, symbol, std::move(operand));
    }
    Expression base = primary();
    if (!take("**")) return base;
    // As in Python, a power binds more tightly than a sign before it, and groups from the right.
    check_depth(++nesting_);
    Expression exponent = unary();
    --nesting_;
    return node(Kind::kOperator, "**", std::move(base), std::move(exponent));
  }

  [[nodiscard]] Expression number(const std::string& text) const {
    const auto scalar = detail::parse_scalar(text);
    if (!scalar) throw SpecError(place_, in_quotes(text) + " is not a number that any dtype holds");
    return {Kind::kNumber, text, *scalar, {}, 1};
  }

  std::string word() {
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
    const auto is_numeric = [](unsigned char c) { return std::isdigit(c) != 0 || c == '.'; };
    const bool decimal = !rest_.empty() && is_numeric(rest_[0]) && !rest_.starts_with("0x") &&
                         !rest_.starts_with("0X");
    size_t end = 0;
    for (; end < rest_.size(); ++end) {
      const char c = rest_[end];
      const bool exponent_sign =
          decimal && (c == '+' || c == '-') && (rest_[end - 1] == 'e' || rest_[end - 1] == 'E');
      if (!is_letter(c) && !is_numeric(c) && !exponent_sign) break;
    }
    if (end == 0) fail("expected a value");
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end);
    return text;
  }

  Expression primary() {
    if (take("(")) {
      Expression inner = conditional();
      expect(")");
      return inner;
    }
    const std::string text = word();
    if (text == "true" || text == "True") return number("1");
    if (text == "false" || text == "False") return number("0");
    if (detail::parse_scalar(text) || std::isalpha(static_cast<unsigned char>(text[0])) == 0) {
      return number(text);
    }
    if (!take("(")) return node(Kind::kName, text);
    Expression call = node(Kind::kCall, text);
    do {
      attach(call, conditional());
    } while (take(","));
    expect(")");
    return call;
  }

  std::string_view rest_;
  const Place& place_;
  int nesting_ = 0;
};

}  // namespace

Formula parse_formula(std::string_view text, const Place& place) {
  if (text.size() > kLongestExpression) {
    throw SpecError(place, "the expression has over " + std::to_string(kLongestExpression) +
                               " characters; name parts of it under 'define'");
  }
  return {Parser(text, place).whole(), place};
}

}  // namespace jagreduce::codegen
