// Divides a call among threads: first as ranges of whole lists, then as pieces of the long lists.
#pragma once

#include "cpu/walk.hpp"
#include "engine/cuts.hpp"

namespace jagreduce::detail::cpu {

// Returns the number of values that the lists cover, which for offsets may be a small part of all
// values. The offsets are not validated yet, so the result is clamped to [0, index.values].
int64_t values_in_lists(const Index& index);

// Cuts the lists into `shares` ranges of about equal work, without splitting any list. Returns the
// start of each range and then the end of the last, or nothing if the index turns out to be
// invalid.
std::vector<Cut> cut_shares(const Index& index, int item_size, int shares);

// Runs a job on flat values whose lists are contiguous. Returns false if the index turns out to be
// invalid, or its parents do not ascend.
bool reduce_in_order(const Job& job, const Target& target, int requested_threads);

}  // namespace jagreduce::detail::cpu
