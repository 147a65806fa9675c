// Reduces lists of rows, and reduces across lists. The segments are divided among threads, and long
// segments are split into chunks.
#pragma once

#include "cpu/walk.hpp"

namespace jagreduce::detail::cpu {

// The index must be offsets, or starts and stops. Returns false if it turns out to be invalid.
bool reduce_columns(const Job& job, const Target& target, int requested_threads);

}  // namespace jagreduce::detail::cpu
