// Eight numbers of any real type, and the functions of the spec language on them.
// Included once for each Highway target, so there is no include guard.
//
// Types of up to four bytes are widened to fill one 256-bit vector; eight-byte types take two. The
// generator sends here only operators whose results that widening cannot change.

#include <hwy/highway.h>

#include <jagreduce/detail/scalar.hpp>

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using scalar::highest, scalar::infinity, scalar::lowest, scalar::not_a_number;

inline constexpr int kWidth = 8;

template <class T>
using Lane = std::conditional_t<(sizeof(T) < 4), int32_t, T>;
template <class T>
using Tag = hn::FixedTag<Lane<T>, 32 / sizeof(Lane<T>)>;
template <class T>
inline constexpr int kParts = sizeof(T) == 8 ? 2 : 1;

template <class T>
struct Eight {
  hn::Vec<Tag<T>> part[kParts<T>];
};

// The outcome of a comparison, in the layout of int32_t or int64_t.
template <class Bits>
struct Condition {
  hn::Mask<Tag<Bits>> part[kParts<Bits>];
};

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

// Positions are as wide as the values, so that choosing between them converts no condition.
template <class Value>
struct Vectors {
  template <class T>
  using Number = std::conditional_t<std::is_same_v<T, Position>, BitsOf<Value>, T>;
  template <class T>
  using Of = Eight<Number<T>>;
};

// Builds Out, an Eight or a Condition, part by part.
#define JAGREDUCE_PARTWISE(Out, T, expression) \
  Out result;                                  \
  for (int k = 0; k < kParts<T>; ++k) {        \
    result.part[k] = expression;               \
  }                                            \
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
  JAGREDUCE_PARTWISE(Eight<T>, T, hn::Iota(Tag<T>(), 4 * k) + hn::Set(Tag<T>(), first));
}

#define JAGREDUCE_ARITHMETIC(name, Operation)                             \
  template <class T>                                                      \
  HWY_INLINE Eight<T> name(Eight<T> a, Eight<T> b) {                      \
    JAGREDUCE_PARTWISE(Eight<T>, T, hn::Operation(a.part[k], b.part[k])); \
  }
JAGREDUCE_ARITHMETIC(add, Add)
JAGREDUCE_ARITHMETIC(subtract, Sub)
JAGREDUCE_ARITHMETIC(multiply, Mul)
JAGREDUCE_ARITHMETIC(divide, Div)
JAGREDUCE_ARITHMETIC(bits_and, And)
JAGREDUCE_ARITHMETIC(bits_or, Or)
JAGREDUCE_ARITHMETIC(bits_xor, Xor)
#undef JAGREDUCE_ARITHMETIC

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

// Widens each half of a vector of four-byte lanes.
template <class To, class Vector>
HWY_INLINE Eight<To> promoted(Vector v) {
  const hn::Half<hn::DFromV<Vector>> half;
  return {{hn::PromoteTo(Tag<To>(), hn::LowerHalf(half, v)),
           hn::PromoteTo(Tag<To>(), hn::UpperHalf(half, v))}};
}

// Keeps the low four bytes of each eight-byte lane.
template <class T>
HWY_INLINE hn::Vec<Tag<int32_t>> low_halves(Eight<T> a) {
  const Tag<int32_t> d;
  return hn::ConcatEven(d, hn::BitCast(d, a.part[1]), hn::BitCast(d, a.part[0]));
}

template <class To, class From>
HWY_INLINE Condition<To> resized(Condition<From> a) {
  if constexpr (std::is_same_v<To, From>) {
    return a;
  } else if constexpr (sizeof(To) == 8) {
    const auto wide = promoted<To>(hn::VecFromMask(Tag<From>(), a.part[0]));
    return {{hn::MaskFromVec(wide.part[0]), hn::MaskFromVec(wide.part[1])}};
  } else {
    const Tag<From> d;
    return {{hn::MaskFromVec(
        low_halves(Eight<From>{{hn::VecFromMask(d, a.part[0]), hn::VecFromMask(d, a.part[1])}}))}};
  }
}

template <class Bits, class Other>
HWY_INLINE Condition<Bits> both(Condition<Bits> a, Condition<Other> b) {
  JAGREDUCE_PARTWISE(Condition<Bits>, Bits, hn::And(a.part[k], resized<Bits>(b).part[k]));
}

template <class Bits, class Other>
HWY_INLINE Condition<Bits> either(Condition<Bits> a, Condition<Other> b) {
  JAGREDUCE_PARTWISE(Condition<Bits>, Bits, hn::Or(a.part[k], resized<Bits>(b).part[k]));
}

template <class Bits, class T>
HWY_INLINE Eight<T> select(Condition<Bits> condition, Eight<T> yes, Eight<T> no) {
  const auto fitted = resized<BitsOf<T>>(condition);
  JAGREDUCE_PARTWISE(
      Eight<T>, T,
      hn::IfThenElse(hn::RebindMask(Tag<T>(), fitted.part[k]), yes.part[k], no.part[k]));
}

// Highway leaves Min and Max of NaN to the target. These targets are all x86, whose instructions
// return the second operand unless the first beats it: the scalar rule, with operands swapped.
template <class T>
HWY_INLINE Eight<T> minimum(Eight<T> a, Eight<T> b) {
  static_assert(HWY_ARCH_X86);
  JAGREDUCE_PARTWISE(Eight<T>, T, hn::Min(b.part[k], a.part[k]));
}

template <class T>
HWY_INLINE Eight<T> maximum(Eight<T> a, Eight<T> b) {
  static_assert(HWY_ARCH_X86);
  JAGREDUCE_PARTWISE(Eight<T>, T, hn::Max(b.part[k], a.part[k]));
}

template <class To, class From>
HWY_INLINE Eight<To> convert(Eight<From> x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_same_v<To, bool>) {
    return select(equal(x, splat(From{0})), splat(false), splat(true));
  } else if constexpr (std::is_integral_v<To> && kParts<To> == kParts<From>) {
    JAGREDUCE_PARTWISE(Eight<To>, To, hn::BitCast(Tag<To>(), x.part[k]));
  } else if constexpr (std::is_same_v<From, uint32_t>) {
    return convert<To>(promoted<uint64_t>(x.part[0]));
  } else if constexpr (std::is_integral_v<To>) {
    return convert<To>(promoted<int64_t>(x.part[0]));
  } else if constexpr (kParts<From> == 1) {
    return promoted<To>(x.part[0]);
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

// ---- memory ----

// As many values as `d` has lanes, widened to them.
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
  JAGREDUCE_PARTWISE(Eight<T>, T, load_lanes<T>(Tag<T>(), values + 4 * k));
}

template <class T>
HWY_INLINE void store_eight(Eight<T> a, T* out) {
  if constexpr (sizeof(T) >= 4) {
    for (int k = 0; k < kParts<T>; ++k) hn::StoreU(a.part[k], Tag<T>(), out + 4 * k);
  } else {
    const hn::Rebind<Stored<T>, Tag<T>> narrow;
    hn::StoreU(hn::DemoteTo(narrow, a.part[0]), narrow, reinterpret_cast<Stored<T>*>(out));
  }
}

// Reads four values from each of eight places: columns[j] has value j of every place.
template <class T>
HWY_INLINE void load_columns(const Stored<T>* values, const int32_t* places, Eight<T>* columns) {
  const Tag<T> d;
  const hn::Half<Tag<T>> half;
  const auto pair = [&](int low, int high, int skip) HWY_ATTR {
    return hn::Combine(d, load_lanes<T>(half, values + places[high] + skip),
                       load_lanes<T>(half, values + places[low] + skip));
  };
  if constexpr (kParts<T> == 1) {
    const hn::Repartition<std::conditional_t<std::is_same_v<T, float>, double, int64_t>, Tag<T>> w;
    const auto r0 = pair(0, 4, 0);
    const auto r1 = pair(1, 5, 0);
    const auto r2 = pair(2, 6, 0);
    const auto r3 = pair(3, 7, 0);
    const auto low01 = hn::BitCast(w, hn::InterleaveLower(d, r0, r1));
    const auto low23 = hn::BitCast(w, hn::InterleaveLower(d, r2, r3));
    const auto high01 = hn::BitCast(w, hn::InterleaveUpper(d, r0, r1));
    const auto high23 = hn::BitCast(w, hn::InterleaveUpper(d, r2, r3));
    columns[0].part[0] = hn::BitCast(d, hn::InterleaveLower(w, low01, low23));
    columns[1].part[0] = hn::BitCast(d, hn::InterleaveUpper(w, low01, low23));
    columns[2].part[0] = hn::BitCast(d, hn::InterleaveLower(w, high01, high23));
    columns[3].part[0] = hn::BitCast(d, hn::InterleaveUpper(w, high01, high23));
  } else {
    for (int k = 0; k < 2; ++k) {
      for (int j = 0; j < 4; j += 2) {
        const auto even = pair(4 * k, 4 * k + 2, j);
        const auto odd = pair(4 * k + 1, 4 * k + 3, j);
        columns[j].part[k] = hn::InterleaveLower(d, even, odd);
        columns[j + 1].part[k] = hn::InterleaveUpper(d, even, odd);
      }
    }
  }
}

// ---- across lanes ----

// Lane j becomes lane j + kBy, for j below kBy; the others hold nothing useful.
template <int kBy, class T>
HWY_INLINE Eight<T> shifted_down(Eight<T> a) {
  const Tag<T> d;
  constexpr int kBytes = kBy * sizeof(Lane<T>);
  if constexpr (kBytes == 32) {
    a.part[0] = a.part[1];
  } else if constexpr (kBytes == 16) {
    a.part[0] = hn::ConcatUpperUpper(d, a.part[0], a.part[0]);
  } else {
    const Tag<uint64_t> words;
    a.part[0] = hn::BitCast(d, hn::ShiftRightBytes<kBytes>(words, hn::BitCast(words, a.part[0])));
  }
  return a;
}

// Lane j is values[places[j]], for places below kWidth. Reads kWidth values.
template <class T>
HWY_INLINE Eight<T> pick(const Stored<T>* values, Eight<int32_t> places) {
  const Tag<int32_t> d;
  const Eight<T> window = load_eight<T>(values);
  const auto indices = hn::IndicesFromVec(d, hn::And(places.part[0], hn::Set(d, kWidth - 1)));
  if constexpr (kParts<T> == 1) {
    return {{hn::BitCast(Tag<T>(), hn::TableLookupLanes(hn::BitCast(d, window.part[0]), indices))}};
  } else {
    // Pick the low and the high four bytes apart, and join them again.
    const auto first = hn::BitCast(d, window.part[0]);
    const auto second = hn::BitCast(d, window.part[1]);
    const auto low = hn::TableLookupLanes(hn::ConcatEven(d, second, first), indices);
    const auto high = hn::TableLookupLanes(hn::ConcatOdd(d, second, first), indices);
    const auto outer = hn::InterleaveLower(d, low, high);
    const auto inner = hn::InterleaveUpper(d, low, high);
    return {{hn::BitCast(Tag<T>(), hn::ConcatLowerLower(d, inner, outer)),
             hn::BitCast(Tag<T>(), hn::ConcatUpperUpper(d, inner, outer))}};
  }
}

// Bit j is lane j.
HWY_INLINE unsigned bits_of(Condition<int32_t> condition) {
  uint8_t bits[8] = {};
  hn::StoreMaskBits(Tag<int32_t>(), condition.part[0], bits);
  return bits[0];
}

template <class T>
HWY_INLINE T first_lane(Eight<T> a) {
  return static_cast<T>(hn::GetLane(a.part[0]));
}

#undef JAGREDUCE_PARTWISE

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
