// An owning handle of a jagreduce_expression, with the columns that it reads.
#pragma once

#include <jagreduce/expressions.h>

#include <jagreduce/columns.hpp>

#include <algorithm>
#include <optional>

namespace jagreduce::lazy {

/// A number for each list, element or tuple, which may be missing. It keeps the nodes of its
/// columns alive, but their buffers must last until it has been computed.
class Expression {
 public:
  /// One argument of a function of docs/expressions-cpp.md.
  struct Operand;

  /// A number takes its type from the other operands, so `pt * 1.03` is a float if `pt` is.
  template <class Number>
  requires std::is_arithmetic_v<Number> Expression(Number number) : number_(Scalar(number).value) {}

  Expression(const char* function, const std::vector<Operand>& operands);

  /// Binds a column to this expression, which must be an input.
  template <class Data>
  Expression&& reading(const Data& data) && {
    auto source = std::make_shared<Source>(Source{node_, Keyword("column", data)});
    sources_.push_back(std::move(source));
    return std::move(*this);
  }

  /// The value where the condition holds, and a missing value elsewhere.
  Expression operator[](const Expression& condition) const;

  [[nodiscard]] const jagreduce_expression* node() const { return node_.get(); }

  /// Adds the bindings that this expression needs, and that are not there yet.
  void add_bindings(std::vector<jagreduce_binding>& bindings) const {
    for (const auto& source : sources_) {
      if (std::ranges::count(bindings, source->input.get(), &jagreduce_binding::input) == 0)
        bindings.push_back(
            {source->input.get(), source->data.value().column, source->data.value().arrow});
    }
  }

 private:
  struct Source {
    std::shared_ptr<const jagreduce_expression> input;
    Keyword data;
  };

  std::shared_ptr<const jagreduce_expression> node_;  // This is null for a plain number.
  jagreduce_scalar number_{};
  std::vector<std::shared_ptr<const Source>> sources_;
};

struct Expression::Operand {
  Operand(Expression value) : expression(std::move(value)) {}
  Operand(const char* name, Expression value)
      : given{name, nullptr, nullptr, {}, {}, nullptr}, expression(std::move(value)) {}
  Operand(const char* name, const std::string& text)
      : given{name, nullptr, nullptr, {}, {}, nullptr}, text(text) {}
  Operand(const char* name, const jagreduce_input& array)
      : given{name, nullptr, nullptr, {}, array, nullptr} {}
  Operand(const char* name, const jagreduce_column& column)
      : given{name, nullptr, nullptr, {}, {}, &column} {}

  jagreduce_operand given{};
  std::optional<Expression> expression;
  std::optional<std::string> text;
};

inline Expression::Expression(const char* function, const std::vector<Operand>& operands) {
  std::vector<jagreduce_operand> given;
  for (const Operand& operand : operands) {
    jagreduce_operand& own = given.emplace_back(operand.given);
    if (operand.text) own.text = operand.text->c_str();
    if (!operand.expression) continue;
    own.expression = operand.expression->node();
    own.number = operand.expression->number_;
    for (const auto& source : operand.expression->sources_) {
      if (std::ranges::count(sources_, source) == 0) sources_.push_back(source);
    }
  }
  const jagreduce_expression* made = nullptr;
  jagreduce_error error;
  if (const int32_t code =
          jagreduce_express(function, given.data(), std::ssize(given), &made, &error))
    throw Error(code, error);
  node_.reset(made, jagreduce_free_expression);
}

inline Expression Expression::operator[](const Expression& condition) const {
  return {"cut", {*this, condition}};
}

}  // namespace jagreduce::lazy
