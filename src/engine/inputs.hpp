// Reads a call's inputs as the type that an operator computes on. Host and device.
//
// A reader stands at some value. reader[i] is the i-th value from there of every input, and
// reader.from(i) is a reader that stands there.
#pragma once

#include "engine/scalar.hpp"

namespace jagreduce::detail {

// Inputs that are stored as the operator's type.
template <class Value, int kInputs>
struct InPlace {
  static constexpr int kSize = greater(kInputs, 1);
  const Stored<Value>* data[kSize];

  JAGREDUCE_INLINE static InPlace of(const Args& args) {
    InPlace reader{};
    for (int k = 0; k < kInputs; ++k) {
      reader.data[k] = static_cast<const Stored<Value>*>(args.inputs[k]);
    }
    return reader;
  }

  template <class Integer>
  JAGREDUCE_INLINE InPlace from(Integer i) const {
    InPlace reader{};
    for (int k = 0; k < kInputs; ++k) reader.data[k] = data[k] + i;
    return reader;
  }

  template <class Integer>
  JAGREDUCE_INLINE Array<Value, kSize> operator[](Integer i) const {
    Array<Value, kSize> item{};
    for (int k = 0; k < kInputs; ++k) item.at[k] = static_cast<Value>(data[k][i]);
    return item;
  }
};

template <class Op>
using InputsOf = InPlace<typename Op::Value, Op::kTraits.inputs>;

template <class Op>
JAGREDUCE_INLINE InputsOf<Op> inputs_at(const Args& args, int64_t start) {
  return InputsOf<Op>::of(args).from(start);
}

// The conversions that specs can state. Processors disagree about those from float to integer.
template <class From, class To>
inline constexpr bool kConverts = std::is_same_v<To, bool> || kIsComplex<To> ||
                                  (!kIsComplex<From> &&
                                   (std::is_integral_v<From> || std::is_floating_point_v<To>));

// Calls visit(From{}), where From is the type of `dtype`, which must convert to To.
template <class To, class Visit>
JAGREDUCE_INLINE void with_source_type(int dtype, Visit visit) {
  switch (dtype) {
#define JAGREDUCE_ROW(constant, code, name, size, family, type) \
  case constant:                                                \
    if constexpr (kConverts<type, To>) visit(type{});           \
    break;
    JAGREDUCE_DETAIL_DTYPES(JAGREDUCE_ROW)
#undef JAGREDUCE_ROW
    default:
      break;
  }
}

template <class To, class From>
JAGREDUCE_INLINE To read_as(const void* data, int64_t i) {
  return scalar::convert<To>(static_cast<From>(static_cast<const Stored<From>*>(data)[i]));
}

template <class To>
JAGREDUCE_OUTLINE To read_converted(const void* data, int dtype, int64_t i) {
  To value{};
  with_source_type<To>(dtype, [&](auto from) { value = read_as<To, decltype(from)>(data, i); });
  return value;
}

// Inputs of any dtype, one value at a time. Loops that matter for speed convert a block first.
template <class Value, int kInputs>
struct Converted {
  static constexpr int kSize = greater(kInputs, 1);
  const void* data[kSize];
  uint8_t dtypes[kSize];
  int64_t start;

  JAGREDUCE_INLINE static Converted of(const Args& args) {
    Converted reader{};
    for (int k = 0; k < kInputs; ++k) {
      reader.data[k] = args.inputs[k];
      reader.dtypes[k] = args.input_dtypes[k];
    }
    return reader;
  }

  JAGREDUCE_INLINE Converted from(int64_t i) const {
    Converted reader = *this;
    reader.start += i;
    return reader;
  }

  JAGREDUCE_INLINE Array<Value, kSize> operator[](int64_t i) const {
    Array<Value, kSize> item{};
    for (int k = 0; k < kInputs; ++k) {
      item.at[k] = read_converted<Value>(data[k], dtypes[k], start + i);
    }
    return item;
  }
};

// The reader that serves every call of an operator.
template <class Op>
using AnyInputsOf =
    std::conditional_t<Op::kTraits.converts, Converted<typename Op::Value, Op::kTraits.inputs>,
                       InputsOf<Op>>;

}  // namespace jagreduce::detail
