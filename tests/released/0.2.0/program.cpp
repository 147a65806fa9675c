// Uses every public C++ function and option that 0.2.0 added.
#include <jagreduce/jagreduce.hpp>

#include <cmath>
#include <iostream>
#include <vector>

namespace {

using std::vector;

int failures = 0;

#define EXPECT(...) \
  ((__VA_ARGS__) ? void() : void((++failures, std::cout << "line " << __LINE__ << '\n')))

const vector<float> kValues{3, 1, 2, 5, 0, 1};
const vector<int32_t> kOffsets{0, 3, 6};

void several_inputs() {
  const jagreduce::Index index = jagreduce::offsets(kOffsets);
  const vector<float> weights{1, 1, 2, 1, 0, 1};
  vector<float> floats(2);
  vector<double> doubles(2);
  jagreduce::sum(kValues, weights, index, floats);
  EXPECT(floats == vector<float>{8, 6});
  jagreduce::mean(kValues, weights, index, doubles);
  EXPECT(doubles == vector<double>{2, 3});
  jagreduce::var(kValues, weights, index, doubles);
  EXPECT(doubles == vector<double>{0.5, 4});
  jagreduce::std(kValues, weights, index, doubles);
  EXPECT(doubles[1] == 2);
  jagreduce::covar(kValues, kValues, index, doubles, {.ddof = 1});
  EXPECT(doubles == vector<double>{1, 7});
  jagreduce::corr(kValues, kValues, index, doubles);
  EXPECT(doubles == vector<double>{1, 1});
  jagreduce::corr(kValues, kValues, weights, index, doubles);
  EXPECT(doubles == vector<double>{1, 1});
  jagreduce::logsumexp(kValues, index, floats);
  EXPECT(std::abs(floats[0] - 3.407606F) < 1e-5F);
}

void layouts() {
  const vector<int64_t> counts{2, 1};
  const vector<int64_t> chosen{2, -1, 0};
  vector<float> pooled(4);
  vector<uint8_t> is_null(4);
  jagreduce::max(jagreduce::rows(kValues, 2), jagreduce::lengths(counts), pooled,
                 {.null = is_null, .gather = chosen});
  EXPECT(pooled == vector<float>{0, 1, 3, 1} && is_null == vector<uint8_t>(4));

  jagreduce::Across across;
  vector<double> totals(64);
  jagreduce::sum(kValues, jagreduce::offsets(kOffsets), totals, {.across = &across});
  totals.resize(across.results);
  EXPECT(totals == vector<double>{8, 1, 3});

  const vector<int64_t> parents{1, 0, 1, 0, 1, 0};
  const jagreduce::Allocator allocator{[](void*, int64_t, void*) -> void* { return nullptr; },
                                       [](void*, void*, int64_t, void*) {}, nullptr};
  vector<float> sums(2);
  jagreduce::sum(kValues, jagreduce::parents(parents, 2), sums,
                 {.allocator = &allocator, .same_bits = false});
  EXPECT(sums == vector<float>{7, 5});

  const vector<jagreduce::Float16> halves(6, {0x3C00});
  const vector<jagreduce::Bfloat16> brains(6, {0x4000});
  jagreduce::sum(halves, jagreduce::offsets(kOffsets), sums);
  EXPECT(sums == vector<float>{3, 3});
  jagreduce::sum(brains, jagreduce::offsets(kOffsets), sums);
  EXPECT(sums == vector<float>{6, 6});
}

void orders() {
  const jagreduce::Index index = jagreduce::offsets(kOffsets);
  vector<float> sorted(6);
  vector<int64_t> order(6);
  vector<int64_t> leading(4);
  vector<int64_t> distinct(2);
  vector<double> middle(2);
  jagreduce::sort(kValues, index, sorted, {.nan = jagreduce::Nan::last});
  EXPECT(sorted == vector<float>{1, 2, 3, 0, 1, 5});
  jagreduce::argsort(kValues, index, order,
                     {.nan = jagreduce::Nan::first, .arguments = {{"descending", true}}});
  EXPECT(order == vector<int64_t>{0, 2, 1, 0, 2, 1});
  jagreduce::top_k(kValues, index, leading, {.arguments = {{"k", 2}}});
  EXPECT(leading == vector<int64_t>{0, 2, 0, 2});
  jagreduce::median(kValues, index, middle);
  EXPECT(middle == vector<double>{2, 1});
  jagreduce::quantile(kValues, index, middle, {.arguments = {{"q", 0.75}}});
  EXPECT(middle == vector<double>{2.5, 3});
  jagreduce::n_unique(kValues, index, distinct);
  EXPECT(distinct == vector<int64_t>{3, 3});
}

void scans() {
  const jagreduce::Index index = jagreduce::offsets(kOffsets);
  vector<float> each(6);
  jagreduce::cumsum(kValues, index, each, {.arguments = {{"exclusive", true}}});
  EXPECT(each == vector<float>{0, 3, 4, 0, 5, 5});
  jagreduce::cumprod(kValues, index, each);
  EXPECT(each == vector<float>{3, 3, 6, 5, 0, 0});
  jagreduce::cummin(kValues, index, each);
  EXPECT(each == vector<float>{3, 1, 1, 5, 0, 0});
  jagreduce::cummax(kValues, jagreduce::offsets(std::span(kOffsets).first(2)), each,
                    {.clears_outside = true});
  EXPECT(each == vector<float>{3, 3, 3, 0, 0, 0});
  jagreduce::softmax(kValues, index, each);
  EXPECT(std::abs(each[0] - 0.665241F) < 1e-6F);
  jagreduce::broadcast(std::span(kValues).first(2), index, each);
  EXPECT(each == vector<float>{3, 3, 3, 1, 1, 1});
}

}  // namespace

int main() try {
  several_inputs();
  layouts();
  orders();
  scans();
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}
