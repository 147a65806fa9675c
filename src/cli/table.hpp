// The input columns of one call, which share one index.
#pragma once

#include <map>

#include "cli/input.hpp"
#include "cli/request.hpp"

namespace jagreduce::cli {

// `first` holds the index. Its mask and its null lists combine those of all the inputs.
struct Table {
  Lists first;
  std::map<std::string, Lists> others;
};

Table read_table(const Request& request);

}  // namespace jagreduce::cli
