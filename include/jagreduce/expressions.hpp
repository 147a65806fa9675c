// The C++20 interface to expressions. docs/expressions-cpp.md is its manual.
#pragma once

#include <jagreduce/types.hpp>

#if __cplusplus >= 202002L

#include <jagreduce/detail/expression.hpp>

#include <array>
#include <functional>
#include <map>

namespace jagreduce::lazy {

// ---- arithmetic ----

#define JAGREDUCE_DETAIL_BINARY(function, name) \
  inline Expression function(const Expression& a, const Expression& b) { return {name, {a, b}}; }
#define JAGREDUCE_DETAIL_OPERATOR(symbol) JAGREDUCE_DETAIL_BINARY(operator symbol, #symbol)
#define JAGREDUCE_DETAIL_UNARY(function) \
  inline Expression function(const Expression& x) { return {#function, {x}}; }
JAGREDUCE_DETAIL_OPERATOR(+)
JAGREDUCE_DETAIL_OPERATOR(-)
JAGREDUCE_DETAIL_OPERATOR(*)
JAGREDUCE_DETAIL_OPERATOR(/)
JAGREDUCE_DETAIL_OPERATOR(%)
JAGREDUCE_DETAIL_OPERATOR(&)
JAGREDUCE_DETAIL_OPERATOR(|)
JAGREDUCE_DETAIL_OPERATOR(^)
JAGREDUCE_DETAIL_OPERATOR(<)
JAGREDUCE_DETAIL_OPERATOR(<=)
JAGREDUCE_DETAIL_OPERATOR(>)
JAGREDUCE_DETAIL_OPERATOR(>=)
JAGREDUCE_DETAIL_OPERATOR(==)
JAGREDUCE_DETAIL_OPERATOR(!=)
JAGREDUCE_DETAIL_BINARY(pow, "pow")
JAGREDUCE_DETAIL_BINARY(atan2, "atan2")
JAGREDUCE_DETAIL_BINARY(hypot, "hypot")
JAGREDUCE_DETAIL_BINARY(fill_none, "fill_none")
JAGREDUCE_DETAIL_UNARY(abs)
JAGREDUCE_DETAIL_UNARY(sqrt)
JAGREDUCE_DETAIL_UNARY(floor)
JAGREDUCE_DETAIL_UNARY(exp)
JAGREDUCE_DETAIL_UNARY(log)
JAGREDUCE_DETAIL_UNARY(sin)
JAGREDUCE_DETAIL_UNARY(cos)
JAGREDUCE_DETAIL_UNARY(sinh)
JAGREDUCE_DETAIL_UNARY(cosh)
JAGREDUCE_DETAIL_UNARY(is_none)
JAGREDUCE_DETAIL_UNARY(local_index)
#undef JAGREDUCE_DETAIL_UNARY
#undef JAGREDUCE_DETAIL_OPERATOR
#undef JAGREDUCE_DETAIL_BINARY

inline Expression operator-(const Expression& x) { return {"-", {x}}; }
inline Expression operator~(const Expression& x) { return {"~", {x}}; }
inline Expression where(const Expression& condition, const Expression& yes, const Expression& no) {
  return {"where", {condition, yes, no}};
}

// ---- variables ----

/// An element of a list, whose fields are built when they are first used.
class Element {
 public:
  /// Builds the field of a name, or for a null name the element itself. A dtype of JAGREDUCE_NONE
  /// stands for that of the column.
  using Builder = std::function<Expression(const char* name, int32_t dtype)>;

  Element(Expression position, Builder build)
      : position_(std::move(position)), build_(std::move(build)) {}

  template <std::same_as<char> Character>
  Expression operator[](const Character* name) const {
    return build_(name, JAGREDUCE_NONE);
  }
  /// The element itself, in lists of numbers.
  [[nodiscard]] Expression value() const { return build_(nullptr, JAGREDUCE_NONE); }
  /// The fields of an Arrow column are not known before it is read, so they need their type.
  template <class T>
  [[nodiscard]] Expression field(const char* name = nullptr) const {
    return build_(name, detail::element_dtype<T>());
  }

  /// The same element where the condition holds, and a missing one elsewhere.
  Element operator[](const Expression& condition) const {
    return mapped([condition](const Expression& value) { return value[condition]; });
  }

  /// The element's position in its list. As `over`, it names the variable.
  [[nodiscard]] const Expression& position() const { return position_; }

  /// The element with `change` applied to each of its fields.
  template <class Change>
  [[nodiscard]] Element mapped(Change change) const {
    return {change(position_), [change, build = build_](const char* name, int32_t dtype) {
              return change(build(name, dtype));
            }};
  }

 private:
  friend Element concatenate(const std::vector<Element>& parts);

  Expression position_;
  Builder build_;
};

/// A variable that stands for each element of each list. `lists` is a Column or an Arrow.
template <class Lists>
Element each(const Lists& lists, const std::string& name = "x") {
  static_assert(std::same_as<Lists, Column> || std::same_as<Lists, Arrow>);
  const auto operands_with = [=](std::vector<Expression::Operand> operands, int32_t dtype) {
    if constexpr (std::same_as<Lists, Column>) {
      if (dtype == JAGREDUCE_NONE) operands.emplace_back("column", lists.node());
    }
    if (dtype != JAGREDUCE_NONE) operands.emplace_back("dtype", dtype);
    return operands;
  };
  const Expression variable =
      Expression("each", operands_with({{"name", name}}, JAGREDUCE_NONE)).reading(lists);
  // A field that is asked for twice must be one input, so that it is read once.
  const auto built =
      std::make_shared<std::map<std::pair<std::optional<std::string>, int32_t>, Expression>>();
  return {variable, [=](const char* field, int32_t dtype) {
            const std::pair key{field != nullptr ? std::optional<std::string>(field) : std::nullopt,
                                dtype};
            if (const auto known = built->find(key); known != built->end()) return known->second;
            std::vector<Expression::Operand> operands{variable};
            if (field != nullptr) operands.emplace_back("name", std::string(field));
            return built->emplace(key, Expression("field", operands_with(operands, dtype)))
                .first->second;
          }};
}

/// An expression with one number for each list.
inline Expression per_list(const Column& column, const std::string& name = "column") {
  return Expression("per_list", {{"name", name}, {"column", column.node()}}).reading(column);
}

/// A row of weights for each list, which gives a histogram a further axis.
inline Expression rows_of(const Column& rows, const std::string& name = "rows") {
  const Expression variable =
      Expression("each", {{"name", name}, {"column", rows.node()}, {"rows", 1}}).reading(rows);
  return {"field", {variable, {"column", rows.node()}}};
}

/// New variables for each way to pick kSize present elements in ascending positions.
template <size_t kSize>
std::array<Element, kSize> combinations(const Element& elements) {
  const Expression tuples("combinations", {elements.position(), {"k", kSize}});
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    const auto member = [&](size_t index) {
      return elements.mapped([=](const Expression& value) {
        return Expression("member", {tuples, value, {"index", index}});
      });
    };
    return std::array{member(kIndex)...};
  }
  (std::make_index_sequence<kSize>());
}

/// A new variable over the present elements of each part in turn.
inline Element concatenate(const std::vector<Element>& parts) {
  std::vector<Expression::Operand> positions;
  positions.reserve(parts.size());
  for (const Element& part : parts) positions.emplace_back(part.position());
  const Expression joined("concatenate", positions);
  return {joined, [=](const char* name, int32_t dtype) {
            std::vector<Expression::Operand> values{joined};
            for (const Element& part : parts) values.emplace_back(part.build_(name, dtype));
            return Expression("joined", values);
          }};
}

/// The present element number `at`, which is missing if there is none.
inline Element element(const Element& elements, const Expression& at) {
  return elements.mapped([=](const Expression& value) {
    return Expression("element", {elements.position(), at, value});
  });
}

// ---- reductions and histograms ----

/// What a reduction or a histogram ranges over, for designated initializers in this order.
struct Over {
  std::optional<Expression> where{};
  std::vector<Expression> weights{};
  std::vector<Element> over{};

  [[nodiscard]] std::vector<Expression::Operand> after(
      std::vector<Expression::Operand> operands) const {
    if (where) operands.emplace_back("where", *where);
    for (const Expression& own : weights) operands.emplace_back("weights", own);
    for (const Element& own : over) operands.emplace_back("over", own.position());
    return operands;
  }
};

#define JAGREDUCE_DETAIL_REDUCTION(name)                                     \
  inline Expression name(const Expression& values, const Over& range = {}) { \
    return {#name, range.after({values})};                                   \
  }
JAGREDUCE_DETAIL_REDUCTION(sum)
JAGREDUCE_DETAIL_REDUCTION(prod)
JAGREDUCE_DETAIL_REDUCTION(min)
JAGREDUCE_DETAIL_REDUCTION(max)
JAGREDUCE_DETAIL_REDUCTION(argmin)
JAGREDUCE_DETAIL_REDUCTION(argmax)
JAGREDUCE_DETAIL_REDUCTION(any)
JAGREDUCE_DETAIL_REDUCTION(all)
JAGREDUCE_DETAIL_REDUCTION(count)
JAGREDUCE_DETAIL_REDUCTION(count_nonzero)
JAGREDUCE_DETAIL_REDUCTION(mean)
JAGREDUCE_DETAIL_REDUCTION(var)
#undef JAGREDUCE_DETAIL_REDUCTION

/// This is the reduction "std", whose name C++ has taken.
inline Expression standard_deviation(const Expression& values, const Over& range = {}) {
  return {"std", range.after({values})};
}

/// An Expression or an Element, at the place where `key` is least or greatest.
template <class Values>
Values chosen_by(const char* extreme, const Values& values, const Expression& key,
                 const Over& range) {
  if constexpr (std::same_as<Values, Element>) {
    const Expression winner(extreme, range.after({key, values.position()}));
    return values.mapped([=](const Expression& value) {
      return Expression("chosen", {winner, value});
    });
  } else {
    return {"chosen", {Expression(extreme, range.after({key, values})), values}};
  }
}
template <class Values>
Values min_by(const Values& values, const Expression& key, const Over& range = {}) {
  return chosen_by("least", values, key, range);
}
template <class Values>
Values max_by(const Values& values, const Expression& key, const Over& range = {}) {
  return chosen_by("greatest", values, key, range);
}

/// One axis of a histogram, with even bins or with these edges.
inline Expression bins(const Expression& values, int64_t count, double low, double high) {
  return {"bins", {values, {"count", count}, {"low", low}, {"high", high}}};
}
inline Expression bins(const Expression& values, std::span<const double> edges) {
  return {"bins", {values, {"edges", Input(edges).buffer}}};
}

/// Its result is records of the fields "values" and "variances", with the flow bins.
inline Expression histogram(const std::vector<Expression>& axes, const Over& range = {}) {
  return {"histogram", range.after({axes.begin(), axes.end()})};
}

// ---- computing ----

/// Computes the expressions in one pass. `how` may set the threads, the memory and the other
/// options.
inline std::vector<Column> compute(const std::vector<Expression>& expressions,
                                   jagreduce_computation how = {}) {
  std::vector<const jagreduce_expression*> nodes;
  std::vector<jagreduce_binding> bindings;
  for (const Expression& expression : expressions) {
    nodes.push_back(expression.node());
    expression.add_bindings(bindings);
  }
  how.struct_size = sizeof(how);
  how.expressions = nodes.data();
  how.expression_count = std::ssize(nodes);
  how.bindings = bindings.data();
  how.binding_count = std::ssize(bindings);
  const jagreduce_column* first = nullptr;
  jagreduce_error error;
  if (const int32_t code = jagreduce_compute(&how, &first, &error)) throw Error(code, error);
  const std::shared_ptr<const jagreduce_column> owner(first, jagreduce_free_results);
  std::vector<Column> results;
  for (const jagreduce_column* result = first; result != nullptr; result = result->next)
    results.emplace_back(result, owner);
  return results;
}

inline std::ostream& operator<<(std::ostream& out, const Expression& expression) {
  std::string text;
  jagreduce_error error;
  const auto receive = [](void* own, const char* given) {
    *static_cast<std::string*>(own) = given;
  };
  if (const int32_t code = jagreduce_show(expression.node(), receive, &text, &error))
    throw Error(code, error);
  return out << text;
}

}  // namespace jagreduce::lazy

#endif
