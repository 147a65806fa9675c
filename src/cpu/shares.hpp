// Shares a call among threads: whole lists first, then the chunks of the long ones.
#pragma once

#include "cpu/walk.hpp"

namespace jagreduce::detail::cpu {

// Returns false where the index turns out to be bad, or parents not to ascend.
bool reduce_in_order(const Job& job, const Target& target, int requested_threads);

}  // namespace jagreduce::detail::cpu
