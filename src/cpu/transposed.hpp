// Runs scans, and formulas for each value, on values that are rows.
#pragma once

#include "cpu/walk.hpp"

namespace jagreduce::detail::cpu {

// Copies a block of lists into flat columns, runs the flat loops on each, and copies the results
// back. The index must be offsets. Returns false if it turns out to be invalid.
bool run_transposed(const Job& job, const Target& target, int requested_threads);

}  // namespace jagreduce::detail::cpu
