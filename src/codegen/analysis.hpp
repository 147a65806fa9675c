// Analyses an operator's trees, to find which loops suit it and which other operator could replace
// it.
#pragma once

#include "codegen/operators.hpp"
#include "engine/operator.hpp"

namespace jagreduce::codegen {

// Returns the traits of one pass. It does not set is_tuned and converts, which depend on the
// kernels that use the operator.
detail::Traits traits_of(const Operator& op, int pass);

bool is_vectorizable(const Operator& op);
bool has_same_bits(const Operator& op);

// Returns the operator with signed integers in place of unsigned ones, wherever that gives the same
// bits. Kernels for both types can then share it.
Operator with_signed_types(Operator op, TermPool& pool);

// If the operator converts all its inputs to one type before using them, returns an operator that
// takes them already converted. The engines' loaders can then do the conversion.
std::optional<Operator> on_converted_inputs(Operator op, TermPool& pool);

// Splits a per-value formula that shares a costly term with the pass before it, as softmax shares
// its exponential, so that the term is computed once. The first operator computes the term for each
// value, and the second takes those terms as its input. Returns nothing for any other operator.
std::vector<Operator> in_two_stages(const Operator& op, TermPool& pool);

}  // namespace jagreduce::codegen
