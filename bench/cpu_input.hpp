// The standard shapes in host memory, and the plain loops over them.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "cpu_floor.hpp"
#include "runner.hpp"
#include "shapes.hpp"

namespace jagreduce::bench {

struct Lists {
  std::vector<int64_t> offsets{0};
  std::vector<int64_t> parents;
  std::vector<int64_t> shuffled;  // made on demand

  Lists(Shape shape, int64_t work) {
    const int64_t lists = list_count(shape, work);
    offsets.reserve(lists + 1);
    for (int64_t list = 0; list < lists; ++list) {
      offsets.push_back(offsets.back() + list_length(shape, list, lists, work));
    }
    parents.reserve(offsets.back());
    for (int64_t list = 0; list < lists; ++list) parents.resize(offsets[list + 1], list);
  }

  [[nodiscard]] int64_t count() const { return std::ssize(offsets) - 1; }

  const std::vector<int64_t>& index(const std::string& kind) {
    if (kind == "unordered" && shuffled.empty()) {
      shuffled = parents;
      std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937_64(1));
    }
    if (kind == "unordered") return shuffled;
    return kind == "offsets" ? offsets : parents;
  }
};

inline std::shared_ptr<Lists> lists_of(Shape shape, int64_t work) {
  return Latest<Lists>::get<Lists>(
      std::to_string(static_cast<int>(shape)) + " " + std::to_string(work),
      [&] { return Lists(shape, work); });
}

template <class Op>
__attribute__((noinline)) void offsets_loop(const typename Op::Value* values,
                                            const int64_t* offsets, int64_t lists,
                                            typename Op::Result* __restrict out) {
  for (int64_t list = 0; list < lists; ++list) {
    auto acc = Op::identity();
    for (int64_t i = offsets[list]; i < offsets[list + 1]; ++i) acc = Op::step(acc, values[i], i);
    out[list] = Op::finish(acc);
  }
}

template <class Op>
__attribute__((noinline)) void parents_loop(const typename Op::Value* values,
                                            const int64_t* parents, int64_t count, int64_t lists,
                                            typename Op::Result* __restrict out) {
  std::fill_n(out, lists, Op::finish(Op::identity()));
  for (int64_t i = 0; i < count; ++i) {
    auto& cell = out[parents[i]];
    if constexpr (std::is_same_v<typename Op::Acc, typename Op::Result>) {
      cell = Op::step(cell, values[i], i);
    } else if (cell < 0 || values[i] > values[cell]) {
      cell = i;
    }
  }
}

}  // namespace jagreduce::bench
