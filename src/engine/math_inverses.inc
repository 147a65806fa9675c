// Part of math.inc: the tangents, the inverse functions, and the forms of exp and log that stay
// accurate near zero.

// e^x - 1. Between -1 and 1 the subtraction would lose digits, so the series is used there.
template <class T>
JAGREDUCE_OUTLINE Num<T> exponential_less_one(Num<T> x) {
  const auto one = splat(T{1});
  const auto tail = multiply(multiply(x, x), series<2, sizeof(T) == 4 ? 11 : 19, 1, true>(x));
  return copy_sign(select(less(absolute(x), one), add(x, tail), subtract(exponential(x), one)), x);
}

// ln(1 + x). The second term makes up for what the sum 1 + x has lost to rounding.
template <class T>
JAGREDUCE_OUTLINE Num<T> logarithm_of_one_plus(Num<T> x) {
  const auto one = splat(T{1});
  const auto sum = add(one, x);
  const auto lost = divide(subtract(x, subtract(sum, one)), sum);
  return logarithm_or(sum, copy_sign(add(logarithm(sum), lost), x));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> tangent(Num<T> x) {
  return divide(sine(x), cosine(x));
}

// |x| is clamped to 20, from where on the result rounds to 1 or -1.
template <class T>
JAGREDUCE_OUTLINE Num<T> hyperbolic_tangent(Num<T> x) {
  const auto size = minimum(absolute(x), splat(T{20}));
  const auto grown = exponential_less_one(add(size, size));
  return copy_sign(divide(grown, add(grown, splat(T{2}))), x);
}

// The square root of 1 - x^2, in a form that does not cancel near 1.
template <class T>
JAGREDUCE_INLINE Num<T> other_side(Num<T> x) {
  return square_root(multiply(subtract(splat(T{1}), x), add(splat(T{1}), x)));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> inverse_sine(Num<T> x) {
  return angle_of(x, other_side(x));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> inverse_cosine(Num<T> x) {
  return angle_of(other_side(x), x);
}

template <class T>
JAGREDUCE_OUTLINE Num<T> inverse_tangent(Num<T> x) {
  return angle_of(x, splat(T{1}));
}

// ln(1 + x + more), where `more` approaches x as x grows. For a huge x, `more` may have overflowed,
// and the result is ln x + ln 2.
template <class T>
JAGREDUCE_INLINE Num<T> logarithm_of_about_twice(Num<T> x, Num<T> more) {
  const auto is_huge = less(splat(T{0x1p60}), x);
  return add(logarithm_of_one_plus(select(is_huge, x, add(x, more))),
             select(is_huge, splat(kLn2High<T> + kLn2Low<T>), splat(T{0})));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> inverse_hyperbolic_sine(Num<T> x) {
  const auto one = splat(T{1});
  const auto square = multiply(x, x);
  const auto root_less_one = divide(square, add(one, square_root(add(one, square))));
  return copy_sign(logarithm_of_about_twice(absolute(x), root_less_one), x);
}

template <class T>
JAGREDUCE_OUTLINE Num<T> inverse_hyperbolic_cosine(Num<T> x) {
  const auto above = subtract(x, splat(T{1}));
  const auto root = square_root(multiply(above, absolute(add(x, splat(T{1})))));
  return select(less(above, splat(T{0})), splat(static_cast<T>(not_a_number())),
                logarithm_of_about_twice(above, root));
}

template <class T>
JAGREDUCE_OUTLINE Num<T> inverse_hyperbolic_tangent(Num<T> x) {
  const auto size = absolute(x);
  const auto ratio = divide(add(size, size), subtract(splat(T{1}), size));
  return copy_sign(multiply(splat(T{0.5}), logarithm_of_one_plus(ratio)), x);
}
