// A version of key_of from core/ordering.hpp that works on a value's bits, with no branch on its
// dtype.
#pragma once

#include "core/ordering.hpp"

namespace jagreduce::detail::cuda {

// The constants that turn a value's bits into its sort key. The value must be as wide as the key.
template <class Key>
struct KeyRule {
  Key has_sign_bit;  // all ones for floats, and zero for integers
  Key largest_size;  // the largest magnitude, as bits, that is not a NaN
  Key flip;
  Key of_nan;

  static KeyRule of(const Ordering& how) {
    using Float = std::conditional_t<sizeof(Key) == 4, float, double>;
    const bool is_unsigned = how.dtype == JAGREDUCE_UINT32 || how.dtype == JAGREDUCE_UINT64;
    return {how.has_floats() ? -1 : 0,
            how.has_floats() ? with_bits_of<Key>(scalar::highest<Float>()) : kLastKey<Key>,
            (how.descending ? -1 : 0) ^ (is_unsigned ? ~kLastKey<Key> : 0), key_of_nan<Key>(how)};
  }

  template <class To>
  JAGREDUCE_INLINE KeyRule<To> as() const {
    return {static_cast<To>(has_sign_bit), static_cast<To>(largest_size), static_cast<To>(flip),
            static_cast<To>(of_nan)};
  }

  JAGREDUCE_INLINE bool is_nan(Key bits) const { return (bits & kLastKey<Key>) > largest_size; }
  JAGREDUCE_INLINE Key key_of_number(Key bits) const {
    const Key sign = bits >> (8 * sizeof(Key) - 1) & has_sign_bit;
    return ((bits ^ (sign & kLastKey<Key>)) - sign) ^ flip;
  }
  JAGREDUCE_INLINE Key key_of(Key bits) const {
    const Key key = key_of_number(bits);
    return is_nan(bits) ? of_nan : key;
  }
};

}  // namespace jagreduce::detail::cuda
