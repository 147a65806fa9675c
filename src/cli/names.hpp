// The argument names that the built-in specs declare. Each becomes a command-line option, and some
// also become keys of the JSON input.
#pragma once

#include <jagreduce/jagreduce.h>

#include <set>
#include <string>

#include "engine/slots.hpp"

namespace jagreduce::cli {

// Returns the names of all built-in slots of one kind, except for first inputs and the outputs that
// are always returned. With `only_dtype`, it returns only the slots that have that dtype in a
// kernel for float64 values.
inline std::set<std::string> declared_names(int kind, int only_dtype = JAGREDUCE_NONE) {
  std::set<std::string> names;
  for (int64_t k = 0; const jagreduce_kernel* kernel = jagreduce_kernel_at(k); ++k) {
    const auto slots =
        detail::slots_of(*jagreduce_describe(kernel), JAGREDUCE_INPUT, JAGREDUCE_OUTPUT);
    for (const jagreduce_slot& slot : slots.subspan(1)) {
      if (only_dtype != JAGREDUCE_NONE &&
          (slot.dtype != only_dtype || slots[0].dtype != JAGREDUCE_FLOAT64))
        continue;
      const bool is_optional = (slot.flags & JAGREDUCE_OPTIONAL) != 0;
      if (slot.kind == kind && (kind != JAGREDUCE_OUTPUT || is_optional)) names.insert(slot.name);
    }
  }
  return names;
}

}  // namespace jagreduce::cli
