// The device memory that one call allocates.
#pragma once

#include <vector>

#include "cuda/errors.hpp"

namespace jagreduce::detail::cuda {

// Owns a call's temporary device memory. The destructor frees it in stream order, so kernels that
// use it may still be running.
class Arena {
 public:
  // CUB and the 16-byte loads of the kernels count on the alignment that cudaMalloc gives.
  static constexpr int64_t kAlignment = 256;

  explicit Arena(cudaStream_t stream, const jagreduce_allocator* allocator = nullptr)
      : stream_(stream), allocator_(allocator) {}
  ~Arena() {
    for (const auto& [block, bytes] : blocks_) {
      if (allocator_ == nullptr) {
        if (cudaFreeAsync(block, stream_) != cudaSuccess) cudaGetLastError();
      } else if (allocator_->release != nullptr) {
        allocator_->release(allocator_->context, block, bytes, stream_);
      }
    }
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  template <class T>
  T* take(int64_t count) {
    blocks_.reserve(blocks_.size() + 1);
    const int64_t bytes = count * static_cast<int64_t>(sizeof(T)) + kAlignment;
    void* block = nullptr;
    if (allocator_ == nullptr) {
      check(cudaMallocAsync(&block, bytes, stream_));
    } else if (block = allocator_->allocate(allocator_->context, bytes, stream_); !block) {
      check(cudaErrorMemoryAllocation);
    }
    blocks_.emplace_back(block, bytes);
    return reinterpret_cast<T*>(static_cast<char*>(block) + bytes_to_alignment(block));
  }

  // Like `take`, but small arrays share one allocation. This is for calls that need many arrays.
  template <class T>
  T* take_small(int64_t count) {
    constexpr int64_t kShared = 1 << 18;
    const int64_t bytes = (count * static_cast<int64_t>(sizeof(T)) / kAlignment + 1) * kAlignment;
    if (bytes > kShared / 2) return take<T>(count);
    if (bytes > spare_) shared_ = take<char>(spare_ = kShared);
    return reinterpret_cast<T*>(shared_ + (spare_ -= bytes));
  }

  static int64_t bytes_to_alignment(const void* block) {
    return static_cast<int64_t>(-reinterpret_cast<uintptr_t>(block) % kAlignment);
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_; }

 private:
  cudaStream_t stream_;
  const jagreduce_allocator* allocator_;
  std::vector<std::pair<void*, int64_t>> blocks_;
  char* shared_ = nullptr;
  int64_t spare_ = 0;
};

}  // namespace jagreduce::detail::cuda
