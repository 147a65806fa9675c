#pragma once

#include "core/job.hpp"

namespace jagreduce::detail::cpu {

// Throws if a region is in GPU memory.
void check_host_memory(const Regions& regions);

}  // namespace jagreduce::detail::cpu
