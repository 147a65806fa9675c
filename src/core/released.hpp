// jagreduce_call has dedicated fields for some parameters and outputs, which release 0.1.0 fixed.
// This turns them into named arguments, so that the code below it needs no reduction's names.
#pragma once

#include <jagreduce/jagreduce.h>

#include <array>
#include <span>
#include <string_view>

#include "core/buffers.hpp"
#include "engine/slots.hpp"

namespace jagreduce::detail {

class ReleasedFields {
 public:
  ReleasedFields(const jagreduce_kernel_info& info, const jagreduce_call& call) {
    if (is_set(call.initial)) add({"initial", {}, call.initial, {}, {}});
    if (call.ddof != 0) add({"ddof", {}, {0, 0, call.ddof, 0, JAGREDUCE_FLOAT64}, {}, {}});
    if (is_given(call.centres)) add({"centres", call.centres, {}, {}, {}});
    // A power of 0 is valid and looks like an unset field, so a kernel that takes a power gets the
    // field unless a named argument gives one.
    if (call.power != 0 || ((info.flags & JAGREDUCE_TAKES_POWER) != 0 && !names(call, "power"))) {
      add({"power", {}, {call.power, 0, 0, 0, JAGREDUCE_INT64}, {}, {}});
    }
    if (is_given(call.second)) {
      add({name_of_second_output(info), {}, {}, call.second, {}});
    }
  }

  [[nodiscard]] std::span<const jagreduce_argument> arguments() const {
    return {arguments_.data(), count_};
  }

 private:
  void add(const jagreduce_argument& argument) { arguments_[count_++] = argument; }

  // A nonzero number without a dtype also counts as set, so that it is refused and not ignored.
  static bool is_set(const jagreduce_scalar& number) {
    return number.dtype != JAGREDUCE_NONE || number.int64 != 0 || number.uint64 != 0 ||
           number.real != 0 || number.imag != 0;
  }

  static bool names(const jagreduce_call& call, std::string_view name) {
    for (int64_t k = 0; call.arguments != nullptr && k < call.argument_count; ++k) {
      if (call.arguments[k].name != nullptr && call.arguments[k].name == name) return true;
    }
    return false;
  }

  static const char* name_of_second_output(const jagreduce_kernel_info& info) {
    const auto outputs = outputs_of(info);
    return outputs.size() > 1 ? outputs[1].name : "second";
  }

  std::array<jagreduce_argument, 5> arguments_;
  size_t count_ = 0;
};

}  // namespace jagreduce::detail
