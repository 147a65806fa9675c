// What can be told from an operator's trees: which loops suit it, and which other operator could
// serve in its place.
#pragma once

#include "codegen/operators.hpp"
#include "engine/operator.hpp"

namespace jagreduce::codegen {

// All but is_tuned and converts, which depend on the kernels that use the operator.
detail::Traits traits_of(const Operator& op, int pass);

bool is_vectorizable(const Operator& op);
bool has_same_bits(const Operator& op);

// The operator with signed integers in place of unsigned ones, wherever that gives the same bits.
Operator with_signed_types(Operator op, TermPool& pool);

// If the operator converts its inputs to one type before anything else, the operator that takes
// them already converted. The engines' loaders can then do the conversion.
std::optional<Operator> on_converted_inputs(Operator op, TermPool& pool);

// A formula for each value may use a costly term that the pass before it folds, as softmax does its
// exponential. Then these two operators compute it only once: the first gives the term for each
// value, and the second takes those as its input. For any other operator there are none.
std::vector<Operator> in_two_stages(const Operator& op, TermPool& pool);

}  // namespace jagreduce::codegen
