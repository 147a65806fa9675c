// The standard shapes in GPU memory, and timing there.
#pragma once

#include <bit>
#include <cub/device/device_scan.cuh>
#include <cub/thread/thread_search.cuh>

#include "gpu_peers.cuh"
#include "runner.hpp"
#include "shapes.hpp"

namespace jagreduce::bench {

template <class T>
class Array {
 public:
  explicit Array(int64_t size) : size_(size) {
    T* data = nullptr;
    check(cudaMallocAsync(&data, std::max<int64_t>(size, 1) * sizeof(T), nullptr));
    data_.reset(data, [](T* block) { cudaFreeAsync(block, nullptr); });
  }
  Array(std::shared_ptr<T> data, int64_t size) : data_(std::move(data)), size_(size) {}
  T* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  std::span<T> span() const { return {data(), static_cast<size_t>(size_)}; }
  void poison() const { check(cudaMemset(data(), 0x4D, size_ * sizeof(T))); }

  // The same memory.
  template <class To>
  Array<To> as() const {
    return {std::reinterpret_pointer_cast<To>(data_),
            static_cast<int64_t>(size_ * sizeof(T) / sizeof(To))};
  }

 private:
  std::shared_ptr<T> data_;
  int64_t size_;
};

template <class T>
T fetch(const T* from) {
  T value{};
  check(cudaMemcpy(&value, from, sizeof(T), cudaMemcpyDefault));
  return value;
}

template <class Body>
__global__ void each(int64_t count, Body body) {
  if (thread_index() < count) body(thread_index());
}

template <class Body>
void for_each(int64_t count, Body body) {
  each<<<blocks(count), kThreads>>>(count, body);
  check(cudaGetLastError());
}

inline void take(const float* values, const int64_t* positions, int64_t count, float* taken) {
  for_each(count, [=] __device__(int64_t i) { taken[i] = values[positions[i]]; });
}

// NaNs count as equal.
template <class T>
bool agree(const Array<T>& a, const Array<T>& b, double tolerance = 0) {
  const Array<int> differs(1);
  check(cudaMemset(differs.data(), 0, sizeof(int)));
  for_each(a.size(), [=, p = a.data(), q = b.data(), flag = differs.data()] __device__(int64_t i) {
    const double x = p[i];
    const double y = q[i];
    if (!(x == y || (x != x && y != y) || fabs(x - y) <= tolerance * fabs(y))) *flag = 1;
  });
  return fetch(differs.data()) == 0;
}

inline const Array<char>& cub_storage() {
  static const auto* storage = new Array<char>(int64_t{256} << 20);
  return *storage;
}

struct Lists {
  int64_t count;
  int64_t values;
  Array<int64_t> offsets;
  Array<int64_t> parents;
  Array<int64_t> shuffled;
};

// A pseudo-random permutation of [0, count): a bijection on `bits` bits, repeated until in range.
__device__ inline int64_t permuted(uint64_t i, uint64_t count, int bits) {
  do {
    for (int round = 0; round < 4; ++round) {
      i = (i * 0x9E3779B97F4A7C15 + 1) & ((uint64_t{1} << bits) - 1);
      i ^= i >> (bits + 1) / 2;
    }
  } while (i >= count);
  return static_cast<int64_t>(i);
}

// Lists that have no parents.
template <class Length>
Lists make_offsets(int64_t lists, Length length_of) {
  const Array<int64_t> offsets(lists + 1);
  int64_t* bounds = offsets.data();
  for_each(lists + 1, [=] __device__(int64_t list) { bounds[list] = length_of(list); });
  size_t bytes = cub_storage().size();
  check(cub::DeviceScan::ExclusiveSum(cub_storage().data(), bytes, bounds, lists + 1));
  return {lists, fetch(bounds + lists), offsets, Array<int64_t>(0), Array<int64_t>(0)};
}

struct StandardLength {
  Shape shape;
  int64_t lists;
  int64_t work;
  __device__ int64_t operator()(int64_t list) const {
    return list_length(shape, list, lists, work);
  }
};

inline Lists make_lists(Shape shape, int64_t work) {
  const int64_t lists = list_count(shape, work);
  Lists made = make_offsets(lists, StandardLength{shape, lists, work});
  const int64_t* bounds = made.offsets.data();
  const int64_t values = made.values;
  made.parents = Array<int64_t>(values);
  made.shuffled = Array<int64_t>(values);
  int64_t* parents = made.parents.data();
  int64_t* shuffled = made.shuffled.data();
  const int bits = std::bit_width(static_cast<uint64_t>(values));
  for_each(values,
           [=] __device__(int64_t i) { parents[i] = cub::UpperBound(bounds, lists + 1, i) - 1; });
  for_each(values, [=] __device__(int64_t i) { shuffled[i] = parents[permuted(i, values, bits)]; });
  return made;
}

template <class T>
Array<T> make_values(int64_t count) {
  const Array<T> values(count);
  for_each(count, [data = values.data()] __device__(int64_t i) { data[i] = value_at<T>(i); });
  return values;
}

inline std::shared_ptr<Lists> lists_of(Shape shape, int64_t work) {
  return Latest<Lists>::get<Lists>(
      std::to_string(static_cast<int>(shape)) + " " + std::to_string(work),
      [&] { return make_lists(shape, work); });
}

// Fast contenders run back to back, as they would in a pipeline.
inline constexpr int kCalls = 5;

// Seconds per call, from before the host starts the first until the device ends the last.
template <class Call>
double timed(Call call, int calls) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  check(cudaEventRecord(start));
  for (int k = 0; k < calls; ++k) call();
  check(cudaEventRecord(stop));
  check(cudaEventSynchronize(stop));
  check(cudaGetLastError());
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start, stop));
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  return milliseconds / 1e3 / calls;
}

// The caller's scratch and status, so that a call neither allocates nor waits.
struct Workspace {
  Array<std::byte> scratch;
  Array<Status> status{1};

  explicit Workspace(const Lists& lists) : scratch(scratch_bytes(lists.values, lists.count)) {
    check(cudaMemset(status.data(), 0, sizeof(Status)));
  }

  Options options() const {
    return {.device = Device::cuda, .scratch = scratch.span(), .status = status.data()};
  }
};

// Adds the time to move some bytes at the rate of a 1 GiB device-to-device copy.
inline void add_floor(const std::string& name, std::function<double()> bytes, int rounds = 5) {
  add(name + "/floor", rounds, [=]() -> Trial {
    const Array<float> from = make_values<float>(int64_t{1} << 28);
    const Array<float> to(from.size());
    const double share = bytes() / (2.0 * sizeof(float) * from.size());
    const auto copy = [=] {
      check(
          cudaMemcpyAsync(to.data(), from.data(), from.size() * sizeof(float), cudaMemcpyDefault));
    };
    return {[=] { return share * timed(copy, 3); }, nullptr, nullptr};
  });
}

}  // namespace jagreduce::bench
