// Turns nodes into terms. All rules about missing values are applied here, so no backend knows
// them.
#pragma once

#include <functional>

#include "expressions/terms.hpp"

namespace jagreduce::detail::expressions {

// What lowering needs to know of the column that is bound to an input.
struct InputFacts {
  // The input's index, by which terms refer to it.
  int number;
  bool has_null_lists = false;
  bool has_null_values = false;
};

// Lowering calls this function once for each input that is used, and opens a variable before its
// fields.
using OpenInput = std::function<InputFacts(const Node& input)>;

// One result of a computation: a column, or a histogram.
struct Result {
  const Node* node;
  // A kProduct of the result's variables. In each list, the result has an entry for each
  // combination of their values.
  const Term* product;
  Terms listed;   // The conditions of presence that apply to a whole list.
  Terms present;  // The conditions of presence that apply to each entry.
  Terms values;   // One term for a column, and one for each axis of a histogram.
  Terms weights{};
  // If a histogram has a row of weights for each list, this variable ranges over the row. `weights`
  // then holds a single term, which depends on this variable.
  const Term* row_variable = nullptr;

  [[nodiscard]] bool is_histogram() const { return node->kind == Node::Kind::kHistogram; }
  [[nodiscard]] bool has_lists() const { return !is_histogram() && !product->operands.empty(); }
};

std::vector<Result> lower(std::span<const Node* const> nodes, TermBuilder& terms,
                          const OpenInput& open);

}  // namespace jagreduce::detail::expressions
