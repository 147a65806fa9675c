// Prefetching, and large temporary arrays.
#pragma once

#include <jagreduce/detail/base.hpp>

#include <memory>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace jagreduce::detail::cpu {

inline constexpr int kCacheLine = 64;

// The address may lie past the buffer, which a prefetch permits and a pointer does not.
JAGREDUCE_INLINE void prefetch(const void* from, size_t bytes_ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(  // NOLINT(performance-no-int-to-ptr)
      reinterpret_cast<uintptr_t>(from) + bytes_ahead));
}

// Uninitialised. These arrays are written at random, so huge pages are asked for where they fit.
template <class T>
std::unique_ptr<T[]> temporary(int64_t count) {
  auto array = std::make_unique_for_overwrite<T[]>(count);
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  void* first = array.get();
  size_t bytes = count * sizeof(T);
  if (std::align(kHugePage, kHugePage, first, bytes) != nullptr) {
    madvise(first, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
  return array;
}

}  // namespace jagreduce::detail::cpu
