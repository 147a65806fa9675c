// The CPU's part of core/prepared.hpp and core/products.hpp.
#pragma once

#include <functional>

#include "core/prepared.hpp"
#include "core/products.hpp"

namespace jagreduce::detail::cpu {

using InOrder = std::function<void(const Job&)>;

// The job has a prepared index, or unordered parents, which are then sorted first. `in_order` runs
// a job whose lists are runs of values.
void run_in_input_order(const Job& job, int requested_threads, const InOrder& in_order);

void broadcast_unordered(const Job& job, int requested_threads);

// See check_preparation.
void prepare(const Job& job, int requested_threads);

void multiply(const Products& products, int requested_threads);

}  // namespace jagreduce::detail::cpu
