// The CPU backend, as the C interface sees it.
#pragma once

#include <vector>

#include "core/job.hpp"

namespace jagreduce::detail::cpu {

std::vector<const char*> variants();

// Runs the job. Do not use the job afterwards: it is left pointing at temporary memory that is
// freed.
void run(Job& job, const char* variant, int threads);

}  // namespace jagreduce::detail::cpu
