// The reference for kernels that have no operator. It shares no code with the library.
#pragma once

#include "harness/problem.hpp"

namespace jagreduce::testing {

// It takes any layout, but only a valid index.
Outcome run_plain_algorithm(const Problem& problem);

}  // namespace jagreduce::testing
