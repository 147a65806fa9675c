// Speeds up the gathers (kTake) within loops. Gather instructions are slow, so arrays that are
// gathered with the same index are interleaved first, and one load then fetches from four of them.
#pragma once

#include "cpu/interpreter/program.hpp"

namespace jagreduce::detail::cpu::interpreter {

// Appends kInterleave and kTakeFour instructions, and turns the instructions that they replace into
// kParts of the kTakeFours.
void group_takes(Program& program, const std::vector<bool>& is_needed);

}  // namespace jagreduce::detail::cpu::interpreter
