// What a generated test row stands for: the laws of its operator, and the agreement of every CPU
// and CUDA variant with the reference. Free of GoogleTest, so that the rows compile quickly.
#pragma once

#include <jagreduce/detail/fold.hpp>

#include "harness/problem.hpp"

namespace jagreduce::testing {

enum Promise { kSameBits, kCloseOnGpu };

// Results for three values x, y and z, at positions 0, 1 and 2, joined in different ways. Each
// accumulator has started from the identity, except where the name says "loaded".
enum Joining {
  kLoaded,
  kIdentityFirst,
  kIdentityTwice,
  kIdentityLast,
  kXThenY,
  kYThenX,
  kXThenLoadedY,
  kSteppedX,
  kSteppedY,
  kLeftFirst,
  kRightFirst,
  kJoinings
};

struct Joiner {
  // Writes kJoinings results, and as many second results if the operator has them.
  void (*join)(const void* three_values, void* results, void* second_results);
  bool has_step;
};

template <class Op>
__attribute__((cold)) void join_in_every_way(const void* three_values, void* results,
                                             [[maybe_unused]] void* second_results) {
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
  const auto loaded_y = Op::load(value(1), 1, c);
  const auto x = join(identity, loaded);
  const auto y = join(identity, loaded_y);
  const auto z = join(identity, Op::load(value(2), 2, c));
  int k = 0;
  for (const auto& acc : {loaded, x, join(identity, x), join(x, identity), join(x, y), join(y, x),
                          join(x, loaded_y), Op::step(identity, value(0), 0, c),
                          Op::step(x, value(1), 1, c), join(join(x, y), z), join(x, join(y, z))}) {
    static_cast<typename Op::Result*>(results)[k] = Op::finish(acc, 3, c);
    if constexpr (!std::is_void_v<typename Op::Second>) {
      static_cast<typename Op::Second*>(second_results)[k] = Op::second(acc, 3, c);
    }
    ++k;
  }
}

template <class Op>
inline constexpr Joiner kJoiner{join_in_every_way<Op>, Op::kTraits.has_step};

bool register_kernel_tests(const char* suite, const jagreduce_kernel* kernel, Promise promise,
                           Joiner joiner);

}  // namespace jagreduce::testing

#define JAGREDUCE_KERNEL_TESTS(suite, kernel, promise, ...)                        \
  [[maybe_unused]] const bool registered_##suite = testing::register_kernel_tests( \
      #suite, kernel, testing::promise, testing::kJoiner<__VA_ARGS__>);
