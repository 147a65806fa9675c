// The promise: a list's result depends on its values alone.
#include <cmath>
#include <numeric>
#include <utility>

#include "cpp/on_each_device.hpp"

namespace jagreduce::testing {
namespace {

Problem alone(const jagreduce_kernel* kernel, const Bytes& values) {
  Problem problem{kernel, values};
  problem.index = {0, problem.value_count()};
  problem.lists = 1;
  return problem;
}

Lengths neighbours(Random& random) {
  const std::array means{0.2, 2.7, 23.0, 700.0};
  const double mean = means[random() % means.size()];
  const double work = random() % 3 == 0 && !brief() ? 3e5 : 3e3;
  return poisson_lengths(random, 1 + up_to(random, static_cast<int64_t>(work / (1 + mean))), mean);
}

TEST_ON_EACH_DEVICE(SameBits, whatever_surrounds_a_list) {
  for (const auto& [reduction, dtype] : {std::pair{"sum", JAGREDUCE_FLOAT32},
                                         {"sum", JAGREDUCE_FLOAT64},
                                         {"sum", JAGREDUCE_COMPLEX64},
                                         {"prod", JAGREDUCE_FLOAT32},
                                         {"mean", JAGREDUCE_FLOAT64},
                                         {"var", JAGREDUCE_FLOAT32},
                                         {"argmax", JAGREDUCE_INT8}}) {
    const jagreduce_kernel* kernel = built_in(reduction, dtype);
    for (const int64_t length : {5, 32, 33, 200, 1024, 1030, 7000, 40000}) {
      const Flavour flavour =
          reduction == std::string("prod") ? Flavour::kGentle : Flavour::kOrdinary;
      const Bytes values = random_values(random, dtype, length, flavour);
      const Bytes expected = run(alone(kernel, values), kReference).out;
      for (size_t form = random() % 3; form < kIndexForms.size();
           form += brief() ? kIndexForms.size() : 3) {
        Lengths lengths = neighbours(random);
        const int64_t list = up_to(random, std::ssize(lengths) - 1);
        lengths[list] = length;
        Problem problem = random_problem(random, kernel, lengths, kIndexForms[form], flavour);
        problem.global = false;
        problem.skew = static_cast<int>(up_to(random, 33)) - 1;
        const size_t size = problem.value_size();
        const uint8_t* next = values.data();
        const auto lists = members(problem);
        for (const int64_t member : lists[list]) {
          std::memcpy(&problem.values[member * size], std::exchange(next, next + size), size);
        }
        for (const Variant& variant : variants(device)) {
          const Bytes out = run(problem, variant).out;
          const auto first = out.begin() + list * std::ssize(expected);
          ASSERT_EQ(Bytes(first, first + std::ssize(expected)), expected)
              << kernel->info.name << " of " << length << " by " << kIndexForms[form].text() << ", "
              << variant.text();
        }
      }
    }
  }
}

// The order, from its wording alone, and with none of the library's code.
float sum_in_order(std::vector<float> items) {
  if (items.size() <= 32) return std::accumulate(items.begin(), items.end(), 0.0F);
  if (items.size() <= 1024) {
    std::vector<float> lanes(32);
    for (size_t i = 0; i < items.size(); ++i) lanes[i % 32] += items[i];
    for (size_t half = 16; half >= 1; half /= 2) {
      for (size_t j = 0; j < half; ++j) lanes[j] += lanes[j + half];
    }
    return lanes[0];
  }
  std::vector<float> chunks;
  for (ptrdiff_t at = 0; at < std::ssize(items); at += 1024) {
    chunks.push_back(sum_in_order(
        {items.begin() + at, items.begin() + std::min<ptrdiff_t>(at + 1024, std::ssize(items))}));
  }
  return sum_in_order(chunks);
}

TEST_ON_EACH_DEVICE(SameBits, sums_follow_the_documented_order) {
  constexpr int64_t kLevel = 1 << 20;
  for (const int64_t length : Lengths{31, 32, 33, 1024, 1025, 1056, 1057, 32768, 32769, kLevel - 1,
                                      kLevel, kLevel + 1, kLevel + 32769, 33 * kLevel + 5}) {
    if (brief() && length > kLevel / 2 && length != kLevel + 1) continue;
    const Bytes values = random_values(random, JAGREDUCE_FLOAT32, length, Flavour::kOrdinary);
    const Bytes expected = bytes_of(std::vector{sum_in_order(items_of<float>(values))});
    const Problem problem = alone(built_in("sum", JAGREDUCE_FLOAT32), values);
    // The longest list is slow to place, so it gets one run.
    for (const Variant& variant :
         length > 2 * kLevel ? std::vector<Variant>{{device, nullptr, 2}} : variants(device)) {
      EXPECT_EQ(run(problem, variant).out, expected) << length << ", " << variant.text();
    }
  }
}

TEST_ON_EACH_DEVICE(Accuracy, var_agrees_with_two_passes_in_long_double) {
  for (const auto& [mean, tolerance] : {std::pair{0.0, 1e-12}, {3.0, 1e-12}, {1e8, 1e-6}}) {
    for (const int64_t length : {2, 3, 31, 100, 5000, 300000}) {
      std::normal_distribution<double> draw(mean, 1);
      std::vector<double> values(length);
      for (double& value : values) value = draw(random);
      const long double centre = std::accumulate(values.begin(), values.end(), 0.0L) / length;
      long double squares = 0;
      for (const double value : values) squares += (value - centre) * (value - centre);
      const Outcome got =
          run(alone(built_in("var", JAGREDUCE_FLOAT64), bytes_of(values)), {device, nullptr});
      EXPECT_NEAR(items_of<double>(got.out).at(0) / (squares / length), 1, tolerance)
          << length << " values about " << mean;
    }
  }
}

}  // namespace
}  // namespace jagreduce::testing
