// The plain scalar reference: the one order as the manual words it, and nothing for speed. It
// shares only the operator's steps with the engines that it checks.
#pragma once

#include "core/job.hpp"

namespace jagreduce::detail::cpu {

void run_reference(const Job& job);

}  // namespace jagreduce::detail::cpu
