// The names that the built-in specs declare. Each becomes an option, and some a key of the input.
#pragma once

#include <jagreduce/jagreduce.h>

#include <set>
#include <span>
#include <string>

namespace jagreduce::cli {

inline std::span<const jagreduce_slot> slots_of(const jagreduce_kernel* kernel) {
  const jagreduce_kernel_info& info = *jagreduce_describe(kernel);
  return {info.slots, static_cast<size_t>(info.slot_count)};
}

// The names of one kind of slot, other than first inputs and the outputs that are always given.
inline std::set<std::string> declared_names(int kind) {
  std::set<std::string> names;
  for (int64_t k = 0; const jagreduce_kernel* kernel = jagreduce_kernel_at(k); ++k) {
    for (const jagreduce_slot& slot : slots_of(kernel).subspan(1)) {
      const bool is_optional = (slot.flags & JAGREDUCE_OPTIONAL) != 0;
      if (slot.kind == kind && (kind != JAGREDUCE_OUTPUT || is_optional)) names.insert(slot.name);
    }
  }
  return names;
}

}  // namespace jagreduce::cli
