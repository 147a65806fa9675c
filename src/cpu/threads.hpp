// OpenMP, made safe for a library: no exception leaves a region, and a forked child runs serially.
#pragma once

#include <cstdint>
#include <functional>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace jagreduce::detail::cpu {

// Whether this process is a fork of one that had loaded the library.
bool in_forked_child();

int default_threads();

// How many threads `work` values and lists repay, of those asked for.
int threads_for(int64_t work, int requested);

void run_in_parallel(int threads, int64_t count, const std::function<void(int64_t)>& body);

template <class Body>
void parallel_for(int threads, int64_t count, Body body) {
  if (threads > 1 && count > 1) {
    run_in_parallel(threads, count, std::ref(body));
  } else {
    for (int64_t k = 0; k < count; ++k) body(k);
  }
}

// Rounds to nearest and keeps subnormals while it lives. Loading any library that was built with
// -ffast-math can turn on flush to zero for the whole thread.
class StandardFloats {
 public:
#ifdef __SSE2__
  StandardFloats() : saved_(_mm_getcsr()) {
    if (differs()) _mm_setcsr(kStandard);
  }
  ~StandardFloats() {
    if (differs()) _mm_setcsr(saved_);
  }
  StandardFloats(const StandardFloats&) = delete;
  StandardFloats& operator=(const StandardFloats&) = delete;

 private:
  static constexpr unsigned kStandard = 0x1F80;
  static constexpr unsigned kStickyFlags = 0x3F;
  [[nodiscard]] bool differs() const { return (saved_ & ~kStickyFlags) != kStandard; }
  unsigned saved_;
#endif
};

}  // namespace jagreduce::detail::cpu
