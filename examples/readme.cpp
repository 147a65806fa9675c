#include <jagreduce/jagreduce.hpp>

#include <vector>

int main() {
  const std::vector<uint8_t> values{1, 3, 5, 4, 2, 2, 3, 1, 5};
  const std::vector<int64_t> parents{0, 0, 0, 0, 0, 2, 2, 2, 3};
  std::vector<uint8_t> out(4);
  jagreduce::min(values, jagreduce::parents(parents, 4), out, {.initial = 4});
  return out == std::vector<uint8_t>{1, 4, 1, 4} ? 0 : 1;
}
