// Part of math.inc: rounding, remainders and shifts, with NumPy's rules.

template <class T>
JAGREDUCE_INLINE Num<T> rounded_up(Num<T> x) {
  return negate(rounded_down(negate(x)));
}

template <class T>
JAGREDUCE_INLINE Num<T> rounded_to_zero(Num<T> x) {
  return copy_sign(rounded_down(absolute(x)), x);
}

// The remainder of a / b with the quotient rounded down, so that it has the sign of b.
//
// For floats, floor(a / b) is either right or too large by one, unless it is huge. If it is too
// large, the remainder is exact but has the wrong sign, so adding b corrects it.
template <class T>
JAGREDUCE_OUTLINE Num<T> modulo(Num<T> a, Num<T> b) {
  if constexpr (std::is_integral_v<T>) {
    return per_lane<T>(scalar::exact_modulo<T>, a, b);
  } else {
    const auto quotient = rounded_down(divide(a, b));
    auto rest = multiply_add(negate(quotient), b, a);
    const auto is_over = less(multiply(rest, copy_sign(splat(T{1}), b)), splat(T{0}));
    rest = select(is_over, add(rest, b), rest);
    const auto is_huge = either(less(splat(kUnitSpacing<T>), absolute(quotient)), is_inf(b));
    if (any_lane(is_huge)) rest = select(is_huge, per_lane<T>(scalar::exact_modulo<T>, a, b), rest);
    return copy_sign(rest, b);
  }
}

// Returns the floor of the exact quotient a / b, even where the float division rounds up to a whole
// number.
template <class T>
JAGREDUCE_OUTLINE Num<T> floor_divide(Num<T> a, Num<T> b) {
  if constexpr (std::is_integral_v<T>) {
    return per_lane<T>(scalar::integer_quotient<T>, a, b);
  } else {
    const auto zero = splat(T{0});
    const auto one = splat(T{1});
    const auto quotient = rounded_down(divide(a, b));
    const auto rest = select(equal(quotient, zero), a, multiply_add(negate(quotient), b, a));
    const auto is_over = less(multiply(rest, copy_sign(one, b)), zero);
    // As in NumPy, an infinite `a` gives NaN, unless b is zero.
    return select(both(is_inf(a), invert(equal(b, zero))), rest,
                  select(is_over, subtract(quotient, one), quotient));
  }
}

template <class T>
JAGREDUCE_INLINE Num<T> shift_left(Num<T> x, Num<T> by) {
  return per_lane<T>(scalar::shifted_integer<true, T>, x, by);
}

template <class T>
JAGREDUCE_INLINE Num<T> shift_right(Num<T> x, Num<T> by) {
  return per_lane<T>(scalar::shifted_integer<false, T>, x, by);
}
