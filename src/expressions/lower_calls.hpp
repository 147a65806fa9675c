// Translates NumPy's operators and functions into those of language/functions.hpp.
#pragma once

#include "expressions/terms.hpp"

namespace jagreduce::detail::expressions {

// Returns the term for a kCall node. The caller must have converted `operands` to the node's
// `operand_dtype`, if it has one.
const Term* lower_call(const Node& node, const Terms& operands, TermBuilder& terms);

}  // namespace jagreduce::detail::expressions
