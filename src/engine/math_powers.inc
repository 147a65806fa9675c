// Part of math.inc: powers, and logarithms in other bases. Users expect 3 ** 2 and log10(1000) to
// be exact, so these work with about 65 bits and round once at the end.

// A number that is held as the sum of two float64, of which `low` is far smaller.
struct DoubleDouble {
  Num<double> high;
  Num<double> low;
};

// Returns the exact sum. `large` must be zero or at least as large in magnitude as `small`.
JAGREDUCE_INLINE DoubleDouble exact_sum(Num<double> large, Num<double> small) {
  const auto sum = add(large, small);
  return {sum, subtract(small, subtract(sum, large))};
}

JAGREDUCE_INLINE DoubleDouble precise_product(const DoubleDouble& a, const DoubleDouble& b) {
  const auto product = multiply(a.high, b.high);
  const auto lost = multiply_add(a.high, b.high, negate(product));
  return {product, multiply_add(a.high, b.low, multiply_add(a.low, b.high, lost))};
}

// ln x for a positive, finite x. The series is that of `logarithm`, with its first two terms in
// double-double arithmetic.
JAGREDUCE_INLINE DoubleDouble precise_logarithm(Num<double> x) {
  Num<double> n;
  const auto f = split_exponent(x, n);
  const DoubleDouble below = exact_sum(splat(2.0), f);
  const auto quotient = divide(f, below.high);
  const auto rest =
      multiply_add(negate(quotient), below.low, multiply_add(negate(quotient), below.high, f));
  const DoubleDouble s{quotient, divide(rest, below.high)};
  const DoubleDouble z = precise_product(s, s);
  const auto later_terms = multiply(z.high, series<5, 27, 2, false>(z.high));
  DoubleDouble factor = exact_sum(splat(1.0 / 3), later_terms);
  factor.low = add(factor.low, splat(0x1.5555555555555p-56));  // the rounding error of 1.0 / 3
  const DoubleDouble tail = precise_product(precise_product(s, z), factor);
  const DoubleDouble half = exact_sum(s.high, tail.high);
  const auto half_low = add(half.low, add(s.low, tail.low));
  const DoubleDouble whole =
      exact_sum(multiply(n, splat(kLn2High<double>)), add(half.high, half.high));
  return exact_sum(whole.high, multiply_add(n, splat(kLn2Low<double>),
                                            add(whole.low, add(half_low, half_low))));
}

// ln x times the constant `high` + `low`.
template <class T>
JAGREDUCE_INLINE Num<T> scaled_logarithm(Num<T> x, double high, double low) {
  const DoubleDouble scaled =
      precise_product(precise_logarithm(convert<double>(x)), {splat(high), splat(low)});
  return logarithm_or(x, convert<T>(add(scaled.high, scaled.low)));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> binary_logarithm(Num<T> x) {
  return scaled_logarithm(x, kLog2OfE, 0x1.777d0ffda0d24p-56);
}

template <class T>
JAGREDUCE_OUTLINE Num<T> decimal_logarithm(Num<T> x) {
  return scaled_logarithm(x, 0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57);
}

// e^(y ln x) for an x that is not negative.
JAGREDUCE_INLINE Num<double> power_of_size(Num<double> x, Num<double> y) {
  const auto zero = splat(0.0);
  DoubleDouble ln = precise_logarithm(x);
  ln.high = logarithm_or(x, ln.high);
  DoubleDouble t = precise_product(ln, {y, zero});
  t.low = select(less(absolute(t.high), splat(750.0)), t.low, zero);
  t.high = maximum(minimum(t.high, splat(712.0)), splat(-747.0));
  const auto n = nearest_whole(multiply(t.high, splat(kLog2OfE)));
  const DoubleDouble r = exact_sum(multiply_add(negate(n), splat(kLn2High<double>), t.high),
                                   multiply_add(negate(n), splat(kLn2Low<double>), t.low));
  const DoubleDouble first_terms = exact_sum(splat(1.0), r.high);
  const auto small = multiply_add(r.low, first_terms.high, first_terms.low);
  const auto tail = multiply_add(multiply(r.high, r.high), series<2, 14, 1, true>(r.high), small);
  return times_two_to_the<0>(add(first_terms.high, tail), n);
}

// Returns x to the power y. For floats, the special cases are those of C's pow.
template <class T>
JAGREDUCE_OUTLINE Num<T> power(Num<T> x, Num<T> y) {
  if constexpr (std::is_integral_v<T>) {
    return per_lane<T>(scalar::wrapping_power<T>, x, y);
  } else {
    const auto zero = splat(T{0});
    const auto one = splat(T{1});
    auto size = convert<T>(power_of_size(convert<double>(absolute(x)), convert<double>(y)));
    const auto is_one = either(either(equal(y, zero), equal(x, one)),
                               both(equal(x, negate(one)), invert(is_nan(y))));
    size = select(is_one, one, size);
    const auto half = multiply(y, splat(T{0.5}));
    const auto is_whole = equal(rounded_down(y), y);
    const auto is_odd = both(is_whole, invert(equal(rounded_down(half), half)));
    const auto is_complex = both(both(less(x, zero), invert(is_inf(x))), invert(is_whole));
    return select(is_complex, splat(static_cast<T>(not_a_number())),
                  select(is_odd, copy_sign(size, x), size));
  }
}

// Computes |x|^(1/3). A float64 cannot hold 1/3 exactly, so one Newton step corrects the result.
template <class T>
JAGREDUCE_OUTLINE Num<T> cube_root(Num<T> x) {
  const auto size = convert<double>(absolute(x));
  const auto root = power(size, splat(1.0 / 3));
  const auto excess = divide(subtract(root, divide(size, multiply(root, root))), splat(3.0));
  return copy_sign(convert<T>(select(is_nan(excess), root, subtract(root, excess))), x);
}
