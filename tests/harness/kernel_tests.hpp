// What a generated test row stands for: the laws of its operator, and the agreement of every CPU
// and CUDA variant with the reference. Free of GoogleTest, so that the rows compile quickly.
#pragma once

#include "engine/folds.hpp"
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

// What one joining leads to: the outputs, or what an earlier pass gives to the later ones.
struct Observations {
  std::vector<Column> numbers;

  void add(const void* number, int dtype);
  template <class T>
  void add(T number) {
    add(&number, detail::kDtypeOfValue<T>);
  }
};

struct Joined {
  int order;
  bool has_step;
  std::array<Observations, kJoinings> observed;
};

// Joins three values in each pass of an operator. The passes before each see them in plain order.
using Joiner = std::vector<Joined> (*)(const detail::Args& args);

// Stands in for the outputs of a call, less the two masks.
struct ObservingSink {
  Observations& observations;

  static bool wants(int k) { return k < detail::kMostOutputs; }
  template <class T>
  void put(int /*k*/, T value) const {
    observations.add(value);
  }
  void put_position(int k, int64_t position) const { put(k, position); }
};

// Returns the context that the next pass starts from.
template <class Pass, class Context>
__attribute__((cold)) Context join_in_pass(const detail::Args& args, Context c,
                                           std::vector<Joined>& passes) {
  if constexpr (Pass::kTraits.pass > 0) c = join_in_pass<typename Pass::Earlier>(args, c, passes);
  const std::array values{detail::read_item<Pass>(args, 0), detail::read_item<Pass>(args, 1),
                          detail::read_item<Pass>(args, 2)};
  const auto join = [&](const auto& a, const auto& b) __attribute__((noinline)) {
    return Pass::combine(a, b, c);
  };
  const auto identity = Pass::identity(c);
  const auto loaded = Pass::load(values[0], 0, c);
  const auto loaded_y = Pass::load(values[1], 1, c);
  const auto x = join(identity, loaded);
  const auto y = join(identity, loaded_y);
  const auto z = join(identity, Pass::load(values[2], 2, c));
  passes.push_back({Pass::kTraits.order, Pass::kTraits.has_step, {}});
  Observations* seen = passes.back().observed.data();
  for (const auto& acc :
       {loaded, x, join(identity, x), join(x, identity), join(x, y), join(y, x), join(x, loaded_y),
        Pass::step(identity, values[0], 0, c), Pass::step(x, values[1], 1, c), join(join(x, y), z),
        join(x, join(y, z))}) {
    if constexpr (detail::kIsLastPass<Pass>) {
      seen->add(Pass::finish(acc, 3, c));
      Pass::extras(acc, 3, c, ObservingSink{*seen});
    } else {
      Pass::template map_context<detail::Positions64>(Pass::carry(acc, 3, c), [seen](auto number) {
        seen->add(number);
        return number;
      });
    }
    ++seen;
  }
  if constexpr (!detail::kIsLastPass<Pass>) c = Pass::carry(join(join(x, y), z), 3, c);
  return c;
}

template <class Op>
std::vector<Joined> join_in_every_way(const detail::Args& args) {
  std::vector<Joined> passes;
  join_in_pass<Op>(args, detail::context_of<Op, detail::Positions64>(args, 0), passes);
  return passes;
}

bool register_kernel_tests(const char* suite, const jagreduce_kernel* kernel, Promise promise,
                           Joiner joiner);

}  // namespace jagreduce::testing

#define JAGREDUCE_KERNEL_TESTS(suite, kernel, promise, ...)                        \
  [[maybe_unused]] const bool registered_##suite = testing::register_kernel_tests( \
      #suite, kernel, testing::promise, testing::join_in_every_way<__VA_ARGS__>);

#define JAGREDUCE_ALGORITHM_TESTS(suite, kernel)   \
  [[maybe_unused]] const bool registered_##suite = \
      testing::register_kernel_tests(#suite, kernel, testing::kSameBits, nullptr);
