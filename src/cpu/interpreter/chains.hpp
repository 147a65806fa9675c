// Joins cheap calls on floats into chains, as in abs(a * b + c). A chain keeps the intermediate
// values in registers, where separate instructions would store each and load it again.
#pragma once

#include "cpu/interpreter/program.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::cpu::interpreter {

// Replaces the last call of each chain by a kChain instruction. The operands of a kChain are the
// starting value, followed by the other operand of each link that has one.
void make_chains(Program& program, const std::vector<bool>& is_needed);

// The function that a link's code stands for.
const language::Function& function_of_link(int64_t code);

}  // namespace jagreduce::detail::cpu::interpreter
