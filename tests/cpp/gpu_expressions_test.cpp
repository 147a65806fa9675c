// Expressions on device columns give the CPU's bits. All buffers are guarded, and compute-sanitizer
// runs these tests, so they take each kind of job through both kernels.
#include <jagreduce/detail/dtype.hpp>
#include <jagreduce/expressions.hpp>

#include <cstring>
#include <deque>
#include <random>

#include "harness/memory.hpp"

namespace jagreduce::testing {
namespace {

using jagreduce::Column;  // This is not the harness's.

// The buffers of one computation on one device.
class Buffers {
 public:
  explicit Buffers(int device) : device_(device) {}

  template <class T>
  std::span<const T> placed(const std::vector<T>& values) {
    Bytes bytes(values.size() * sizeof(T));
    std::memcpy(bytes.data(), values.data(), bytes.size());
    return {static_cast<const T*>(blocks_.emplace_back(device_, bytes).data()), values.size()};
  }

  // The contents of every buffer of the results.
  std::vector<Bytes> computed(const std::vector<lazy::Expression>& expressions) {
    const jagreduce_memory memory{allocate, nullptr, this};
    jagreduce_computation how{};
    how.device = device_;
    how.memory = &memory;
    std::vector<Bytes> contents;
    const std::vector<Column> results = lazy::compute(expressions, how);
    add_contents(&results[0].node(), contents);
    return contents;
  }

 private:
  static void* allocate(void* context, int32_t dtype, int64_t count) {
    auto& self = *static_cast<Buffers*>(context);
    const int size = dtype == JAGREDUCE_NONE ? 1 : detail::facts(dtype).size;
    return self.blocks_.emplace_back(self.device_, Bytes(count * size, 0xA5)).data();
  }

  void add_contents(const jagreduce_column* node, std::vector<Bytes>& contents) const {
    for (; node != nullptr; node = node->next) {
      for (const Placed& block : blocks_) {
        if (block.data() == node->data.data) contents.push_back(block.read());
      }
      add_contents(node->content, contents);
    }
  }

  int device_;
  std::deque<Placed> blocks_;
};

std::vector<Bytes> analysed(int device, int longest) {
  std::mt19937 random(longest);
  std::vector<int32_t> offsets{0};
  for (int list = 0; list < 200; ++list)
    offsets.push_back(offsets.back() + (list % 90 == 7 ? longest : static_cast<int>(random() % 6)));
  std::vector<float> values(offsets.back());
  for (float& value : values) value = static_cast<float>(random() % 1000) / 7;
  Buffers buffers(device);
  const lazy::Element each =
      lazy::each(Column(buffers.placed(values)).in_lists(buffers.placed(offsets)));
  const lazy::Element kept = each[each.value() > 20];
  const auto [a, b] = lazy::combinations<2>(kept);
  const lazy::Expression gap = sin(a.value()) - b.value();
  return buffers.computed(
      {lazy::var(gap), lazy::min_by(a, gap).position(), kept.value() - lazy::mean(kept.value()),
       lazy::histogram({lazy::bins(gap, 20, -150, 0)}),
       lazy::histogram({lazy::bins(kept.value(), 20, 0, 100)}, {.weights = {kept.value()}})});
}

TEST(GpuExpressions, light_and_heavy_lists_on_cuda) {
  JAGREDUCE_NEED_DEVICE(JAGREDUCE_CUDA);
  for (const int longest : {12, 60, 700}) {
    const std::vector<Bytes> expected = analysed(JAGREDUCE_CPU, longest);
    ASSERT_GE(expected.size(), 9U);
    EXPECT_TRUE(analysed(JAGREDUCE_CUDA, longest) == expected) << longest;
  }
}

}  // namespace
}  // namespace jagreduce::testing
