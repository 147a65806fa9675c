#include <cmath>
#include <vector>

#include "bits.hpp"
#include "physics.hpp"
#include "stats.hpp"

int main() {
  const std::vector<int32_t> offsets{0, 2, 2, 3};

  const std::vector<uint16_t> triggers{0b001, 0b100, 0b010};
  std::vector<uint16_t> fired(3);
  bits::bitwise_or(triggers, jagreduce::offsets(offsets), fired);

  const std::vector<double> logits{1000, 1000, -5};  // exp(1000) alone would overflow
  std::vector<double> totals(3);
  stats::log_sum_exp(logits, jagreduce::offsets(offsets), totals);

  const std::vector<float> pt{50, 20, 40};
  const std::vector<float> phi{0, 1, 0};
  std::vector<float> balances(3);
  physics::balance(pt, phi, jagreduce::offsets(offsets), balances, {.arguments = {{"cut", 30}}});

  const bool right = balances == std::vector<float>{50, 0, 40} &&
                     fired == std::vector<uint16_t>{0b101, 0, 0b010} &&
                     totals == std::vector<double>{1000 + std::log(2.0), -INFINITY, -5};
  return right ? 0 : 1;
}
