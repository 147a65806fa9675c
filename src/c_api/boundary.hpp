// Turns exceptions into error codes and messages, so that none crosses the C interface.
#pragma once

#include <cstdio>
#include <new>

#include "core/failure.hpp"

namespace jagreduce::detail {

template <class Body>
int32_t guarded(jagreduce_error* error, Body body) noexcept {
  const auto fail = [&](int code, const char* message, int64_t position = -1, int64_t value = 0) {
    if (error != nullptr) {
      error->position = position;
      error->value = value;
      static_cast<void>(std::snprintf(error->message, sizeof(error->message), "%s", message));
    }
    return code;
  };
  constexpr const char* kNoMemory =
      "the host is out of memory; offsets and ascending parents need almost none";
  try {
    body();
    return JAGREDUCE_OK;
  } catch (const Failure& failure) {
    return fail(failure.code, failure.what(), failure.position, failure.value);
  } catch (const std::bad_alloc&) {
    return fail(JAGREDUCE_OUT_OF_MEMORY, kNoMemory);
  } catch (const std::length_error&) {
    return fail(JAGREDUCE_OUT_OF_MEMORY, kNoMemory);
  } catch (const std::exception& other) {
    return fail(JAGREDUCE_INTERNAL_ERROR, other.what());
  }
}

}  // namespace jagreduce::detail
