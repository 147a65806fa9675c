// What a generated test row stands for: the laws of its operator, and the agreement of every CPU
// and CUDA variant with the reference. Free of GoogleTest, so that the rows compile quickly.
#pragma once

#include <jagreduce/detail/fold.hpp>

#include "harness/problem.hpp"

namespace jagreduce::testing {

enum Promise { kSameBits, kCloseOnGpu };

// Results for three values x, y and z, at positions 0, 1 and 2, joined in different ways.
enum Joining {
  kLoaded,
  kIdentityFirst,
  kIdentityLast,
  kXThenY,
  kYThenX,
  kSteppedY,
  kLeftFirst,
  kRightFirst,
  kJoinings
};

// Writes kJoinings results.
using Joiner = void (*)(const void* three_values, void* results);

template <class Op>
__attribute__((cold)) void join_in_every_way(const void* three_values, void* results) {
  detail::Args args{};
  args.power = 2;
  auto c = detail::context_of<Op, detail::Wide>(args);
  c.centre = 0.5;
  const auto* values = static_cast<const detail::Stored<typename Op::Value>*>(three_values);
  const auto value = [&](int k) { return detail::read_value<Op>(values, k); };
  const auto join = [&](const auto& a, const auto& b) __attribute__((noinline)) {
    return Op::combine(a, b, c);
  };
  const auto identity = Op::identity(c);
  const auto loaded = Op::load(value(0), 0, c);
  const auto x = join(identity, loaded);
  const auto y = join(identity, Op::load(value(1), 1, c));
  const auto z = join(identity, Op::load(value(2), 2, c));
  auto* out = static_cast<typename Op::Result*>(results);
  for (const auto& acc : {loaded, x, join(x, identity), join(x, y), join(y, x),
                          Op::step(x, value(1), 1, c), join(join(x, y), z), join(x, join(y, z))}) {
    *out++ = Op::finish(acc, 3, c);
  }
}

bool register_kernel_tests(const char* suite, const jagreduce_kernel* kernel, Promise promise,
                           Joiner joiner);

}  // namespace jagreduce::testing

#define JAGREDUCE_KERNEL_TESTS(suite, kernel, promise, ...)                        \
  [[maybe_unused]] const bool registered_##suite = testing::register_kernel_tests( \
      #suite, kernel, testing::promise, testing::join_in_every_way<__VA_ARGS__>);
