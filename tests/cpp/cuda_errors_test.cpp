// Each way in which a GPU stack can mismatch gets a cause and a remedy.
#include <gtest/gtest.h>

#include "cuda/errors.hpp"

namespace jagreduce::detail::cuda {
namespace {

void expect_says(cudaError_t error, const Stack& stack, int code,
                 std::initializer_list<const char*> phrases) {
  const Failure failure = explain(error, stack);
  EXPECT_EQ(failure.code, code);
  const std::string message = failure.what();
  EXPECT_LT(message.size(), sizeof(jagreduce_error::message));
  for (const char* phrase : phrases) EXPECT_NE(message.find(phrase), std::string::npos) << message;
}

TEST(GpuStack, every_mismatch_names_its_cause_and_remedy) {
  constexpr int kUnavailable = JAGREDUCE_CUDA_UNAVAILABLE;
  const Stack fine{13000, 13000, "90", 90};
  expect_says(cudaErrorInsufficientDriver, {13000, 0, "90", 0}, kUnavailable,
              {"no NVIDIA driver", "install one"});
  expect_says(cudaErrorInsufficientDriver, {13000, 12040, "90", 0}, kUnavailable,
              {"supports CUDA 12.4", "built with CUDA 13.0", "update the driver"});
  expect_says(cudaErrorUnsupportedPtxVersion, {12090, 12020, "75", 90}, kUnavailable,
              {"supports CUDA 12.2", "built with CUDA 12.9"});
  expect_says(cudaErrorSystemDriverMismatch, fine, kUnavailable, {"do not match", "reboot"});
  expect_says(cudaErrorNoDevice, fine, kUnavailable, {"no device", "CUDA_VISIBLE_DEVICES"});
  expect_says(cudaErrorNoKernelImageForDevice, {13000, 13000, "90", 86}, kUnavailable,
              {"built for 90", "-DCMAKE_CUDA_ARCHITECTURES=86 ("});
  expect_says(cudaErrorNoKernelImageForDevice, {13000, 13000, "75,90", 61}, kUnavailable,
              {"-DCMAKE_CUDA_ARCHITECTURES=61 and CUDA 12"});
  expect_says(cudaErrorInitializationError, fine, kUnavailable, {"forked", "spawn"});
  expect_says(cudaErrorMemoryAllocation, fine, JAGREDUCE_OUT_OF_MEMORY,
              {"out of memory", "free some"});
  expect_says(cudaErrorNotSupported, fine, JAGREDUCE_CUDA_FAILED, {"memory pool", "pass scratch"});
  expect_says(cudaErrorInvalidResourceHandle, fine, JAGREDUCE_INVALID_ARGUMENT, {"stream"});
  expect_says(cudaErrorIllegalAddress, fine, JAGREDUCE_CUDA_FAILED, {"cudaErrorIllegalAddress"});
}

TEST(GpuStack, the_oldest_driver_follows_the_major_release_and_the_compression) {
  EXPECT_EQ(oldest_driver({12000, 0, "90", 0}), "driver 525.60.13 or later");
  EXPECT_EQ(oldest_driver({12090, 0, "90", 0}), "driver 525.60.13 or later");
  EXPECT_EQ(oldest_driver({12090, 0, "90", 0, true}), "driver 550.54.14 or later");
  EXPECT_EQ(oldest_driver({13000, 0, "90", 0, true}), "driver 580.65.06 or later");
  EXPECT_EQ(oldest_driver({14010, 0, "90", 0}), "a driver for CUDA 14");
}

TEST(GpuStack, compression_is_blamed_only_where_the_driver_is_too_old_for_it) {
  expect_says(cudaErrorInvalidKernelImage, {12090, 12020, "70", 70, true},
              JAGREDUCE_CUDA_UNAVAILABLE, {"cannot unpack", "550.54.14", "from source"});
  for (const Stack& other : {Stack{12090, 12040, "70", 70, true}, Stack{12090, 12020, "70", 70}})
    expect_says(cudaErrorInvalidKernelImage, other, JAGREDUCE_CUDA_FAILED, {"CUDA failed"});
}

}  // namespace
}  // namespace jagreduce::detail::cuda
