// Turns nodes into terms. All rules about missing values are applied here, so no backend knows
// them.
#pragma once

#include <functional>

#include "expressions/terms.hpp"

namespace jagreduce::detail::expressions {

// What lowering needs to know of the column that is bound to an input.
struct InputFacts {
  int number;
  bool has_null_lists = false;
  bool has_null_values = false;
};

// It is called once for each input that is used. A variable comes before its fields.
using OpenInput = std::function<InputFacts(const Node& input)>;

// One result of a computation: a column, or a histogram.
struct Result {
  const Node* node;
  const Term* product;  // It has an entry for each joint value of these variables, in each list.
  Terms listed;         // These are the conditions that depend on none of the variables.
  Terms present;        // These are the other conditions.
  Terms values;         // A column has one, and a histogram has one for each axis.
  Terms weights{};
  const Term* row_variable = nullptr;  // The one weight depends on this, if it comes in rows.

  [[nodiscard]] bool is_histogram() const { return node->kind == Node::Kind::kHistogram; }
  [[nodiscard]] bool has_lists() const { return !is_histogram() && !product->operands.empty(); }
};

std::vector<Result> lower(std::span<const Node* const> nodes, TermBuilder& terms,
                          const OpenInput& open);

}  // namespace jagreduce::detail::expressions
