// Sums a list<list<float>> with a null at each level, along each of its axes.
#include <iostream>
#include <jagreduce/jagreduce.hpp>

int main() {
  // [[[1, null], null, [2]], null, [[4, 8]]]
  const float values[] = {1, 0, 2, 4, 8};
  const int32_t inner[] = {0, 2, 2, 3, 5};
  const int32_t outer[] = {0, 3, 3, 4};
  const bool is_value[] = {true, false, true, true, true};
  const bool is_inner[] = {true, false, true, true};
  const bool is_outer[] = {true, false, true};
  const auto inner_lists = jagreduce::Column(values).with_nulls(is_value).in_lists(inner);
  const auto column = inner_lists.with_nulls(is_inner).in_lists(outer).with_nulls(is_outer);

  std::cout << jagreduce::apply("sum", column, {{"axis", 2}})
            << '\n';  // [[1, null, 2], null, [12]]
  std::cout << jagreduce::apply("sum", column, {{"axis", 1}}) << '\n';  // [[3, 0], null, [4, 8]]
  std::cout << jagreduce::apply("sum", column, {{"axis", 0}}) << '\n';  // [[5, 8], [], [2]]
}
