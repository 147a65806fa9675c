// Ends the run, naming the test, if one outlasts JAGREDUCE_TEST_SECONDS. CTest has a limit of its
// own; this is for runs without it, where a hang would hold the GPU and say nothing.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <tuple>

namespace jagreduce::testing {
namespace {

constexpr const char* kVariable = "JAGREDUCE_TEST_SECONDS";

class TimeLimit : public ::testing::EmptyTestEventListener {
 public:
  void OnTestStart(const ::testing::TestInfo& test) override {
    const char* seconds = std::getenv(kVariable);
    if (seconds == nullptr) return;
    message_ = std::string(test.test_suite_name()) + "." + test.name() + " did not end within " +
               seconds + " s (" + kVariable + ")\n";
    std::signal(SIGALRM, give_up);
    alarm(std::stoi(seconds));
  }

  void OnTestEnd(const ::testing::TestInfo& /*test*/) override { alarm(0); }

 private:
  static void give_up(int /*signal*/) {
    std::ignore = write(STDERR_FILENO, message_.data(), message_.size());
    _exit(1);
  }

  inline static std::string message_;
};

[[maybe_unused]] const bool kInstalled = [] {
  ::testing::UnitTest::GetInstance()->listeners().Append(new TimeLimit);
  return true;
}();

// A death test's process hears of no events, so this one tells the listener itself.
TEST(TimeLimit, ends_a_test_that_hangs_and_names_it) {
  ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
  const auto hang = [] {
    setenv(kVariable, "1", 1);
    TimeLimit().OnTestStart(*::testing::UnitTest::GetInstance()->current_test_info());
    sleep(30);
  };
  EXPECT_EXIT(hang(), ::testing::ExitedWithCode(1), "ends_a_test_.* did not end within 1 s");
}

}  // namespace
}  // namespace jagreduce::testing
