// Writes NumPy's operators and functions in those of language/functions.hpp.
#pragma once

#include "expressions/terms.hpp"

namespace jagreduce::detail::expressions {

// `operands` have been converted to the node's `operand_dtype`, if it has one.
const Term* lower_call(const Node& node, const Terms& operands, TermBuilder& terms);

}  // namespace jagreduce::detail::expressions
