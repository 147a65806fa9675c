#pragma once

#include "cli/request.hpp"

namespace jagreduce::cli {

void run(const Request& request);

}  // namespace jagreduce::cli
