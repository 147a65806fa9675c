// Selects a kernel's slots by kind. They are stored in order: inputs, parameters, outputs.
#pragma once

#include <jagreduce/jagreduce.h>

#include <span>

namespace jagreduce::detail {

// Returns the slots whose kinds are from `first_kind` to `last_kind`. The two kinds of parameter
// are interleaved, so they can only be selected together.
inline std::span<const jagreduce_slot> slots_of(const jagreduce_kernel_info& info, int first_kind,
                                                int last_kind) {
  const jagreduce_slot* first = info.slots;
  const jagreduce_slot* last = first + info.slot_count;
  while (first < last && first->kind < first_kind) ++first;
  while (first < last && last[-1].kind > last_kind) --last;
  return {first, last};
}

inline bool has_own_type(const jagreduce_slot& slot) {
  return (slot.flags & JAGREDUCE_HAS_OWN_TYPE) != 0;
}

inline auto inputs_of(const jagreduce_kernel_info& info) {
  return slots_of(info, JAGREDUCE_INPUT, JAGREDUCE_INPUT);
}
inline auto parameters_of(const jagreduce_kernel_info& info) {
  return slots_of(info, JAGREDUCE_NUMBER, JAGREDUCE_PER_LIST);
}
inline auto outputs_of(const jagreduce_kernel_info& info) {
  return slots_of(info, JAGREDUCE_OUTPUT, JAGREDUCE_OUTPUT);
}

}  // namespace jagreduce::detail
