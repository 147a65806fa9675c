// The elementary functions of specs and expressions. They use only operations that IEEE 754 defines
// exactly, so they give the same bits on every processor, which no maths library does.
//
// This text is compiled for scalars and again for vectors: Num<T> is a T, or a vector of them. So
// it chooses with `select`, and never branches on a number. The polynomials are Taylor series, cut
// off where the next term is far below the last place.

template <class T>
inline constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
template <class T>
inline constexpr int kExponentBias = sizeof(T) == 4 ? 127 : 1023;
// Floats from here to twice this are spaced 1 apart, so their low bits hold a whole number.
template <class T>
inline constexpr T kUnitSpacing = sizeof(T) == 4 ? 0x1p23 : 0x1p52;

// ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
template <class T>
inline constexpr T kLn2High = sizeof(T) == 4 ? 0x1.62e4p-1 : 0x1.62e42fefa2p-1;
template <class T>
inline constexpr T kLn2Low = sizeof(T) == 4 ? 0x1.7f7d1cf79abcap-20 : 0x1.9ef35793c7673p-41;
inline constexpr double kLog2OfE = 0x1.71547652b82fep+0;
inline constexpr double kHalfPi = 0x1.921fb54442d18p+0;

template <class T>
JAGREDUCE_INLINE constexpr T for_size(double if_float32, double if_float64) {
  return static_cast<T>(sizeof(T) == 4 ? if_float32 : if_float64);
}

JAGREDUCE_INLINE constexpr double factorial(int n) {
  double product = 1;
  for (int k = 2; k <= n; ++k) product *= k;
  return product;
}

// The sum of x^k / n! for n = kFirst, kFirst + kStep, ... up to kLast; or of x^k / n.
template <int kFirst, int kLast, int kStep, bool kOfFactorials, class T>
JAGREDUCE_INLINE Num<T> series(Num<T> x) {
  constexpr auto kCoefficient = static_cast<T>(1 / (kOfFactorials ? factorial(kFirst) : kFirst));
  if constexpr (kFirst >= kLast) {
    return splat(kCoefficient);
  } else {
    const auto rest = series<kFirst + kStep, kLast, kStep, kOfFactorials>(x);
    return add(splat(kCoefficient), multiply(x, rest));
  }
}

// For x below a quarter of kUnitSpacing in size.
template <class T>
JAGREDUCE_INLINE Num<T> nearest_whole(Num<T> x) {
  const auto shift = splat(T{1.5} * kUnitSpacing<T>);
  return subtract(add(x, shift), shift);
}

// For a whole n whose power is a normal number.
template <class T>
JAGREDUCE_INLINE Num<T> two_to_the(Num<T> n) {
  return shifted_bits<kFractionBits<T>>(add(n, splat(kUnitSpacing<T> + kExponentBias<T>)));
}

// x times 2^(n + kScale), for a whole n. The power is applied in two halves, so that neither half
// overflows.
template <int kScale, class T>
JAGREDUCE_INLINE Num<T> times_two_to_the(Num<T> x, Num<T> n) {
  const auto half = nearest_whole(multiply(n, splat(T{0.5})));
  return multiply(multiply(x, two_to_the(half)),
                  two_to_the(add(subtract(n, half), splat(T{kScale}))));
}

// e^x times 2^kScale. With x = n ln 2 + r, that is e^r times a power of two.
template <int kScale, class T>
JAGREDUCE_INLINE Num<T> scaled_exponential(Num<T> x) {
  x = maximum(minimum(x, splat(for_size<T>(90, 712))), splat(for_size<T>(-105, -747)));
  const auto n = nearest_whole(multiply(x, splat(static_cast<T>(kLog2OfE))));
  const auto r =
      subtract(subtract(x, multiply(n, splat(kLn2High<T>))), multiply(n, splat(kLn2Low<T>)));
  const auto tail = multiply(multiply(r, r), series<2, sizeof(T) == 4 ? 7 : 13, 1, true>(r));
  return times_two_to_the<kScale>(add(splat(T{1}), add(r, tail)), n);
}

template <class T>
JAGREDUCE_OUTLINE Num<T> exponential(Num<T> x) {
  return scaled_exponential<0>(x);
}

// Writes a positive, finite x as 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2. It
// returns f.
template <class T>
JAGREDUCE_INLINE Num<T> split_exponent(Num<T> x, Num<T>& n) {
  constexpr int kBits = 8 * sizeof(T);
  const auto one = splat(T{1});
  const auto is_tiny = less(x, splat(for_size<T>(0x1p-126, 0x1p-1022)));
  const auto normal = select(is_tiny, multiply(x, splat(T{0x1p60})), x);
  const auto fraction_bits =
      shifted_bits<kFractionBits<T> - kBits>(shifted_bits<kBits - kFractionBits<T>>(normal));
  const auto mantissa = merged_bits(fraction_bits, one);
  const auto is_high = less(splat(static_cast<T>(0x1.6a09e667f3bcdp+0)), mantissa);
  const auto biased = merged_bits(shifted_bits<-kFractionBits<T>>(normal), splat(kUnitSpacing<T>));
  n = add(subtract(biased, splat(kUnitSpacing<T> + kExponentBias<T>)),
          subtract(select(is_high, one, splat(T{0})), select(is_tiny, splat(T{60}), splat(T{0}))));
  return subtract(select(is_high, multiply(mantissa, splat(T{0.5})), mantissa), one);
}

// Returns `usual` if x is positive and finite. Otherwise it returns the logarithm of x, which is then
// the same in every base.
template <class T>
JAGREDUCE_INLINE Num<T> logarithm_or(Num<T> x, Num<T> usual) {
  const auto of_nonpositive =
      select(equal(x, splat(T{0})), splat(lowest<T>()), splat(static_cast<T>(not_a_number())));
  return select(less(splat(T{0}), x), select(less(x, splat(highest<T>())), usual, x),
                of_nonpositive);
}

// With x = 2^n (1 + f) and s = f / (2 + f), ln(1 + f) is 2 artanh s. That is summed as f less a
// small correction, so that the rounding of s hardly shows.
template <class T>
JAGREDUCE_OUTLINE Num<T> logarithm(Num<T> x) {
  Num<T> n;
  const auto f = split_exponent(x, n);
  const auto s = divide(f, add(splat(T{2}), f));
  const auto z = multiply(s, s);
  const auto tail = multiply(add(z, z), series<3, sizeof(T) == 4 ? 9 : 21, 2, false>(z));
  const auto half_square = multiply(splat(T{0.5}), multiply(f, f));
  const auto small = add(multiply(s, add(half_square, tail)), multiply(n, splat(kLn2Low<T>)));
  return logarithm_or(
      x, add(multiply(n, splat(kLn2High<T>)), subtract(f, subtract(half_square, small))));
}

// Writes a positive angle as n quarter turns and a rest of at most an eighth of a turn, which it
// returns. Pi / 2 is subtracted in four parts, of which the first three have so few bits that their
// products with n are exact. Angles for which n is too large for that take a slower way.
template <class T>
JAGREDUCE_INLINE Num<T> split_angle(Num<T> x, Num<T>& n);

template <class T>
JAGREDUCE_OUTLINE Array<Num<T>, 2> split_large_angle(Num<T> x) {
  if constexpr (sizeof(T) == 8) {
    return {{per_lane<double>(scalar::quadrant_of_large, x),
             per_lane<double>(scalar::remainder_of_large, x)}};
  } else {
    Num<double> n;
    const auto rest = split_angle(convert<double>(x), n);
    return {{convert<T>(n), convert<T>(rest)}};
  }
}

template <class T>
JAGREDUCE_INLINE Num<T> split_angle(Num<T> x, Num<T>& n) {
  n = nearest_whole(multiply(x, splat(static_cast<T>(1 / kHalfPi))));
  auto r = subtract(x, multiply(n, splat(for_size<T>(0x1.921fp+0, 0x1.921fb544p+0))));
  r = subtract(r, multiply(n, splat(for_size<T>(0x1.6a88p-17, 0x1.0b4611a6p-34))));
  r = subtract(r, multiply(n, splat(for_size<T>(0x1.0b46p-34, 0x1.3198a2ep-69))));
  r = subtract(r, multiply(n, splat(for_size<T>(0x1.1a6264p-54, 0x1.b839a252049c1p-104))));
  const auto limit = splat(for_size<T>(200, 0x1p20));
  const auto is_large = both(less(limit, x), less(x, splat(highest<T>())));
  if (!any_lane(is_large)) return r;
  const auto large = split_large_angle(select(is_large, x, limit));
  n = select(is_large, large.at[0], n);
  return select(is_large, large.at[1], r);
}

// The sine of a positive angle plus kQuarterTurns.
template <int kQuarterTurns, class T>
JAGREDUCE_INLINE Num<T> turned_sine(Num<T> x) {
  constexpr int kBits = 8 * sizeof(T);
  Num<T> n;
  const auto r = split_angle(x, n);
  const auto z = negate(multiply(r, r));
  const auto sine = add(r, multiply(multiply(r, z), series<3, sizeof(T) == 4 ? 9 : 17, 2, true>(z)));
  const auto cosine = add(splat(T{1}), multiply(z, series<2, sizeof(T) == 4 ? 10 : 18, 2, true>(z)));
  // The lowest bit of the quadrant chooses the cosine, and the next one flips the sign. Each is
  // shifted into the place of a sign bit.
  const auto quadrant = add(n, splat(kUnitSpacing<T> + kQuarterTurns));
  const auto one = splat(T{1});
  const auto is_odd = less(merged_bits(shifted_bits<kBits - 1>(quadrant), one), one);
  const auto sign = merged_bits(shifted_bits<kBits - 1>(shifted_bits<-1>(quadrant)), one);
  return multiply(select(is_odd, cosine, sine), sign);
}

template <class T>
JAGREDUCE_OUTLINE Num<T> sine(Num<T> x) {
  return multiply(turned_sine<0>(absolute(x)), copy_sign(splat(T{1}), x));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> cosine(Num<T> x) {
  return turned_sine<1>(absolute(x));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> hyperbolic_cosine(Num<T> x) {
  const auto half = scaled_exponential<-1>(absolute(x));
  return add(half, divide(splat(T{0.25}), half));
}

// Below 1 the two exponentials would cancel.
template <class T>
JAGREDUCE_OUTLINE Num<T> hyperbolic_sine(Num<T> x) {
  const auto size = absolute(x);
  const auto half = scaled_exponential<-1>(size);
  const auto z = multiply(x, x);
  const auto tail = multiply(multiply(size, z), series<3, sizeof(T) == 4 ? 11 : 19, 2, true>(z));
  return copy_sign(select(less(size, splat(T{1})), add(size, tail),
                          subtract(half, divide(splat(T{0.25}), half))),
                   x);
}

// Finds the angle within an eighth of a turn, as its distance from the nearer end, and reflects it.
template <class T>
JAGREDUCE_OUTLINE Num<T> angle_of(Num<T> y, Num<T> x) {
  constexpr auto kRightAngle = static_cast<T>(kHalfPi);
  const auto zero = splat(T{0});
  const auto one = splat(T{1});
  const auto up = absolute(y);
  const auto across = absolute(x);
  const auto is_steep = less(across, up);
  const auto ratio = divide(select(is_steep, across, up), select(is_steep, up, across));
  const auto slope = select(equal(up, across), select(equal(up, zero), up, one), ratio);
  const auto is_far = less(splat(T{0.5}), slope);
  const auto t = select(is_far, divide(subtract(slope, one), add(slope, one)), slope);
  const auto z = negate(multiply(t, t));
  auto angle = add(t, multiply(multiply(t, z), series<3, sizeof(T) == 4 ? 23 : 53, 2, false>(z)));
  angle = select(is_far, add(splat(kRightAngle / 2), angle), angle);
  angle = select(is_steep, subtract(splat(kRightAngle), angle), angle);
  const auto is_behind = less(copy_sign(one, x), zero);
  return copy_sign(select(is_behind, subtract(splat(2 * kRightAngle), angle), angle), y);
}

// The sides are scaled by a power of two where their squares would overflow or underflow.
template <class T>
JAGREDUCE_OUTLINE Num<T> hypotenuse(Num<T> x, Num<T> y) {
  const auto longer = maximum(absolute(x), absolute(y));
  const auto is_huge = less(splat(for_size<T>(0x1p60, 0x1p500)), longer);
  const auto is_tiny = less(longer, splat(for_size<T>(0x1p-40, 0x1p-400)));
  const auto up = splat(for_size<T>(0x1p96, 0x1p600));
  const auto down = splat(for_size<T>(0x1p-96, 0x1p-600));
  const auto scale = select(is_huge, down, select(is_tiny, up, splat(T{1})));
  const auto a = multiply(x, scale);
  const auto b = multiply(y, scale);
  const auto length = multiply(square_root(add(multiply(a, a), multiply(b, b))),
                               select(is_huge, up, select(is_tiny, down, splat(T{1}))));
  return select(either(is_inf(x), is_inf(y)), splat(highest<T>()), length);
}

// The other functions are written in terms of those above.
#include "engine/math_bins.inc"
#include "engine/math_division.inc"
#include "engine/math_inverses.inc"
#include "engine/math_powers.inc"
