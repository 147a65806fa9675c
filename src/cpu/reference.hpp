// The scalar reference implementation. It follows the one order exactly as docs/semantics.md states
// it, with no optimization. It shares only the operator's steps with the engines that it checks.
#pragma once

#include "core/job.hpp"

namespace jagreduce::detail::cpu {

void run_reference(const Job& job);

}  // namespace jagreduce::detail::cpu
