// The CPU benchmark: jagreduce beside a streaming pass and the plain loops.
#include <omp.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "reductions.hpp"
#include "runner.hpp"
#include "shapes.hpp"

namespace jagreduce::bench {
namespace {

using std::vector;

struct Lists {
  vector<int64_t> offsets{0};
  vector<int64_t> parents;
  vector<int64_t> shuffled;  // made on demand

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

  const vector<int64_t>& index(const std::string& kind) {
    if (kind == "unordered" && shuffled.empty()) {
      shuffled = parents;
      std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937_64(1));
    }
    if (kind == "unordered") return shuffled;
    return kind == "offsets" ? offsets : parents;
  }
};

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

// One thread's part of an array, by whole words.
template <class T>
uint64_t read_part(const vector<T>& array, int part, int parts) {
  const auto* bytes = reinterpret_cast<const char*>(array.data());
  const size_t words = array.size() * sizeof(T) / 8;
  uint64_t all = 0;
  for (size_t at = words * part / parts, end = words * (part + 1) / parts; at < end; ++at) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + 8 * at, 8);
    all ^= word;
  }
  return all;
}

template <class Op>
struct Case {
  using Value = typename Op::Value;
  using Result = typename Op::Result;

  std::shared_ptr<Lists> lists;
  std::shared_ptr<vector<Value>> values;
  std::string kind;
  const vector<int64_t>& index = lists->index(kind);
  vector<Result> out = vector<Result>(lists->count());
  vector<Result> expected{};

  void stream(int threads) {
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; ++part) {
      benchmark::DoNotOptimize(read_part(*values, part, threads));
      const int64_t first = lists->count() * part / threads;
      const int64_t last = lists->count() * (part + 1) / threads;
      if (kind == "offsets") {
        std::transform(&index[first], &index[last], out.begin() + first, [](int64_t offset) {
          return static_cast<Result>(static_cast<int32_t>(offset));
        });
      } else {
        benchmark::DoNotOptimize(read_part(index, part, threads));
        std::fill(out.begin() + first, out.begin() + last, Result{1});
      }
    }
  }

  void plain(vector<Result>& into) const {
    if (kind == "offsets")
      return offsets_loop<Op>(values->data(), index.data(), lists->count(), into.data());
    parents_loop<Op>(values->data(), index.data(), std::ssize(index), lists->count(), into.data());
  }

  void ours(int threads) {
    const int by_parents = kind == "parents" ? JAGREDUCE_ASCENDING_PARENTS : JAGREDUCE_PARENTS;
    Op::ours(*values,
             {kind == "offsets" ? JAGREDUCE_OFFSETS : by_parents, index, {}, lists->count()}, out,
             {.threads = threads});
  }

  bool is_right() {
    if (expected.empty()) {
      expected.resize(out.size());
      plain(expected);
    }
    return out == expected;
  }
};

template <class Op>
std::shared_ptr<Case<Op>> case_of(const std::string& name, Shape shape, int64_t work,
                                  const std::string& kind) {
  using Value = typename Op::Value;
  return Latest<int>::get<Case<Op>>(name, [&] {
    const std::string key = std::to_string(static_cast<int>(shape)) + " " + std::to_string(work);
    auto lists = Latest<Lists>::get<Lists>(key, [&] { return Lists(shape, work); });
    auto values = Latest<char>::get<vector<Value>>(key + typeid(Value).name(), [&] {
      vector<Value> made(lists->parents.size());
#pragma omp parallel for
      for (int64_t i = 0; i < std::ssize(made); ++i) made[i] = value_at<Value>(i);
      return made;
    });
    return Case<Op>{lists, values, kind};
  });
}

template <class Op>
void add_case(const std::string& name, Shape shape, int64_t work, const std::string& kind,
              int threads, int calls = 1) {
  vector<Contender> contenders;
  const auto contender = [&](const std::string& who, auto call) {
    const auto prepare = [=]() -> Trial {
      const auto input = case_of<Op>(name, shape, work, kind);
      Trial trial{
          [=] {
            const auto start = std::chrono::steady_clock::now();
            for (int k = 0; k < calls; ++k) call(*input);
            return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
                   calls;
          },
          [=] { std::fill(input->out.begin(), input->out.end(), 77); },
          [=] { return input->is_right(); }};
      if (who == "floor") trial.is_right = nullptr;
      return trial;
    };
    contenders.push_back({name + "/" + who, prepare});
  };
  if (calls == 1 && kind != "unordered")
    contender("floor", [=](Case<Op>& c) { c.stream(threads); });
  contender("jagreduce", [=](Case<Op>& c) { c.ours(threads); });
  if (threads == 1) contender("plain-loop", [](Case<Op>& c) { c.plain(c.out); });
  // A round of small calls is brief, so it takes more of them to outlast a neighbour's burst.
  add_in_turns(contenders, calls > 1 ? 201 : 7);
}

void add_all() {
  const int64_t work = scaled(int64_t{1} << 26);
  const int all_threads = omp_get_max_threads();
  benchmark::AddCustomContext("threads", std::to_string(all_threads));
  benchmark::AddCustomContext("simd", jagreduce_variant(JAGREDUCE_CPU, 0));
  for (size_t k = 0; k < kShapeNames.size(); ++k) {
    for_each_reduction([&]<class Op>(Op /*tag*/) {
      const std::string name = std::string(kShapeNames.at(k)) + "/" + kernel_name<Op>() + "/";
      const auto shape = static_cast<Shape>(k);
      for (const char* kind : {"offsets", "parents", "unordered"}) {
        add_case<Op>("cpu/" + name + kind, shape, work, kind, 1);
      }
      for (const char* kind : {"offsets", "parents"}) {
        if (all_threads > 1) add_case<Op>("cores/" + name + kind, shape, work, kind, all_threads);
      }
    });
  }
  add_case<Sum<float>>("cpu/ten-lists/sum/float32/offsets", Shape::kShort, 37, "offsets", 1,
                       100000);
}

}  // namespace
}  // namespace jagreduce::bench

int main(int argc, char** argv) {
  jagreduce::bench::add_all();
  return jagreduce::bench::run_all(argc, argv);
}
