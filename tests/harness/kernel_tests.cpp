#include "harness/kernel_tests.hpp"

#include <jagreduce/detail/tuning.hpp>

#include <cmath>

#include "harness/compare.hpp"
#include "harness/memory.hpp"
#include "harness/random.hpp"
#include "harness/register.hpp"

namespace jagreduce::testing {
namespace {

using detail::facts, detail::kChunk, detail::kLanes;
namespace tuning = detail::tuning;

enum class Trial { kOrdinary, kExtremeFirst, kWithNan };

// Extremes find an identity that is merely large, and small integers find how ties are broken.
// The bits of the round say which of the values are NaN.
Bytes three_values(Random& random, int dtype, Trial trial, int round) {
  if (trial == Trial::kOrdinary && round % 3 != 0) {
    return random_values(random, dtype, 3, Flavour::kOrdinary);
  }
  Bytes values;
  for (int k = 0; k < 3; ++k) {
    Number number = static_cast<long double>(1 + up_to(random, 1));
    if (trial == Trial::kExtremeFirst && k == 0) number = (round == 0 ? highest : lowest)(dtype);
    if (trial == Trial::kWithNan && ((round % 7 + 1) >> k & 1) != 0) number = NAN;
    append(values, dtype, number);
  }
  return values;
}

void check_laws_on(const jagreduce_kernel_info& info, Joiner joiner, Trial trial,
                   const Bytes& values) {
  SCOPED_TRACE(::testing::Message() << "x, y, z = " << element(values, info.values_dtype, 0) << ", "
                                    << element(values, info.values_dtype, 1) << ", "
                                    << element(values, info.values_dtype, 2));
  Bytes results(size_t{kJoinings} * facts(info.result_dtype).size);
  Bytes seconds(size_t{kJoinings} * facts(info.second_dtype).size);
  joiner.join(values.data(), results.data(), seconds.data());
  const auto agree = [&](ptrdiff_t a, ptrdiff_t b, Match match) {
    const auto in = [&](const Bytes& output, int dtype) {
      const auto at = output.begin();
      const int size = facts(dtype).size;
      return same_elements({at + a * size, at + (a + 1) * size},
                           {at + b * size, at + (b + 1) * size}, dtype, match);
    };
    const auto first = in(results, info.result_dtype);
    return first ? in(seconds, info.second_dtype) << " in the second result" : first;
  };
  const bool sequential = info.order == JAGREDUCE_ORDER_SEQUENTIAL;
  // A spec may skip a NaN as it combines, so a NaN that is only loaded need not be a valid state.
  const Joining x = trial == Trial::kWithNan ? kIdentityFirst : kLoaded;
  if (trial != Trial::kWithNan) {
    EXPECT_TRUE(agree(kIdentityFirst, x, Match::kValue)) << "identity is not an identity";
  }
  if (trial == Trial::kExtremeFirst) return;
  if (joiner.has_step) {
    EXPECT_TRUE(agree(kSteppedX, kIdentityFirst, Match::kValue))
        << "step is not combine after load";
    EXPECT_TRUE(agree(kSteppedY, kXThenLoadedY, Match::kValue)) << "step is not combine after load";
  }
  if (sequential) return;
  const bool exact = info.order == JAGREDUCE_ORDER_ANY;
  const Match match = exact ? Match::kValue : Match::kRounding;
  const char* hint = exact ? " (if only rounding differs, the order must be lanes)" : "";
  EXPECT_TRUE(agree(kIdentityTwice, x, Match::kValue)) << "identity is not an identity";
  EXPECT_TRUE(agree(kIdentityLast, x, Match::kValue)) << "identity is not an identity";
  EXPECT_TRUE(agree(kXThenLoadedY, kXThenY, Match::kValue))
      << "a value counts differently as the first of its lane or chunk";
  EXPECT_TRUE(agree(kXThenY, kYThenX, match)) << "combine is not commutative" << hint;
  EXPECT_TRUE(agree(kLeftFirst, kRightFirst, match)) << "combine is not associative" << hint;
}

void check_laws(const jagreduce_kernel& kernel, Joiner joiner) {
  const int dtype = kernel.info.values_dtype;
  Random random(seed());
  for (const auto& [trial, rounds] : {std::pair{Trial::kExtremeFirst, 2},
                                      {Trial::kOrdinary, 300},
                                      {Trial::kWithNan, detail::is_inexact(dtype) ? 70 : 0}}) {
    for (int round = 0; round < rounds && !::testing::Test::HasFailure(); ++round) {
      check_laws_on(kernel.info, joiner, trial, three_values(random, dtype, trial, round));
    }
  }
}

struct Shape {
  const char* name;
  Lengths lengths;
  size_t forms;  // how many of kIndexForms it is run with
};

Lengths around(std::initializer_list<int64_t> thresholds) {
  Lengths lengths;
  for (const int64_t at : thresholds) lengths.insert(lengths.end(), {at - 1, at, at + 1});
  return lengths;
}

std::vector<Shape> shapes(Random& random, int value_size) {
  Lengths edges = brief() ? Lengths{100, tuning::kLongestForGroup + 1, kChunk, kChunk + kLanes + 1,
                                    2 * kChunk + 1}
                          : around({1, 8, 16, kLanes, int64_t{2} * kLanes, tuning::kLongestForGroup,
                                    kChunk, kChunk + kLanes, int64_t{2} * kChunk});
  for (int64_t length = 0; length <= kLanes + 8; ++length) edges.push_back(length);
  std::shuffle(edges.begin(), edges.end(), random);
  edges.insert(edges.begin(), 3, 0);
  edges.insert(edges.end(), 3, 0);
  if (brief()) return {{"edges", edges, 3}, {"long", {3, tuning::kLongestInBatch + 1, 0}, 1}};

  // Each run of empty lists is longer than a tile.
  Lengths sparse = poisson_lengths(random, 9000, 0.2);
  for (const int64_t at : {9000, 4000, 0}) sparse.insert(sparse.begin() + at, 6500, 0);

  Lengths mixed = poisson_lengths(random, 3000, 2.7);
  for (int k = 0; k < 400; ++k) mixed.push_back(up_to(random, k % 50 == 0 ? 3000 : 100));

  // The first list puts the second's last run where it holds no multiple of kRunValues.
  Lengths runs = around({tuning::kRunValues, int64_t{2} * tuning::kRunValues});
  runs.insert(runs.begin(), {100, int64_t{2} * tuning::kRunValues - 200});

  return {{"no lists", {}, 4},
          {"no values", Lengths(9, 0), 4},
          {"edges", edges, kIndexForms.size()},
          {"sparse", sparse, 4},
          {"mixed", mixed, 4},
          {"long",
           around({tuning::kLongestInBatch, tuning::tile_keys(value_size, false) / value_size}), 4},
          {"runs", runs, 2},
          {"three levels", {3, kChunk * kChunk + 1, 2}, 1}};
}

void compare_variants(const Problem& problem, int device, bool up_to_rounding) {
  const Outcome expected = run(problem, kReference);
  for (const Variant& variant : variants(device)) {
    const bool wakes_threads = problem.value_count() + problem.lists >= 2 * tuning::kWorkPerThread;
    if (variant.threads > 1 && !wakes_threads) continue;
    const bool suits_warps = problem.index_kind == JAGREDUCE_OFFSETS && !problem.where;
    if (variant.name == std::string_view("warps") && !suits_warps) continue;
    ASSERT_TRUE(same_outcome(problem, run(problem, variant), expected, up_to_rounding))
        << variant.text();
  }
}

void check_variants(const jagreduce_kernel* kernel, Promise promise, int device) {
  JAGREDUCE_NEED_DEVICE(device);
  SCOPED_TRACE("JAGREDUCE_SEED=" + std::to_string(seed()));
  const bool up_to_rounding = promise == kCloseOnGpu && device == JAGREDUCE_CUDA;
  Random random(seed() + std::hash<std::string_view>()(kernel->info.name));
  for (const Shape& shape : shapes(random, facts(kernel->info.values_dtype).size)) {
    const size_t first_flavour = shape.forms == 1 ? 0 : random();
    for (size_t k = 0; k < shape.forms && !::testing::Test::HasFailure(); ++k) {
      // Sums of extremes cancel, and then no tolerance means anything.
      const Flavour flavour =
          kFlavours[(first_flavour + k) % (up_to_rounding ? 2 : kFlavours.size())];
      SCOPED_TRACE(std::string(shape.name) + ", " + kIndexForms[k].text());
      Problem problem = random_problem(random, kernel, shape.lengths, kIndexForms[k], flavour);
      compare_variants(problem, device, up_to_rounding);
      if (shape.forms == 1) continue;
      add_options(random, problem);
      if (problem.value_count() < tuning::kLongestInBatch) {
        SCOPED_TRACE("with options");
        compare_variants(problem, device, up_to_rounding);
      }
      SCOPED_TRACE("with options and a mask");
      add_mask(random, problem);
      compare_variants(problem, device, up_to_rounding);
    }
  }
}

}  // namespace

bool register_kernel_tests(const char* suite, const jagreduce_kernel* kernel, Promise promise,
                           Joiner joiner) {
  add_test(suite, "laws", [=] { check_laws(*kernel, joiner); });
  add_test(suite, "cpu", [=] { check_variants(kernel, promise, JAGREDUCE_CPU); });
  add_test(suite, "cuda", [=] { check_variants(kernel, promise, JAGREDUCE_CUDA); });
  return true;
}

}  // namespace jagreduce::testing
