// The C++ and C interfaces: types, options, and wrong arguments.
#include <gtest/gtest.h>

#include <jagreduce/jagreduce.hpp>

#include <cmath>
#include <functional>

#include "cpp/message_of.hpp"
#include "harness/memory.hpp"

namespace jagreduce::testing {
namespace {

using std::vector;

const vector<float> kValues{3, NAN, 2, 5, 4};
const vector<int> kOffsets{0, 3, 3, 5};

template <class Value, class Result>
constexpr bool kSums = requires(vector<Value> values, vector<Result> out) {
  jagreduce::sum(values, offsets(kOffsets), out);
};
static_assert(kSums<int8_t, int64_t> && kSums<float, double> && kSums<long long, long>);
static_assert(!kSums<double, float> && !kSums<int8_t, int8_t> && !kSums<long double, long double>);

TEST(CppInterface, options_reach_the_kernel) {
  vector<int64_t> positions(3);
  vector<float> best(3);
  vector<uint8_t> empty(3);
  argmin(kValues, offsets(kOffsets), positions,
         {.positions = Positions::global, .second = best, .empty = empty});
  EXPECT_EQ(positions, (vector<int64_t>{2, -1, 4}));
  EXPECT_EQ(best, (vector<float>{2, INFINITY, 4}));
  EXPECT_EQ(empty, (vector<uint8_t>{0, 1, 0}));

  argmin(kValues, offsets(kOffsets), positions, {.nan = Nan::propagate});
  EXPECT_EQ(positions, (vector<int64_t>{1, -1, 1}));

  vector<float> highs(3);
  minmax(kValues, offsets(kOffsets), best, highs);
  EXPECT_EQ(highs, (vector<float>{3, -INFINITY, 5}));

  vector<double> sums(3);
  const vector<uint8_t> bits{0b0110'1000};
  sum(kValues, offsets(kOffsets), std::span(sums), {.where = bitmap(bits, 3)});
  EXPECT_EQ(sums, (vector<double>{5, 0, 5}));

  jagreduce::std(kValues, starts_stops(vector{3}, vector{5}), std::span(sums).first(1),
                 {.ddof = 1});
  EXPECT_EQ(sums[0], std::sqrt(0.5));
}

TEST(CppInterface, takes_several_inputs_of_mixed_types) {
  const vector<int16_t> values{10, 20};
  const vector<float> weights{3, 1};
  const vector bounds{0, 2, 2};
  vector<float> sums(2);
  sum(values, weights, offsets(bounds), sums);
  EXPECT_EQ(sums, (vector<float>{50, 0}));

  vector<double> out(2);
  vector<uint8_t> is_null(2);
  mean(values, weights, offsets(bounds), out, {.null = is_null});
  EXPECT_EQ(out[0], 12.5);
  EXPECT_EQ(is_null, (vector<uint8_t>{0, 1}));
  covar(values, weights, offsets(bounds), out, {.ddof = 1});
  EXPECT_EQ(out[0], -10);
  covar(values, weights, offsets(bounds), out, {.arguments = {{"ddof", 1.5}}});
  EXPECT_EQ(out[0], -20);
  EXPECT_EQ(message_of([&] { sum(values, vector<float>{1}, offsets(bounds), sums); }),
            "weights has length 1, but needs 2, one per value");
  EXPECT_EQ(message_of([&] {
              var(values, offsets(bounds), out, {.ddof = 1, .arguments = {{"ddof", 1}}});
            }),
            "ddof is given twice");
}

TEST(CppInterface, takes_each_layout) {
  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  const std::vector<int32_t> counts{2, 1};
  std::vector<float> out(4);
  sum(rows(values, 2), lengths(counts), out);
  EXPECT_EQ(out, (std::vector<float>{4, 6, 5, 6}));

  const std::vector<int64_t> gather{1, -1, 0};
  max(rows(values, 2, 3), lengths(counts), out, {.gather = gather});
  EXPECT_EQ(out, (std::vector<float>{4, 5, 1, 2}));

  const std::vector<Bfloat16> ones(3, {0x3F80});
  std::vector<Bfloat16> halves(2);
  sum(ones, lengths(counts), halves);
  EXPECT_EQ(halves[0].bits, 0x4000);
  EXPECT_EQ(halves[1].bits, 0x3F80);
}

TEST(CppInterface, across_lists_says_how_many_results_there_are) {
  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  const std::vector<int64_t> bounds{0, 3, 3, 5, 6};
  const std::vector<int64_t> groups{0, 2, 4};
  std::vector<int64_t> result_offsets(3);
  Across across{groups, result_offsets};
  std::vector<float> out(4);
  try {
    sum(values, offsets(bounds), out, {.across = &across});
    FAIL() << "five results do not fit";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), JAGREDUCE_OUTPUT_TOO_SHORT);
  }
  ASSERT_EQ(across.results, 5);
  out.resize(across.results);
  sum(values, offsets(bounds), out, {.across = &across});
  EXPECT_EQ(out, (std::vector<float>{1, 2, 3, 10, 5}));
  EXPECT_EQ(result_offsets, (std::vector<int64_t>{0, 3, 5}));
}

TEST(CInterface, a_number_without_its_dtype_is_refused) {
  const vector<int32_t> bounds{0, 0};
  float out = 0;
  jagreduce_call call{};
  call.struct_size = sizeof(call);
  call.values.dtype = JAGREDUCE_FLOAT32;
  call.index = {bounds.data(), 2, JAGREDUCE_INT32};
  call.out = {&out, 1, JAGREDUCE_FLOAT32};
  call.initial.real = 4;
  jagreduce_error error;
  ASSERT_EQ(jagreduce_run(built_in("min", JAGREDUCE_FLOAT32), &call, &error),
            JAGREDUCE_INVALID_ARGUMENT);
  EXPECT_STREQ(error.message,
               "initial must be given as int64, uint64, float64 or complex128; set its dtype");
}

TEST(CppInterface, initial_must_fit_exactly) {
  const auto min_of = []<class T>(T /*type*/, Scalar initial) {
    vector<T> out(1);
    const std::string message = message_of([&] {
      min(vector<T>(), offsets(vector{0, 0}), out, {.initial = initial});
    });
    return message == "no error" ? ::testing::PrintToString(+out[0]) : message;
  };
  EXPECT_EQ(min_of(uint8_t{}, 255), "255");
  EXPECT_EQ(min_of(uint8_t{}, 4.0), "4");
  EXPECT_EQ(min_of(uint8_t{}, 300), "initial is 300, which uint8 cannot hold");
  EXPECT_EQ(min_of(uint8_t{}, -1), "initial is -1, which uint8 cannot hold");
  EXPECT_EQ(min_of(int32_t{}, 1.5), "initial is 1.5, which int32 cannot hold");
  EXPECT_EQ(min_of(int32_t{}, INFINITY), "initial is inf, which int32 cannot hold");
  EXPECT_EQ(min_of(int64_t{}, INT64_MIN), "-9223372036854775808");
  EXPECT_EQ(min_of(int64_t{}, 0x1p63), "initial is 9223372036854775808, which int64 cannot hold");
  EXPECT_EQ(min_of(uint64_t{}, UINT64_MAX), "18446744073709551615");
  EXPECT_EQ(min_of(float{}, 1e300), "inf");
  EXPECT_EQ(min_of(float{}, std::complex<float>(1, 2)),
            "initial is (1, 2), which float32 cannot hold");
  EXPECT_EQ(min_of(float{}, NAN), "initial is nan, which min does not take");
}

TEST(CppInterface, an_index_error_carries_its_place) {
  vector<float> out(2);
  try {
    sum(kValues, parents(vector{0, 1, 2, 9, 0}, 2), out);
    FAIL() << "no error";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), JAGREDUCE_INVALID_INDEX);
    EXPECT_EQ(error.position(), 2);
    EXPECT_EQ(error.value(), 2);
  }
}

TEST(CInterface, every_wrong_argument_is_named) {
  vector<float> out(3);
  vector<uint8_t> bytes(5);
  jagreduce_call good{};
  good.struct_size = sizeof(good);
  good.values = Input(kValues).buffer;
  good.index = Input(kOffsets).buffer;
  good.out = Output(out).buffer;
  const jagreduce_kernel* kernel = built_in("sum", JAGREDUCE_FLOAT32);
  ASSERT_EQ(jagreduce_run(kernel, &good, nullptr), JAGREDUCE_OK);

  using Call = jagreduce_call;
  const vector<std::pair<std::function<void(Call&)>, std::string>> faults{
      {[](Call& c) { c.struct_size = 0; }, "call.struct_size is 0"},
      {[](Call& c) { c.device = 7; }, "device is 7"},
      {[](Call& c) { c.index_kind = -1; }, "index_kind is -1"},
      {[](Call& c) { c.values.data = nullptr; }, "values is a null pointer"},
      {[](Call& c) { c.values.length = -2; }, "values has the impossible length -2"},
      {[](Call& c) { c.values.length = INT64_MAX; }, "values has the impossible length"},
      {[](Call& c) { c.values.dtype = 99; }, "values has dtype none, but this call needs float32"},
      {[&](Call& c) { c.values.data = bytes.data() + 1; }, "values is not aligned"},
      {[](Call& c) { c.index.data = nullptr; }, "offsets is a null pointer"},
      {[](Call& c) { c.index.length = 0; }, "offsets is empty"},
      {[](Call& c) { c.index.dtype = JAGREDUCE_FLOAT32; }, "offsets has dtype float32"},
      {[](Call& c) { c.index_kind = JAGREDUCE_PARENTS; }, "parents has length 4, but needs 5"},
      {[](Call& c) { c.index_kind = JAGREDUCE_STARTS_STOPS; }, "stops has dtype none"},
      {[](Call& c) { c.out.length = 2; }, "out has length 2, but needs 3"},
      {[](Call& c) { c.out.data = nullptr; }, "out is a null pointer"},
      {[](Call& c) { c.out.data = const_cast<float*>(&kValues[2]); }, "out overlaps values"},
      {[&](Call& c) { c.empty = Output(bytes).buffer; }, "empty has length 5, but needs 3"},
      {[&](Call& c) { c.second = Output(bytes).buffer; }, "sum takes no second"},
      {[](Call& c) { c.initial.dtype = JAGREDUCE_INT64; }, "sum takes no initial"},
      {[](Call& c) { c.initial.real = 4; }, "sum takes no initial"},
      {[](Call& c) { c.centres.data = &c; }, "sum takes no centres"},
      {[](Call& c) {
         c.where = {nullptr, 5, JAGREDUCE_BOOL};
       },
       "where is a null pointer"},
      {[&](Call& c) {
         c.where = {bytes.data(), 4, JAGREDUCE_BOOL};
       },
       "where has length 4, but needs 5"},
      {[&](Call& c) {
         c.where = {bytes.data(), 1, JAGREDUCE_UINT8};
         c.where_is_bitmap = 1;
         c.where_bit_offset = 4;
       },
       "where has length 1, but needs 2"},
      {[](Call& c) { c.threads = -1; }, "threads is negative"},
      {[](Call& c) { c.variant = "abacus"; }, "variant 'abacus' cannot run"},
  };
  jagreduce_error error{};
  for (const auto& [spoil, expected] : faults) {
    Call call = good;
    spoil(call);
    EXPECT_EQ(jagreduce_run(kernel, &call, &error), JAGREDUCE_INVALID_ARGUMENT) << expected;
    EXPECT_EQ(std::string(error.message).substr(0, expected.size()), expected);
  }
  EXPECT_EQ(jagreduce_run(nullptr, &good, nullptr), JAGREDUCE_INVALID_ARGUMENT);
  EXPECT_EQ(jagreduce_run(kernel, nullptr, nullptr), JAGREDUCE_INVALID_ARGUMENT);

  jagreduce_kernel stale = *kernel;
  ++stale.engine_version;
  EXPECT_EQ(jagreduce_run(&stale, &good, nullptr), JAGREDUCE_INVALID_ARGUMENT);

  struct {
    Call call;
    int64_t later_option;
  } later{good, 0};
  later.call.struct_size = sizeof(later);
  EXPECT_EQ(jagreduce_run(kernel, &later.call, nullptr), JAGREDUCE_OK);
  later.later_option = 1;
  EXPECT_EQ(jagreduce_run(kernel, &later.call, nullptr), JAGREDUCE_INVALID_ARGUMENT);
}

TEST(CInterface, a_missing_kernel_is_explained) {
  const auto why = [](const char* reduction, int values, int result) {
    const jagreduce_kernel* kernel = nullptr;
    jagreduce_error error{};
    EXPECT_EQ(jagreduce_find_kernel(reduction, values, result, 0, &kernel, &error),
              JAGREDUCE_NO_SUCH_KERNEL);
    return std::string(error.message);
  };
  EXPECT_EQ(why("argmaxx", JAGREDUCE_INT8, 0),
            "unknown reduction 'argmaxx'; did you mean 'argmax'?");
  EXPECT_EQ(why("mean", JAGREDUCE_COMPLEX64, 0), "mean does not take complex64 values");
  EXPECT_EQ(why("sum", JAGREDUCE_INT64, JAGREDUCE_INT32),
            "sum of int64 gives int64 or float64, not int32");
}

TEST(CppInterface, a_cuda_request_never_runs_on_the_cpu) {
  vector<float> out(3, -1);
  const std::string message =
      message_of([&] { sum(kValues, offsets(kOffsets), out, {.device = Device::cuda}); });
  const auto says = [&](const char* text) { return message.find(text) != std::string::npos; };
  EXPECT_TRUE(has_gpu() ? says("values is host memory")
                        : says("without CUDA") || says("NVIDIA driver"))
      << message;
  EXPECT_EQ(out, vector<float>(3, -1));
}

}  // namespace
}  // namespace jagreduce::testing
