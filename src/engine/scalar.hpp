// The functions of specs and expressions on scalars, for host and device.
#pragma once

#include <cmath>
#include <cstring>

#include "engine/angles.hpp"
#include "engine/operator.hpp"

#ifdef __FAST_MATH__
#error "jagreduce kernels promise the same bits everywhere: compile them without -ffast-math"
#endif

namespace jagreduce::detail::scalar {

// The type in which integers are computed so that they wrap on overflow. It is unsigned, and wide
// enough not to be promoted to int.
template <class T>
using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class To, class From>
JAGREDUCE_INLINE To convert(From x) {
  if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {static_cast<PartOf<To>>(x.real), static_cast<PartOf<To>>(x.imag)};
  } else if constexpr (kIsComplex<To>) {
    return {static_cast<PartOf<To>>(x), 0};
  } else if constexpr (kIsComplex<From>) {
    static_assert(std::is_same_v<To, bool>);
    return x.real != 0 || x.imag != 0;
  } else {
    return static_cast<To>(x);
  }
}

template <class M, class T, class From>
JAGREDUCE_INLINE Of<M, T> cast(From x) {
  return convert<Of<M, T>>(x);
}

template <class M, class T, class From>
JAGREDUCE_INLINE Of<M, T> constant(From x) {
  return convert<Of<M, T>>(x);
}

JAGREDUCE_INLINE double infinity() { return static_cast<double>(INFINITY); }
JAGREDUCE_INLINE double not_a_number() { return static_cast<double>(NAN); }

template <class T>
JAGREDUCE_INLINE T highest() {
  if constexpr (kIsComplex<T>) {
    return {INFINITY, INFINITY};
  } else if constexpr (std::is_floating_point_v<T>) {
    return INFINITY;
  } else {
    return static_cast<T>(UINT64_MAX >> (64 - 8 * sizeof(T) + (std::is_signed_v<T> ? 1 : 0)));
  }
}

template <class T>
JAGREDUCE_INLINE T lowest() {
  if constexpr (kIsComplex<T>) {
    return {-INFINITY, -INFINITY};
  } else if constexpr (std::is_floating_point_v<T>) {
    return -INFINITY;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<T>(-highest<T>() - 1);
  } else {
    return T{};
  }
}

template <class T>
JAGREDUCE_INLINE T add(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return {a.real + b.real, a.imag + b.imag};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
  } else {
    return a + b;
  }
}

template <class T>
JAGREDUCE_INLINE T subtract(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return {a.real - b.real, a.imag - b.imag};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
  } else {
    return a - b;
  }
}

template <class T>
JAGREDUCE_INLINE T multiply(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
  } else {
    return a * b;
  }
}

template <class T>
JAGREDUCE_INLINE T divide(T a, T b) {
#ifdef __CUDA_ARCH__
  // On a GPU, a zero numerator takes the slow path of division, which stalls the whole warp.
  if (a == 0 && b > 0) return a;
#endif
  return a / b;
}

template <class T>
JAGREDUCE_INLINE T negate(T a) {
  if constexpr (kIsComplex<T>) {
    return {-a.real, -a.imag};
  } else if constexpr (std::is_integral_v<T>) {
    return subtract(T{}, a);
  } else {
    return -a;
  }
}

template <class T>
JAGREDUCE_INLINE bool is_nan(T a) {
  if constexpr (kIsComplex<T>) {
    return is_nan(a.real) || is_nan(a.imag);
  } else {
    return a != a;
  }
}

template <class T>
JAGREDUCE_INLINE bool is_inf(T a) {
  return a == highest<T>() || a == lowest<T>();
}

template <class T>
JAGREDUCE_INLINE bool equal(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return a.real == b.real && a.imag == b.imag;
  } else {
    return a == b;
  }
}

template <class T>
JAGREDUCE_INLINE bool less(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return !is_nan(a) && !is_nan(b) && (a.real == b.real ? a.imag < b.imag : a.real < b.real);
  } else {
    return a < b;
  }
}

template <class T>
JAGREDUCE_INLINE bool less_equal(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return less(a, b) || equal(a, b);
  } else {
    return a <= b;
  }
}

// These evaluate both sides, so that compilers keep them free of branches.
JAGREDUCE_INLINE bool both(bool a, bool b) { return (int{a} & int{b}) != 0; }
JAGREDUCE_INLINE bool either(bool a, bool b) { return (int{a} | int{b}) != 0; }
JAGREDUCE_INLINE bool invert(bool a) { return !a; }

template <class T>
JAGREDUCE_INLINE T select(bool condition, T yes, T no) {
  return condition ? yes : no;
}

// Both return `a` unless `b` is strictly better, so a NaN in `b` is skipped.
template <class T>
JAGREDUCE_INLINE T minimum(T a, T b) {
  return less(b, a) ? b : a;
}

template <class T>
JAGREDUCE_INLINE T maximum(T a, T b) {
  return less(a, b) ? b : a;
}

template <class T>
JAGREDUCE_INLINE T bits_and(T a, T b) {
  return static_cast<T>(a & b);
}

template <class T>
JAGREDUCE_INLINE T bits_or(T a, T b) {
  return static_cast<T>(a | b);
}

template <class T>
JAGREDUCE_INLINE T bits_xor(T a, T b) {
  return static_cast<T>(a ^ b);
}

template <class T>
JAGREDUCE_INLINE T bits_not(T a) {
  return bits_xor(a, static_cast<T>(-1));
}

template <class T>
JAGREDUCE_INLINE T copy_sign(T magnitude, T sign) {
  return static_cast<T>(::copysign(static_cast<double>(magnitude), static_cast<double>(sign)));
}

template <class T>
JAGREDUCE_INLINE T absolute(T a) {
  if constexpr (std::is_floating_point_v<T>) {
    return copy_sign(a, T{1});
  } else {
    return less(a, T{}) ? negate(a) : a;
  }
}

template <class T>
JAGREDUCE_INLINE T square_root(T a) {
#ifdef __CUDA_ARCH__
  // On a GPU, the square root of zero takes a slow path, as in `divide`.
  if (a == 0) return a;
#endif
  return std::sqrt(a);
}

// Rounds to a whole number, and to the even one in a tie.
template <class T>
JAGREDUCE_INLINE T rounded(T a) {
  return std::rint(a);
}

template <class T>
JAGREDUCE_INLINE T rounded_down(T a) {
  return std::floor(a);
}

// a * b + c, with a single rounding.
template <class T>
JAGREDUCE_INLINE T multiply_add(T a, T b, T c) {
  return std::fma(a, b, c);
}

// The bits of a float, as a signed integer of its size.
template <class T>
JAGREDUCE_INLINE auto integer_bits(T a) {
  std::make_signed_t<Wrapping<T>> bits;
  std::memcpy(&bits, &a, sizeof(a));
  return bits;
}

// The remainder of a division that rounds down, which has the sign of b. An integer divided by zero
// leaves 0, as in NumPy.
template <class T>
JAGREDUCE_INLINE T exact_modulo(T a, T b) {
  T rest{};
  if constexpr (std::is_floating_point_v<T>) {
    rest = std::fmod(a, b);
  } else if (b != 0 && !(less(b, T{}) && b == static_cast<T>(-1))) {
    rest = static_cast<T>(a % b);
  }
  return rest != 0 && less(rest, T{}) != less(b, T{}) ? add(rest, b) : rest;
}

// The quotient of integers, rounded down. A division by zero gives 0, as in NumPy.
template <class T>
JAGREDUCE_INLINE T integer_quotient(T a, T b) {
  if (b == 0) return 0;
  if (less(b, T{}) && b == static_cast<T>(-1)) return negate(a);
  return static_cast<T>(a / b - (a % b != 0 && less(a, T{}) != less(b, T{}) ? 1 : 0));
}

// A shift by a negative number, or by more bits than there are, shifts all bits out.
template <bool kLeft, class T>
JAGREDUCE_INLINE T shifted_integer(T a, T by) {
  if (static_cast<uint64_t>(by) >= 8 * sizeof(T))
    return static_cast<T>(!kLeft && less(a, T{}) ? -1 : 0);
  return kLeft ? static_cast<T>(static_cast<Wrapping<T>>(a) << by) : static_cast<T>(a >> by);
}

// Raises an integer to a power, wrapping on overflow. With a negative exponent, the result is
// rounded towards zero.
template <class T>
JAGREDUCE_INLINE T wrapping_power(T base, T exponent) {
  if (less(exponent, T{}) && absolute(base) != 1) return 0;
  T result = 1;
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): the sign does not change a power of 1 or -1
  for (auto left = static_cast<Wrapping<T>>(exponent); left != 0; left >>= 1) {
    if ((left & 1) != 0) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

// The C library's pow. Awkward's kernels call it, so the kernels that replace them must too, to
// give the same bits.
template <class T>
JAGREDUCE_OUTLINE T library_power(T base, T exponent) {
  return std::pow(base, exponent);
}

// A float to a whole power, by repeated squaring.
template <class T>
JAGREDUCE_OUTLINE T integer_power(T base, int64_t exponent) {
  const auto raised_to = [base](uint64_t left) {
    T result = 1;
    for (T square = base; left != 0; left >>= 1, square *= square) {
      if ((left & 1) != 0) result *= square;
    }
    return result;
  };
  const auto bits = static_cast<uint64_t>(exponent);
  const uint64_t size = exponent < 0 ? 0 - bits : bits;
  const T whole = raised_to(size);
  if (exponent >= 0) return whole;
  // The reciprocal of a power that overflows can still be a subnormal number.
  return is_inf(whole) ? 1 / raised_to(size / 2) / raised_to(size - size / 2) : 1 / whole;
}

template <class T>
JAGREDUCE_INLINE T real_part(Complex<T> a) {
  return a.real;
}

template <class T>
JAGREDUCE_INLINE T imag_part(Complex<T> a) {
  return a.imag;
}

template <class T>
JAGREDUCE_INLINE Complex<T> make_complex(T real, T imag) {
  return {real, imag};
}

// ---- The scalar versions of the primitives that math.inc uses ----

template <class T>
using Num = T;

template <class T>
JAGREDUCE_INLINE T splat(T x) {
  return x;
}

JAGREDUCE_INLINE bool any_lane(bool condition) { return condition; }

template <class To, class Function, class... From>
JAGREDUCE_INLINE To per_lane(Function function, From... x) {
  return function(x...);
}

// Shifts the bits of a float: to the left, or to the right if kBy is negative.
template <int kBy, class T>
JAGREDUCE_INLINE T shifted_bits(T x) {
  Wrapping<T> bits;
  std::memcpy(&bits, &x, sizeof(x));
  bits = bits << greater(kBy, 0) >> greater(-kBy, 0);
  std::memcpy(&x, &bits, sizeof(x));
  return x;
}

template <class T>
JAGREDUCE_INLINE T merged_bits(T a, T b) {
  Wrapping<T> bits[2];
  std::memcpy(bits, &a, sizeof(a));
  std::memcpy(bits + 1, &b, sizeof(b));
  bits[0] |= bits[1];
  std::memcpy(&a, bits, sizeof(a));
  return a;
}

#include "engine/math.inc"

}  // namespace jagreduce::detail::scalar
