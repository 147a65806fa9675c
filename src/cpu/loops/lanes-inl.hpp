// Defines Eight<T>, a SIMD vector of eight numbers of any real type, and implements the functions
// of the spec language on it.
//
// Types of under four bytes are widened to four. An Eight consists of as many hardware vectors,
// called parts, as it needs: one or two on x86, and two or four on NEON. An operation runs lane by
// lane in scalar code if it has no instruction, or would give a different result in a widened lane.
//
// If JAGREDUCE_WIDE_LANES is defined, everything goes in the namespace `wide`, and an Eight has
// that many numbers. The expression interpreter uses this for its long, contiguous arrays.
#if defined(JAGREDUCE_LOOPS_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_LANES_INL
#undef JAGREDUCE_LOOPS_LANES_INL
#else
#define JAGREDUCE_LOOPS_LANES_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "engine/scalar.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
#ifdef JAGREDUCE_WIDE_LANES
namespace wide {
#endif

namespace hn = hwy::HWY_NAMESPACE;
using scalar::highest, scalar::infinity, scalar::lowest, scalar::not_a_number;

#ifdef JAGREDUCE_WIDE_LANES
inline constexpr int kVectorBytes = JAGREDUCE_NEON ? 16 : HWY_MAX_BYTES;
inline constexpr int kWidth = JAGREDUCE_WIDE_LANES;
#else
inline constexpr int kVectorBytes = JAGREDUCE_NEON ? 16 : 32;
inline constexpr int kWidth = 8;
#endif

template <class T>
using Lane = std::conditional_t<(sizeof(T) < 4), int32_t, T>;
template <class T>
inline constexpr int kPerPart = kVectorBytes / sizeof(Lane<T>);
template <class T>
inline constexpr int kParts = kWidth / kPerPart<T>;
template <class T>
using Tag = hn::FixedTag<Lane<T>, kPerPart<T>>;

template <class T>
struct Eight {
  hn::Vec<Tag<T>> part[kParts<T>];
};

// The SIMD mask that a comparison returns. `Bits` is int32_t or int64_t, and gives the lane width.
template <class Bits>
struct Condition {
  hn::Mask<Tag<Bits>> part[kParts<Bits>];
};

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

// The mode (see engine/operator.hpp) in which an operator computes on Eights. Positions get the
// same lane width as the values, so that a comparison of values can select positions without a
// conversion.
template <class Value>
struct Vectors {
  template <class T>
  using Number = std::conditional_t<std::is_same_v<T, Position>, BitsOf<Value>, T>;
  template <class T>
  using Of = Eight<Number<T>>;
};

// Returns an `Out`, which is an Eight or a Condition, whose part k is `expression`.
#define JAGREDUCE_PARTWISE(Out, T, expression)             \
  Out result;                                              \
  JAGREDUCE_FOR_K(kParts<T>, result.part[k] = expression); \
  return result

template <class T>
HWY_INLINE Eight<T> splat(T x) {
  JAGREDUCE_PARTWISE(Eight<T>, T, hn::Set(Tag<T>(), static_cast<Lane<T>>(x)));
}

template <class M, class T, class From>
HWY_INLINE Of<M, T> constant(From x) {
  return splat(static_cast<typename M::template Number<T>>(x));
}

template <class T>
HWY_INLINE Eight<T> ascending_from(int first) {
  JAGREDUCE_PARTWISE(Eight<T>, T, hn::Iota(Tag<T>(), kPerPart<T> * k) + hn::Set(Tag<T>(), first));
}

// Loads one value for each lane of `d`, and widens types of under four bytes.
template <class T, class D>
HWY_INLINE hn::Vec<D> load_lanes(D d, const Stored<T>* values) {
  if constexpr (sizeof(T) >= 4) {
    return hn::LoadU(d, values);
  } else {
    auto wide = hn::PromoteTo(d, hn::LoadU(hn::Rebind<Stored<T>, D>(), values));
#if HWY_TARGET == HWY_AVX3 && HWY_COMPILER_GCC_ACTUAL
    // GCC 12 crashes when it merges this widening with a later mask.
    asm("" : "+v"(wide.raw));
#endif
    return std::is_same_v<T, bool> ? hn::Min(wide, hn::Set(d, 1)) : wide;
  }
}

template <class T>
HWY_INLINE Eight<T> load_eight(const Stored<T>* values) {
  JAGREDUCE_PARTWISE(Eight<T>, T, load_lanes<T>(Tag<T>(), values + kPerPart<T> * k));
}

template <class T>
HWY_INLINE void store_eight(Eight<T> a, T* out) {
  const hn::Rebind<Stored<T>, Tag<T>> stored;
  auto* to = reinterpret_cast<Stored<T>*>(out);
  if constexpr (sizeof(T) >= 4) {
    JAGREDUCE_FOR_K(kParts<T>, hn::StoreU(a.part[k], stored, to + kPerPart<T> * k));
  } else {
    JAGREDUCE_FOR_K(kParts<T>,
                    hn::StoreU(hn::DemoteTo(stored, a.part[k]), stored, to + kPerPart<T> * k));
  }
}

// Reinterprets the bits as another type with the same lane width.
template <class To, class From>
HWY_INLINE Eight<To> reinterpreted(Eight<From> a) {
  static_assert(kParts<To> == kParts<From>);
  JAGREDUCE_PARTWISE(Eight<To>, To, hn::BitCast(Tag<To>(), a.part[k]));
}

template <class T>
HWY_INLINE Array<T, kWidth> unpacked(Eight<T> a) {
  Array<T, kWidth> lanes;
  store_eight(a, lanes.at);
  return lanes;
}

// Applies a scalar function to each lane.
template <class To, class Function, class... From>
HWY_INLINE Eight<To> per_lane(Function function, Eight<From>... x) {
  Stored<To> results[kWidth];
  [&](const auto&... lanes) {
#pragma GCC unroll 1
    for (int k = 0; k < kWidth; ++k) results[k] = function(lanes.at[k]...);
  }(unpacked(x)...);
  return load_eight<To>(results);
}

#define JAGREDUCE_ARITHMETIC(name, Operation, in_wider_lanes)                \
  template <class T>                                                         \
  HWY_INLINE Eight<T> name(Eight<T> a, Eight<T> b) {                         \
    if constexpr (sizeof(T) < 4 && !(in_wider_lanes)) {                      \
      return per_lane<T>([](T x, T y) { return scalar::name(x, y); }, a, b); \
    } else {                                                                 \
      JAGREDUCE_PARTWISE(Eight<T>, T, hn::Operation(a.part[k], b.part[k]));  \
    }                                                                        \
  }
JAGREDUCE_ARITHMETIC(add, Add, false)
JAGREDUCE_ARITHMETIC(subtract, Sub, false)
JAGREDUCE_ARITHMETIC(multiply, Mul, false)
JAGREDUCE_ARITHMETIC(divide, Div, false)
JAGREDUCE_ARITHMETIC(copy_sign, CopySign, false)
JAGREDUCE_ARITHMETIC(bits_and, And, true)
JAGREDUCE_ARITHMETIC(bits_or, Or, true)
JAGREDUCE_ARITHMETIC(bits_xor, Xor, true)
JAGREDUCE_ARITHMETIC(merged_bits, Or, true)
#undef JAGREDUCE_ARITHMETIC

template <class T>
HWY_INLINE Eight<T> bits_not(Eight<T> a) {
  return bits_xor(a, splat(static_cast<T>(-1)));
}

template <class T>
HWY_INLINE Eight<T> negate(Eight<T> a) {
  if constexpr (std::is_floating_point_v<T>) {
    return bits_xor(a, splat(T{-0.0}));
  } else {
    return subtract(splat(T{}), a);
  }
}

template <int kBy, class T>
HWY_INLINE Eight<T> shifted_bits(Eight<T> a) {
  const hn::RebindToUnsigned<Tag<T>> d;
  JAGREDUCE_PARTWISE(
      Eight<T>, T,
      hn::BitCast(Tag<T>(), hn::ShiftRight<greater(-kBy, 0)>(
                                hn::ShiftLeft<greater(kBy, 0)>(hn::BitCast(d, a.part[k])))));
}

template <class T>
HWY_INLINE Eight<BitsOf<T>> integer_bits(Eight<T> a) {
  return reinterpreted<BitsOf<T>>(a);
}

template <class T>
HWY_INLINE Eight<T> rounded(Eight<T> a) {
  JAGREDUCE_PARTWISE(Eight<T>, T, hn::Round(a.part[k]));
}

template <class T>
HWY_INLINE Eight<T> rounded_down(Eight<T> a) {
  JAGREDUCE_PARTWISE(Eight<T>, T, hn::Floor(a.part[k]));
}

// Returns a * b + c. AVX2, AVX-512 and NEON all fuse this, so it is rounded only once.
template <class T>
HWY_INLINE Eight<T> multiply_add(Eight<T> a, Eight<T> b, Eight<T> c) {
  JAGREDUCE_PARTWISE(Eight<T>, T, hn::MulAdd(a.part[k], b.part[k], c.part[k]));
}

template <class T>
HWY_INLINE Eight<T> library_power(Eight<T> base, Eight<T> exponent) {
  return per_lane<T>(scalar::library_power<T>, base, exponent);
}

template <class T>
HWY_INLINE Eight<T> integer_power(Eight<T> base, Eight<int64_t> exponent) {
  return per_lane<T>(scalar::integer_power<T>, base, exponent);
}

template <class T>
HWY_INLINE Eight<T> square_root(Eight<T> a) {
  JAGREDUCE_PARTWISE(Eight<T>, T, hn::Sqrt(a.part[k]));
}

template <class T>
HWY_INLINE Condition<BitsOf<T>> less(Eight<T> a, Eight<T> b) {
  JAGREDUCE_PARTWISE(Condition<BitsOf<T>>, T,
                     hn::RebindMask(Tag<BitsOf<T>>(), hn::Lt(a.part[k], b.part[k])));
}

template <class T>
HWY_INLINE Condition<BitsOf<T>> equal(Eight<T> a, Eight<T> b) {
  JAGREDUCE_PARTWISE(Condition<BitsOf<T>>, T,
                     hn::RebindMask(Tag<BitsOf<T>>(), hn::Eq(a.part[k], b.part[k])));
}

template <class Bits>
HWY_INLINE Condition<Bits> invert(Condition<Bits> a) {
  JAGREDUCE_PARTWISE(Condition<Bits>, Bits, hn::Not(a.part[k]));
}

template <class T>
HWY_INLINE Condition<BitsOf<T>> less_equal(Eight<T> a, Eight<T> b) {
  if constexpr (std::is_integral_v<T>) {
    return invert(less(b, a));
  } else {
    JAGREDUCE_PARTWISE(Condition<BitsOf<T>>, T,
                       hn::RebindMask(Tag<BitsOf<T>>(), hn::Le(a.part[k], b.part[k])));
  }
}

template <class T>
HWY_INLINE Condition<BitsOf<T>> is_nan(Eight<T> a) {
  JAGREDUCE_PARTWISE(Condition<BitsOf<T>>, T,
                     hn::RebindMask(Tag<BitsOf<T>>(), hn::IsNaN(a.part[k])));
}

// Widens four-byte lanes to eight.
template <class To, class From>
HWY_INLINE Eight<To> promoted(Eight<From> a) {
  const hn::Half<Tag<From>> half;
  JAGREDUCE_PARTWISE(Eight<To>, To,
                     hn::PromoteTo(Tag<To>(), k % 2 == 0 ? hn::LowerHalf(half, a.part[k / 2])
                                                         : hn::UpperHalf(half, a.part[k / 2])));
}

// Keeps the low four bytes of each eight-byte lane.
template <class T>
HWY_INLINE Eight<int32_t> low_halves(Eight<T> a) {
  const Tag<int32_t> d;
  JAGREDUCE_PARTWISE(
      Eight<int32_t>, int32_t,
      hn::ConcatEven(d, hn::BitCast(d, a.part[2 * k + 1]), hn::BitCast(d, a.part[2 * k])));
}

// Returns -1 in the lanes where the condition holds, and 0 in the others.
template <class Bits>
HWY_INLINE Eight<Bits> all_ones_where(Condition<Bits> a) {
  JAGREDUCE_PARTWISE(Eight<Bits>, Bits, hn::VecFromMask(Tag<Bits>(), a.part[k]));
}

template <class To, class From>
HWY_INLINE Condition<To> resized(Condition<From> a) {
  if constexpr (std::is_same_v<To, From>) {
    return a;
  } else if constexpr (sizeof(To) == 8) {
    const auto wide = promoted<To>(all_ones_where(a));
    JAGREDUCE_PARTWISE(Condition<To>, To, hn::MaskFromVec(wide.part[k]));
  } else {
    const auto narrow = low_halves(all_ones_where(a));
    JAGREDUCE_PARTWISE(Condition<To>, To, hn::MaskFromVec(narrow.part[k]));
  }
}

template <class Bits, class Other>
HWY_INLINE Condition<Bits> both(Condition<Bits> a, Condition<Other> b) {
  const auto fitted = resized<Bits>(b);
  JAGREDUCE_PARTWISE(Condition<Bits>, Bits, hn::And(a.part[k], fitted.part[k]));
}

template <class Bits, class Other>
HWY_INLINE Condition<Bits> either(Condition<Bits> a, Condition<Other> b) {
  const auto fitted = resized<Bits>(b);
  JAGREDUCE_PARTWISE(Condition<Bits>, Bits, hn::Or(a.part[k], fitted.part[k]));
}

template <class Bits, class T>
HWY_INLINE Eight<T> select(Condition<Bits> condition, Eight<T> yes, Eight<T> no) {
  const auto fitted = resized<BitsOf<T>>(condition);
  JAGREDUCE_PARTWISE(
      Eight<T>, T,
      hn::IfThenElse(hn::RebindMask(Tag<T>(), fitted.part[k]), yes.part[k], no.part[k]));
}

// Returns `challenger` in the lanes where it is strictly less (kLeast) or greater than `holder`,
// and `holder` in the others. Highway's Min and Max depend on the target for NaN and for two zeros:
// x86 returns the second operand, which fits this rule, but Arm does not.
template <bool kLeast, class Vector>
HWY_INLINE Vector better_of(Vector holder, Vector challenger) {
  if constexpr (HWY_ARCH_X86 || std::is_integral_v<hn::TFromV<Vector>>) {
    return kLeast ? hn::Min(challenger, holder) : hn::Max(challenger, holder);
  } else {
    return hn::IfThenElse(kLeast ? hn::Lt(challenger, holder) : hn::Lt(holder, challenger),
                          challenger, holder);
  }
}

template <class T>
HWY_INLINE Eight<T> minimum(Eight<T> a, Eight<T> b) {
  JAGREDUCE_PARTWISE(Eight<T>, T, better_of<true>(a.part[k], b.part[k]));
}

template <class T>
HWY_INLINE Eight<T> maximum(Eight<T> a, Eight<T> b) {
  JAGREDUCE_PARTWISE(Eight<T>, T, better_of<false>(a.part[k], b.part[k]));
}

template <class T>
HWY_INLINE Eight<T> absolute(Eight<T> a) {
  if constexpr (std::is_floating_point_v<T>) {
    JAGREDUCE_PARTWISE(Eight<T>, T, hn::Abs(a.part[k]));
  } else {
    return select(less(a, splat(T{})), negate(a), a);
  }
}

template <class T>
HWY_INLINE Condition<BitsOf<T>> is_inf(Eight<T> a) {
  return equal(absolute(a), splat(highest<T>()));
}

template <class To, class From>
HWY_INLINE Eight<To> convert(Eight<From> x) {
  constexpr bool kToInteger = std::is_integral_v<To>;
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_same_v<To, bool>) {
    return select(equal(x, splat(From{0})), splat(false), splat(true));
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, double>) {
    const hn::Half<Tag<float>> half;
    JAGREDUCE_PARTWISE(Eight<To>, To,
                       hn::Combine(Tag<To>(), hn::DemoteTo(half, x.part[2 * k + 1]),
                                   hn::DemoteTo(half, x.part[2 * k])));
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<Lane<From>, int32_t>) {
    JAGREDUCE_PARTWISE(Eight<To>, To, hn::ConvertTo(Tag<To>(), x.part[k]));
  } else if constexpr (sizeof(To) < 4 || (sizeof(To) == 4 && (!kToInteger || sizeof(From) == 8))) {
    return per_lane<To>([](From lane) { return static_cast<To>(lane); }, x);
  } else if constexpr (kToInteger && kParts<To> == kParts<From>) {
    return reinterpreted<To>(x);
  } else if constexpr (std::is_same_v<From, uint32_t>) {
    return convert<To>(promoted<uint64_t>(x));
  } else if constexpr (kToInteger) {
    return convert<To>(promoted<int64_t>(x));
  } else if constexpr (sizeof(From) < 8) {
    return promoted<To>(x);
  } else {
    JAGREDUCE_PARTWISE(Eight<To>, To, hn::ConvertTo(Tag<To>(), x.part[k]));
  }
}

template <class To, class Bits>
HWY_INLINE Eight<To> convert(Condition<Bits> x) {
  return select(x, splat(To{1}), splat(To{0}));
}

template <class M, class T, class From>
HWY_INLINE Of<M, T> cast(From x) {
  return convert<T>(x);
}

template <class Bits>
HWY_INLINE bool any_lane(Condition<Bits> condition) {
  const auto narrow = resized<int32_t>(condition);
  auto any = narrow.part[0];
  JAGREDUCE_FOR_K(kParts<int32_t> - 1, any = hn::Or(any, narrow.part[k + 1]));
  return !hn::AllFalse(Tag<int32_t>(), any);
}

template <class T>
using Num = Eight<T>;
#include "engine/math.inc"

#undef JAGREDUCE_PARTWISE

#ifdef JAGREDUCE_WIDE_LANES
}  // namespace wide
#endif
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
