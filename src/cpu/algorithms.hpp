// The methods that have no generated operator: broadcast and the sorts.
#pragma once

#include "cpu/batches.hpp"

namespace jagreduce::detail::cpu {

extern const Algorithm kBroadcast;

// Sort, argsort, top_k, quantiles and n_unique, compiled once for each instruction set.
extern const Algorithm kPortableOrdering;
extern const Algorithm kVectorOrdering;  // AVX2 or NEON
extern const Algorithm kAvx512Ordering;

}  // namespace jagreduce::detail::cpu
