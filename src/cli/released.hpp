// Release 0.1.0 passed over some options that a reduction does not take. Scripts may rely on that.
#pragma once

#include <jagreduce/jagreduce.h>

#include <string>

namespace jagreduce::cli {

// A zero meant that an option was not given, except for --initial.
inline bool is_passed_over(const std::string& parameter, double number) {
  return number == 0 && parameter != "initial";
}

// minmax always prints its second result, and took --return-values without complaint.
inline bool passes_over_return_options(const jagreduce_kernel_info& info) {
  return (info.flags & JAGREDUCE_GIVES_PAIR) != 0;
}

}  // namespace jagreduce::cli
