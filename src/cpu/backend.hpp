// The CPU backend, as the C interface sees it.
#pragma once

#include <vector>

#include "core/job.hpp"

namespace jagreduce::detail::cpu {

// The variants that this processor can run, the fastest first.
const std::vector<const char*>& variants();

// A null variant is the fastest, and zero threads are OpenMP's number.
void run(const Job& job, const char* variant, int threads);

// Throws if a region is in GPU memory.
void check_host_memory(const Regions& regions);

}  // namespace jagreduce::detail::cpu
