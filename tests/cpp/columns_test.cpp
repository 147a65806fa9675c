// jagreduce::apply and its Arrow door, on both devices. The Python tests compare the same walker
// with Awkward on random layouts.
#include <deque>
#include <map>
#include <sstream>

#include "arrow/abi.hpp"
#include "cpp/message_of.hpp"
#include "cpp/on_each_device.hpp"

namespace jagreduce::testing {
namespace {

using detail::arrow::Owned;
using jagreduce::Column;  // and not the harness's

// Holds a test's inputs, and lends the calls their memory, so that it can read any of it back.
class Memory {
 public:
  explicit Memory(int device) : device_(device) {}

  template <class T>
  std::span<const T> put(const std::vector<T>& items) {
    return {static_cast<const T*>(place(bytes_of(items))), items.size()};
  }

  [[nodiscard]] Execution execution() const {
    return {.device = static_cast<Device>(device_), .memory = &callbacks_};
  }

  std::string apply(const char* function, const Column& values,
                    const std::vector<Keyword>& keywords = {}) {
    const Column result = jagreduce::apply(function, values, keywords, execution());
    std::ostringstream text;
    text << Column(on_host(&result.node()));
    return text.str();
  }

  [[nodiscard]] size_t blocks() const { return blocks_.size(); }
  bool is_exhausted = false;

 private:
  void* place(const Bytes& bytes) {
    constexpr int kAlignedLead = 64;
    auto placed = std::make_unique<Placed>(device_, bytes, kAlignedLead);
    return blocks_.emplace(static_cast<char*>(placed->data()), std::move(placed)).first->first;
  }

  const jagreduce_column* on_host(const jagreduce_column* node) {
    if (node == nullptr) return nullptr;
    jagreduce_column& copy = nodes_.emplace_back(*node);
    if (auto* data = static_cast<char*>(const_cast<void*>(node->data.data))) {
      const auto& [first, block] = *std::prev(blocks_.upper_bound(data));
      copy.data.data = copies_.emplace_back(block->read()).data() + (data - first);
    }
    copy.content = on_host(node->content);
    copy.next = on_host(node->next);
    return &copy;
  }

  int device_;
  std::map<char*, std::unique_ptr<Placed>> blocks_;
  std::deque<jagreduce_column> nodes_;
  std::deque<Bytes> copies_;
  jagreduce_memory callbacks_{
      [](void* self, int32_t dtype, int64_t count) {
        auto& memory = *static_cast<Memory*>(self);
        return memory.is_exhausted
                   ? nullptr
                   : memory.place(Bytes(count * std::max(detail::facts(dtype).size, 1), 0xA5));
      },
      [](void* self, void* block) {
        auto& blocks = static_cast<Memory*>(self)->blocks_;
        static_cast<void>(
            blocks.at(static_cast<char*>(block))->read());  // it waits, and checks the guards
        blocks.erase(static_cast<char*>(block));
      },
      this};
};

// [[[1, null], null, [2]], null, [[4, 8]]], in which both null lists cover a 99.
Column deep(Memory& memory) {
  return Column(memory.put<float>({1, 99, 99, 2, 99, 4, 8}))
      .with_nulls(bitmap(memory.put<uint8_t>({0b11111011}), 1))
      .in_lists(memory.put<int32_t>({0, 2, 3, 4, 5, 7}))
      .with_nulls(memory.put<uint8_t>({1, 0, 1, 1, 1}))
      .in_lists(memory.put<int64_t>({0, 3, 4, 5}))
      .with_nulls(memory.put<uint8_t>({1, 0, 1}));
}

TEST_ON_EACH_DEVICE(Columns, every_axis_with_nulls_at_each_level) {
  Memory memory(device);
  const Column column = deep(memory);
  EXPECT_EQ(memory.apply("sum", column), "[[1, null, 2], null, [12]]");
  EXPECT_EQ(memory.apply("max", column, {{"axis", 1}}), "[[2, null], null, [4, 8]]");
  EXPECT_EQ(memory.apply("argmax", column, {{"axis", 0}}), "[[2, 2], [], [0]]");
  EXPECT_EQ(memory.apply("count", column, {{"axis", all_axes}}), "4");
  EXPECT_EQ(memory.apply("mean", column, {{"axis", all_axes}, {"keepdims", true}}), "[[[3.75]]]");
  EXPECT_EQ(memory.apply("cumsum", column), "[[[1, null], null, [2]], null, [[4, 12]]]");
  EXPECT_EQ(memory.apply("top_k", column, {{"k", 2}, {"axis", 1}}),
            "[[[2, 0], [null, null]], null, [[0, null], [0, null]]]");
  EXPECT_EQ(memory.apply("sum", column, {{"weights", column}, {"axis", 1}}),
            "[[5, 0], null, [16, 64]]");
  EXPECT_EQ(memory.apply("min", column, {{"axis", 1}, {"nulls", int{JAGREDUCE_IDENTITIES}}}),
            "[[1, inf], null, [4, 8]]");
}

TEST_ON_EACH_DEVICE(Columns, records_selections_and_rows) {
  Memory memory(device);
  const Column jets = Column::records({{"pt", memory.put<double>({30, 50, 10})},
                                       {"n", memory.put<int16_t>({2, 1, 7})}})
                          .at_positions(memory.put<int32_t>({2, -1, 1, 0}))
                          .in_lists(memory.put<int64_t>({2, 0, 0}), memory.put<int64_t>({4, 0, 2}));
  EXPECT_EQ(memory.apply("sum", jets), "[{pt: 80, n: 3}, {pt: 0, n: 0}, {pt: 10, n: 7}]");
  EXPECT_EQ(memory.apply("max_by", jets, {{"key", "pt"}}),
            "[{pt: 50, n: 1}, null, {pt: 10, n: 7}]");
  EXPECT_EQ(memory.apply("max_by", jets, {{"key", "n"}, {"axis", 0}}),
            "[{pt: 10, n: 7}, {pt: 30, n: 2}]");
  EXPECT_EQ(memory.apply("broadcast", memory.put<int32_t>({7, 8, 9}), {{"like", jets}}),
            "[[7, 7], [], [9, 9]]");
  const Column points(rows(memory.put<int32_t>({1, 2, 99, 3, 4, 99, 5, 6}), 2, 3));
  const auto offsets = memory.put<int64_t>({0, 2, 3});
  EXPECT_EQ(memory.apply("sum", points.in_lists(offsets), {{"axis", 1}}), "[[4, 6], [5, 6]]");
  EXPECT_EQ(memory.apply("sum", points, {{"offsets", offsets}}), "[[4, 6], [5, 6]]");
}

TEST_ON_EACH_DEVICE(Columns, decimals_of_128_bits) {
  Memory memory(device);
  jagreduce_column decimals =
      Column(memory.put<int64_t>({-1, 0, 1, 0, 0, -1})).node();  // 2^64 - 1, 1 and -2^64
  decimals.length = 3;
  decimals.size = 2;
  decimals.format = "d:38,18";
  const auto words_of = [&](const char* function, const std::vector<int64_t>& offsets) {
    const Column result =
        apply(function, Column(&decimals),
              {{"offsets", memory.put(offsets)}, {"nulls", int{JAGREDUCE_IDENTITIES}}},
              memory.execution());
    return memory.apply("sum", result.data<int64_t>(),
                        {{"offsets", memory.put<int64_t>({0, 1, 2})}});
  };
  EXPECT_EQ(words_of("sum", {0, 2}), "[0, 1]");
  EXPECT_EQ(words_of("max", {0, 3}), "[-1, 0]");
  EXPECT_EQ(words_of("min", {0, 3}), "[0, -1]");
}

TEST_ON_EACH_DEVICE(Columns, only_the_results_keep_memory) {
  Memory memory(device);
  const Column column = deep(memory);
  const size_t inputs = memory.blocks();
  const Column result = apply("sum", column, {{"axis", 0}}, memory.execution());
  EXPECT_EQ(memory.blocks(), inputs + 2);  // the offsets and the values
  EXPECT_NE(message_of([&] {
              apply("sum", column, {{"axis", 0}, {"nan", "sometimes"}}, memory.execution());
            }),
            "no error");
  memory.is_exhausted = true;
  EXPECT_NE(message_of([&] { apply("sum", column, {}, memory.execution()); }).find("out of memory"),
            std::string::npos);
  EXPECT_EQ(memory.blocks(), inputs + 2);
}

// The guards around each buffer catch a stray access.
TEST_ON_EACH_DEVICE(Columns, any_offsets_and_indexes_give_a_result_or_an_error) {
  int refused = 0;
  const int rounds = device == JAGREDUCE_CUDA ? 60 : 600;
  for (int round = 0; round < rounds; ++round) {
    Memory memory(device);
    const auto integers = [&](std::vector<int64_t> valid) {
      const std::array<int64_t, 6> wrong{-2, 0, 5, 1000, INT64_MAX, INT64_MIN};
      if (random() % 3 == 0) valid[random() % valid.size()] = wrong[random() % wrong.size()];
      return memory.put(valid);
    };
    const Column column = Column(memory.put<int32_t>({1, 2, 3, 4}))
                              .at_positions(integers({3, 0, -1, 1, 2}))
                              .in_lists(integers({0, 2, 2, 5}))
                              .in_lists(integers({0, 1, 2}), integers({2, 1, 3}))
                              .in_lists(integers({0, 2, 3}));
    for (const int64_t axis : {all_axes, int64_t{0}, int64_t{1}, int64_t{2}, int64_t{3}}) {
      try {
        apply(round % 2 == 0 ? "argmax" : "sum", column, {{"axis", axis}}, memory.execution());
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), JAGREDUCE_INVALID_INDEX) << error.what();
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, rounds);
  EXPECT_LT(refused, 4 * rounds);
}

TEST(Columns, nodes_that_make_no_sense_are_refused) {
  const std::vector<float> values{1, 2};
  const std::vector<int32_t> offsets{0, 2};
  const Column lists = Column(values).in_lists(offsets);
  const auto complaint_after = [&](auto change) {
    jagreduce_column node = lists.node();
    change(node);
    return message_of([&] { apply("sum", Column(&node)); });
  };
  EXPECT_EQ(complaint_after([](auto& node) { node.struct_size = 0; }),
            "struct_size is 0; set it to sizeof(jagreduce_column)");
  EXPECT_EQ(complaint_after([](auto& node) { node.content = nullptr; }),
            "values lacks its content");
  EXPECT_EQ(complaint_after([](auto& node) { node.content = &node; }),
            "values has too many nodes, or a cycle of them");
  EXPECT_EQ(complaint_after([](auto& node) { node.length = 2; }),
            "values has a buffer that is too short for its length, or null");
  EXPECT_EQ(complaint_after([](auto& node) { node.kind = 77; }),
            "values has a node of an unknown kind");
}

// The first call makes an Arrow column on the device, and the others read it and what is made of
// it.
TEST_ON_EACH_DEVICE(Columns, arrow_device_arrays_and_streams) {
  Memory memory(device);
  const Execution on{.device = static_cast<Device>(device)};
  const Column column = deep(memory);
  Owned<ArrowSchema> type;
  ArrowDeviceArray sorted{};
  detail::with_request("sort", {"values", column}, {}, on,
                       [&](const jagreduce_request* request, jagreduce_error* error) {
                         const Arrow result(&type, &sorted);
                         return jagreduce_apply_arrow(request, &result, 1, error);
                       });
  EXPECT_EQ(sorted.device_type,
            device == JAGREDUCE_CUDA ? detail::arrow::kCuda : detail::arrow::kCpu);
  const Arrow lists(&type, &sorted);
  Owned<ArrowDeviceArrayStream> least;
  Owned<ArrowDeviceArrayStream> most;
  Owned<ArrowDeviceArrayStream> chosen;
  apply_arrow("minmax", {&type, &sorted}, {&least, &most}, {}, on);
  apply_arrow("max_by", lists, {&chosen}, {{"key", lists}, {"axis", 1}}, on);
  sorted.array.release(&sorted.array);
  const Column ones =
      Column(memory.put<float>({1, 1, 1, 1, 1})).in_lists(memory.put<int32_t>({0, 3, 4, 5}));
  EXPECT_EQ(memory.apply("sum", ones, {{"weights", Arrow(&least)}}), "[3, null, 4]");
  EXPECT_EQ(memory.apply("sum", ones, {{"weights", Arrow(&most)}}), "[3, null, 8]");
  const Column pairs =
      Column(memory.put<float>({1, 1, 1, 1})).in_lists(memory.put<int32_t>({0, 2, 2, 4}));
  EXPECT_EQ(memory.apply("sum", pairs, {{"weights", Arrow(&chosen)}}), "[2, null, 12]");
}

}  // namespace
}  // namespace jagreduce::testing
