// A test body that runs once for the CPU and once for CUDA, with `device` and a seeded `random`.
#pragma once

#include "harness/compare.hpp"
#include "harness/memory.hpp"
#include "harness/random.hpp"

#define TEST_ON_EACH_DEVICE(suite, name)                                   \
  void suite##_##name(int device, Random& random);                         \
  TEST(suite, name##_cpu) { run_seeded(suite##_##name, JAGREDUCE_CPU); }   \
  TEST(suite, name##_cuda) { run_seeded(suite##_##name, JAGREDUCE_CUDA); } \
  void suite##_##name(int device, [[maybe_unused]] Random& random)

namespace jagreduce::testing {

inline void run_seeded(void (*body)(int, Random&), int device) {
  JAGREDUCE_NEED_DEVICE(device);
  SCOPED_TRACE("JAGREDUCE_SEED=" + std::to_string(seed()));
  Random random(seed());
  body(device, random);
}

}  // namespace jagreduce::testing
