// Prepared indexes, weights per sample, and results per value by unordered parents, from C++.
// prepared_devices_test.cpp has the seeded comparisons, which also run on a GPU.
#include <gtest/gtest.h>

#include <jagreduce/jagreduce.hpp>

#include <numeric>

#include "cpp/message_of.hpp"

namespace jagreduce::testing {
namespace {

using std::vector;

const vector<int64_t> kParents{2, 0, 2, 0, 2};
const vector<float> kValues{5, 4, 1, 3, 2};

TEST(Prepared, has_the_offsets_and_the_stable_order) {
  vector<int32_t> bounds(4);
  vector<int32_t> order(5);
  const Index index = prepare(parents(kParents, 3), bounds, order);
  EXPECT_EQ(bounds, (vector<int32_t>{0, 2, 2, 5}));
  EXPECT_EQ(order, (vector<int32_t>{1, 3, 0, 2, 4}));

  vector<float> sums(3);
  sum(kValues, index, sums);
  EXPECT_EQ(sums, (vector<float>{7, 0, 8}));
  vector<int64_t> positions(3);
  argmin(kValues, prepared(bounds, order), positions, {.positions = Positions::global});
  EXPECT_EQ(positions, (vector<int64_t>{3, -1, 2}));
}

TEST(Prepared, results_per_value_are_in_the_values_original_order) {
  vector<int64_t> bounds(4);
  vector<int64_t> order(5);
  for (const Index& index : {parents(kParents, 3), prepare(parents(kParents, 3), bounds, order)}) {
    vector<float> out(5);
    cumsum(kValues, index, out);
    EXPECT_EQ(out, (vector<float>{5, 4, 6, 7, 8}));
    jagreduce::sort(kValues, index, out);
    EXPECT_EQ(out, (vector<float>{1, 3, 2, 4, 5}));
    broadcast(vector<float>{7, 8, 9}, index, out);
    EXPECT_EQ(out, (vector<float>{9, 7, 9, 7, 9}));
  }
}

// The widths put a weight on one column, on part of a vector, on whole vectors, and on the row.
TEST(Prepared, weights_per_sample_stand_for_neighbouring_columns) {
  const vector<int32_t> gather{1, 1, 0, -1, 1};
  for (const auto& [heads, span] : {std::pair{3, 1}, {2, 3}, {2, 16}, {1, 13}, {1, 1}}) {
    const int columns = heads * span;
    vector<float> x(2 * columns);
    vector<float> weights(5 * heads);
    std::iota(x.begin(), x.end(), 1.0F);
    std::iota(weights.begin(), weights.end(), -3.0F);
    vector<float> expected(3 * columns);
    for (int i = 0; i < 5; ++i) {
      for (int c = 0; gather[i] >= 0 && c < columns; ++c)
        expected[kParents[i] * columns + c] +=
            weights[i * heads + c / span] * x[gather[i] * columns + c];
    }
    vector<float> out(3 * columns);
    sum(rows(x, columns), rows(weights, heads), parents(kParents, 3), out,
        {.gather = gather, .per_sample_weights = true});
    EXPECT_EQ(out, expected) << heads << " heads of " << span;
  }
}

TEST(Prepared, weights_per_sample_across_lists_are_those_of_the_lists) {
  const vector<float> x{1, 2, 3, 4, 5};
  const vector<int32_t> bounds{0, 3, 3, 5};
  const vector<float> weights{10, 7, 100};
  vector<float> out(3);
  Across across;
  const Options options{.across = &across, .per_sample_weights = true};
  sum(x, weights, offsets(bounds), out, options);
  EXPECT_EQ(out, (vector<float>{410, 520, 30}));
  EXPECT_EQ(message_of([&] { sum(x, x, offsets(bounds), out, options); }),
            "per_sample_weights has length 5, but needs 3, one per list");
}

TEST(Prepared, wrong_arguments_are_named) {
  vector<int32_t> bounds(4);
  vector<int32_t> order(5);
  vector<int64_t> wide(5);
  vector<float> out(3);
  const auto says = [](const std::string& part, const std::function<void()>& call) {
    const std::string message = message_of(call);
    EXPECT_NE(message.find(part), std::string::npos) << message;
  };
  says("parents[0] is 2, outside [0, 2)",
       [&] { prepare(parents(kParents, 2), std::span(bounds).first(3), order); });
  says("only parents can be prepared", [&] { prepare(offsets(kParents), bounds, order); });
  says("second has dtype int64", [&] { prepare(parents(kParents, 3), bounds, wide); });
  says("values has length 5, but the index was prepared for 4",
       [&] { sum(kValues, prepared(bounds, std::span(order).first(4)), out); });
  says("there are no weights",
       [&] { sum(kValues, parents(kParents, 3), out, {.per_sample_weights = true}); });
  says("per_sample_weights has length 3, but needs 5, one per entry of gather", [&] {
    sum(kValues, std::span(kValues).first(3), parents(kParents, 3), out,
        {.gather = kParents, .per_sample_weights = true});
  });
}

// The arrays of a prepared index are the caller's, so they may hold anything.
TEST(Prepared, a_damaged_order_stays_within_the_buffers) {
  const vector<int32_t> bounds{0, 2, 2, 5};
  const vector<int32_t> order{1, -7, 99, 2, INT32_MAX};
  vector<float> out(5, -1);
  cumsum(kValues, prepared(bounds, order), out, {.where = vector<uint8_t>(5, 1)});
  EXPECT_EQ(out, (vector<float>{-1, 4, 1, -1, -1}));
}

}  // namespace
}  // namespace jagreduce::testing
