// The C and C++ interfaces of expressions. The Python tests compare random expressions with a plain
// evaluator; here, long lists and every way to read a column also run under the sanitizers.
#include <gtest/gtest.h>

#include <jagreduce/expressions.hpp>

#include <numeric>
#include <random>
#include <sstream>

#include "arrow/abi.hpp"
#include "cpp/message_of.hpp"
#include "harness/problem.hpp"
#include "harness/random.hpp"

namespace jagreduce::testing {
namespace {

using jagreduce::Column;  // This is not the harness's.

template <class Printable>
std::string text_of(const Printable& printable) {
  std::ostringstream out;
  out << printable;
  return out.str();
}

std::string computed(const lazy::Expression& expression) {
  return text_of(lazy::compute({expression})[0]);
}

// The jets are [[(40, 1), (10, 2), (25, 3)], [], [(5, 4)]].
constexpr int32_t kOffsets[] = {0, 3, 3, 4};
constexpr float kPt[] = {40, 10, 25, 5};
constexpr int16_t kId[] = {1, 2, 3, 4};

Column jets() { return Column::records({{"pt", kPt}, {"id", kId}}).in_lists(kOffsets); }

TEST(Expressions, variables_and_reductions) {
  const lazy::Element jet = lazy::each(jets(), "jet");
  const lazy::Element hard = jet[jet["pt"] > 20];
  const auto [a, b] = lazy::combinations<2>(jet);
  const lazy::Element other = lazy::each(jets());
  EXPECT_EQ(computed(hard["pt"]), "[[40, null, 25], [], [null]]");
  EXPECT_EQ(computed(lazy::sum(hard["pt"] * 2)), "[130, 0, 0]");
  EXPECT_EQ(computed(lazy::min_by(hard, hard["pt"])["id"]), "[3, null, null]");
  EXPECT_EQ(computed(a["id"] * 10 + b["id"]), "[[12, 13, 23], [], []]");
  EXPECT_EQ(computed(lazy::element(hard, 1).position()), "[2, null, null]");
  EXPECT_EQ(computed(lazy::concatenate({hard, other})["id"]), "[[1, 3, 1, 2, 3], [], [4]]");
  EXPECT_EQ(computed(lazy::count_nonzero(other["pt"] > jet["pt"], {.over = {other}})),
            "[[0, 2, 1], [], [0]]");
  EXPECT_EQ(text_of(lazy::sum(jet["pt"], {.where = jet["id"] != 2})),
            "sum(jet.pt, where=jet.id != 2)");
}

TEST(Expressions, histograms_with_rows_of_weights) {
  const double weights[] = {1, 10, 2, 20, 3, 30};
  const double edges[] = {0, 20, 50};
  const lazy::Expression rows = lazy::rows_of(Column(weights).in_regular_lists(2));
  const Column sums = lazy::compute({lazy::histogram({lazy::bins(lazy::each(jets())["pt"], edges)},
                                                     {.weights = {rows}})})[0]
                          .content();
  EXPECT_EQ(text_of(sums), "[0, 0, 4, 40, 2, 20, 0, 0]");
  EXPECT_EQ(text_of(sums.next()), "[0, 0, 10, 1000, 2, 200, 0, 0]");
}

TEST(Expressions, mistakes_are_named) {
  const lazy::Element jet = lazy::each(jets(), "jet");
  const float two[] = {1, 2};
  const int32_t bad[] = {0, 3, 2, 4};
  EXPECT_EQ(message_of([&] { jet["ptt"]; }), "'jet' has no field 'ptt'; did you mean 'pt'?");
  EXPECT_EQ(message_of([&] { jet["pt"] * lazy::per_list(two, "weight"); }),
            "the columns must have equally many lists, but 'jet' has 3 and 'weight' has 2");
  EXPECT_EQ(message_of([&] { computed(jet.field<double>("pt")); }),
            "'jet.pt' was declared as float64, but its column holds float32");
  EXPECT_EQ(
      message_of([&] { computed(lazy::each(Column(kPt).in_lists(bad)).value()); }),
      "list 1 of 'x' has the start 3 and the stop 2, which do not bound a range of its 4 values");
}

TEST(Expressions, the_c_interface_with_arrow_in_and_out) {
  using detail::arrow::Owned;
  const auto express = [](const char* function, std::vector<jagreduce_operand> operands) {
    const jagreduce_expression* made = nullptr;
    EXPECT_EQ(jagreduce_express(function, operands.data(), std::ssize(operands), &made, nullptr),
              JAGREDUCE_OK);
    return std::shared_ptr<const jagreduce_expression>(made, jagreduce_free_expression);
  };
  const auto x = express("each", {});
  const auto value = express(
      "field", {{nullptr, x.get(), nullptr, {}, {}, nullptr},
                {"dtype", nullptr, nullptr, Scalar(int{JAGREDUCE_FLOAT32}).value, {}, nullptr}});
  const jagreduce_expression* wanted = value.get();
  const Column lists = Column(kPt).in_lists(kOffsets);
  const jagreduce_binding binding{x.get(), &lists.node(), nullptr};
  Owned<ArrowSchema> schema;
  Owned<ArrowArray> array;
  const Arrow exported(&schema, &array);
  jagreduce_computation how{};
  how.struct_size = sizeof(how);
  how.expressions = &wanted;
  how.expression_count = 1;
  how.exported = &exported;
  const jagreduce_column* results = nullptr;
  jagreduce_error error;
  EXPECT_EQ(jagreduce_compute(&how, &results, &error), JAGREDUCE_INVALID_ARGUMENT);
  EXPECT_STREQ(error.message, "no column is bound to 'x'");
  how.bindings = &binding;
  how.binding_count = 1;
  ASSERT_EQ(jagreduce_compute(&how, &results, &error), JAGREDUCE_OK);
  jagreduce_free_results(results);
  EXPECT_EQ(computed(lazy::max(lazy::each(exported).field<float>())), "[40, null, 5]");
}

TEST(Expressions, a_long_computation_can_be_stopped) {
  const std::vector<float> values(10'000);
  const int64_t offsets[] = {0, 10'000};
  const auto [a, b, c] = lazy::combinations<3>(lazy::each(Column(values).in_lists(offsets)));
  jagreduce_computation how{};
  how.should_stop = [](void* /*context*/) { return 1; };
  EXPECT_EQ(message_of([&, sum = a.value() + b.value() + c.value()] {
              lazy::compute({lazy::max(sum)}, how);
            }),
            "the computation was stopped");
}

std::span<const double> innermost(const Column& column) {
  return column.node().content != nullptr ? innermost(column.content()) : column.data<double>();
}

// Lengths lie on both sides of each table and chunk. The lists are read by starts and stops,
// through an index, and with buffers that end where the values do.
TEST(Expressions, tuples_have_the_bits_of_a_flat_call) {
  std::mt19937_64 random(seed());
  std::vector<int64_t> starts;
  std::vector<int64_t> stops;
  for (const int length : {0, 1, 2, 3, 8, 9, 19, 20, 33, 40, 41, 45, 46, 64, 65, 190, 5}) {
    starts.push_back(stops.empty() ? 3 : stops.back() + static_cast<int>(random() % 2));
    stops.push_back(starts.back() + length);
  }
  std::vector<double> values(stops.back());
  std::ranges::generate(values, [&] { return std::normal_distribution<double>()(random); });
  std::vector<int64_t> identity(values.size());
  std::iota(identity.begin(), identity.end(), 0);
  std::vector<double> flat;
  std::vector<int64_t> offsets{0};
  for (size_t list = 0; list < starts.size(); ++list) {
    for (int64_t i = starts[list]; i < stops[list]; ++i) {
      for (int64_t j = i + 1; j < stops[list]; ++j) {
        for (int64_t k = j + 1; k < stops[list]; ++k)
          flat.push_back(values[i] * values[j] - values[k]);
      }
    }
    offsets.push_back(std::ssize(flat));
  }
  for (const Column& content : {Column(values), Column(values).at_positions(identity)}) {
    const auto [a, b, c] = lazy::combinations<3>(lazy::each(content.in_lists(starts, stops)));
    const lazy::Expression term = a.value() * b.value() - c.value();
    for (const Variant& variant : variants(JAGREDUCE_CPU)) {
      jagreduce_computation how{};
      how.variant = variant.name;
      const auto got =
          lazy::compute({lazy::sum(term), lazy::var(term), lazy::min_by(term, term), term}, how);
      for (size_t k = 0; const char* name : {"sum", "var", "min"}) {
        const Column expected = apply(name, Column(flat).in_lists(offsets));
        // The first three lists have no triples.
        EXPECT_TRUE(
            std::ranges::equal(innermost(got[k++]).subspan(3), innermost(expected).subspan(3)))
            << name << " on " << variant.name;
      }
      EXPECT_TRUE(std::ranges::equal(innermost(got[3]), flat)) << variant.name;
    }
  }
}

}  // namespace
}  // namespace jagreduce::testing
