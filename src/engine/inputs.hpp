// Reads a call's inputs as the type that an operator computes on. Host and device.
//
// A reader works like a pointer into all inputs at once: reader[i] returns element i of every
// input, and reader.from(i) returns a reader that is advanced by i elements.
#pragma once

#include "engine/half.hpp"
#include "engine/scalar.hpp"

namespace jagreduce::detail {

// A reader of inputs that are already stored as the operator's type.
template <class Value, int kInputs>
struct InPlace {
  static constexpr int kSize = greater(kInputs, 1);
  const Stored<Value>* data[kSize];

  JAGREDUCE_INLINE static InPlace of(const Args& args) {
    InPlace reader{};
    JAGREDUCE_FOR_K(kInputs, reader.data[k] = static_cast<const Stored<Value>*>(args.inputs[k]));
    return reader;
  }

  template <class Integer>
  JAGREDUCE_INLINE InPlace from(Integer i) const {
    InPlace reader{};
    JAGREDUCE_FOR_K(kInputs, reader.data[k] = data[k] + i);
    return reader;
  }

  template <class Integer>
  JAGREDUCE_INLINE Array<Value, kSize> operator[](Integer i) const {
    Array<Value, kSize> item{};
    JAGREDUCE_FOR_K(kInputs, item.at[k] = static_cast<Value>(data[k][i]));
    return item;
  }
};

template <class Op>
using InputsOf = InPlace<typename Op::Value, Op::kTraits.inputs>;

template <class Op>
JAGREDUCE_INLINE InputsOf<Op> inputs_at(const Args& args, int64_t start) {
  return InputsOf<Op>::of(args).from(start);
}

// Whether a spec may convert From to To. Float to integer is left out, because processors disagree
// about its results.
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
#define JAGREDUCE_ROW(constant, code, name, size, family, type)        \
  case constant:                                                       \
    if constexpr (kConverts<float, To>) visit(StoredHalf<constant>{}); \
    break;
    JAGREDUCE_DETAIL_HALF_DTYPES(JAGREDUCE_ROW)
#undef JAGREDUCE_ROW
    default:
      break;
  }
}

template <class To, class From>
JAGREDUCE_INLINE To read_as(const void* data, int64_t i) {
  const Stored<From> stored = static_cast<const Stored<From>*>(data)[i];
  if constexpr (kIsHalf<From>) {
    return scalar::convert<To>(stored.number());
  } else {
    return scalar::convert<To>(static_cast<From>(stored));
  }
}

template <class To>
JAGREDUCE_OUTLINE To read_converted(const void* data, int dtype, int64_t i) {
  To value{};
  with_source_type<To>(dtype, [&](auto from) { value = read_as<To, decltype(from)>(data, i); });
  return value;
}

template <class Op>
using ItemOf = Array<typename Op::Value, InputsOf<Op>::kSize>;

// Reads one element of every input, whatever its dtype and layout. This is the slow, general path:
// fast loops first copy a block of values into a buffer.
template <class Op>
JAGREDUCE_INLINE ItemOf<Op> read_item(const Args& args, int64_t row, int64_t column = 0) {
  using Value = typename Op::Value;
  ItemOf<Op> item{};
  for (int k = 0; k < Op::kTraits.inputs; ++k) {
    const int64_t element = args.element_of(k, row, column);
    item.at[k] = Op::kTraits.converts && args.converts
                     ? read_converted<Value>(args.inputs[k], args.input_dtypes[k], element)
                     : read_as<Value, Value>(args.inputs[k], element);
  }
  return item;
}

}  // namespace jagreduce::detail
