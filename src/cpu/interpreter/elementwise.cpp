// A loop for each function of language/functions.hpp and each dtype, and for each conversion.
//
// Functions from floats to floats use the vectors of lanes-inl.hpp. The others are single
// operations on integers, or comparisons, and compilers vectorise a plain loop of fixed length over
// those.
#include "cpu/interpreter/loops.hpp"
#include "cpu/loops/targets.hpp"
#include "engine/scalar.hpp"
#include "language/functions.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/interpreter/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if JAGREDUCE_VECTOR_PASS
// These loops take two of the widest vectors at a time. Each step of a polynomial depends on the
// step before, and the second vector's steps hide that latency. A pair of vectors would be passed
// to a function through memory, so all functions are inlined.
#define JAGREDUCE_WIDE_LANES (HWY_TARGET == HWY_AVX3 ? 32 : JAGREDUCE_NEON ? 8 : 16)
#undef JAGREDUCE_OUTLINE
#define JAGREDUCE_OUTLINE HWY_INLINE
#endif
#include "cpu/interpreter/chain-inl.hpp"
#include "cpu/loops/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

using cpu::interpreter::MapLoop;

// Calls body(out, a, b, c) for each kRowsAtOnce rows. Pointers to arrays advance, and pointers to
// constants do not.
template <class Out, class A, class B, class Body>
HWY_INLINE void for_each_batch(int rows, void* out, const void* a, const void* b, const void* c,
                               unsigned arrays, Body body) {
  const size_t a_step = (arrays & 1) * kRowsAtOnce;
  const size_t b_step = (arrays >> 1 & 1) * kRowsAtOnce;
  const size_t c_step = (arrays >> 2 & 1) * kRowsAtOnce;
  const auto* first = static_cast<const A*>(a);
  const auto* second = static_cast<const B*>(b);
  const auto* third = static_cast<const B*>(c);
  for (Out *to = static_cast<Out*>(out), *end = to + rows; to < end; to += kRowsAtOnce) {
    body(to, first, second, third);
    first += a_step;
    second += b_step;
    third += c_step;
  }
}

template <class Function, class T, bool kHasVectors>
HWY_NOINLINE void map(int rows, void* out, const void* a, const void* b, const void* c,
                      unsigned arrays) {
  constexpr bool kCompares = Function::kGives == language::Gives::kCondition;
  using Out = std::conditional_t<kCompares, uint8_t, T>;
  for_each_batch<Out, T, T>(
      rows, out, a, b, c, arrays,
      [](Out * to, const T* x, const T* y, const T* /*unused*/) HWY_ATTR
      __attribute__((always_inline)) {
        if constexpr (std::is_floating_point_v<T> && !kCompares) {
          using Access = Lanes<T, kHasVectors>;
          for (int k = 0; k < kRowsAtOnce; k += Access::kCount)
            Access::store(Function::apply(Access::load(x + k), Access::load(y + k)), to + k);
        } else {
#pragma omp simd
          for (int k = 0; k < kRowsAtOnce; ++k) to[k] = Function::apply(x[k], y[k]);
        }
      });
}

// Runs a loop without letting it read the garbage past the last row, which could send a function
// down a slow path, as a huge angle does for the sine. The last rows are copied, and padded with
// zeros.
template <class T>
HWY_NOINLINE void run_with_clean_end(int rows, void* out, const void* a, const void* b,
                                     MapLoop loop, unsigned arrays) {
  const int whole = rows - rows % kRowsAtOnce;
  loop(whole, out, a, b, b, arrays);
  T last[2][kRowsAtOnce] = {};
  std::copy_n(static_cast<const T*>(a) + (arrays & 1) * whole, rows - whole, last[0]);
  std::copy_n(static_cast<const T*>(b) + (arrays >> 1 & 1) * whole, rows - whole, last[1]);
  loop(rows - whole, static_cast<T*>(out) + whole, last[0], last[1], last[1], arrays);
}

template <class T, MapLoop kLoop>
void map_with_clean_end(int rows, void* out, const void* a, const void* b, const void* /*unused*/,
                        unsigned arrays) {
  run_with_clean_end<T>(rows, out, a, b, kLoop, arrays);
}

// A struct for each row of the table, so that the function can be a template's argument. `apply`
// takes numbers or vectors, and a function of one operand ignores the second.
#define JAGREDUCE_ROW(name, operands, cpp, takes, gives, properties)        \
  struct of_##cpp {                                                         \
    [[maybe_unused]] static constexpr auto kGives = language::Gives::gives; \
    template <class V>                                                      \
    static HWY_INLINE auto apply(V x, [[maybe_unused]] V y) {               \
      using scalar::cpp;                                                    \
      if constexpr (operands == 1) {                                        \
        return cpp(x);                                                      \
      } else {                                                              \
        return cpp(x, y);                                                   \
      }                                                                     \
    }                                                                       \
  };
JAGREDUCE_FUNCTIONS(JAGREDUCE_ROW)
#undef JAGREDUCE_ROW

// Returns a table that holds visit(T{}) at the code of each real dtype, and null at the other
// codes. Bools are bytes that hold 0 or 1.
template <class Visit>
constexpr auto table_of_dtypes(Visit visit) {
  std::array<decltype(visit(float{})), JAGREDUCE_BFLOAT16 + 1> table{};
#define JAGREDUCE_ROW(constant, code, name, size, family, type) \
  if constexpr (!kIsComplex<type>) table[constant] = visit(Stored<type>{});
  JAGREDUCE_DETAIL_DTYPES(JAGREDUCE_ROW)
#undef JAGREDUCE_ROW
  return table;
}

template <class Bits>
void choose(int rows, void* out, const void* a, const void* b, const void* c, unsigned arrays) {
  for_each_batch<Bits, uint8_t, Bits>(
      rows, out, a, b, c, arrays,
      [](Bits * to, const uint8_t* holds, const Bits* yes, const Bits* no) HWY_ATTR
      __attribute__((always_inline)) {
#pragma omp simd
        for (int k = 0; k < kRowsAtOnce; ++k)
          to[k] = no[k] ^ ((yes[k] ^ no[k]) & (Bits{0} - holds[k]));
      });
}

template <class Function, int kRow, bool kHasVectors>
constexpr auto loops_of_function() {
  return table_of_dtypes([]<class T>(T /*type*/) -> MapLoop {
    constexpr language::Function kFunction = language::kFunctions[kRow];
    constexpr unsigned kDomain =
        std::is_floating_point_v<T> ? language::kFloats : language::kIntegers;
    if constexpr (kFunction.name == "?:") {
      return choose<hwy::UnsignedFromSize<sizeof(T)>>;
    } else if constexpr ((kFunction.takes & kDomain) == 0 ||
                         kFunction.gives == language::Gives::kComplex ||
                         (kFunction.properties & language::kFromLibrary) != 0) {
      return nullptr;
    } else if constexpr (std::is_integral_v<T> &&
                         (kFunction.properties & language::kIgnoresSign) != 0) {
      return map<Function, hwy::UnsignedFromSize<sizeof(T)>, kHasVectors>;
    } else if constexpr ((kFunction.properties & language::kIsCostly) != 0 ||
                         kFunction.name == "%") {
      return map_with_clean_end<T, map<Function, T, kHasVectors>>;
    } else {
      return map<Function, T, kHasVectors>;
    }
  });
}

template <bool kHasVectors>
MapLoop call_loop(int function, int dtype) {
#define JAGREDUCE_ROW(name, operands, cpp, takes, gives, properties)                        \
  loops_of_function<of_##cpp,                                                               \
                    language::function_named(name, operands) - language::kFunctions.data(), \
                    kHasVectors>(),
  static constexpr std::array kCalls{JAGREDUCE_FUNCTIONS(JAGREDUCE_ROW)};
#undef JAGREDUCE_ROW
  return kCalls.at(function).at(dtype);
}

template <class From, class To>
void convert_rows(int rows, void* out, const void* a, const void* b, const void* c,
                  unsigned arrays) {
  for_each_batch<To, From, From>(
      rows, out, a, b, c, arrays,
      [](To * to, const From* x, const From* /*unused*/, const From* /*unused*/) HWY_ATTR
      __attribute__((always_inline)) {
#pragma omp simd
        for (int k = 0; k < kRowsAtOnce; ++k)
          to[k] = static_cast<To>(x[k]);  // NOLINT(bugprone-signed-char-misuse)
      });
}

// Returns the loop for a conversion, or null for a float to an integer. Signed and unsigned results
// of one size have the same bits, so they share a loop.
inline MapLoop cast_loop(int from, int to) {
  static constexpr auto kCasts = table_of_dtypes([]<class From>(From /*type*/) {
    return table_of_dtypes([]<class To>(To /*type*/) -> MapLoop {
      if constexpr (std::is_floating_point_v<To>) {
        return convert_rows<From, To>;
      } else if constexpr (std::is_integral_v<From>) {
        return convert_rows<From, hwy::UnsignedFromSize<sizeof(To)>>;
      } else {
        return nullptr;
      }
    });
  });
  return kCasts.at(from).at(to);
}

template <bool kHasVectors>
constexpr cpu::interpreter::ElementwiseLoops kLoops{
    call_loop<kHasVectors>, cast_loop, chain<float, kHasVectors>, chain<double, kHasVectors>};

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagreduce::detail::cpu::interpreter {

const ElementwiseLoops& elementwise_loops_named(std::string_view target) {
  return JAGREDUCE_LOOPS_NAMED(target);
}

}  // namespace jagreduce::detail::cpu::interpreter
#endif
