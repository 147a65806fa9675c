// Describes a group: eight lists of up to kLanes values, which are folded together, one list per
// SIMD lane. Nothing here depends on the operator.
#if defined(JAGREDUCE_LOOPS_GROUPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_GROUPS_INL
#undef JAGREDUCE_LOOPS_GROUPS_INL
#else
#define JAGREDUCE_LOOPS_GROUPS_INL
#endif

#include <hwy/highway.h>

#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/presence-inl.hpp"
#include "cpu/loops/shuffles-inl.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Whether lists k to k + 7 of the batch all lie within `width` values from the start of list k.
HWY_INLINE bool lie_within(int width, const Batch& batch, int k) {
  const int32_t first = batch.starts[k];
  if (batch.stops[k + kWidth - 1] - first > width) return false;
  if (batch.contiguous) [[likely]] {
    return true;
  }
  const auto reaches = subtract(load_eight<int32_t>(batch.stops + k), splat(first));
  return bits_of(either(less(load_eight<int32_t>(batch.starts + k), splat(first)),
                        less(splat(width), reaches))) == 0;
}

// A group of lists without missing values.
struct UnmaskedGroup {
  const int32_t* starts;
  // How many values of each list are folded. It is 0 for a list of over kLanes values.
  Eight<int32_t> counts;
  bool is_dense;  // Whether all values lie in [window, window + kWidth).
  int32_t window;

  // Returns whether each list has a value at position `at`. The comparison uses lanes of the fold's
  // `Count` type, so that the resulting mask needs no conversion.
  template <class Count>
  [[nodiscard]] HWY_INLINE auto has(int at) const {
    return less(splat(Count{at}), convert<Count>(counts));
  }
  [[nodiscard]] HWY_INLINE bool has_any_from(int at) const {
    return bits_of(less(splat(at), counts)) != 0;
  }
  HWY_INLINE void drop_four() { counts = subtract(counts, splat(4)); }
};

// A group of lists with a validity mask. Bit k of a list's lane in `present` says whether the list
// has a value k that is not missing.
struct MaskedGroup : UnmaskedGroup {
  Eight<uint32_t> present;

  template <class Count>
  [[nodiscard]] HWY_INLINE auto has(int at) const {
    return has_bit(convert<Count>(present), splat(static_cast<Count>(Count{1} << at)));
  }
  [[nodiscard]] HWY_INLINE bool has_any_from(int at) const {
    return has_any_bit(shifted_right(present, splat(at)));
  }
  HWY_INLINE void drop_four() { present = shifted_bits<-4>(present); }

  // Moves each list's start past its leading missing values, and returns how many each skipped.
  // Argmin and argmax need this, because they start from the first value. `room` receives the new
  // starts.
  HWY_INLINE Eight<int32_t> skip_missing(int32_t* room) {
    const auto before_first = bits_and(bits_not(present), subtract(present, splat(1U)));
    const auto skipped = bits_and(count_bits(before_first), splat(kLanes - 1));
    store_eight(add(load_eight<int32_t>(starts), skipped), room);
    starts = room;
    present = shifted_right(present, skipped);
    return skipped;
  }
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
