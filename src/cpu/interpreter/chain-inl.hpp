// The loop that runs a chain (see loops.hpp).
#if defined(JAGREDUCE_INTERPRETER_CHAIN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_INTERPRETER_CHAIN_INL
#undef JAGREDUCE_INTERPRETER_CHAIN_INL
#else
#define JAGREDUCE_INTERPRETER_CHAIN_INL
#endif

#include <hwy/highway.h>

#include <span>

#include "cpu/interpreter/loops.hpp"
#include "cpu/loops/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

using cpu::interpreter::kBoth, cpu::interpreter::kFirst, cpu::interpreter::kSecond,
    cpu::interpreter::kSides;
using cpu::interpreter::kRowsAtOnce, cpu::interpreter::Link;

#define JAGREDUCE_ROW(cpp, operands) kPlaceOf_##cpp,
enum { JAGREDUCE_CHAINED_FUNCTIONS(JAGREDUCE_ROW) };
#undef JAGREDUCE_ROW

// Loads and stores one number, or as many as the wide vectors hold.
template <class T, bool kHasVectors>
struct Lanes {
  static constexpr int kCount = 1;
  static HWY_INLINE T load(const T* from) { return *from; }
  static HWY_INLINE void store(T value, T* to) { *to = value; }
};

#if JAGREDUCE_VECTOR_PASS
template <class T>
struct Lanes<T, true> {
  static constexpr int kCount = wide::kWidth;
  static HWY_INLINE wide::Eight<T> load(const T* from) { return wide::load_eight<T>(from); }
  static HWY_INLINE void store(wide::Eight<T> values, T* to) { wide::store_eight(values, to); }
};
#endif

// Runs all links of a chain on one batch of rows at a time. The running values fill eight AVX2
// registers, which is enough work to amortize the switch on each link's function.
template <class T, bool kHasVectors>
void chain(int rows, std::span<const Link> links, void* out) {
  using Access = Lanes<T, kHasVectors>;
  constexpr int kStep = Access::kCount;
  constexpr int kCount = kHasVectors ? 8 * kRowsAtOnce / static_cast<int>(sizeof(T)) / kStep : 8;
  for (int64_t first = 0; first < rows; first += kCount * kStep) {
    const auto other_of = [first](const Link& link) HWY_ATTR {
      return static_cast<const T*>(link.other) + (first & link.row_mask);
    };
    decltype(Access::load(nullptr)) values[kCount];
#define JAGREDUCE_SET(expression) \
  _Pragma("GCC unroll 8") for (int k = 0; k < kCount; ++k) values[k] = expression
    const T* other = other_of(links[0]);
    JAGREDUCE_SET(Access::load(other + k * kStep));
    for (const Link& link : links.subspan(1)) {
      other = other_of(link);
      switch (link.code) {
#define JAGREDUCE_CASE(cpp, side, ...)        \
  case int{kPlaceOf_##cpp} * kSides + side: { \
    using scalar::cpp;                        \
    JAGREDUCE_SET(cpp(__VA_ARGS__));          \
    break;                                    \
  }
#define JAGREDUCE_CASES_1(cpp) JAGREDUCE_CASE(cpp, kBoth, values[k])
#define JAGREDUCE_CASES_2(cpp)                                             \
  JAGREDUCE_CASE(cpp, kFirst, values[k], Access::load(other + k * kStep))  \
  JAGREDUCE_CASE(cpp, kSecond, Access::load(other + k * kStep), values[k]) \
  JAGREDUCE_CASE(cpp, kBoth, values[k], values[k])
#define JAGREDUCE_ROW(cpp, operands) JAGREDUCE_CASES_##operands(cpp)
        JAGREDUCE_CHAINED_FUNCTIONS(JAGREDUCE_ROW)
#undef JAGREDUCE_ROW
        default:
          __builtin_unreachable();
      }
    }
#pragma GCC unroll 8
    for (int k = 0; k < kCount; ++k)
      Access::store(values[k], static_cast<T*>(out) + first + k * kStep);
  }
}

#undef JAGREDUCE_SET
#undef JAGREDUCE_CASE
#undef JAGREDUCE_CASES_1
#undef JAGREDUCE_CASES_2

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
