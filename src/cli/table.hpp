// The inputs of one call, on one index.
#pragma once

#include <map>

#include "cli/input.hpp"
#include "cli/request.hpp"

namespace jagreduce::cli {

// `first` has the index. Its mask and its null lists are those of all inputs together.
struct Table {
  Lists first;
  std::map<std::string, Lists> others;
};

Table read_table(const Request& request);

}  // namespace jagreduce::cli
