// Makes the takes within loops quicker. Processors gather slowly, so arrays that are taken by the
// same rows are put side by side first, and one load then fetches four of them.
#pragma once

#include "cpu/interpreter/program.hpp"

namespace jagreduce::detail::cpu::interpreter {

// It adds instructions, and turns some that are needed into parts of those.
void group_takes(Program& program, const std::vector<bool>& is_needed);

}  // namespace jagreduce::detail::cpu::interpreter
