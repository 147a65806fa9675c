// Finds the device on which a call runs, and makes it the current one.
#pragma once

#include <cuda.h>

#include "common/driver.hpp"
#include "core/job.hpp"
#include "cuda/errors.hpp"

namespace jagreduce::detail::cuda {

bool is_capturing(cudaStream_t stream);

// Makes a device current on this thread for the lifetime of the object.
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

  // Returns the device of the buffers or, if none is in device memory, that of the stream. CUDA can
  // tell a stream's device only from 12.8 on, and not during a capture. Failing that, it returns
  // the current device.
  [[nodiscard]] int device() const;

 private:
  cudaStream_t stream_;
  const char* first_ = nullptr;
  int device_ = 0;
};

}  // namespace jagreduce::detail::cuda
