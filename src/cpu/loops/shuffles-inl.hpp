// Moves numbers between the lanes of vectors.
#if defined(JAGREDUCE_LOOPS_SHUFFLES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_SHUFFLES_INL
#undef JAGREDUCE_LOOPS_SHUFFLES_INL
#else
#define JAGREDUCE_LOOPS_SHUFFLES_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/mask_bits-inl.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Loads one hardware vector as separate 16-byte blocks, for transposing. The first block comes from
// values + kScale * place[0] + skip. On x86, the second block comes likewise from place[kPerPart<T>
// / 2].
template <class T, int64_t kScale>
HWY_INLINE hn::Vec<Tag<T>> load_blocks(const Stored<T>* values, const int32_t* place, int skip) {
  if constexpr (kVectorBytes == 16) {
    return load_lanes<T>(Tag<T>(), values + kScale * place[0] + skip);
  } else {
    const hn::Half<Tag<T>> half;
    return hn::Combine(Tag<T>(),
                       load_lanes<T>(half, values + kScale * place[kPerPart<T> / 2] + skip),
                       load_lanes<T>(half, values + kScale * place[0] + skip));
  }
}

// Loads four consecutive values from each of eight places and transposes them, so that columns[j]
// has value j of every place. load(lane, skip) must return load_blocks for the places from `lane`
// on.
template <class T, class Load>
HWY_INLINE void transpose_columns(Load load, Eight<T>* columns) {
  const Tag<T> d;
  JAGREDUCE_FOR_K(kParts<T>, {
    const int lane = k * kPerPart<T>;
    if constexpr (sizeof(T) < 8) {
      const hn::Repartition<std::conditional_t<std::is_same_v<T, float>, double, int64_t>, Tag<T>>
          w;
      const auto r0 = load(lane, 0);
      const auto r1 = load(lane + 1, 0);
      const auto r2 = load(lane + 2, 0);
      const auto r3 = load(lane + 3, 0);
      const auto low01 = hn::BitCast(w, hn::InterleaveLower(d, r0, r1));
      const auto low23 = hn::BitCast(w, hn::InterleaveLower(d, r2, r3));
      const auto high01 = hn::BitCast(w, hn::InterleaveUpper(d, r0, r1));
      const auto high23 = hn::BitCast(w, hn::InterleaveUpper(d, r2, r3));
      columns[0].part[k] = hn::BitCast(d, hn::InterleaveLower(w, low01, low23));
      columns[1].part[k] = hn::BitCast(d, hn::InterleaveUpper(w, low01, low23));
      columns[2].part[k] = hn::BitCast(d, hn::InterleaveLower(w, high01, high23));
      columns[3].part[k] = hn::BitCast(d, hn::InterleaveUpper(w, high01, high23));
    } else {
      const auto even01 = load(lane, 0);
      const auto odd01 = load(lane + 1, 0);
      columns[0].part[k] = hn::InterleaveLower(d, even01, odd01);
      columns[1].part[k] = hn::InterleaveUpper(d, even01, odd01);
      const auto even23 = load(lane, 2);
      const auto odd23 = load(lane + 1, 2);
      columns[2].part[k] = hn::InterleaveLower(d, even23, odd23);
      columns[3].part[k] = hn::InterleaveUpper(d, even23, odd23);
    }
  });
}

template <class T>
HWY_INLINE void load_columns(const Stored<T>* values, const int32_t* places, Eight<T>* columns) {
  transpose_columns<T>(
      [=](int lane, int skip) HWY_ATTR
      __attribute__((always_inline)) { return load_blocks<T, 1>(values, places + lane, skip); },
      columns);
}

// Moves lane j + kBy to lane j, for each j below kBy. The other lanes are undefined.
template <int kBy, class T>
HWY_INLINE Eight<T> shifted_down(Eight<T> a) {
  const Tag<T> d;
  constexpr int kBytes = kBy * sizeof(Lane<T>);
  if constexpr (constexpr int kWhole = kBytes / kVectorBytes; kWhole > 0) {
    JAGREDUCE_FOR_K(kWhole, a.part[k] = a.part[k + kWhole]);
  } else if constexpr (kBytes == 16) {
    a.part[0] = hn::ConcatUpperUpper(d, a.part[0], a.part[0]);
  } else {
    const Tag<uint64_t> words;
    a.part[0] = hn::BitCast(d, hn::ShiftRightBytes<kBytes>(words, hn::BitCast(words, a.part[0])));
  }
  return a;
}

// Returns a vector whose lane j is lane places[j] % kWidth of `words`.
HWY_INLINE Eight<int32_t> pick_words(Eight<int32_t> words, Eight<int32_t> places) {
  const Tag<int32_t> d;
  constexpr int kCount = kPerPart<int32_t>;
  Eight<int32_t> picked;
  JAGREDUCE_FOR_K(kParts<int32_t>, {
    const auto indices = hn::IndicesFromVec(d, hn::And(places.part[k], hn::Set(d, kCount - 1)));
    picked.part[k] = hn::TableLookupLanes(words.part[0], indices);
    if constexpr (kCount < kWidth) {
      picked.part[k] = hn::IfThenElse(
          hn::TestBit(places.part[k], hn::Set(d, kCount)),
          hn::TableLookupLanes(words.part[kParts<int32_t> - 1], indices), picked.part[k]);
    }
  });
  return picked;
}

// Returns a vector whose lane j is values[places[j]], for places below kWidth. It reads kWidth
// values.
template <class T>
HWY_INLINE Eight<T> pick(const Stored<T>* values, Eight<int32_t> places) {
  const Eight<T> window = load_eight<T>(values);
  if constexpr (sizeof(T) < 8) {
    return reinterpreted<T>(pick_words(reinterpreted<int32_t>(window), places));
  } else {
    // Permute the low and the high four bytes of the values separately, and then join them again.
    const Tag<int32_t> d;
    Eight<int32_t> high;
    JAGREDUCE_FOR_K(kParts<int32_t>,
                    high.part[k] = hn::ConcatOdd(d, hn::BitCast(d, window.part[2 * k + 1]),
                                                 hn::BitCast(d, window.part[2 * k])));
    high = pick_words(high, places);
    const auto low = pick_words(low_halves(window), places);
    Eight<T> picked;
    JAGREDUCE_FOR_K(kParts<int32_t>, {
      // Interleaving works within 16-byte blocks, so on x86 the blocks must be reordered
      // afterwards.
      const auto outer = hn::InterleaveLower(d, low.part[k], high.part[k]);
      const auto inner = hn::InterleaveUpper(d, low.part[k], high.part[k]);
      constexpr bool kInOrder = kVectorBytes == 16;
      picked.part[2 * k] =
          hn::BitCast(Tag<T>(), kInOrder ? outer : hn::ConcatLowerLower(d, inner, outer));
      picked.part[2 * k + 1] =
          hn::BitCast(Tag<T>(), kInOrder ? inner : hn::ConcatUpperUpper(d, inner, outer));
    });
    return picked;
  }
}

// Returns a word in which bit j says whether the condition holds in lane j.
HWY_INLINE unsigned bits_of(Condition<int32_t> condition) {
  unsigned bits = 0;
  JAGREDUCE_FOR_K(kParts<int32_t>, bits |= mask_bits(Tag<int32_t>(), condition.part[k])
                                           << kPerPart<int32_t> * k);
  return bits;
}

template <class T>
HWY_INLINE T first_lane(Eight<T> a) {
  return static_cast<T>(hn::GetLane(a.part[0]));
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
