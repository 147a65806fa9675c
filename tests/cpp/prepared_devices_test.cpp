// On each device, calls by unordered or prepared parents have the bits of the CPU's call by offsets
// on values that were written out in sorted order.
#include <jagreduce/jagreduce.hpp>

#include <deque>
#include <numeric>

#include "cpp/on_each_device.hpp"

namespace jagreduce::testing {
namespace {

using std::vector;

// Keeps copies of arrays on one device.
class Copies {
 public:
  explicit Copies(int device) : device_(device) {}

  template <class T>
  std::span<T> operator()(const vector<T>& items) {
    return {static_cast<T*>(blocks_.emplace_back(device_, bytes_of(items)).data()), items.size()};
  }
  // The contents of the latest copy.
  [[nodiscard]] Bytes latest() const { return blocks_.back().read(); }

 private:
  int device_;
  std::deque<Placed> blocks_;
};

vector<float> random_floats(Random& random, size_t count) {
  vector<float> numbers(count);
  std::ranges::generate(numbers, [&] { return std::normal_distribution<float>()(random); });
  return numbers;
}

// Lists of every class of length, whose values are shuffled.
struct Graph {
  vector<int64_t> bounds{0};
  vector<int64_t> parents;
  vector<int32_t> order;  // The positions of the values, list by list.

  explicit Graph(Random& random) {
    Lengths lengths = poisson_lengths(random, 60, 2.7);
    lengths.insert(lengths.end(), {32, 33, 130, 1024, 2100, 0});
    for (const int64_t length : lengths) {
      parents.resize(bounds.back() + length, lists());
      bounds.push_back(std::ssize(parents));
    }
    std::ranges::shuffle(parents, random);
    order.resize(parents.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int32_t i) { return parents[i]; });
  }
  [[nodiscard]] int64_t lists() const { return std::ssize(bounds) - 1; }

  // The parents as they are, and prepared.
  std::array<Index, 2> indexes(Copies& copies, Device device) const {
    const Index unordered = jagreduce::parents(copies(parents), lists());
    const auto offsets = copies(vector<int32_t>(bounds.size()));
    const Index sorted =
        prepare(unordered, offsets, copies(vector<int32_t>(order.size())), {.device = device});
    EXPECT_EQ(copies.latest(), bytes_of(order));
    return {unordered, sorted};
  }
};

// As in graph attention, each row is several heads of neighbouring columns, and an edge has one
// weight for each head.
TEST_ON_EACH_DEVICE(Prepared, weighted_messages) {
  constexpr int kNodes = 50;
  const auto on = static_cast<Device>(device);
  for (const auto& [heads, head_width] :
       {std::pair{1, 1}, {3, 1}, {2, 3}, {1, 8}, {3, 4}, {2, 16}}) {
    const Graph graph(random);
    const int columns = heads * head_width;
    const vector<float> x = random_floats(random, kNodes * columns);
    const vector<float> weights = random_floats(random, graph.parents.size() * heads);
    vector<int32_t> sources(graph.parents.size());
    std::ranges::generate(sources, [&] { return up_to(random, kNodes - 1); });
    vector<float> messages;
    for (const int32_t edge : graph.order) {
      for (int c = 0; c < columns; ++c)
        messages.push_back(weights[edge * heads + c / head_width] * x[sources[edge] * columns + c]);
    }
    vector<float> expected(graph.lists() * columns);
    sum(rows(messages, columns), offsets(graph.bounds), expected);

    Copies copies(device);
    const auto values = copies(x);
    const auto weights_on_device = copies(weights);
    const Options options{.device = on, .gather = copies(sources), .per_sample_weights = true};
    for (const Index& index : graph.indexes(copies, on)) {
      const auto out = copies(vector<float>(expected.size(), 7));
      sum(rows(values, columns), rows(weights_on_device, heads), index, out, options);
      EXPECT_EQ(copies.latest(), bytes_of(expected)) << heads << " heads of " << head_width;
    }
  }
}

TEST_ON_EACH_DEVICE(Prepared, results_per_value) {
  const auto on = static_cast<Device>(device);
  const Graph graph(random);
  const vector<float> x = random_floats(random, graph.parents.size());
  vector<float> sorted;
  for (const int32_t i : graph.order) sorted.push_back(x[i]);
  Copies copies(device);
  const auto values = copies(x);
  const auto check = [&](const char* name, auto call) {
    vector<float> by_list(x.size());
    call(sorted, offsets(graph.bounds), by_list, Options{});
    vector<float> expected(x.size());
    for (size_t k = 0; k < x.size(); ++k) expected[graph.order[k]] = by_list[k];
    for (const Index& index : graph.indexes(copies, on)) {
      const auto out = copies(vector<float>(x.size(), 7));
      call(values, index, out, Options{.device = on});
      EXPECT_EQ(copies.latest(), bytes_of(expected)) << name;
    }
  };
  check("cumsum", [](auto&&... arguments) { cumsum(arguments...); });
  check("softmax", [](auto&&... arguments) { softmax(arguments...); });
  check("sort", [](auto&&... arguments) { jagreduce::sort(arguments...); });
}

TEST_ON_EACH_DEVICE(WeightsPerSample, across_lists_are_those_of_the_lists) {
  for (const int64_t lists : {20, 100, 2500}) {
    const vector<float> weights = random_floats(random, lists);
    vector<int64_t> bounds{0};
    vector<float> repeated;
    for (const float weight : weights) {
      repeated.resize(bounds.emplace_back(bounds.back() + up_to(random, 12)), weight);
    }
    const vector<float> x = random_floats(random, repeated.size());
    vector<float> expected(12);
    Across across;
    sum(x, repeated, offsets(bounds), expected, {.across = &across});

    Copies copies(device);
    const auto values = copies(x);
    const auto weights_on_device = copies(weights);
    const Index index = offsets(copies(bounds));
    sum(values, weights_on_device, index, copies(vector<float>(12)),
        {.device = static_cast<Device>(device), .across = &across, .per_sample_weights = true});
    EXPECT_EQ(copies.latest(), bytes_of(expected)) << lists << " lists";
  }
}

}  // namespace
}  // namespace jagreduce::testing
