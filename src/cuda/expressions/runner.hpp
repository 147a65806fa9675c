// Runs the program for a set of outputs over all lists, and throws any error that its kernels
// report.
#pragma once

#include <chrono>

#include "cuda/expressions/program.hpp"

namespace jagreduce::detail::cuda::compiled {

class Runner {
 public:
  explicit Runner(const expressions::Work& work);

  // Generates and launches the kernels for the outputs, and waits until they have finished.
  void run(std::span<const Output> outputs, bool is_first_round);
  // Waits for the stream while polling the caller's `should_stop`. Throws any error that the
  // kernels have reported.
  Status wait();

 private:
  // Device memory that is used again for each round. A caller's allocator may free nothing before
  // the call ends, so taking new memory each time would grow with the number of rounds.
  struct Reused {
    char* data = nullptr;
    int64_t bytes = -1;
  };
  char* at_least(Reused& memory, int64_t bytes);

  void start(const Program& program, bool is_heavy, int64_t threads);
  void run_heavy_lists(const Program& program, int64_t lists);
  void run_heavy_job(const Program& program, const JobFacts& job);
  void throw_reported(const Status& status);

  const expressions::Work& work_;
  columns::Space& space_;
  const expressions::Stretch* stretch_ = nullptr;
  Call call_{};
  const uint64_t* words_on_device_ = nullptr;
  Reused words_, states_, counts_, room_, partials_, contexts_;
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
};

}  // namespace jagreduce::detail::cuda::compiled
