#include "cpu/team.hpp"

#include <omp.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace jagreduce::detail::cpu {
namespace {

// This much address space must remain free, for what OpenMP and the new threads allocate at
// startup.
constexpr size_t kSpareBytes = size_t{4} << 20;

// Returns the stack size in bytes that the environment sets for OpenMP's threads, or 0 if it sets
// none. The variables are in kilobytes unless they name a unit.
size_t requested_stack_bytes() {
  for (const char* name : {"OMP_STACKSIZE", "GOMP_STACKSIZE"}) {
    const char* text = std::getenv(name);
    if (text == nullptr) continue;
    char* unit = nullptr;
    const size_t number = std::strtoull(text, &unit, 10);
    while (*unit == ' ') ++unit;
    const size_t step = std::string_view("bkmg").find(static_cast<char>(std::tolower(*unit)));
    return number << 10 * (step == std::string_view::npos ? 1 : step);
  }
  return 0;
}

// Returns how many of `wanted` more threads the system allows. It finds out by starting threads
// with OpenMP's stack size, keeping them all alive at once, and then joining them.
int try_threads(int wanted) {
  std::vector<pthread_t> threads(wanted);
  void* spare = mmap(nullptr, kSpareBytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (spare == MAP_FAILED) return 0;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (const size_t bytes = requested_stack_bytes()) pthread_attr_setstacksize(&attributes, bytes);
  const auto pass_through = [](void* gate) -> void* {
    const std::lock_guard passing(*static_cast<std::mutex*>(gate));
    return nullptr;
  };
  std::mutex gate;
  gate.lock();
  int started = 0;
  while (started < wanted &&
         pthread_create(&threads[started], &attributes, pass_through, &gate) == 0) {
    ++started;
  }
  gate.unlock();
  for (int k = 0; k < started; ++k) pthread_join(threads[k], nullptr);
  pthread_attr_destroy(&attributes);
  munmap(spare, kSpareBytes);
  return started;
}

// Returns this thread's reference to its team's token (see start_team). A thread_local is destroyed
// at thread exit only if that thread has executed its declaration, so every thread must use this
// function.
std::shared_ptr<char>& own_token() {
  thread_local std::shared_ptr<char> token;
  return token;
}

}  // namespace

int start_team(int wanted) {
  // GNU OpenMP keeps the last team of each calling thread alive, and ends the surplus threads when
  // a smaller team follows. Each member holds a reference to the token, so the reference count
  // reveals whether another library has shrunk the team.
  std::shared_ptr<char>& token = own_token();
  thread_local int last_size = 1;
  if (omp_in_parallel() != 0) return 1;
  if (!token) token = std::make_shared<char>();
  const int alive = std::min(last_size, static_cast<int>(token.use_count()));
  if (wanted <= alive) return last_size = wanted;

  // Callers take turns, so that two cannot both count on the same free memory.
  static std::mutex turn;
  const std::lock_guard lock(turn);
  last_size = alive + try_threads(wanted - alive);
#pragma omp parallel num_threads(last_size)
  if (omp_get_thread_num() != 0) own_token() = token;
  return last_size;
}

}  // namespace jagreduce::detail::cpu
