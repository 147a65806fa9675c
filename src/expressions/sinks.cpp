#include "expressions/sinks.hpp"

#include <cstdio>

namespace jagreduce::detail::expressions {

std::pair<const Term*, const Term*> row_and_factor(const Result& result, const TermBuilder& terms) {
  if (result.row_variable == nullptr) return {};
  const Term* weight = result.weights[0];
  const auto is_row = [&](const Term* term) {
    return terms.variables(term) == Terms{result.row_variable};
  };
  for (size_t k = 0; k < 2 && weight->calls("*"); ++k) {
    const Term* other = weight->operands[1 - k];
    if (is_row(weight->operands[k]) && !contains(terms.variables(other), result.row_variable))
      return {weight->operands[k], other};
  }
  return {is_row(weight) ? weight : nullptr, nullptr};
}

void refuse_tuples(double count) {
  std::array<char, 32> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "%.1e", count));
  bad_argument(std::string("a list has about ") + text.data() +
               " tuples, and the limit is 10^12; cut its elements first");
}

}  // namespace jagreduce::detail::expressions
