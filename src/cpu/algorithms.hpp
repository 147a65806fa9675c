// The methods that have no operator.
#pragma once

#include "cpu/batches.hpp"

namespace jagreduce::detail::cpu {

extern const Algorithm kBroadcast;

// Each of these serves all methods that order lists.
extern const Algorithm kPortableOrdering;
extern const Algorithm kVectorOrdering;  // AVX2 or NEON
extern const Algorithm kAvx512Ordering;

}  // namespace jagreduce::detail::cpu
