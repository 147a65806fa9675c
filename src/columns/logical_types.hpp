// Calls on timestamps, dates, times, durations and decimals, which kernels see as integers.
#pragma once

#include "columns/kernel_call.hpp"

namespace jagreduce::detail::columns {

// As call_kernel. For times and decimals, it refuses a function that makes no sense for them, keeps
// sums exact, and gives each output its format.
Reduced compute(Space& space, const Options& options, const Operands& operands);

// Gives each of `operands.count` values the entry of its list. The one input has an entry for each
// list, of which `present` marks those that are not null.
Reduced broadcast(Space& space, const Options& options, Operands operands, const Mask& present);

}  // namespace jagreduce::detail::columns
