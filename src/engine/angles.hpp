// Reduces a very large angle by Payne and Hanek's method. Host and device.
#pragma once

#include <cstring>

#include "engine/base.hpp"

namespace jagreduce::detail::scalar {

// Returns x * 2 / pi modulo 4, with 126 bits after the point. `x` is finite and at least 2^20.
//
// x is a 53-bit integer times a power of two. The leading bits of 2 / pi would only add multiples
// of 4, so they are skipped, and the next 192 bits are multiplied by that integer.
JAGREDUCE_OUTLINE __uint128_t quarter_turns_in(double x) {
  // The binary digits of 2 / pi, starting 64 places before the point.
  static constexpr uint64_t kTwoOverPi[] = {
      0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041,
      0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E,
      0xE88235F52EBB4484, 0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B,
      0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
      0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
  uint64_t bits = 0;
  std::memcpy(&bits, &x, sizeof(x));
  const uint64_t integer = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  const int exponent = static_cast<int>(bits >> 52) - 1075;
  const int first_bit = exponent - 2 + 64;
  __uint128_t products[3];
  for (int k = 0; k < 3; ++k) {
    const uint64_t* words = kTwoOverPi + first_bit / 64 + k;
    const __uint128_t both = __uint128_t{words[0]} << 64 | words[1];
    products[k] = __uint128_t{integer} * static_cast<uint64_t>(both << first_bit % 64 >> 64);
  }
  return (products[0] << 64) + products[1] + (products[2] >> 64);
}

// Returns the whole number of quarter turns nearest to x, modulo 4.
JAGREDUCE_OUTLINE double quadrant_of_large(double x) {
  return static_cast<int>((quarter_turns_in(x) + (__uint128_t{1} << 125)) >> 126);
}

// Returns x minus the nearest whole number of quarter turns, in radians.
JAGREDUCE_OUTLINE double remainder_of_large(double x) {
  const __uint128_t fraction = quarter_turns_in(x) << 2;
  const double turns = static_cast<double>(static_cast<int64_t>(fraction >> 64)) * 0x1p-64 +
                       static_cast<double>(static_cast<uint64_t>(fraction)) * 0x1p-128;
  return turns * 0x1.921fb54442d18p+0 + turns * 0x1.1a62633145c07p-54;
}

}  // namespace jagreduce::detail::scalar
