// A buffer that is aligned to a cache line, so that no vector load or store spans two lines.
#pragma once

#include <cstring>
#include <memory>

#include "cpu/loops/memory.hpp"

namespace jagreduce::detail::cpu::interpreter {

// The bytes start as zeros. Loops read past the rows that have been written, and a stray subnormal
// number there would slow them down.
class AlignedBytes {
 public:
  AlignedBytes() = default;
  explicit AlignedBytes(int64_t bytes) : bytes_(bytes), memory_(new char[bytes + kCacheLine]()) {}

  [[nodiscard]] void* get() const {
    return memory_.get() + -reinterpret_cast<uintptr_t>(memory_.get()) % kCacheLine;
  }
  void clear() const { std::memset(get(), 0, bytes_); }

 private:
  int64_t bytes_ = 0;
  std::unique_ptr<char[]> memory_;
};

}  // namespace jagreduce::detail::cpu::interpreter
