#pragma once

#include "core/job.hpp"

namespace jagreduce::detail::cpu {

// Throws if a region is in GPU memory.
void check_host_memory(std::span<const Region> regions);

}  // namespace jagreduce::detail::cpu
