// The types that generated operators are written with.
//
// An operator is the arithmetic of one reduction on one type, as a struct of static functions. They
// are templates over a "mode" M, which chooses how a number is represented: as a scalar on the CPU
// or GPU, or as a SIMD vector with one list or value in each lane. A reduction of several passes
// has a struct for each pass. The last is the operator, and `Earlier` names the pass before. A pass
// has:
//
//   Value, Inputs<M>    the type that it computes on, and one value of each input
//   Context<M>          the parameters, and the results of earlier passes
//   Acc<M>              the accumulator, with identity, load, combine and step
//   carry               in an earlier pass: adds the pass's results to the context
//   finish, extras      in the last pass: the first output, and the others on request
//
// A scan calls `finish` after every value. For Method::kEach, the last pass's `load` computes the
// result of a value, and its `identity` is the result of a missing value.
#pragma once

#include <type_traits>

#include "engine/base.hpp"

namespace jagreduce::detail {

// A complex number with the layout and alignment of std::complex, but usable on the device.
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

// A tag for the type of a value's position. Specs can only compare and select positions, so engines
// may count them from a chunk's start, in 32 bits, and add the chunk's offset afterwards.
struct Position;

template <class M, class T>
using Of = typename M::template Of<T>;

template <class Integer>
struct Scalars {
  template <class T>
  using Of = std::conditional_t<std::is_same_v<T, Position>, Integer, T>;
};
using Positions32 = Scalars<int32_t>;
using Positions64 = Scalars<int64_t>;

// Unlike std::array, this can be used on the device.
template <class T, int kSize>
struct Array {
  T at[kSize];
};

template <class Op, class M>
using ContextOf = typename Op::template Context<M>;
template <class Op, class M>
using AccOf = typename Op::template Acc<M>;

// Names the cheaper fold, if any, that can replace an operator's own fold of real values. See
// shortcuts.hpp.
enum class Shortcut {
  kNone,
  kIntegerSum,  // one field: the sum of the values
  kLeast,       // one field: the least number
  kGreatest,
  kSeeksLeast,  // the position of the first least number, unless a NaN comes first
  kSeeksGreatest,
};

// Says that a pass's accumulator follows from counting some of a list's values, whatever their
// dtype. The CPU's portable loops then fold a kValues pass without visiting the values. If the pass
// is the whole operator (kIsTallied in cpu/loops/kernel.hpp), cpu/tallies-inl.hpp can replace it.
enum class Tally {
  kNone,
  kValues,      // the accumulator is the number of values
  kNonzero,     // it is the number of nonzero values
  kAnyNonzero,  // it says whether some value is nonzero
  kAllNonzero,  // it says whether no value is zero
};

// What the generator found out about a pass, and about the operator that it belongs to.
struct Traits {
  int order;
  int inputs;  // the number of inputs that are read, which is 0 for a count
  int pass = 0;
  int passes = 1;
  bool is_tuned = false;  // it gets the fastest loops, which take the longest to compile
  bool converts = false;  // some kernel passes it inputs of another type
  bool has_sequential_pass = false;
  bool has_per_list = false;  // some parameter has a number for each list
  bool uses_count = false;
  bool has_positions = false;    // the accumulator holds a position
  bool gives_positions = false;  // the first output is a position
  bool has_step = false;         // `step` is not simply combine after load
  bool filters = false;          // the spec has a `where` condition
  bool acc_is_result = false;    // the accumulator is one field, and that field is the only output
  bool adds = false;             // the accumulator is one integer, and combine is a + b
  bool adds_floats = false;      // the accumulator is one float, and combine is a + b
  Shortcut shortcut = Shortcut::kNone;
  Tally tally = Tally::kNone;
  Method method = Method::kReduce;
  int unused_inputs = 0;  // bit k says that no pass needs input k
};

template <class Pass>
inline constexpr bool kIsLastPass = Pass::kTraits.pass + 1 == Pass::kTraits.passes;

template <class Pass, int kNumber>
JAGREDUCE_INLINE constexpr auto numbered_pass() {
  if constexpr (Pass::kTraits.pass == kNumber) {
    return Pass{};
  } else {
    return numbered_pass<typename Pass::Earlier, kNumber>();
  }
}
template <class Op, int kNumber>
using PassOf = decltype(numbered_pass<Op, kNumber>());

// The bytes that one value of every input takes after conversion. A count reads no input, and is
// given one byte for its mask.
template <class Op>
inline constexpr int kItemSize = greater<int>(Op::kTraits.inputs * sizeof(typename Op::Value), 1);

template <class T>
inline constexpr int kDtypeOfValue = JAGREDUCE_NONE;
#define JAGREDUCE_ROW(constant, code, name, size, family, type) \
  template <>                                                   \
  inline constexpr int kDtypeOfValue<type> = constant;
JAGREDUCE_DETAIL_DTYPES(JAGREDUCE_ROW)
#undef JAGREDUCE_ROW

}  // namespace jagreduce::detail
