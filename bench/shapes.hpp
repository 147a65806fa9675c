// The standard shapes: how many lists, how long each is, and what is in them. Host and device.
#pragma once

#include <array>
#include <cmath>
#include <cstdlib>
#include <type_traits>

#include "engine/base.hpp"

namespace jagreduce::bench {

enum class Shape { kSparse, kShort, kMedium, kFixed, kLong, kSkewed, kHuge, kGiant };

inline constexpr std::array kShapeNames{"sparse", "short",  "medium", "fixed",
                                        "long",   "skewed", "huge",   "giant"};

// JAGREDUCE_BENCH_SCALE shrinks or grows the standard size.
inline int64_t scaled(int64_t work) {
  const char* scale = std::getenv("JAGREDUCE_BENCH_SCALE");
  return scale != nullptr ? std::llround(static_cast<double>(work) * std::atof(scale)) : work;
}

// Chosen so that values plus lists come to about `work`.
inline int64_t list_count(Shape shape, int64_t work) {
  const std::array<int64_t, 8> counts{work * 5 / 6, work * 10 / 37, work / 24, work / 103,
                                      work / 1001,  work / 16,      7,         work / 8};
  return counts.at(static_cast<size_t>(shape));
}

// The SplitMix64 generator, as a function of the position in its sequence.
JAGREDUCE_INLINE uint64_t mixed(uint64_t position) {
  uint64_t bits = (position + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// Between 0 and 1, and never either.
JAGREDUCE_INLINE double uniform(uint64_t position) {
  return (static_cast<double>(mixed(position) >> 12) + 0.5) * 0x1p-52;
}

JAGREDUCE_INLINE int64_t poisson_quantile(double mean, double fraction) {
  int64_t count = 0;
  for (double mass = std::exp(-mean); fraction > mass && count < 100;) {
    fraction -= mass;
    mass *= mean / static_cast<double>(++count);
  }
  return count;
}

JAGREDUCE_INLINE int64_t list_length(Shape shape, int64_t list, int64_t lists, int64_t work) {
  const double u = uniform(list);
  if (shape == Shape::kSparse) return poisson_quantile(0.2, u);
  if (shape == Shape::kMedium) return static_cast<int64_t>(-23.5 * std::log(u));
  if (shape == Shape::kFixed) return 102;
  if (shape == Shape::kLong) return static_cast<int64_t>(2001 * u);
  if (shape == Shape::kSkewed) return static_cast<int64_t>(detail::lesser(1 / u, 1e6));
  if (shape == Shape::kHuge) return work / 7;
  if (shape == Shape::kGiant && list == lists / 2) return work / 2;
  return poisson_quantile(2.7, u);
}

// Whole numbers about zero, whose float sums are exact in any order. So every contender's result
// can be checked for equality.
template <class T>
JAGREDUCE_INLINE T value_at(int64_t position) {
  const int byte = static_cast<int>(mixed(~position) % 255);
  return static_cast<T>(std::is_unsigned_v<T> ? byte : byte - 127);
}

}  // namespace jagreduce::bench
