// Sorts, selections and scans: the typed interface, the layouts that they refuse, and inputs that
// are hard for a sort.
#include <cmath>

#include "cpp/message_of.hpp"
#include "cpp/on_each_device.hpp"

namespace jagreduce::testing {
namespace {

using std::vector;

const vector<float> kValues{3, 1, NAN, 2, 5, 5};
const vector<int64_t> kOffsets{0, 4, 4, 6};

TEST(Orders, typed_calls) {
  vector<int64_t> order(6);
  argsort(kValues, offsets(kOffsets), order,
          {.nan = Nan::first, .arguments = {{"descending", true}}});
  EXPECT_EQ(order, (vector<int64_t>{2, 0, 3, 1, 0, 1}));

  vector<float> best(6);
  top_k(kValues, offsets(kOffsets), order, {.arguments = {{"k", 2}, {"values", Output(best)}}});
  EXPECT_EQ(order, (vector<int64_t>{0, 3, -1, -1, 0, 1}));
  EXPECT_EQ(best, (vector<float>{3, 2, -INFINITY, -INFINITY, 5, 5}));

  const vector<int32_t> counts{4, 2};
  const vector<double> fractions{0.25, 1};
  vector<double> quantiles(4);
  quantile(kValues, lengths(counts), quantiles, {.arguments = {{"q", fractions}}});
  EXPECT_EQ(quantiles, (vector<double>{1.5, 3, 5, 5}));
}

TEST(Scans, typed_calls_leave_alone_what_is_in_no_list) {
  const vector<int32_t> values{9, 1, 2, 3, 9};
  const vector<int64_t> bounds{1, 3, 4};
  vector<int64_t> sums(5, -7);
  cumsum(values, offsets(bounds), sums, {.arguments = {{"exclusive", true}}});
  EXPECT_EQ(sums, (vector<int64_t>{-7, 0, 1, 0, -7}));

  vector<int32_t> spread(5, -7);
  broadcast(vector<int32_t>{4, 6}, offsets(bounds), spread, {.clears_outside = true});
  EXPECT_EQ(spread, (vector<int32_t>{0, 4, 4, 6, 0}));
}

TEST(Orders, wrong_arguments_are_named) {
  vector<float> out(6);
  vector<int64_t> positions(6);
  vector<double> quantiles(3);
  const vector<int64_t> unordered{0, 1, 0, 1, 1, 1};
  const auto index = offsets(kOffsets);
  const auto says = [](const std::string& part, const std::function<void()>& call) {
    const std::string message = message_of(call);
    EXPECT_NE(message.find(part), std::string::npos) << message;
  };
  says("not starts and stops", [&] { cumsum(kValues, starts_stops(kOffsets, kOffsets), out); });
  says("parents[2] is 0", [&] { softmax(kValues, ascending_parents(unordered, 2), out); });
  says("not rows", [&] { jagreduce::sort(rows(kValues, 2), index, out); });
  says("one per list", [&] { broadcast(kValues, index, out); });
  says("one per value", [&] { argsort(kValues, index, std::span(positions).first(3)); });
  says("k is -1", [&] { top_k(kValues, index, positions, {.arguments = {{"k", -1}}}); });
  says("too many results", [&] {
    top_k(kValues, index, positions, {.arguments = {{"k", INT64_MAX}}});
  });
  says("q is 1.5", [&] { quantile(kValues, index, quantiles, {.arguments = {{"q", 1.5}}}); });
}

vector<vector<double>> hard_lists(int64_t count) {
  vector<vector<double>> lists(6, vector<double>(count));
  for (int64_t i = 0; i < count; ++i) {
    const auto number = static_cast<double>(i);
    lists[0][i] = number;
    lists[1][i] = -number;
    lists[2][i] = 7;
    lists[3][i] = i % 10 == 0 ? -number : NAN;
    lists[4][i] = static_cast<double>(std::min(i, count - i));
    // The keys span all 64 bits, but nearly all differ only in their last ones.
    lists[5][i] = i == 0 ? -INFINITY : 1 + static_cast<double>(i * 7919 % count) * 0x1p-52;
  }
  return lists;
}

// A quadratic algorithm would take hours over these.
TEST_ON_EACH_DEVICE(Orders, hard_lists_of_a_million_values) {
  const int64_t count = brief() ? 40'000 : 1'000'000;
  for (const vector<double>& list : hard_lists(count)) {
    for (const char* name : {"argsort", "top_k", "median", "n_unique"}) {
      Problem problem{built_in(name, JAGREDUCE_FLOAT64), bytes_of(list)};
      problem.index = {0, count};
      problem.lists = 1;
      if (name == std::string_view("top_k"))
        problem.numbers["k"] = {count / 2, 0, 0, 0, JAGREDUCE_INT64};
      ASSERT_TRUE(same_outcome(problem, run(problem, {device, nullptr}), run(problem, kReference)))
          << name;
    }
  }
}

// A GPU keeps the first few in registers, and sorts for any more.
TEST_ON_EACH_DEVICE(Orders, top_k_for_every_small_k) {
  for (const int dtype :
       {JAGREDUCE_FLOAT32, JAGREDUCE_UINT32, JAGREDUCE_FLOAT64, JAGREDUCE_INT64}) {
    for (int64_t k = 0; k <= 5; k += brief() ? 2 : 1) {
      Lengths lengths = poisson_lengths(random, 500, 2.7);
      lengths.insert(lengths.end(), {33, 200, 700, 1025, brief() ? 3000 : 40'000});
      std::shuffle(lengths.begin(), lengths.end(), random);
      Problem problem = random_problem(random, built_in("top_k", dtype), lengths, kIndexForms[0],
                                       kFlavours[random() % kFlavours.size()]);
      for (int form = 0; form < 3; ++form) {
        if (form == 1) add_options(random, problem);
        if (form == 2) add_mask(random, problem);
        problem.numbers["k"] = {k, 0, 0, 0, JAGREDUCE_INT64};
        ASSERT_TRUE(
            same_outcome(problem, run(problem, {device, nullptr}), run(problem, kReference)))
            << "dtype " << dtype << ", k = " << k << ", form " << form;
      }
    }
  }
}

// A GPU selects a few quantiles by one of three algorithms, depending on the length of the list,
// and sorts for any more.
TEST_ON_EACH_DEVICE(Orders, quantiles_around_each_length_that_changes_the_algorithm) {
  Lengths lengths{0, 1, 56, 57, 127, 128, 129, 700, 4096, 4097, 32'768, 32'769};
  if (!brief()) lengths.push_back(200'000);
  const vector<double> fractions{0.5, 1, 0, 0.999, 0.3};
  for (const int dtype :
       {JAGREDUCE_FLOAT32, JAGREDUCE_UINT8, JAGREDUCE_INT32, JAGREDUCE_FLOAT64, JAGREDUCE_UINT64}) {
    for (const Flavour flavour : kFlavours) {
      if (brief() && random() % 4 != 0) continue;
      std::shuffle(lengths.begin(), lengths.end(), random);
      Problem problem =
          random_problem(random, built_in("quantile", dtype), lengths, kIndexForms[0], flavour);
      for (int form = 0; form < 3; ++form) {
        if (form == 1) add_options(random, problem);
        if (form == 2) add_mask(random, problem);
        problem.numbers.erase("q");
        problem.fractions.emplace(fractions.begin(), fractions.end() - up_to(random, 4));
        ASSERT_TRUE(
            same_outcome(problem, run(problem, {device, nullptr}), run(problem, kReference)))
            << "dtype " << dtype << ", form " << form;
      }
    }
  }
}

// The greatest integer has the same key as a missing value, and has to go before it.
TEST_ON_EACH_DEVICE(Orders, the_greatest_integer_goes_before_missing_values) {
  Problem problem{built_in("argsort", JAGREDUCE_INT32)};
  problem.index = {0};
  vector<int32_t> values;
  Bytes& where = problem.where.emplace();
  for (int64_t length = 0; length < 2100; length += 1 + length / 8, ++problem.lists) {
    for (int64_t i = 0; i < length; ++i) {
      values.push_back(INT32_MAX - static_cast<int32_t>(up_to(random, 2)));
      where.push_back(random() % 3 == 0 ? 0 : 1);
    }
    problem.index.push_back(std::ssize(values));
  }
  problem.values = bytes_of(values);
  EXPECT_TRUE(same_outcome(problem, run(problem, {device, nullptr}), run(problem, kReference)));
}

TEST_ON_EACH_DEVICE(Orders, long_lists_that_overlap) {
  constexpr int64_t kValueCount = 9000;
  Problem problem{built_in("median", JAGREDUCE_INT32),
                  random_values(random, JAGREDUCE_INT32, kValueCount, Flavour::kSpiky)};
  problem.index_kind = JAGREDUCE_STARTS_STOPS;
  for (problem.lists = 0; problem.lists < 20; ++problem.lists) {
    problem.index.push_back(up_to(random, 3000));
    problem.stops.push_back(kValueCount - up_to(random, 3900));
  }
  add_mask(random, problem);
  EXPECT_TRUE(same_outcome(problem, run(problem, {device, nullptr}), run(problem, kReference)));
}

TEST_ON_EACH_DEVICE(Scans, a_result_depends_only_on_the_values_up_to_it) {
  const jagreduce_kernel* kernel = built_in("cumsum", JAGREDUCE_FLOAT32);
  Problem problem{kernel, random_values(random, JAGREDUCE_FLOAT32, 70'000, Flavour::kOrdinary)};
  problem.lists = 1;
  problem.index = {0, problem.value_count()};
  const Bytes whole = run(problem, {device, nullptr}).out;
  for (const int64_t length : {32, 33, 1024, 1025, 32'768, 32'769, 40'000}) {
    problem.index[1] = length;
    const Bytes part = run(problem, {device, nullptr}).out;
    EXPECT_TRUE(std::equal(part.begin(), part.begin() + length * 4, whole.begin())) << length;
  }
}

}  // namespace
}  // namespace jagreduce::testing
