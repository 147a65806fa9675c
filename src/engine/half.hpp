// Conversions between float and the storage-only types float16 and bfloat16. Host and device.
//
// They round to nearest, with ties to even. The host versions work on the bits, because not all of
// the supported compilers have a half type.
#pragma once

#include <cstring>

#include "engine/base.hpp"

namespace jagreduce::detail {

template <class To, class From>
JAGREDUCE_INLINE To with_bits_of(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

JAGREDUCE_INLINE float from_bfloat16(uint16_t half) {
  return with_bits_of<float>(uint32_t{half} << 16);
}

JAGREDUCE_INLINE float from_float16(uint16_t half) {
#ifdef __CUDA_ARCH__
  float number;
  asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(half));
  return number;
#else
  // Scaling corrects the exponent's bias, and makes a subnormal number normal.
  const uint32_t size = half & 0x7FFFU;
  const auto scaled = with_bits_of<uint32_t>(with_bits_of<float>(size << 13) * 0x1p112F);
  return with_bits_of<float>(scaled | (size >= 0x7C00 ? 0x7F800000U : 0) | (half & 0x8000U) << 16);
#endif
}

JAGREDUCE_INLINE float from_half(uint16_t half, int dtype) {
  return dtype == JAGREDUCE_FLOAT16 ? from_float16(half) : from_bfloat16(half);
}

JAGREDUCE_INLINE uint16_t to_bfloat16(float number) {
#if __CUDA_ARCH__ >= 800
  uint16_t half;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(number));
  return half;
#else
  const auto bits = with_bits_of<uint32_t>(number);
  return number != number ? 0x7FC0
                          : static_cast<uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
#endif
}

JAGREDUCE_INLINE uint16_t to_float16(float number) {
#ifdef __CUDA_ARCH__
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(number));
  return half;
#else
  const auto bits = with_bits_of<uint32_t>(number);
  const uint32_t size = bits & 0x7FFFFFFF;
  uint32_t half = (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
  if (size >= 0x47800000) half = size > 0x7F800000 ? 0x7E00 : 0x7C00;
  // The result is subnormal. Floats just above 0.5 have the same spacing as subnormal float16
  // numbers, so adding 0.5 does the rounding.
  if (size < 0x38800000)
    half = with_bits_of<uint32_t>(with_bits_of<float>(size) + 0.5F) - 0x3F000000;
  return static_cast<uint16_t>(half | (bits >> 16 & 0x8000));
#endif
}

JAGREDUCE_INLINE uint16_t to_half(float number, int dtype) {
  return dtype == JAGREDUCE_FLOAT16 ? to_float16(number) : to_bfloat16(number);
}

template <int kDtype>
struct StoredHalf {
  uint16_t bits;

  JAGREDUCE_INLINE float number() const {
    return kDtype == JAGREDUCE_FLOAT16 ? from_float16(bits) : from_bfloat16(bits);
  }
};

template <class T>
inline constexpr bool kIsHalf = false;
template <int kDtype>
inline constexpr bool kIsHalf<StoredHalf<kDtype>> = true;

}  // namespace jagreduce::detail
