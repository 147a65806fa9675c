// The CPU's part of core/prepared.hpp and core/products.hpp.
#pragma once

#include <functional>

#include "core/prepared.hpp"
#include "core/products.hpp"

namespace jagreduce::detail::cpu {

using InOrder = std::function<void(const Job&)>;

// Runs a job by reading its values through a sorted order of their positions. The order comes from
// a prepared index, or else from sorting the job's unordered parents. The callback `in_order` must
// run a job whose lists are contiguous.
void run_in_input_order(const Job& job, int requested_threads, const InOrder& in_order);

void broadcast_unordered(const Job& job, int requested_threads);

// Implements jagreduce_prepare: writes the offsets and the order to the job's first two outputs.
void prepare(const Job& job, int requested_threads);

void multiply(const Products& products, int requested_threads);

}  // namespace jagreduce::detail::cpu
