// Reads a call's validity mask for the vector loops, as one word of bits for every kLanes values.
// Nothing here depends on the operator.
#if defined(JAGREDUCE_LOOPS_PRESENCE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_PRESENCE_INL
#undef JAGREDUCE_LOOPS_PRESENCE_INL
#else
#define JAGREDUCE_LOOPS_PRESENCE_INL
#endif

#include <hwy/highway.h>

#include <bit>
#include <cstring>

#include "cpu/loops/kernel.hpp"
#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/mask_bits-inl.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/tuning.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Returns a word in which bit k says whether value `first` + k is present. It may read the mask
// entries of up to kReadAhead values.
HWY_INLINE uint32_t present_from(const Where& where, int64_t first) {
  const int64_t at = where.offset + first;
  if (where.is_bitmap) {
    uint64_t bits = 0;
    std::memcpy(&bits, where.data + (at >> 3), sizeof(bits));
    return static_cast<uint32_t>(bits >> (at & 7));
  }
  const hn::FixedTag<uint8_t, kVectorBytes> d;
  cpu::prefetch(where.data + at, tuning::kPrefetchBytes / 2);
  uint32_t missing = 0;
  JAGREDUCE_FOR_K(
      kLanes / kVectorBytes,
      missing |= mask_bits(d, hn::Eq(hn::LoadU(d, where.data + at + k * kVectorBytes), hn::Zero(d)))
                 << k * kVectorBytes);
  return ~missing;
}

// Shifts each lane right by its own count. A count of 32 or more gives zero. Highway leaves that
// case to the target, and x86 gives zero without extra work.
HWY_INLINE Eight<uint32_t> shifted_right(Eight<uint32_t> bits, Eight<int32_t> by) {
  const auto counts = convert<uint32_t>(by);
  JAGREDUCE_FOR_K(kParts<uint32_t>, bits.part[k] = bits.part[k] >> counts.part[k]);
  return HWY_ARCH_X86 ? bits : select(less(counts, splat(32U)), bits, splat(0U));
}

// Returns, in each lane, a word whose lowest `length` bits are set, or 0 for a length over kLanes.
HWY_INLINE Eight<uint32_t> low_bits(Eight<int32_t> lengths) {
  return shifted_right(splat(UINT32_MAX), subtract(splat(kLanes), lengths));
}

HWY_INLINE Eight<int32_t> count_bits(Eight<uint32_t> bits) {
  JAGREDUCE_FOR_K(kParts<uint32_t>, bits.part[k] = hn::PopulationCount(bits.part[k]));
  return convert<int32_t>(bits);
}

HWY_INLINE bool has_any_bit(Eight<uint32_t> bits) {
  const Tag<uint32_t> d;
  JAGREDUCE_FOR_K(kParts<uint32_t> - 1, bits.part[0] = hn::Or(bits.part[0], bits.part[k + 1]));
  return !hn::AllTrue(d, hn::Eq(bits.part[0], hn::Zero(d)));
}

// Whether each lane has the one bit that is set in `bit`.
template <class Bits>
HWY_INLINE Condition<Bits> has_bit(Eight<Bits> bits, Eight<Bits> bit) {
  Condition<Bits> found;
  JAGREDUCE_FOR_K(kParts<Bits>, found.part[k] = hn::TestBit(bits.part[k], bit.part[k]));
  return found;
}

// Returns present_from at the start of each of eight lists. If `share_a_word` is set, all lists lie
// within kLanes values of the first start, and the mask is read only once.
HWY_INLINE Eight<uint32_t> present_in_lists(const Where& where, int64_t base, const int32_t* starts,
                                            bool share_a_word) {
  if (share_a_word) {
    return shifted_right(splat(present_from(where, base + starts[0])),
                         subtract(load_eight<int32_t>(starts), splat(starts[0])));
  }
  uint32_t words[kWidth];
#pragma GCC unroll 8
  for (int lane = 0; lane < kWidth; ++lane) words[lane] = present_from(where, base + starts[lane]);
  return load_eight<uint32_t>(words);
}

// Copies values to `room` with `fill` in place of the missing ones, and returns how many are
// present. It reads and writes `length` rounded up to a multiple of kLanes.
template <class T>
HWY_NOINLINE int fill_missing(const T* values, const Where where, int64_t start, int length, T fill,
                              T* room) {
  const hn::FixedTag<T, kVectorBytes / sizeof(T)> d;
  int count = 0;
  for (int at = 0; at < length; at += kLanes) {
    const uint32_t present =
        present_from(where, start + at) & UINT32_MAX >> greater(at + kLanes - length, 0);
    count += std::popcount(present);
#pragma GCC unroll 8
    for (int k = 0; k < kLanes; k += kVectorBytes / sizeof(T)) {
      const uint64_t bits = present >> k;
      if (k * sizeof(T) % cpu::kCacheLine == 0)
        cpu::prefetch(values + at + k, tuning::kPrefetchBytes);
      hn::StoreU(hn::IfThenElse(hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&bits)),
                                hn::LoadU(d, values + at + k), hn::Set(d, fill)),
                 d, room + at + k);
    }
  }
  return count;
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
