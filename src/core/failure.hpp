// The exception that carries errors inside the library. The C interface turns it into a code.
#pragma once

#include <stdexcept>
#include <string>

#include "engine/index.hpp"

namespace jagreduce::detail {

struct Failure : std::runtime_error {
  Failure(int error_code, const std::string& message)
      : std::runtime_error(message), code(error_code) {}
  explicit Failure(const IndexError& error, const char* remark = "");

  int code;
  int64_t position = -1;
  int64_t value = 0;
};

[[noreturn]] inline void bad_argument(const std::string& message) {
  throw Failure(JAGREDUCE_INVALID_ARGUMENT, message);
}

inline void require(const void* pointer, const char* name) {
  if (pointer == nullptr) bad_argument(std::string(name) + " is a null pointer");
}

inline void check_device(int device) {
  if (device != JAGREDUCE_CPU && device != JAGREDUCE_CUDA) {
    bad_argument("device is " + std::to_string(device) + ", which is neither the CPU nor CUDA");
  }
}

// Returns the name that error messages use for an index of this kind, such as "offsets".
const char* index_name(int kind);

}  // namespace jagreduce::detail
