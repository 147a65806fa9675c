// What both engines need to order the values within lists. Host and device.
//
// Every value becomes a key: a signed integer of four or eight bytes whose ascending order is the
// order that the call asks for. The sorts work only on keys, so all dtypes of one key width share
// their code.
#pragma once

#include "engine/inputs.hpp"
#include "engine/results.hpp"

namespace jagreduce::detail {

struct Ordering {
  Method method;
  int dtype;  // the type that the values are read as
  bool descending;
  bool nan_wins;  // NaN goes first, or makes a quantile NaN
  bool rounds;    // quantiles of int64 values are rounded to int64
  int64_t width;  // the number of results per list: k, or how many quantiles
  // The quantiles to compute, in host memory. If this is null, `fraction` is the only one.
  const double* fractions;
  double fraction;

  JAGREDUCE_INLINE double fraction_at(int64_t k) const {
    return fractions != nullptr ? fractions[k] : fraction;
  }
  JAGREDUCE_INLINE bool has_floats() const {
    return dtype == JAGREDUCE_FLOAT32 || dtype == JAGREDUCE_FLOAT64;
  }
};

template <class T>
using KeyOf = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

// The key of a missing value, which sorts last. An integer may have the same key, and is then
// placed before the missing values.
template <class Key>
inline constexpr Key kLastKey = sizeof(Key) == 8 ? Key(INT64_MAX) : Key(INT32_MAX);

// Returns the key of NaN, which sorts before or after the keys of all numbers.
template <class Key>
JAGREDUCE_INLINE Key key_of_nan(const Ordering& how) {
  return how.nan_wins ? ~kLastKey<Key> : kLastKey<Key> - 1;
}

template <class T>
JAGREDUCE_INLINE KeyOf<T> key_of(T value, const Ordering& how) {
  using Key = KeyOf<T>;
  const Key flip = how.descending ? -1 : 0;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = with_bits_of<Key>(value);
    const Key size = bits & kLastKey<Key>;
    const Key key = (bits < 0 ? -size : size) ^ flip;
    return size > with_bits_of<Key>(scalar::highest<T>()) ? key_of_nan<Key>(how) : key;
  } else if constexpr (std::is_unsigned_v<T> && sizeof(T) == sizeof(Key)) {
    return static_cast<Key>(value) ^ ~kLastKey<Key> ^ flip;
  } else {
    return static_cast<Key>(value) ^ flip;
  }
}

// Returns the value that has this key. Both zeros have one key, so -0.0 comes back as 0.0.
template <class T>
JAGREDUCE_INLINE T value_of(KeyOf<T> key, const Ordering& how) {
  using Key = KeyOf<T>;
  key ^= how.descending ? -1 : 0;
  if constexpr (std::is_floating_point_v<T>) {
    return with_bits_of<T>(key < 0 ? (~key + 1) | ~kLastKey<Key> : key);
  } else if constexpr (std::is_unsigned_v<T> && sizeof(T) == sizeof(Key)) {
    return static_cast<T>(key ^ ~kLastKey<Key>);
  } else {
    return static_cast<T>(key);
  }
}

// Calls visit(T{}) for the type of `dtype`, which is real and has keys of this width.
template <class Key, class Visit>
JAGREDUCE_INLINE void with_type_of_keys(int dtype, Visit visit) {
  with_source_type<double>(dtype, [&](auto value) {
    using T = decltype(value);
    if constexpr (!kIsHalf<T> && std::is_same_v<KeyOf<T>, Key>) visit(value);
  });
}

// Where a quantile lies among `count` sorted numbers, of which there is at least one.
struct QuantilePlace {
  int64_t below;
  int64_t above;
  double weight;  // the interpolation weight of the number at `above`

  JAGREDUCE_INLINE QuantilePlace(int64_t count, double fraction) {
    const double place = static_cast<double>(count - 1) * fraction;
    below = lesser(static_cast<int64_t>(place), count - 1);
    weight = place - static_cast<double>(below);
    above = lesser(below + (weight > 0 ? 1 : 0), count - 1);
  }

  // Interpolates the quantile between `low` and `high`, the numbers at `below` and `above`. A
  // rounded quantile is an int64, whose bits are returned in a double so that one store serves both
  // types.
  template <class T>
  JAGREDUCE_INLINE double between(T low, T high, const Ordering& how) const {
    if constexpr (std::is_same_v<T, int64_t>) {
      if (how.rounds) return with_bits_of<double>(rounded(low, high));
    }
    return interpolated(static_cast<double>(low), static_cast<double>(high));
  }

 private:
  // Interpolates between integers, and rounds to nearest with ties to even. The weight becomes a
  // 64-bit fixed-point fraction, so the product is exact.
  JAGREDUCE_INLINE uint64_t rounded(uint64_t low, uint64_t high) const {
    constexpr uint64_t kHalf = uint64_t{1} << 63;
    const __uint128_t step = __uint128_t{high - low} * static_cast<uint64_t>(weight * 0x1p64);
    const uint64_t whole = low + static_cast<uint64_t>(step >> 64);
    const auto rest = static_cast<uint64_t>(step);
    return whole + (rest == kHalf ? whole & 1 : rest >> 63);
  }

  // Interpolates as NumPy does, except where high - low is not finite and NumPy's formula would
  // give NaN.
  JAGREDUCE_INLINE double interpolated(double low, double high) const {
    const double gap = high - low;
    if (!(gap < scalar::infinity())) return low == high ? low : low * (1 - weight) + high * weight;
    const int upper = weight >= 0.5 ? 1 : 0;
    const double ends[] = {low, high};  // a branch here would be mispredicted
    // Adding 0.0 turns -0.0 into 0.0, so the result does not depend on which zero was selected.
    return ends[upper] + gap * (weight - upper) + 0.0;
  }
};

// Writes the `empty` and `null` masks of one result, if the call asks for them.
JAGREDUCE_INLINE void put_masks(const Args& args, int64_t result, bool is_empty, bool is_null) {
  const OutputSink sink{args, result, 0};
  if (sink.wants(kEmptyMask)) sink.put(kEmptyMask, is_empty);
  if (sink.wants(kNullMask)) sink.put(kNullMask, is_null);
}

// Writes one result of top_k. `value` is the selected value's position among all values, or -1 if
// there is none.
template <class Key>
JAGREDUCE_INLINE void put_winner(const Args& args, const Ordering& how, int64_t result,
                                 int64_t list_start, int64_t value) {
  const OutputSink sink{args, result, list_start};
  sink.put_position(0, value < 0 ? -1 : value - list_start);
  if (args.has_plain_output) return;
  put_masks(args, result, value < 0, value < 0);
  if (!sink.wants(1)) return;
  with_type_of_keys<Key>(how.dtype, [&]<class T>(T /*type*/) {
    const T loser = how.descending ? scalar::lowest<T>() : scalar::highest<T>();
    const int64_t row = value < 0 ? -1 : args.row_of(value);
    sink.put(1, row < 0 ? loser : read_converted<T>(args.inputs[0], args.input_dtypes[0], row));
  });
}

}  // namespace jagreduce::detail
