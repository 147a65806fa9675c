// When two results count as the same.
#pragma once

#include <gtest/gtest.h>

#include <complex>

#include "harness/problem.hpp"

namespace jagreduce::testing {

// Holds any element exactly.
using Number = std::complex<long double>;

Number element(const Bytes& array, int dtype, int64_t position);
void append(Bytes& array, int dtype, Number number);
Number highest(int dtype);  // the largest finite value
Number lowest(int dtype);

enum class Match {
  kBits,      // but all NaNs are equal
  kValue,     // the two zeros are equal too, and a complex number with a NaN part is a NaN
  kRounding,  // within 1024 roundings of the largest result, because terms may have cancelled
};

::testing::AssertionResult same_elements(const Bytes& got, const Bytes& expected, int dtype,
                                         Match match);

// Compares every output. Minima and maxima, the floats whose order is free, match by value.
::testing::AssertionResult same_outcome(const Problem& problem, const Outcome& got,
                                        const Outcome& expected, bool up_to_rounding = false);

}  // namespace jagreduce::testing
