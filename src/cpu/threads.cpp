#include "cpu/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <sstream>

#include "cpu/team.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

// Whether this process is a forked child. GNU OpenMP's thread pool does not survive a fork, and a
// child that uses it hangs. Any library in the parent may have started that pool, so no child uses
// threads.
std::atomic<bool> forked{false};

// Detects a fork that happened before this library was loaded, from Linux's flags for the process.
bool forked_without_exec() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  // The flags are the seventh field after the name, which may itself hold spaces and brackets.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  for (int k = 0; k < 6; ++k) fields >> line;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

__attribute__((constructor)) void watch_for_forks() {
  forked = forked_without_exec();
  pthread_atfork(nullptr, nullptr, [] { forked.store(true, std::memory_order_relaxed); });
}

}  // namespace

bool in_forked_child() { return forked.load(std::memory_order_relaxed); }

int default_threads() { return in_forked_child() ? 1 : omp_get_max_threads(); }

int threads_for(int64_t work, int requested) {
  const int64_t repaid = work / tuning::kWorkPerThread;
  if (repaid < 2 || requested == 1 || in_forked_child()) return 1;
  // Far more threads than cores would only cost memory.
  static const int kMost = std::max(64, 2 * omp_get_num_procs());
  return static_cast<int>(
      std::min<int64_t>({repaid, requested == 0 ? default_threads() : requested, kMost}));
}

void run_in_parallel(int threads, int64_t count, const std::function<void(int64_t)>& body) {
  std::exception_ptr failure;
  std::atomic_flag failed;
#pragma omp parallel num_threads(start_team(threads))
  {
    [[maybe_unused]] const StandardFloats floats;
#pragma omp for schedule(dynamic, 1) nowait
    for (int64_t k = 0; k < count; ++k) {
      try {
        body(k);
      } catch (...) {
        if (!failed.test_and_set()) failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace jagreduce::detail::cpu
