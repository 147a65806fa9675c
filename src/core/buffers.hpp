// Checks one buffer of a call against what the call needs of it.
#pragma once

#include "core/failure.hpp"
#include "core/job.hpp"

namespace jagreduce::detail {

inline constexpr int64_t kAnyLength = -1;

struct Expected {
  const char* name;
  int dtype;
  int64_t length;
  const char* because;  // the reason for that length, for the error message
};

[[noreturn]] __attribute__((cold)) inline void explain(const jagreduce_input& buffer,
                                                       const Expected& expected) {
  const std::string name = expected.name;
  if (buffer.dtype != expected.dtype) {
    bad_argument(name + " has dtype " + facts(buffer.dtype).name + ", but this call needs " +
                 facts(expected.dtype).name);
  }
  if (buffer.length < 0 || buffer.length > kLargestCount) {
    bad_argument(name + " has the impossible length " + std::to_string(buffer.length));
  }
  if (expected.length != kAnyLength && buffer.length != expected.length) {
    bad_argument(name + " has length " + std::to_string(buffer.length) + ", but needs " +
                 std::to_string(expected.length) + ", " + expected.because);
  }
  bad_argument(name + (buffer.data == nullptr ? " is a null pointer"
                                              : " is not aligned for its element type"));
}

JAGREDUCE_INLINE Region checked(const jagreduce_input& buffer, const Expected& expected,
                                bool is_read = true) {
  const auto misalignment = reinterpret_cast<uintptr_t>(buffer.data) &
                            static_cast<uintptr_t>(facts(part_dtype(expected.dtype)).size - 1);
  const int64_t used = is_read ? buffer.length : 0;
  if (buffer.dtype != expected.dtype || buffer.length < 0 || buffer.length > kLargestCount ||
      (expected.length != kAnyLength && buffer.length != expected.length) ||
      (used > 0 && (buffer.data == nullptr || misalignment != 0))) {
    explain(buffer, expected);
  }
  return {expected.name, buffer.data, used * facts(expected.dtype).size};
}

inline int byte_dtype(int given) { return facts(given).size == 1 ? given : JAGREDUCE_BOOL; }

bool is_given(const auto& buffer) {
  return buffer.dtype != JAGREDUCE_NONE || buffer.data != nullptr;
}

}  // namespace jagreduce::detail
