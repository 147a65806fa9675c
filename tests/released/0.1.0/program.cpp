// Uses every public C++ function and option of 0.1.0.
#include <jagreduce/jagreduce.hpp>

#include <array>
#include <cmath>
#include <iostream>
#include <vector>

namespace {

using std::vector;

int failures = 0;

#define EXPECT(...) \
  ((__VA_ARGS__) ? void() : void((++failures, std::cout << "line " << __LINE__ << '\n')))

const vector<float> kValues{3, 1, 2, 5, 0};
const vector<int32_t> kOffsets{0, 3, 5};

void every_reduction() {
  const jagreduce::Index index = jagreduce::offsets(kOffsets);
  vector<float> floats(2);
  vector<float> highs(2);
  vector<double> doubles(2);
  vector<int64_t> integers(2);
  std::array<bool, 2> flags{};
  jagreduce::sum(kValues, index, floats);
  EXPECT(floats == vector<float>{6, 5});
  jagreduce::prod(kValues, index, doubles);
  EXPECT(doubles == vector<double>{6, 0});
  jagreduce::min(kValues, index, floats);
  EXPECT(floats == vector<float>{1, 0});
  jagreduce::max(kValues, index, std::span(floats));
  EXPECT(floats == vector<float>{3, 5});
  jagreduce::minmax(kValues, index, floats, highs);
  EXPECT(floats == vector<float>{1, 0} && highs == vector<float>{3, 5});
  jagreduce::any(kValues, index, flags);
  EXPECT(flags == std::array{true, true});
  jagreduce::all(kValues, index, flags, {});
  EXPECT(flags == std::array{true, false});
  jagreduce::count(kValues, index, integers);
  EXPECT(integers == vector<int64_t>{3, 2});
  jagreduce::count_nonzero(kValues, index, integers);
  EXPECT(integers == vector<int64_t>{3, 1});
  jagreduce::mean(kValues, index, doubles);
  EXPECT(doubles == vector<double>{2, 2.5});
  jagreduce::sum_of_squares(kValues, index, doubles);
  EXPECT(doubles == vector<double>{14, 25});
  jagreduce::sum_of_powers(kValues, index, doubles, {.power = 3});
  EXPECT(doubles == vector<double>{36, 125});
  const vector<double> centres{1, 4};
  jagreduce::centered_sum_of_squares(kValues, index, doubles, {.centres = centres});
  EXPECT(doubles == vector<double>{5, 17});
  jagreduce::var(kValues, index, doubles, {.ddof = 1});
  EXPECT(doubles == vector<double>{1, 12.5});
  jagreduce::std(kValues, index, doubles);
  EXPECT(doubles[1] == 2.5);
  jagreduce::argmin(kValues, index, integers);
  EXPECT(integers == vector<int64_t>{1, 1});
  jagreduce::argmax(kValues, index, integers);
  EXPECT(integers == vector<int64_t>{0, 0});
}

void every_index_and_mask() {
  const auto sums = [](const jagreduce::Index& index, const jagreduce::Where& where = {}) {
    vector<float> out(2);
    jagreduce::sum(kValues, index, out, {.where = where});
    return out;
  };
  EXPECT(sums(jagreduce::parents(vector{1, 0, 1, 0, 0}, 2)) == vector<float>{6, 5});
  EXPECT(sums(jagreduce::ascending_parents(vector{0, 1, 1, 1, 1}, 2)) == vector<float>{3, 8});
  EXPECT(sums(jagreduce::starts_stops(vector{2, 0}, vector{4, 3})) == vector<float>{7, 6});
  EXPECT(sums(jagreduce::offsets(kOffsets), vector<uint8_t>{1, 0, 1, 0, 1}) == vector<float>{5, 0});
  EXPECT(sums(jagreduce::offsets(kOffsets), jagreduce::bitmap(vector<uint8_t>{0xA8}, 2)) ==
         vector<float>{1, 5});
}

// Designated initializers must follow the order of the members, so this pins that order too.
void every_option() {
  const vector<double> values{2, NAN, 7};
  const vector<int64_t> offsets{0, 0, 1, 3};
  vector<int64_t> positions(3);
  vector<double> best(3);
  vector<uint8_t> empty(3);
  jagreduce::argmax(values, jagreduce::offsets(offsets), positions,
                    {.initial = jagreduce::Scalar(),
                     .nan = jagreduce::Nan::propagate,
                     .positions = jagreduce::Positions::global,
                     .where = jagreduce::Where(),
                     .centres = jagreduce::Input(),
                     .power = 0,
                     .ddof = 0,
                     .second = jagreduce::Output(best),
                     .empty = empty,
                     .threads = 2,
                     .device = jagreduce::Device::cpu,
                     .stream = nullptr,
                     .scratch = std::span<std::byte>(),
                     .status = static_cast<jagreduce::Status*>(nullptr)});
  EXPECT(positions == vector<int64_t>{-1, 0, 1} && best[1] == 2 && std::isnan(best[2]));
  EXPECT(empty == vector<uint8_t>{1, 0, 0});

  jagreduce::Options options;
  options.nan = jagreduce::Nan::skip;
  options.positions = jagreduce::Positions::local;
  for (const jagreduce::Scalar initial : {jagreduce::Scalar(3),
                                          jagreduce::Scalar(3U),
                                          jagreduce::Scalar(3.0),
                                          {std::complex<float>(3, 0)}}) {
    options.initial = initial;
    jagreduce::max(values, jagreduce::offsets(offsets), best, options);
    EXPECT(best == vector<double>{3, 3, 7});
  }
}

template <class Call>
int32_t code_of(Call call) {
  try {
    call();
  } catch (const jagreduce::Error& error) {
    return error.code();
  }
  return JAGREDUCE_OK;
}

void errors() {
  vector<float> out(2);
  bool caught = false;
  try {
    jagreduce::sum(kValues, jagreduce::offsets(vector{0, 3, 9}), out);
  } catch (const jagreduce::Error& error) {
    const std::runtime_error& base = error;
    caught = error.code() == JAGREDUCE_INVALID_INDEX && error.position() == 2 &&
             error.value() == 9 && *base.what() != '\0';
  }
  EXPECT(caught);

  // These are host buffers, so CUDA refuses them whether or not there is a GPU.
  jagreduce::Status status{};
  EXPECT(code_of([&] { jagreduce::check(&status, nullptr); }) != JAGREDUCE_OK);
  EXPECT(code_of([&] {
           jagreduce::sum(kValues, jagreduce::offsets(kOffsets), out,
                          {.device = jagreduce::Device::cuda});
         }) != JAGREDUCE_OK);
  int64_t bytes = 0;
  const int32_t code = code_of([&] { bytes = jagreduce::scratch_bytes(5, 2); });
  EXPECT(code == JAGREDUCE_OK ? bytes > 0 : code == JAGREDUCE_CUDA_UNAVAILABLE);
}

}  // namespace

int main() {
  const int32_t code = code_of([] {
    every_reduction();
    every_index_and_mask();
    every_option();
    errors();
  });
  return code == JAGREDUCE_OK && failures == 0 ? 0 : 1;
}
