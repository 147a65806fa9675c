// Parents in any order on the CPU, with so many lists that their results outgrow the cache.

#include <numeric>

#include "cpp/on_each_device.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::testing {
namespace {

using detail::tuning::kFewestListsForBins, detail::tuning::kLeastWorkForBins;

constexpr IndexForm kWide{JAGREDUCE_PARENTS, JAGREDUCE_INT64, true};
constexpr IndexForm kNarrow{JAGREDUCE_PARENTS, JAGREDUCE_INT32, true};

// Bins that are empty, that hold only short lists, and that hold most of the values. The last bin
// is not full.
Lengths uneven_lengths(Random& random) {
  Lengths lengths = poisson_lengths(random, 2 * kFewestListsForBins + 3, 2.7);
  std::fill_n(lengths.begin(), kFewestListsForBins / 4, 0);
  for (int k = 0; k < 100; ++k) lengths[lengths.size() - 1 - k * 7] = up_to(random, 3000);
  lengths[lengths.size() / 2] = kLeastWorkForBins;
  return lengths;
}

void expect_as_reference(const Problem& problem) {
  const Outcome expected = run(problem, kReference);
  ASSERT_EQ(expected.code, JAGREDUCE_OK);
  for (const int threads : {1, 3}) {
    EXPECT_TRUE(same_outcome(problem, run(problem, {JAGREDUCE_CPU, nullptr, threads}), expected))
        << problem.kernel->info.name << " on " << threads << " threads, seed " << seed();
  }
}

// The scatter takes 1024 parents at a time, and looks beyond them for what to prefetch.
TEST(Unordered, a_scatter_looks_ahead_but_not_past_the_last_parent) {
  Random random(seed());
  for (int beyond = -5; beyond < detail::tuning::kScatterLookahead + 6; ++beyond) {
    Lengths lengths(detail::tuning::kScatterCacheBytes / sizeof(int64_t) + 1, 0);
    for (int k = 0; k < 2048 + beyond; ++k) ++lengths[random() % lengths.size()];
    for (const IndexForm& form : {kWide, kNarrow}) {
      Problem problem =
          random_problem(random, built_in("sum", JAGREDUCE_INT32), lengths, form, Flavour::kGentle);
      problem.skew = -1;  // each buffer ends at a guard page
      expect_as_reference(problem);
    }
  }
}

TEST(Unordered, bins_keep_each_lists_order) {
  Random random(seed());
  for (const double mean : {1.5, 20.0, 60.0}) {
    const auto lists = static_cast<int64_t>(1.1 * kLeastWorkForBins / mean);
    Lengths lengths = poisson_lengths(random, lists, mean);
    lengths.back() = 2000;
    expect_as_reference(random_problem(random, built_in("sum", JAGREDUCE_FLOAT32), lengths,
                                       mean < 2 ? kNarrow : kWide, Flavour::kOrdinary));
  }
}

TEST(Unordered, bins_carry_masks_positions_and_every_output) {
  Random random(seed());
  for (const auto& [reduction, dtype] : {std::pair{"argmax", JAGREDUCE_INT8},
                                         {"argmin", JAGREDUCE_FLOAT32},
                                         {"minmax", JAGREDUCE_INT16},
                                         {"var", JAGREDUCE_FLOAT64},
                                         {"sum", JAGREDUCE_COMPLEX128},
                                         {"count", JAGREDUCE_INT32}}) {
    Problem problem = random_problem(random, built_in(reduction, dtype), uneven_lengths(random),
                                     random() % 2 == 0 ? kWide : kNarrow, Flavour::kOrdinary);
    add_options(random, problem);
    problem.wants_masks = true;
    problem.global = false;
    expect_as_reference(problem);
    add_mask(random, problem);
    problem.global = problem.takes(JAGREDUCE_GIVES_POSITIONS);
    expect_as_reference(problem);
  }
}

TEST(Unordered, each_bin_gets_its_own_lists_centres) {
  Random random(seed());
  Problem problem = random_problem(random, built_in("centered_sum_of_squares", JAGREDUCE_FLOAT64),
                                   uneven_lengths(random), kWide, Flavour::kOrdinary);
  std::vector<double> centres(problem.lists);
  std::iota(centres.begin(), centres.end(), 0.5);
  problem.columns.at("centres").bytes = bytes_of(centres);
  expect_as_reference(problem);
}

TEST(Unordered, the_first_bad_parent_is_reported_whichever_thread_meets_one) {
  Random random(seed());
  Problem problem = random_problem(random, built_in("sum", JAGREDUCE_FLOAT32),
                                   uneven_lengths(random), kWide, Flavour::kOrdinary);
  const int64_t first = problem.value_count() / 3 - 1;
  problem.index[first] = problem.lists;
  problem.index[first + 10] = -1;
  problem.index.back() = INT64_MIN;
  for (const int threads : {1, 3}) {
    const Outcome got = run(problem, {JAGREDUCE_CPU, nullptr, threads});
    EXPECT_EQ(got.code, JAGREDUCE_INVALID_INDEX);
    EXPECT_EQ(got.error.position, first);
  }
}

}  // namespace
}  // namespace jagreduce::testing
