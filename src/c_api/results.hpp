// What jagreduce_apply and jagreduce_compute share in handing results to the caller.
#pragma once

#include "columns/space.hpp"

namespace jagreduce::detail::columns {

// The first result of a call, which owns the memory of all results. jagreduce_free_results deletes
// it.
struct FirstResult : Column {
  FirstResult() : Column() {}
  FirstResult(const FirstResult&) = delete;
  FirstResult& operator=(const FirstResult&) = delete;
  virtual ~FirstResult() = default;
};

// Checks that `result` points at a valid set of Arrow structs, and marks them as released so that
// the caller has nothing to free if the call fails. Returns whether it asks for a stream.
bool mark_released(const jagreduce_arrow& result, int device);

// Returns element k of a caller's array. The stride is `struct_size`, because a caller that was
// built against a later header has longer structs.
inline const jagreduce_arrow& nth_of(const jagreduce_arrow* results, int64_t k) {
  return *reinterpret_cast<const jagreduce_arrow*>(reinterpret_cast<const char*>(results) +
                                                   k * results->struct_size);
}

}  // namespace jagreduce::detail::columns
