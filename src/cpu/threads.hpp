// OpenMP, made safe for a library: no exception leaves a region, and a forked child runs serially.
#pragma once

#include <cstdint>
#include <functional>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace jagreduce::detail::cpu {

// Whether this process was forked and has not called exec since.
bool in_forked_child();

int default_threads();

// Returns how many threads are worth using for `work` values plus lists, up to `requested`. A
// request of 0 means the default number.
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

// The processor's control register for floats: MXCSR on x86, and FPCR on Arm.
#if defined(__SSE2__)
inline constexpr unsigned kStandardModes = 0x1F80;
inline constexpr unsigned kStickyFlags = 0x3F;
inline unsigned float_modes() { return _mm_getcsr(); }
inline void set_float_modes(unsigned modes) { _mm_setcsr(modes); }
#elif defined(__aarch64__)
inline constexpr unsigned kStandardModes = 0;
inline constexpr unsigned kStickyFlags = 0;
inline unsigned float_modes() {
  uint64_t modes = 0;
  asm volatile("mrs %0, fpcr" : "=r"(modes));
  return static_cast<unsigned>(modes);
}
inline void set_float_modes(unsigned modes) {
  asm volatile("msr fpcr, %0" ::"r"(uint64_t{modes}) : "memory");
}
#else
inline constexpr unsigned kStandardModes = 0;
inline constexpr unsigned kStickyFlags = 0;
inline unsigned float_modes() { return kStandardModes; }
inline void set_float_modes(unsigned /*modes*/) {}
#endif

// While this object lives, the thread rounds to nearest and keeps subnormals. That cannot be
// assumed, because loading any library built with -ffast-math can turn on flush to zero for the
// thread.
class StandardFloats {
 public:
  StandardFloats() : saved_(float_modes()) {
    if (differs()) set_float_modes(kStandardModes);
  }
  ~StandardFloats() {
    if (differs()) set_float_modes(saved_);
  }
  StandardFloats(const StandardFloats&) = delete;
  StandardFloats& operator=(const StandardFloats&) = delete;

 private:
  [[nodiscard]] bool differs() const { return (saved_ & ~kStickyFlags) != kStandardModes; }
  unsigned saved_;
};

}  // namespace jagreduce::detail::cpu
