// Prefetching, and large temporary arrays.
#pragma once

#include <cstddef>
#include <new>

#include "engine/base.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace jagreduce::detail::cpu {

inline constexpr int kCacheLine = 64;

// Prefetches the address `bytes_ahead` bytes past `from`. The address is computed as an integer,
// because it may lie outside the buffer, where pointer arithmetic is undefined.
JAGREDUCE_INLINE void prefetch(const void* from, size_t bytes_ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(  // NOLINT(performance-no-int-to-ptr)
      reinterpret_cast<uintptr_t>(from) + bytes_ahead));
}

// Returns the address `skipped_bytes` before `block`. This lets a buffer that holds part of an
// array be indexed by positions in the whole array. The address lies outside the buffer, so it is
// computed as an integer.
template <class T>
JAGREDUCE_INLINE T* origin_of(T* block, int64_t skipped_bytes) {
  return reinterpret_cast<T*>(  // NOLINT(performance-no-int-to-ptr)
      reinterpret_cast<uintptr_t>(block) - skipped_bytes);
}

// This replaces std::fill_n because every generated file includes this header, and <algorithm> is
// slow to parse.
template <class T>
JAGREDUCE_OUTLINE void fill_with(T* items, int64_t count, const T value) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) items[i] = value;
}

// Allocates uninitialised memory. Temporary arrays are written in random order, so this requests
// huge pages for any part that is large enough.
JAGREDUCE_OUTLINE void* allocate_temporary(size_t bytes) {
  void* array = ::operator new(bytes);
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t skipped = -reinterpret_cast<uintptr_t>(array) % kHugePage;
  if (bytes >= skipped + kHugePage) {
    madvise(static_cast<char*>(array) + skipped, (bytes - skipped) / kHugePage * kHugePage,
            MADV_HUGEPAGE);
  }
#endif
  return array;
}

// Owns an uninitialised array. It replaces std::unique_ptr because every generated file includes
// this header, and <memory> would double the time to parse it.
template <class T>
class Temporary {
 public:
  // If `count` is 0, get() returns null.
  explicit Temporary(int64_t count)
      : data_(count == 0 ? nullptr : static_cast<T*>(allocate_temporary(count * sizeof(T)))) {}
  ~Temporary() { ::operator delete(data_); }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

  [[nodiscard]] T* get() const { return data_; }
  T& operator[](int64_t i) const { return data_[i]; }

 private:
  T* data_;
};

}  // namespace jagreduce::detail::cpu
