// Parents in any order: a scatter where that keeps the result, and else a sort.
#pragma once

#include "cpu/walk.hpp"

namespace jagreduce::detail::cpu {

// Throws if a parent is out of range.
void reduce_unordered(const Job& job, const Target& target, int requested_threads);

}  // namespace jagreduce::detail::cpu
