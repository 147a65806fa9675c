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

// The address may lie past the buffer, which a prefetch permits and a pointer does not.
JAGREDUCE_INLINE void prefetch(const void* from, size_t bytes_ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(  // NOLINT(performance-no-int-to-ptr)
      reinterpret_cast<uintptr_t>(from) + bytes_ahead));
}

// Where element 0 would be, of an array of which `block` is a part. That is outside the block,
// so it is worked out as a number.
template <class T>
JAGREDUCE_INLINE T* origin_of(T* block, int64_t skipped_bytes) {
  return reinterpret_cast<T*>(  // NOLINT(performance-no-int-to-ptr)
      reinterpret_cast<uintptr_t>(block) - skipped_bytes);
}

// Uninitialised. These arrays are written at random, so huge pages are asked for where they fit.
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

// Every generated file includes this one, and <memory> would double the time to parse it.
template <class T>
class Temporary {
 public:
  // Without elements, get() is null.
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
