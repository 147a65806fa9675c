// Registration with Google Benchmark. A name is device/shape/reduction/dtype/index/contender.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>
#include <string>

namespace jagreduce::bench {

struct Trial {
  std::function<double()> run;     // returns seconds
  std::function<void()> poison;    // spoils the output
  std::function<bool()> is_right;  // empty for a floor
};

inline bool any_was_wrong = false;

// The first run warms up and is checked; the median of the next ones is reported.
inline void add(const std::string& name, int repetitions, const std::function<Trial()>& prepare) {
  struct Progress {
    Trial trial;
    int done = 0;
    bool right = true;
  };
  auto progress = std::make_shared<Progress>();
  benchmark::RegisterBenchmark(name.c_str(),
                               [=](benchmark::State& state) {
                                 Trial& trial = progress->trial;
                                 if (progress->done++ == 0) {
                                   trial = prepare();
                                   if (trial.is_right) trial.poison();
                                   trial.run();
                                   progress->right = !trial.is_right || trial.is_right();
                                 }
                                 any_was_wrong |= !progress->right;
                                 if (!progress->right) state.SkipWithError("wrong result");
                                 while (state.KeepRunning()) state.SetIterationTime(trial.run());
                                 if (progress->done == repetitions) trial = {};
                               })
      ->UseManualTime()
      ->Iterations(1)
      ->Repetitions(repetitions)
      ->ReportAggregatesOnly()
      ->Unit(benchmark::kMicrosecond);
}

// Keeps the last T that was asked for, so that neighbouring benchmarks share their input and only
// one input of each Slot is in memory.
template <class Slot>
struct Latest {
  template <class T, class Make>
  static std::shared_ptr<T> get(const std::string& key, Make make) {
    if (key != held_key) {
      held.reset();
      held = std::make_shared<T>(make());
      held_key = key;
    }
    return std::static_pointer_cast<T>(held);
  }

  inline static std::shared_ptr<void> held;
  inline static std::string held_key;
};

inline int run_all(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const bool ran = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return ran && !any_was_wrong ? 0 : 1;
}

}  // namespace jagreduce::bench
