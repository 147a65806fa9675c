// The vocabulary of generated operators.
//
// An operator states one reduction's arithmetic as templates over a "mode" M, which says what
// stands for a number: a scalar on the CPU or GPU, or a vector with one list or value to a lane.
#pragma once

#include <jagreduce/detail/base.hpp>

#include <type_traits>

namespace jagreduce::detail {

// Aligned like std::complex, whose layout it shares, but usable on the device.
template <class T>
struct Complex {
  T real;
  T imag;
};

template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<Complex<T>> = true;

template <class T>
using PartOf = decltype(T::real);

// Any nonzero byte is true, so bools are read from memory as bytes.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

// Stands for a value's position. Specs can only compare and choose positions, so engines may count
// them from a chunk's start, in 32 bits, and shift them afterwards.
struct Position;

template <class M, class T>
using Of = typename M::template Of<T>;

template <class Integer>
struct Scalars {
  template <class T>
  using Of = std::conditional_t<std::is_same_v<T, Position>, Integer, T>;
};
using Narrow = Scalars<int32_t>;
using Wide = Scalars<int64_t>;

// The parameters that expressions can name.
template <class M, class Value>
struct Context {
  Of<M, Value> initial;
  Of<M, int64_t> power;
  Of<M, double> ddof;
  Of<M, double> centre;
};

// Operators of real values that engines have faster ways to fold; see quick.hpp.
enum class Form {
  kOther,
  kIntegerSum,  // one field: the sum of the values
  kLeast,       // one field: the least number
  kGreatest,
  kSeeksLeast,  // the position of the first least number, unless a NaN comes first
  kSeeksGreatest,
};

// What the generator found out about an operator, for engines to choose by.
struct Traits {
  int order;
  bool reads_values;
  bool uses_centre;
  bool uses_count;
  bool has_positions;  // in the accumulator
  bool gives_positions;
  bool has_step;       // `step` is the spec's own, not combine after load
  bool acc_is_result;  // one field, of the result type, that finish returns as it is
  bool adds;           // one field, and combine is a + b
  Form form;
};

}  // namespace jagreduce::detail
