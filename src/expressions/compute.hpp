// Computes expressions on their bound columns, and makes columns of the results.
#pragma once

#include "expressions/inputs.hpp"

namespace jagreduce::detail::expressions {

// Returns a column for each node. They are not linked to each other yet.
std::vector<Column*> compute(Space& space, std::span<const Node* const> nodes,
                             const jagreduce_computation& how);

std::string explain(std::span<const Node* const> nodes);

}  // namespace jagreduce::detail::expressions
