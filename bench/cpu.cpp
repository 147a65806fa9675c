// The CPU benchmark: jagreduce beside a streaming pass and the plain loops.
#include <omp.h>

#include "cpu_input.hpp"
#include "layouts.hpp"

namespace jagreduce::bench {
namespace {

using std::vector;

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

  Traffic traffic() {
    return {{std::as_bytes(std::span(*values)), std::as_bytes(std::span(index))},
            std::as_writable_bytes(std::span(out))};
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
    auto lists = lists_of(shape, work);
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
      const auto repeated = [=] {
        for (int k = 0; k < calls; ++k) call(*input);
      };
      return {[=] { return timed(repeated, threads, calls == 1) / calls; },
              [=] { std::fill(input->out.begin(), input->out.end(), 77); },
              [=] { return input->is_right(); }};
    };
    contenders.push_back({name + "/" + who, prepare});
  };
  if (calls == 1 && kind != "unordered") {
    contenders.push_back({name + "/floor", [=]() -> Trial {
                            const auto input = case_of<Op>(name, shape, work, kind);
                            return {[input, threads, floor = Floor(input->traffic(), threads)] {
                                      return timed(std::ref(floor), threads);
                                    },
                                    nullptr, nullptr};
                          }});
  }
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
  using namespace jagreduce::bench;
  return run_all(argc, argv, {add_all, add_layouts, add_orders_and_scans});
}
