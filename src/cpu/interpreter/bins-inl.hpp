// The vector loops of histograms.
#if defined(JAGREDUCE_INTERPRETER_BINS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_INTERPRETER_BINS_INL
#undef JAGREDUCE_INTERPRETER_BINS_INL
#else
#define JAGREDUCE_INTERPRETER_BINS_INL
#endif

#include <hwy/highway.h>

#include <cmath>
#include <limits>

#include "cpu/interpreter/batched-inl.hpp"
#include "cpu/interpreter/loops.hpp"
#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

using cpu::interpreter::kCopiesOfCounts, cpu::interpreter::RowSums, expressions::Axis;

#if JAGREDUCE_VECTOR_PASS
// Converts whole floats to int32 bin numbers, plus 1 so that the underflow is bin 0. Adding
// kUnitSpacing moves the integer into the low bits of the float.
template <class T>
HWY_INLINE Eight<int32_t> numbered(Eight<T> bins) {
  const auto bits = integer_bits(add(bins, splat(kUnitSpacing<T> + 1)));
  if constexpr (sizeof(T) == 8) {
    return low_halves(bits);
  } else {
    return bits_and(bits, splat((1 << kFractionBits<T>)-1));
  }
}
#endif

template <class T, bool kHasVectors>
HWY_INLINE void bin_evenly_as(int count, const T* values, const Axis& axis, int32_t* out) {
#if JAGREDUCE_VECTOR_PASS
  if constexpr (kHasVectors) {
    // Multiplying by the bins per unit, in the precision of T, finds the bin of nearly every value.
    // Only values within the rounding error of an edge need the exact rule, which divides.
    const double density = axis.count / (axis.high - axis.low);
    const double error =
        4 * std::numeric_limits<T>::epsilon() * (axis.count + 2 + std::abs(axis.low * density));
    const bool is_usable =
        error < 0.25 && std::abs(density) > 0x1p-100 && std::abs(density) < 0x1p100;
    const auto low = splat(static_cast<T>(is_usable ? axis.low : 0));
    const auto scale = splat(static_cast<T>(is_usable ? density : 0));
    const auto safe = splat(static_cast<T>(is_usable ? 0.5 - error : 0));
    const auto overflow = splat(static_cast<T>(axis.count + 0.5));
    for (int first = 0; first < count; first += kWidth) {
      const auto place = multiply(subtract(load_eight<T>(values + first), low), scale);
      // minimum returns its first operand if the second is NaN, so a NaN lands in the overflow bin.
      const auto bounded = maximum(splat(T{-0.5}), minimum(overflow, place));
      const auto bin = rounded_down(bounded);
      const auto is_near_edge =
          less_equal(safe, absolute(subtract(subtract(bounded, bin), splat(T{0.5}))));
      if (any_lane(is_near_edge)) [[unlikely]] {
        store_eight(numbered(even_bin<double>(convert<double>(load_eight<T>(values + first)),
                                              axis.low, axis.high, axis.count, axis.includes_high)),
                    out + first);
      } else {
        store_eight(numbered(bin), out + first);
      }
    }
    return;
  }
#endif
  for (int k = 0; k < count; ++k)
    out[k] = static_cast<int>(scalar::even_bin<double>(values[k], axis.low, axis.high, axis.count,
                                                       axis.includes_high)) +
             1;
}

template <bool kHasVectors>
void bin_evenly(int dtype, int count, const void* values, const Axis& axis, int32_t* out) {
  if (dtype == JAGREDUCE_FLOAT32)
    return bin_evenly_as<float, kHasVectors>(count, static_cast<const float*>(values), axis, out);
  bin_evenly_as<double, kHasVectors>(count, static_cast<const double*>(values), axis, out);
}

inline void count_entries(int count, const int32_t* bins, int64_t* const* counts) {
  int64_t* const copies[kCopiesOfCounts] = {counts[0], counts[1], counts[2], counts[3]};
  in_batches<8>(
      count, [bins](int64_t k) JAGREDUCE_STEP { return int64_t{bins[k]}; },
      [&](int64_t bin, int place) JAGREDUCE_STEP { ++copies[place % kCopiesOfCounts][bin]; });
}

template <class T>
HWY_INLINE void add_weights_as(int count, const int32_t* bins, const T* weights,
                               const int32_t* columns, RowSums to) {
  if (to.stride == 1) {
    // The sum and the sum of squares lie side by side, and are added as one vector.
    using Pair = double __attribute__((vector_size(16), may_alias));
    return in_batches<8>(
        count, [bins](int64_t k) JAGREDUCE_STEP { return int64_t{bins[k]}; },
        [&](int64_t bin, int /*place*/) JAGREDUCE_STEP {
          const double weight = *weights++;
          reinterpret_cast<Pair*>(to.sums)[bin] += Pair{weight, weight * weight};
        });
  }
  in_batches<8>(
      count,
      [=](int64_t k) JAGREDUCE_STEP {
        return to.sums + 2 * to.stride * bins[k] + (columns != nullptr ? columns[k] : 0);
      },
      [&](double* sums, int /*place*/) JAGREDUCE_STEP {
        const double weight = *weights++;
        sums[0] += weight;
        sums[to.stride] += weight * weight;
      });
}

inline void add_weights(int dtype, int count, const int32_t* bins, const void* weights,
                        const int32_t* columns, const RowSums& to) {
  if (dtype == JAGREDUCE_FLOAT32)
    return add_weights_as(count, bins, static_cast<const float*>(weights), columns, to);
  add_weights_as(count, bins, static_cast<const double*>(weights), columns, to);
}

// Adds a whole row of weights to each entry's bin, eight at a time. The stride is the row's width
// rounded up to a multiple of eight. The padding sums collect whatever follows the row in memory,
// and never reach the result.
template <class T>
HWY_INLINE void add_rows_as(int count, const int32_t* bins, const void* weights,
                            const int32_t* starts, const void* factors, RowSums to) {
  for (int k = 0; k < count; ++k) {
    const T* row = static_cast<const T*>(weights) + starts[k];
    const T factor = factors != nullptr ? static_cast<const T*>(factors)[k] : 1;
    double* sums = to.sums + 2 * to.stride * bins[k];
    for (int64_t first = 0; first < to.stride; first += 8) {
      cpu::prefetch(row + first, tuning::kPrefetchBytes);
#pragma omp simd
      for (int j = 0; j < 8; ++j) {
        const double weight = row[first + j] * factor;
        sums[first + j] += weight;
        sums[to.stride + first + j] += weight * weight;
      }
    }
  }
}

inline void add_rows(int dtype, int count, const int32_t* bins, const void* weights,
                     const int32_t* starts, const void* factors, const RowSums& to) {
  if (dtype == JAGREDUCE_FLOAT32)
    return add_rows_as<float>(count, bins, weights, starts, factors, to);
  add_rows_as<double>(count, bins, weights, starts, factors, to);
}

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
