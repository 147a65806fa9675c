// The expressions of a spec, parsed but not yet typed.
#pragma once

#include "codegen/document.hpp"
#include "common/scalar.hpp"

namespace jagreduce::codegen {

inline constexpr size_t kLongestExpression = 2000;
inline constexpr int kDeepestExpression = 64;

struct Expression {
  enum class Kind { kNumber, kName, kCall, kOperator };

  Kind kind = Kind::kName;
  std::string text;  // the number as written, a name such as "a.best", a function or an operator
  detail::Literal number{};
  std::vector<Expression> operands;
  int depth = 1;
};

// An expression, and the place in the spec that its error messages point to.
struct Formula {
  Expression expression;
  Place place;
};

Formula parse_formula(std::string_view text, const Place& place);

}  // namespace jagreduce::codegen
