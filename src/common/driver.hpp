// Finds functions of NVIDIA's driver. Nothing links the driver, so that jagreduce also loads on a
// machine without one.
#pragma once

#include <dlfcn.h>

namespace jagreduce::detail {

// Returns null if the driver is absent or, with RTLD_NOLOAD, not yet loaded.
inline void* open_driver(int flags = 0) { return dlopen("libcuda.so.1", RTLD_LAZY | flags); }

// Returns null if there is no driver, or it has no such function.
template <class Function>
Function* from_driver(const char* name) {
  static void* const kDriver = open_driver();
  return kDriver != nullptr ? reinterpret_cast<Function*>(dlsym(kDriver, name)) : nullptr;
}

}  // namespace jagreduce::detail
