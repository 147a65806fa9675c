// Rows, and reductions across lists: shares the segments among threads, and takes long ones apart.
#pragma once

#include "cpu/walk.hpp"

namespace jagreduce::detail::cpu {

// The index must be offsets, or starts and stops. Returns false where it turns out to be bad.
bool reduce_columns(const Job& job, const Target& target, int requested_threads);

}  // namespace jagreduce::detail::cpu
