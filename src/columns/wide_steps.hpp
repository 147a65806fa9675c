// Element-wise steps for times and decimals, which are stored as integers of up to 256 bits.
// Space::each runs a step for every i, as a loop on the CPU or as a kernel on the GPU.
#pragma once

#include <cmath>

#include "columns/readers.hpp"

namespace jagreduce::detail::columns {

using Int128 = __int128_t;

// Little-endian integers of 4, 8, 16 or 32 bytes.
struct WideIntegers {
  void* data;
  int32_t bytes;

  JAGREDUCE_INLINE Int128 at(int64_t i) const {
    if (bytes <= 8) return bytes == 4 ? load<int32_t>(data, i) : load<int64_t>(data, i);
    const int64_t word = i * (bytes / 8);
    return Int128{load<int64_t>(data, word + 1)} << 64 | load<uint64_t>(data, word);
  }
  JAGREDUCE_INLINE bool fits_128_bits(int64_t i) const {
    if (bytes <= 16) return true;
    const int64_t sign = load<int64_t>(data, 4 * i + 1) >> 63;
    return load<int64_t>(data, 4 * i + 2) == sign && load<int64_t>(data, 4 * i + 3) == sign;
  }
  JAGREDUCE_INLINE void put(int64_t i, Int128 number) const {
    if (bytes == 4) static_cast<int32_t*>(data)[i] = static_cast<int32_t>(number);
    for (int k = 0; k < bytes / 8; ++k)
      static_cast<int64_t*>(data)[i * (bytes / 8) + k] =
          static_cast<int64_t>(number >> lesser(64 * k, 127));
  }
};

// Copies integers into another width. It reports those that do not fit, and marks them if `marks`
// is given.
struct Resize {
  WideIntegers from;
  Flag too_large;
  uint8_t* marks;
  WideIntegers to;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const Int128 number = from.at(i);
    to.put(i, number);
    const bool fits = from.fits_128_bits(i) && to.at(i) == number;
    if (!fits) too_large.set(i);
    if (marks != nullptr) marks[i] = fits ? 0 : 1;
  }
};

// Splits integers into 32-bit limbs, which can be summed separately without overflow to get the
// exact sum. Limb k of value i is at out[k * count + i]. Only the last limb is signed.
struct CutIntoLimbs {
  WideIntegers from;
  int64_t count;
  uint32_t* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const Int128 number = from.at(i);
    for (int k = 0; k < from.bytes / 4; ++k)
      out[k * count + i] = static_cast<uint32_t>(number >> 32 * k);
  }
};

// Combines the sums of the limbs, and reports a total whose magnitude exceeds `largest`. With
// `counts`, it writes the mean instead, rounded to the nearest integer.
struct JoinLimbs {
  const int64_t* sums[4];
  int32_t limbs;
  const int64_t* counts;
  Int128 largest;
  Flag too_large;
  WideIntegers to;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    Int128 lower = 0;  // the sum of all limbs but the last
    for (int k = 0; k < limbs - 1; ++k)
      lower += Int128{static_cast<uint64_t>(sums[k][i])} << 32 * k;
    const int shift = 32 * (limbs - 1);
    const Int128 upper = sums[limbs - 1][i] + (lower >> shift);
    bool fits = limbs < 4 || upper == static_cast<int32_t>(upper);
    Int128 total = upper << shift | (lower & ((Int128{1} << shift) - 1));
    if (counts != nullptr) {
      const int64_t count = greater<int64_t>(counts[i], 1);
      total += count / 2;
      total = total / count - (total % count < 0 ? 1 : 0);
    }
    fits = fits && total <= largest && total >= -largest;
    if (!fits) too_large.set(i);
    to.put(i, total);
  }
};

// Splits 128-bit integers into two int64, such that comparing `high` and then `low` gives the order
// of the originals.
struct CutInHalves {
  WideIntegers from;
  int64_t* high;
  int64_t* low;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    high[i] = static_cast<int64_t>(from.at(i) >> 64);
    low[i] = static_cast<int64_t>(from.at(i)) ^ INT64_MIN;
  }
};

struct JoinHalves {
  const int64_t* high;
  const int64_t* low;
  WideIntegers to;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    to.put(i, Int128{high[i]} << 64 | static_cast<uint64_t>(low[i] ^ INT64_MIN));
  }
};

struct ToFloat64 {
  WideIntegers from;
  double* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const Int128 number = from.at(i);
    const auto narrow = static_cast<int64_t>(number);
    out[i] = narrow == number ? static_cast<double>(narrow)
                              : static_cast<double>(static_cast<int64_t>(number >> 64)) * 0x1p64 +
                                    static_cast<double>(static_cast<uint64_t>(narrow));
  }
};

struct Divide {
  double* numbers;
  double divisor;

  JAGREDUCE_INLINE void operator()(int64_t i) const { numbers[i] /= divisor; }
};

// Rounds standard deviations to int64. The NaN of a null result becomes 0.
struct Round {
  const double* numbers;
  int64_t* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const double number = numbers[i] > 0 ? rint(numbers[i]) : 0;
    out[i] = number < 0x1p63 ? static_cast<int64_t>(number) : INT64_MAX;
  }
};

}  // namespace jagreduce::detail::columns
