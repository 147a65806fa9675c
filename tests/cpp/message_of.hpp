// What a call of the C++ interface throws.
#pragma once

#include <jagreduce/jagreduce.hpp>

#include <functional>
#include <string>

namespace jagreduce::testing {

inline std::string message_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace jagreduce::testing
