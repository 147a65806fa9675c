// Computes expressions on their bound columns, and makes columns of the results.
#pragma once

#include "expressions/inputs.hpp"

namespace jagreduce::detail::expressions {

// Returns a column for each node. The columns are not yet linked through their `next` pointers.
std::vector<Column*> compute(Space& space, std::span<const Node* const> nodes,
                             const jagreduce_computation& how);

// Returns the CPU interpreter's program for the nodes, as text.
std::string explain(std::span<const Node* const> nodes);

}  // namespace jagreduce::detail::expressions
