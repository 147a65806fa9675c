// Reads the parameters and stores the outputs of eight results at once. These are the vector forms
// of ParameterSource and OutputSink in engine/results.hpp.
#if defined(JAGREDUCE_LOOPS_SINKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_SINKS_INL
#undef JAGREDUCE_LOOPS_SINKS_INL
#else
#define JAGREDUCE_LOOPS_SINKS_INL
#endif

#include <hwy/highway.h>

#include <cstring>
#include <type_traits>

#include "cpu/loops/lanes-inl.hpp"
#include "engine/results.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

struct EightParameters {
  ParameterSource first;
  int count = kWidth;  // Per-list parameters are read for this many lanes, and are 0 in the rest.

  template <class T>
  [[nodiscard]] HWY_INLINE Eight<T> number(int k) const {
    return splat(first.number<T>(k));
  }
  template <class T>
  [[nodiscard]] HWY_INLINE Eight<T> per_list(int k) const {
    const auto* numbers =
        static_cast<const Stored<T>*>(first.args.parameters[k].per_list) + first.list;
    if (count == kWidth) return load_eight<T>(numbers);
    Stored<T> padded[kWidth] = {};
    std::memcpy(padded, numbers, count * sizeof(T));
    return load_eight<T>(padded);
  }
  [[nodiscard]] HWY_INLINE Eight<bool> given(int k) const { return splat(first.given(k)); }
};

// Stores floats as float16 or bfloat16, rounded to nearest. The rounding to bfloat16 is written
// out, because Highway's conversion truncates.
HWY_INLINE void store_halves(Eight<float> numbers, int dtype, uint16_t* halves) {
  if (dtype == JAGREDUCE_FLOAT16) {
    const hn::Rebind<hwy::float16_t, Tag<float>> narrow;
    auto* to = reinterpret_cast<hwy::float16_t*>(halves);
    JAGREDUCE_FOR_K(kParts<float>, hn::StoreU(hn::DemoteTo(narrow, numbers.part[k]), narrow,
                                              to + kPerPart<float> * k));
    return;
  }
  const auto bits = reinterpreted<int32_t>(numbers);
  const auto below_half = add(bits_and(shifted_bits<-16>(bits), splat(1)), splat(0x7FFF));
  const auto rounded =
      select(is_nan(numbers), splat(0x7FC0), shifted_bits<-16>(add(bits, below_half)));
  store_eight(reinterpreted<uint16_t>(rounded), halves);
}

struct EightOutputs {
  const Args& args;
  int64_t first_list;
  int64_t base;
  Eight<int32_t> starts;

  [[nodiscard]] HWY_INLINE bool wants(int k) const { return args.outputs[k] != nullptr; }
  template <class T>
  HWY_INLINE void put(int k, Eight<T> values) const {
    if constexpr (std::is_same_v<T, float>) {
      if (!args.has_plain_output && (args.rounded_outputs >> k & 1) != 0) [[unlikely]] {
        return store_halves(values, args.half_dtype,
                            static_cast<uint16_t*>(args.outputs[k]) + first_list);
      }
    }
    store_eight(values, static_cast<T*>(args.outputs[k]) + first_list);
  }
  template <class T>
  HWY_INLINE void put_position(int k, Eight<T> local) const {
    auto positions = convert<int64_t>(local);
    if (args.global_positions) {
      positions = select(less(positions, splat(int64_t{0})), positions,
                         add(positions, add(convert<int64_t>(starts), splat(base))));
    }
    put(k, positions);
  }
};

// Finishes eight accumulators and writes their outputs. This is the vector form of store_result.
template <class Op, class VectorOp, class Acc, class Context>
HWY_INLINE void put_eight(const EightOutputs& sink, const Acc& acc, Eight<int64_t> counts,
                          const Context& c) {
  if constexpr (Op::kTraits.gives_positions) {
    sink.put_position(0, VectorOp::finish(acc, counts, c));
  } else {
    sink.put(0, VectorOp::finish(acc, counts, c));
  }
  if (!sink.args.has_plain_output) VectorOp::extras(acc, counts, c, sink);
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
