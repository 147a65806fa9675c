// Device memory from the stream-ordered pool, and the choice of device.
#pragma once

#include <vector>

#include "core/job.hpp"
#include "cuda/errors.hpp"

namespace jagreduce::detail::cuda {

// What one call allocates. It is freed in stream order, so the work may still be in flight.
class Arena {
 public:
  explicit Arena(cudaStream_t stream) : stream_(stream) {}
  ~Arena() {
    for (void* block : blocks_) cudaFreeAsync(block, stream_);
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  template <class T>
  T* take(int64_t count) {
    blocks_.reserve(blocks_.size() + 1);
    void* block = nullptr;
    check(cudaMallocAsync(&block, greater<size_t>(count * sizeof(T), 1), stream_));
    blocks_.push_back(block);
    return static_cast<T*>(block);
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_; }

 private:
  cudaStream_t stream_;
  std::vector<void*> blocks_;
};

// Makes a device current for this thread while it lives.
class OnDevice {
 public:
  explicit OnDevice(int device) : device_(device) {
    check(cudaGetDevice(&previous_));
    if (device_ != previous_) check(cudaSetDevice(device_));
  }
  ~OnDevice() {
    if (device_ != previous_) cudaSetDevice(previous_);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  int device_;
  int previous_ = 0;
};

// Finds the one device that holds a call's buffers.
class DeviceFinder {
 public:
  void add(const Region& region) {
    if (region.bytes == 0) return;
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, region.data));
    if (attributes.type == cudaMemoryTypeUnregistered) {
      bad_argument(std::string(region.name) +
                   " is host memory, but the call is for CUDA; copy it to the GPU or use the CPU");
    }
    // Managed and pinned memory can be reached from any device.
    if (attributes.type != cudaMemoryTypeDevice) return;
    if (first_ != nullptr && attributes.device != device_) {
      bad_argument(std::string(region.name) + " is on GPU " + std::to_string(attributes.device) +
                   ", but " + first_ + " is on GPU " + std::to_string(device_));
    }
    first_ = first_ == nullptr ? region.name : first_;
    device_ = attributes.device;
  }

  // If no buffer decides, the stream does. CUDA can say which device a stream has only from 12.8
  // on, and not during a capture; then it is the current one.
  [[nodiscard]] int device([[maybe_unused]] cudaStream_t stream) const {
    int device = device_;
    if (first_ != nullptr) return device;
    check(cudaGetDevice(&device));
#if CUDART_VERSION >= 12080
    cudaStreamCaptureStatus capture{};
    check(cudaStreamIsCapturing(stream, &capture));
    if (capture != cudaStreamCaptureStatusNone) return device;
    const cudaError_t error = cudaStreamGetDevice(stream, &device);
    if (error != cudaErrorCallRequiresNewerDriver) check(error);
#endif
    return device;
  }

 private:
  const char* first_ = nullptr;
  int device_ = 0;
};

}  // namespace jagreduce::detail::cuda
