// Inputs past 32 bits, failed allocations and long runs. Opt-in: they need about 20 GiB.
#include <sys/resource.h>
#include <unistd.h>

#include <jagreduce/jagreduce.hpp>

#include <fstream>

#include "cpp/on_each_device.hpp"

#ifdef JAGREDUCE_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace jagreduce::testing {
namespace {

constexpr int64_t k2To31 = int64_t{1} << 31;
constexpr int64_t k2To32 = int64_t{1} << 32;

// Made and inspected in place, because a host copy of each would double the memory.
template <class T>
class Large {
 public:
  Large(int device, int64_t size, uint8_t byte) : device_(device), size_(size) {
    void* data = nullptr;
    if (device == JAGREDUCE_CPU) {
      data = byte == 0 ? std::calloc(size, sizeof(T)) : std::malloc(size * sizeof(T));
    }
#ifdef JAGREDUCE_WITH_CUDA
    if (device == JAGREDUCE_CUDA) cudaMalloc(&data, size * sizeof(T));
#endif
    if (data == nullptr) throw std::bad_alloc();
    data_ = static_cast<T*>(data);
    if (byte != 0 || device != JAGREDUCE_CPU) fill(0, size, byte);
  }
  ~Large() {
    if (device_ == JAGREDUCE_CPU) std::free(data_);
#ifdef JAGREDUCE_WITH_CUDA
    if (device_ == JAGREDUCE_CUDA) cudaFree(data_);
#endif
  }
  Large(int device, const std::vector<T>& items) : Large(device, std::ssize(items), 0) {
    copy(data_, items.data(), size_);
  }
  Large(const Large&) = delete;
  Large& operator=(const Large&) = delete;

  [[nodiscard]] std::span<T> span() const { return {data_, static_cast<size_t>(size_)}; }
  void set(int64_t at, T value) const { copy(data_ + at, &value, 1); }

  void fill(int64_t first, int64_t last, uint8_t byte) const {
    if (device_ == JAGREDUCE_CPU) std::memset(data_ + first, byte, (last - first) * sizeof(T));
#ifdef JAGREDUCE_WITH_CUDA
    if (device_ == JAGREDUCE_CUDA) cudaMemset(data_ + first, byte, (last - first) * sizeof(T));
#endif
  }

  // The elements that are not `usual`, by position; the first hundred at most.
  [[nodiscard]] std::vector<std::pair<int64_t, T>> other_than(T usual) const {
    std::vector<std::pair<int64_t, T>> found;
    std::vector<T> block(1 << 22);
    for (int64_t first = 0; first < size_; first += std::ssize(block)) {
      block.resize(std::min(std::ssize(block), size_ - first));
      copy(block.data(), data_ + first, std::ssize(block));
      if (block[0] == usual && std::equal(block.begin() + 1, block.end(), block.begin())) continue;
      for (int64_t k = 0; k < std::ssize(block) && found.size() < 100; ++k) {
        if (block[k] != usual) found.emplace_back(first + k, block[k]);
      }
    }
    return found;
  }

 private:
  void copy(T* to, const T* from, int64_t count) const {
    if (device_ == JAGREDUCE_CPU) std::copy_n(from, count, to);
#ifdef JAGREDUCE_WITH_CUDA
    if (device_ == JAGREDUCE_CUDA) cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault);
#endif
  }

  int device_;
  int64_t size_;
  T* data_;
};

template <class T>
using Found = std::vector<std::pair<int64_t, T>>;

Options on(int device) { return {.device = static_cast<Device>(device)}; }

TEST_ON_EACH_DEVICE(Huge, over_2_to_32_values_and_a_position_past_2_to_31) {
  constexpr int64_t kCount = k2To32 + 5000;
  const Large<uint8_t> values(device, kCount, 1);
  values.set(k2To31 + 77, 9);
  values.set(k2To31 + 99999, 9);
  values.set(kCount - 2, 5);
  const Large<int64_t> bounds(device, {0, 10, k2To32 + 7, kCount - 3, kCount});
  const Large<int64_t> positions(device, 4, 0x55);
  argmax(values.span(), offsets(bounds.span()), positions.span(), on(device));
  EXPECT_EQ(positions.other_than(0), (Found<int64_t>{{1, k2To31 + 67}, {3, 1}}));

  Options global = on(device);
  global.positions = Positions::global;
  const Large<int64_t> starts(device, {kCount - 3, 3, k2To31, 1});
  const Large<int64_t> stops(device, {kCount, 5, k2To31 + 100, 1});
  argmax(values.span(), starts_stops(starts.span(), stops.span()), positions.span(), global);
  EXPECT_EQ(positions.other_than(-1), (Found<int64_t>{{0, kCount - 2}, {1, 3}, {2, k2To31 + 77}}));

  const Large<uint64_t> sums(device, 4, 0x55);
  sum(values.span(), offsets(bounds.span()), sums.span(), on(device));
  EXPECT_EQ(sums.other_than(0),
            (Found<uint64_t>{{0, 10}, {1, k2To32 - 3 + 16}, {2, 4990}, {3, 7}}));

  // All but the last values belong to list 0.
  const Large<int32_t> owners(device, kCount, 0);
  for (int64_t i = kCount - 3; i < kCount; ++i) owners.set(i, 2);
  argmax(values.span(), ascending_parents(owners.span(), 4), positions.span(), global);
  EXPECT_EQ(positions.other_than(-1), (Found<int64_t>{{0, k2To31 + 77}, {2, kCount - 2}}));
}

TEST_ON_EACH_DEVICE(Huge, across_short_lists_past_value_2_to_31) {
  constexpr int64_t kFirst = k2To31 + 100;
  const Large<float> values(device, kFirst + 1000, 0);
  std::vector<int64_t> pairs;
  for (int64_t at = 0; at <= 200; at += 2) pairs.push_back(kFirst + at);
  const Large<int64_t> bounds(device, pairs);
  values.set(kFirst + 1, 3);
  values.set(kFirst + 4, 5);
  values.set(kFirst + 199, 7);
  Across across;
  Options options = on(device);
  options.across = &across;
  const Large<float> sums(device, 2, 0x55);
  sum(values.span(), offsets(bounds.span()), sums.span(), options);
  EXPECT_EQ(sums.other_than(0), (Found<float>{{0, 5}, {1, 10}}));

  const Large<int64_t> groups(device, {0, 1, 3, 20, 40, 60, 80, 100});
  across.groups = groups.span();
  const Large<float> by_group(device, 14, 0x55);
  sum(values.span(), offsets(bounds.span()), by_group.span(), options);
  EXPECT_EQ(by_group.other_than(0), (Found<float>{{1, 3}, {2, 5}, {13, 7}}));
}

TEST_ON_EACH_DEVICE(Huge, over_2_to_31_lists) {
  constexpr int64_t kLists = k2To31 + 1000;
  const Large<uint8_t> values(device, {7, 3, 4});
  const Large<uint8_t> out(device, kLists, 0x55);
  for (const auto& order :
       {std::vector{int64_t{5}, kLists - 2, kLists - 2}, {kLists - 2, 5, kLists - 2}}) {
    const Large<int64_t> owners(device, order);
    Options options = on(device);
    const Large<uint8_t> empty(device, kLists, 0x55);
    // Asking for emptiness makes the GPU sort, where atomics would need four bytes a list.
    if (device == JAGREDUCE_CUDA) options.empty = empty.span();
    out.fill(0, kLists, 0x55);
    max(values.span(), parents(owners.span(), kLists), out.span(), options);
    EXPECT_EQ(out.other_than(0), order[0] == 5 ? (Found<uint8_t>{{5, 7}, {kLists - 2, 4}})
                                               : (Found<uint8_t>{{5, 3}, {kLists - 2, 7}}));
  }

  const Large<uint32_t> bounds(device, kLists + 1, 0);
  bounds.set(kLists - 1, 1);
  bounds.set(kLists, 3);
  out.fill(0, kLists, 0x55);
  max(values.span(), offsets(bounds.span()), out.span(), on(device));
  EXPECT_EQ(out.other_than(0), (Found<uint8_t>{{kLists - 2, 7}, {kLists - 1, 4}}));

  bounds.set(k2To31 + 5, 2);
  try {
    max(values.span(), offsets(bounds.span()), out.span(), on(device));
    ADD_FAILURE() << "no error";
  } catch (const Error& error) {
    EXPECT_EQ(error.position(), k2To31 + 6);
  }
}

TEST_ON_EACH_DEVICE(Huge, a_hundred_million_empty_lists_in_a_row) {
  constexpr int64_t kLists = 100'000'002;
  const Large<float> values(device, {1.5F, 2.5F});
  const Large<int64_t> owners(device, {0, kLists - 1});
  const Large<int32_t> bounds(device, kLists + 1, 0);
  bounds.set(kLists, 2);
  const Large<float> out(device, kLists, 0x55);
  sum(values.span(), ascending_parents(owners.span(), kLists), out.span(), on(device));
  EXPECT_EQ(out.other_than(0), (Found<float>{{0, 1.5F}, {kLists - 1, 2.5F}}));
  sum(values.span(), offsets(bounds.span()), out.span(), on(device));
  EXPECT_EQ(out.other_than(0), (Found<float>{{kLists - 1, 4}}));
}

int64_t pages(int field) {
  std::ifstream status("/proc/self/statm");
  int64_t count = 0;
  for (int k = 0; k <= field; ++k) status >> count;
  return count;
}

int code_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code();
  }
  return JAGREDUCE_OK;
}

// Makes a call while only so many bytes of the device's memory are to be had.
template <class Call>
int code_with_room_for(int64_t bytes, [[maybe_unused]] int device, Call call) {
#ifdef JAGREDUCE_WITH_CUDA
  if (device == JAGREDUCE_CUDA) {
    size_t available = 0;
    size_t total = 0;
    cudaDeviceSynchronize();  // the pool gives its memory back
    cudaMemGetInfo(&available, &total);
    const Large<uint8_t> taken(device, static_cast<int64_t>(available) - bytes, 0);
    return code_of(call);
  }
#endif
  rlimit before{};
  getrlimit(RLIMIT_AS, &before);
  const rlimit tight{static_cast<rlim_t>(pages(0) * getpagesize() + bytes), before.rlim_max};
  setrlimit(RLIMIT_AS, &tight);
  const int code = code_of(call);
  setrlimit(RLIMIT_AS, &before);
  return code;
}

TEST_ON_EACH_DEVICE(Huge, a_failed_allocation_is_an_error_and_the_next_call_works) {
  constexpr int64_t kCount = int64_t{1} << 27;
  const Large<float> values(device, kCount, 0);
  values.set(0, 2);
  const Large<float> out(device, 2000, 0x55);
  const Large<int32_t> owners(device, kCount, 0);
  owners.set(0, 1);
  Options options = on(device);
  options.threads = 1;
  // Unordered parents are sorted first, which takes several bytes for each value.
  const auto call = [&] { sum(values.span(), parents(owners.span(), 2000), out.span(), options); };
  EXPECT_EQ(code_with_room_for(kCount, device, call), JAGREDUCE_OUT_OF_MEMORY);
  call();
  EXPECT_EQ(out.other_than(0), (Found<float>{{1, 2}}));
}

TEST_ON_EACH_DEVICE(Huge, a_hundred_thousand_calls_do_not_grow_memory) {
  std::vector<int32_t> order(3000);
  for (size_t i = 0; i < order.size(); ++i) order[i] = static_cast<int32_t>(i % 2);
  const Large<int32_t> owners(device, order);
  const Large<float> values(device, std::vector<float>(order.size(), 1));
  const Large<int32_t> bounds(device, {0, 1500, 3000});
  const Large<float> out(device, 2, 0x55);
#ifdef JAGREDUCE_WITH_CUDA
  // Otherwise each wait hands the pool's memory back to the driver, which takes far longer.
  cudaMemPool_t pool = nullptr;
  uint64_t keep = UINT64_MAX;
  if (device == JAGREDUCE_CUDA) {
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep);
  }
#endif
  const auto call_many = [&](int calls) {
    for (int k = 0; k < calls; ++k) {
      // Most of the calls group their values, and some fail.
      const Index index = k % 3 == 0 ? offsets(bounds.span()) : parents(owners.span(), 2);
      const auto used = values.span().first(k % 3 == 0 && k % 2 == 0 ? 2999 : 3000);
      EXPECT_EQ(code_of([&] { sum(used, index, out.span(), on(device)); }),
                used.size() == 3000 ? JAGREDUCE_OK : JAGREDUCE_INVALID_INDEX);
    }
  };
  call_many(2000);
  const int64_t resident = pages(1);
  call_many(100'001);
  EXPECT_LT((pages(1) - resident) * getpagesize(), 1 << 20);
  EXPECT_EQ(out.other_than(1500), Found<float>());
#ifdef JAGREDUCE_WITH_CUDA
  if (device == JAGREDUCE_CUDA) {
    uint64_t in_use = 1;
    cudaDeviceSynchronize();
    cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &in_use);
    EXPECT_EQ(in_use, 0U);
  }
#endif
}

}  // namespace
}  // namespace jagreduce::testing
