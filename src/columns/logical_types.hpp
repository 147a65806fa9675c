// Calls on timestamps, dates, times, durations and decimals, which kernels see as integers.
#pragma once

#include "columns/kernel_call.hpp"

namespace jagreduce::detail::columns {

// Runs call_kernel. If the values are times or decimals, it also refuses a function that makes no
// sense for them, keeps sums exact, and gives each output its format.
Reduced compute(Space& space, const Options& options, const Operands& operands);

// Copies each list's entry to all values of that list, `operands.count` in total. The one input has
// an entry for each list, and `present` marks those that are not null.
Reduced broadcast(Space& space, const Options& options, Operands operands, const Mask& present);

}  // namespace jagreduce::detail::columns
