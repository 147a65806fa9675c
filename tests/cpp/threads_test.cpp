// Threads, forks and the floating-point environment.
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <filesystem>
#include <thread>

#include "cpp/on_each_device.hpp"
#include "cpu/threads.hpp"

namespace jagreduce::testing {
namespace {

Problem sum_of_lists(Random& random, int64_t lists, size_t form = 0) {
  return random_problem(random, built_in("sum", JAGREDUCE_FLOAT32),
                        poisson_lengths(random, lists, 2.7), kIndexForms[form], Flavour::kOrdinary);
}

ptrdiff_t live_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

// Exits with the number of threads that a call starts. OpenMP reads its environment when a process
// starts, and this style of death test runs a new one.
[[noreturn]] void count_started_threads(int64_t lists, int threads) {
  Random random(seed());
  const ptrdiff_t before = live_threads();
  run(sum_of_lists(random, lists), {JAGREDUCE_CPU, nullptr, threads});
  _exit(static_cast<int>(live_threads() - before));
}

TEST(Threads, follow_the_environment_and_the_call_and_spare_small_inputs) {
  ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
  setenv("OMP_NUM_THREADS", "3", 1);
  EXPECT_EXIT(count_started_threads(300000, 0), ::testing::ExitedWithCode(2), "");
  EXPECT_EXIT(count_started_threads(300000, 5), ::testing::ExitedWithCode(4), "");
  EXPECT_EXIT(count_started_threads(1000, 0), ::testing::ExitedWithCode(0), "");
  unsetenv("OMP_NUM_THREADS");
}

TEST(Threads, a_forked_child_can_call_after_the_parent_used_threads) {
  Random random(seed());
  const Problem problem = sum_of_lists(random, 200000);
  const Variant threaded{JAGREDUCE_CPU, nullptr, 4};
  const Outcome expected = run(problem, threaded);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(run(problem, threaded).out == expected.out ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_ON_EACH_DEVICE(Threads, many_callers_at_once) {
  std::vector<std::thread> callers;
  for (size_t k = 0; k < 12; ++k) {
    callers.emplace_back(
        [device, problem = sum_of_lists(random, brief() ? 3000 : 50000, k % kIndexForms.size())] {
          const Outcome expected = run(problem, kReference);
          for (int round = 0; round < 5; ++round) {
            EXPECT_TRUE(same_outcome(problem, run(problem, {device, nullptr, 2}), expected));
          }
        });
  }
  for (std::thread& caller : callers) caller.join();
}

#if defined(__SSE2__) || defined(__aarch64__)
TEST(Threads, the_callers_float_modes_change_no_result) {
  Random random(seed());
  Problem problem = sum_of_lists(random, 200000);
  problem.values = random_values(random, JAGREDUCE_FLOAT32, problem.value_count(), Flavour::kSpiky);
  const Outcome expected = run(problem, kReference);
  // A thread of its own gets a new pool, whose threads inherit the modes.
  std::vector<Outcome> outcomes;
  std::thread([&] {
    using detail::cpu::float_modes;
#ifdef __SSE2__
    constexpr unsigned kFlushToZero = 0x8040;
#else
    constexpr unsigned kFlushToZero = 1U << 24;
#endif
    std::fesetround(FE_UPWARD);
    detail::cpu::set_float_modes(float_modes() | kFlushToZero);
    for (const Variant& variant : variants(JAGREDUCE_CPU))
      outcomes.push_back(run(problem, variant));
    EXPECT_EQ(float_modes() & kFlushToZero, kFlushToZero);
  }).join();
  for (const Outcome& got : outcomes) EXPECT_TRUE(same_outcome(problem, got, expected));
}
#endif

}  // namespace
}  // namespace jagreduce::testing
