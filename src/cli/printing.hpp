// The results of `jagreduce run`, as JSON.
#pragma once

#include "cli/arguments.hpp"

namespace jagreduce::cli {

// Prints the results of a finished call. With a `width`, each list has an array of that many.
void print(const Request& request, const Lists& lists, const jagreduce_kernel* kernel,
           const jagreduce_call& call, std::optional<int64_t> width);

}  // namespace jagreduce::cli
