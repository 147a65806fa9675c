// Which device a call runs on, and making it current.
#pragma once

#include <cuda.h>

#include "common/driver.hpp"
#include "core/job.hpp"
#include "cuda/errors.hpp"

namespace jagreduce::detail::cuda {

bool is_capturing(cudaStream_t stream);

// Makes a device current for this thread while it lives.
class OnDevice {
 public:
  explicit OnDevice(int device);
  ~OnDevice();
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  bool switched_ = false;
  CUcontext previous_ = nullptr;
};

// Finds the one device that holds a call's buffers.
class DeviceFinder {
 public:
  explicit DeviceFinder(cudaStream_t stream) : stream_(stream) {}

  void add(const Region& region);

  // If no buffer decides, the stream does. CUDA can say which device a stream has only from 12.8
  // on, and not during a capture; then it is the current one.
  [[nodiscard]] int device() const;

 private:
  cudaStream_t stream_;
  const char* first_ = nullptr;
  int device_ = 0;
};

}  // namespace jagreduce::detail::cuda
