// Registration with Google Benchmark. A name is device/shape/reduction/dtype/index/contender.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

namespace jagreduce::bench {

struct Trial {
  std::function<double()> run;     // returns seconds
  std::function<void()> poison;    // spoils the output
  std::function<bool()> is_right;  // empty for a floor
};

inline bool any_was_wrong = false;

struct Contender {
  std::string name;
  std::function<Trial()> prepare;
};

// The contenders take turns, so that a machine whose speed drifts slows them alike. Each one's
// first run warms up and is checked; every later one is a record, named with its round.
inline void add_in_turns(const std::vector<Contender>& contenders, int rounds) {
  const auto trials = std::make_shared<std::vector<Trial>>(contenders.size());
  for (int round = 1; round <= rounds; ++round) {
    for (size_t k = 0; k < contenders.size(); ++k) {
      const auto measure = [=, prepare = contenders[k].prepare](benchmark::State& state) {
        Trial& trial = (*trials)[k];
        if (!trial.run) {
          trial = prepare();
          if (trial.is_right) trial.poison();
          trial.run();
          if (trial.is_right && !trial.is_right()) {
            any_was_wrong = true;
            state.SkipWithError("wrong result");
          }
        }
        while (state.KeepRunning()) state.SetIterationTime(trial.run());
        if (round == rounds) trial = {};
      };
      const std::string name = contenders[k].name + "/round:" + std::to_string(round);
      benchmark::RegisterBenchmark(name.c_str(), measure)
          ->UseManualTime()
          ->Iterations(1)
          ->Unit(benchmark::kMicrosecond);
    }
  }
}

inline void add(const std::string& name, int rounds, const std::function<Trial()>& prepare) {
  add_in_turns({{name, prepare}}, rounds);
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

inline int run_all(int argc, char** argv, std::initializer_list<void (*)()> steps_before) try {
  for (const auto step : steps_before) step();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const bool ran = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return ran && !any_was_wrong ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace jagreduce::bench
