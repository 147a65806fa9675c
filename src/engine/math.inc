// The elementary functions of the spec language. They use only operations that IEEE 754 defines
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

// e^x times 2^kScale. With x = n ln 2 + r, that is e^r times a power of two, which is applied in two
// halves so that neither overflows.
template <int kScale, class T>
JAGREDUCE_INLINE Num<T> scaled_exponential(Num<T> x) {
  x = maximum(minimum(x, splat(for_size<T>(90, 712))), splat(for_size<T>(-105, -747)));
  const auto n = nearest_whole(multiply(x, splat(static_cast<T>(0x1.71547652b82fep+0))));
  const auto r =
      subtract(subtract(x, multiply(n, splat(kLn2High<T>))), multiply(n, splat(kLn2Low<T>)));
  const auto tail = multiply(multiply(r, r), series<2, sizeof(T) == 4 ? 7 : 13, 1, true>(r));
  const auto half = nearest_whole(multiply(n, splat(T{0.5})));
  return multiply(multiply(add(splat(T{1}), add(r, tail)), two_to_the(half)),
                  two_to_the(add(subtract(n, half), splat(T{kScale}))));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> exponential(Num<T> x) {
  return scaled_exponential<0>(x);
}

// With x = 2^n (1 + f) and s = f / (2 + f), ln(1 + f) is 2 artanh s. That is summed as f less a
// small correction, so that the rounding of s hardly shows.
template <class T>
JAGREDUCE_OUTLINE Num<T> logarithm(Num<T> x) {
  constexpr int kBits = 8 * sizeof(T);
  const auto one = splat(T{1});
  const auto is_tiny = less(x, splat(for_size<T>(0x1p-126, 0x1p-1022)));
  const auto normal = select(is_tiny, multiply(x, splat(T{0x1p60})), x);
  const auto fraction_bits =
      shifted_bits<kFractionBits<T> - kBits>(shifted_bits<kBits - kFractionBits<T>>(normal));
  const auto mantissa = merged_bits(fraction_bits, one);
  const auto is_high = less(splat(static_cast<T>(0x1.6a09e667f3bcdp+0)), mantissa);
  const auto biased = merged_bits(shifted_bits<-kFractionBits<T>>(normal), splat(kUnitSpacing<T>));
  const auto n = add(subtract(biased, splat(kUnitSpacing<T> + kExponentBias<T>)),
                     subtract(select(is_high, one, splat(T{0})),
                              select(is_tiny, splat(T{60}), splat(T{0}))));
  const auto f = subtract(select(is_high, multiply(mantissa, splat(T{0.5})), mantissa), one);
  const auto s = divide(f, add(splat(T{2}), f));
  const auto z = multiply(s, s);
  const auto tail = multiply(add(z, z), series<3, sizeof(T) == 4 ? 9 : 21, 2, false>(z));
  const auto half_square = multiply(splat(T{0.5}), multiply(f, f));
  const auto small = add(multiply(s, add(half_square, tail)), multiply(n, splat(kLn2Low<T>)));
  const auto result =
      add(multiply(n, splat(kLn2High<T>)), subtract(f, subtract(half_square, small)));
  const auto of_nonpositive =
      select(equal(x, splat(T{0})), splat(lowest<T>()), splat(static_cast<T>(not_a_number())));
  return select(less(splat(T{0}), x), select(less(x, splat(highest<T>())), result, x),
                of_nonpositive);
}

// The sine of a positive angle plus kQuarterTurns, to the precision of T.
template <int kQuarterTurns, class T>
JAGREDUCE_INLINE Num<double> turned_sine(Num<double> x) {
  // The first three parts of pi / 2 have 33 bits, so their products with n are exact.
  constexpr double kLarge = 0x1p20;
  auto n = nearest_whole(multiply(x, splat(1 / kHalfPi)));
  auto r = subtract(x, multiply(n, splat(0x1.921fb544p+0)));
  r = subtract(r, multiply(n, splat(0x1.0b4611a6p-34)));
  r = subtract(r, multiply(n, splat(0x1.3198a2ep-69)));
  r = subtract(r, multiply(n, splat(0x1.b839a252049c1p-104)));
  const auto is_large = both(less(splat(kLarge), x), less(x, splat(infinity())));
  if (any_lane(is_large)) {
    const auto large = select(is_large, x, splat(kLarge));
    n = select(is_large, per_lane<double>(scalar::quadrant_of_large, large), n);
    r = select(is_large, per_lane<double>(scalar::remainder_of_large, large), r);
  }
  n = add(n, splat(double{kQuarterTurns}));
  const auto quadrant =  // from -2 to 2
      subtract(n, multiply(splat(4.0), nearest_whole(multiply(n, splat(0.25)))));
  const auto z = negate(multiply(r, r));
  const auto sine = add(r, multiply(multiply(r, z), series<3, sizeof(T) == 4 ? 11 : 17, 2, true>(z)));
  const auto cosine = add(splat(1.0), multiply(z, series<2, sizeof(T) == 4 ? 10 : 18, 2, true>(z)));
  const auto size = select(equal(absolute(quadrant), splat(1.0)), cosine, sine);
  const auto is_negative = either(less(quadrant, splat(0.0)), equal(quadrant, splat(2.0)));
  return select(is_negative, negate(size), size);
}

template <class T>
JAGREDUCE_OUTLINE Num<T> sine(Num<T> x) {
  const auto of_size = convert<T>(turned_sine<0, T>(convert<double>(absolute(x))));
  return multiply(of_size, copy_sign(splat(T{1}), x));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> cosine(Num<T> x) {
  return convert<T>(turned_sine<1, T>(convert<double>(absolute(x))));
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
  const auto one = splat(1.0);
  const auto up = convert<double>(absolute(y));
  const auto across = convert<double>(absolute(x));
  const auto is_steep = less(across, up);
  const auto ratio = divide(select(is_steep, across, up), select(is_steep, up, across));
  const auto slope = select(equal(up, across), select(equal(up, splat(0.0)), up, one), ratio);
  const auto is_far = less(splat(0.5), slope);
  const auto t = select(is_far, divide(subtract(slope, one), add(slope, one)), slope);
  const auto z = negate(multiply(t, t));
  auto angle = add(t, multiply(multiply(t, z), series<3, sizeof(T) == 4 ? 25 : 53, 2, false>(z)));
  angle = select(is_far, add(splat(kHalfPi / 2), angle), angle);
  angle = select(is_steep, subtract(splat(kHalfPi), angle), angle);
  const auto is_behind = less(copy_sign(one, convert<double>(x)), splat(0.0));
  return copy_sign(convert<T>(select(is_behind, subtract(splat(2 * kHalfPi), angle), angle)), y);
}

// The sides are scaled by a power of two where their squares would overflow or underflow.
template <class T>
JAGREDUCE_OUTLINE Num<T> hypotenuse(Num<T> x, Num<T> y) {
  auto a = convert<double>(absolute(x));
  auto b = convert<double>(absolute(y));
  const auto longer = maximum(a, b);
  const auto scale = select(less(splat(0x1p500), longer), splat(0x1p-600),
                            select(less(longer, splat(0x1p-400)), splat(0x1p600), splat(1.0)));
  a = multiply(a, scale);
  b = multiply(b, scale);
  const auto length = divide(square_root(add(multiply(a, a), multiply(b, b))), scale);
  return select(either(is_inf(x), is_inf(y)), splat(highest<T>()), convert<T>(length));
}
