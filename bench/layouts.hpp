// What the CPU's and the GPU's benchmarks of layouts, orders and scans share. Host and device.
#pragma once

#include "engine/half.hpp"
#include "reductions.hpp"
#include "shapes.hpp"

namespace jagreduce::bench {

inline constexpr std::array kRowShapes{Shape::kShort, Shape::kMedium, Shape::kLong, Shape::kSkewed};
inline constexpr std::array<int64_t, 3> kRowWidths{3, 16, 128};

// A cut that keeps about half of `count` lists or values, and always the middle one.
JAGREDUCE_INLINE bool is_chosen(int64_t position, int64_t count) {
  return position == count / 2 || (mixed(position + (uint64_t{1} << 40)) & 1) != 0;
}

JAGREDUCE_INLINE float widened(float number) { return number; }
JAGREDUCE_INLINE float widened(Bfloat16 number) { return detail::from_bfloat16(number.bits); }

template <class T>
JAGREDUCE_INLINE T narrowed(float number) {
  if constexpr (std::is_same_v<T, Bfloat16>) {
    return {detail::to_bfloat16(number)};
  } else {
    return number;
  }
}

// Mostly ones, so that a product stays exact and neither overflows nor vanishes.
JAGREDUCE_INLINE float factor_at(int64_t position) {
  const uint64_t bits = mixed(position) % 8;
  return bits == 0 ? -1.0F : (bits == 1 ? 2.0F : (bits == 2 ? 0.5F : 1.0F));
}

template <class T>
std::string dtype_name() {
  return detail::facts(detail::element_dtype<T>()).name;
}

inline std::string name_of(Shape shape) { return kShapeNames.at(static_cast<size_t>(shape)); }

// From 0 to 1, and seldom equal.
JAGREDUCE_INLINE float fraction_at(int64_t position) {
  return static_cast<float>(uniform(~position));
}

void add_layouts();
void add_orders_and_scans();

}  // namespace jagreduce::bench
