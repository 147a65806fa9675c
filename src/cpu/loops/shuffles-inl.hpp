// Moves numbers between the lanes of vectors. Included once for each Highway target, so there is
// no include guard.

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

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
  return mask_bits(Tag<int32_t>(), condition.part[0]);
}

template <class T>
HWY_INLINE T first_lane(Eight<T> a) {
  return static_cast<T>(hn::GetLane(a.part[0]));
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
