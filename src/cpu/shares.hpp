// Shares a call among threads: whole lists first, then the chunks of the long ones.
#pragma once

#include "cpu/walk.hpp"
#include "engine/cuts.hpp"

namespace jagreduce::detail::cpu {

// Offsets may cover a small part of the values. They are not checked yet, so this is bounded.
int64_t values_in_lists(const Index& index);

// Where each share of about equal work begins, and after them where the last one ends. All lie
// between lists. Empty if the index turns out to be bad.
std::vector<Cut> cut_shares(const Index& index, int item_size, int shares);

// Returns false where the index turns out to be bad, or parents not to ascend.
bool reduce_in_order(const Job& job, const Target& target, int requested_threads);

}  // namespace jagreduce::detail::cpu
