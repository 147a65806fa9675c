// Buffers placed so that a stray access is caught.
#pragma once

#include <gtest/gtest.h>

#include "harness/problem.hpp"

namespace jagreduce::testing {

// On the host, one end touches a page that faults. On the GPU, the end is the end of the
// allocation, for compute-sanitizer to watch. Known bytes fill the rest.
class Placed {
 public:
  // `lead` bytes come before the contents; at -1, none come after them.
  Placed(int device, const Bytes& contents, int lead = -1);
  ~Placed();
  Placed(const Placed&) = delete;
  Placed& operator=(const Placed&) = delete;

  [[nodiscard]] void* data() const { return room_ + lead_; }
  void write(const Bytes& contents) const;
  // Fails the current test if the bytes around the contents have changed.
  [[nodiscard]] Bytes read() const;

 private:
  int device_;
  size_t size_;
  size_t lead_;
  size_t room_size_;
  uint8_t* room_ = nullptr;
};

bool has_gpu();

// Whether a missing GPU is a failure: JAGREDUCE_REQUIRE_GPU is set.
bool gpu_is_required();

#define JAGREDUCE_NEED_DEVICE(device)                                                        \
  if ((device) == JAGREDUCE_CUDA && !::jagreduce::testing::has_gpu()) {                      \
    ASSERT_FALSE(::jagreduce::testing::gpu_is_required()) << "no GPU; see jagreduce doctor"; \
    GTEST_SKIP() << "no GPU, or a build without CUDA";                                       \
  }

}  // namespace jagreduce::testing
