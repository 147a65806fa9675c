// The CPU backend, as the C interface sees it.
#pragma once

#include <vector>

#include "core/job.hpp"

namespace jagreduce::detail::cpu {

std::vector<const char*> variants();

// The job is left pointing at memory that is gone.
void run(Job& job, const char* variant, int threads);

}  // namespace jagreduce::detail::cpu
