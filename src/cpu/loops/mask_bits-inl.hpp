// Converts a SIMD mask to an integer with one bit per lane.
#if defined(JAGREDUCE_LOOPS_MASK_BITS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_MASK_BITS_INL
#undef JAGREDUCE_LOOPS_MASK_BITS_INL
#else
#define JAGREDUCE_LOOPS_MASK_BITS_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Returns a word in which bit j is lane j of the mask. The mask may have at most 32 lanes.
template <class D>
HWY_INLINE uint32_t mask_bits(D d, hn::Mask<D> mask) {
  constexpr size_t kCount = hn::MaxLanes(D());
  using Narrow = std::conditional_t<kCount <= 8, uint8_t,
                                    std::conditional_t<kCount <= 16, uint16_t, uint32_t>>;
  Narrow stored[8 / sizeof(Narrow)] = {};
  hn::StoreMaskBits(d, mask, reinterpret_cast<uint8_t*>(stored));
  Narrow bits = stored[0];
  // GCC 13.3 merges the widening to 32 bits into an AVX-512 comparison, spills the result with a
  // narrow store, and reads it back wide, with stray upper bits. The empty asm prevents the merge.
  asm("" : "+r"(bits));
  return bits;
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
