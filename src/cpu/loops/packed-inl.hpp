// Integer sums, extremes and their positions for longer lists. The SIMD lanes have the values' own
// type and are not widened, so one instruction handles up to 32 values.
//
// Every function needs at least kLanes values. Its last load ends at the last value and may overlap
// the previous load, so nothing past the values is read.
#if defined(JAGREDUCE_LOOPS_PACKED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_PACKED_INL
#undef JAGREDUCE_LOOPS_PACKED_INL
#else
#define JAGREDUCE_LOOPS_PACKED_INL
#endif

#include <hwy/highway.h>

#include <bit>
#include <type_traits>

#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/mask_bits-inl.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/tuning.hpp"
#include "engine/shortcuts.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Op>
struct Packed {
  using Value = Stored<typename Op::Value>;
  static constexpr int kCount = kVectorBytes / sizeof(Value);
  using D = hn::FixedTag<Value, kCount>;
  using V = hn::Vec<D>;

  static HWY_INLINE int ahead_for(int length) {
    // Argmin and argmax reread each list for the position, so the streaming distance does not suit
    // them.
    if (SeeksExtreme<Op> || length * sizeof(Value) < tuning::kStreamBytes)
      return tuning::kPrefetchBytes;
#if HWY_ARCH_X86
    return tuning::stream_prefetch_bytes(__builtin_cpu_is("intel") != 0);
#else
    return tuning::kPrefetchBytes;
#endif
  }

  // Reduces all lanes of `v` with `join`, and returns the scalar result.
  template <class Vector, class Join>
  static HWY_INLINE auto joined(Vector v, Join join) {
    const hn::DFromV<Vector> d;
    const hn::Repartition<uint64_t, decltype(d)> words;
    constexpr int kSize = sizeof(hn::TFromV<Vector>);
    if (kVectorBytes == 32) v = join(v, hn::ConcatUpperUpper(d, v, v));
    v = join(v, hn::BitCast(d, hn::ShiftRightBytes<8>(words, hn::BitCast(words, v))));
    if (kSize <= 4) v = join(v, hn::BitCast(d, hn::ShiftRight<32>(hn::BitCast(words, v))));
    if (kSize <= 2) v = join(v, hn::BitCast(d, hn::ShiftRight<16>(hn::BitCast(words, v))));
    if (kSize == 1) v = join(v, hn::BitCast(d, hn::ShiftRight<8>(hn::BitCast(words, v))));
    return hn::GetLane(v);
  }

  static HWY_INLINE V better(V holder, V challenger) {
    return better_of<kWantsLeast<Op>>(holder, challenger);
  }

  static HWY_INLINE Value extreme(const Value* values, int length) {
    V even = hn::Set(D(), worst<Op>());
    V odd = even;
    const int ahead = ahead_for(length);
    int at = 0;
    for (; at + 2 * kCount < length; at += 2 * kCount) {
      cpu::prefetch(values + at, ahead);
      even = better(even, hn::LoadU(D(), values + at));
      odd = better(odd, hn::LoadU(D(), values + at + kCount));
    }
    cpu::prefetch(values + at, ahead);
    even = better(even, hn::LoadU(D(), values + lesser(at, length - kCount)));
    odd = better(odd, hn::LoadU(D(), values + length - kCount));
    return joined(better(even, odd), [](V a, V b) HWY_ATTR { return better(a, b); });
  }

  // Returns the first position of `wanted`, or 0 if it does not occur.
  static HWY_INLINE int find(const Value* values, int length, Value wanted) {
    for (int next = 0; next < length; next += kLanes) {
      const int at = lesser(next, length - kLanes);
      uint32_t matches = 0;
#pragma GCC unroll 8
      for (int k = 0; k < kLanes; k += kCount) {
        matches |= mask_bits(D(), hn::Eq(hn::LoadU(D(), values + at + k), hn::Set(D(), wanted)))
                   << k;
      }
      if (matches != 0) return at + std::countr_zero(matches);
    }
    return 0;
  }

  // Returns the sum of the values. Signed values are made unsigned by adding half their range,
  // which is subtracted again at the end. The two halves of each 32-bit word are summed separately,
  // so that no lane overflows.
  static HWY_INLINE int64_t sum(const Value* values, int length) {
    using Unsigned = std::make_unsigned_t<Value>;
    constexpr Unsigned kOffset =
        std::is_signed_v<Value> ? Unsigned{1} << (8 * sizeof(Value) - 1) : 0;
    const hn::RebindToUnsigned<D> d;
    const hn::Repartition<uint32_t, D> words;
    auto low = hn::Zero(words);
    auto high = low;
    const auto load = [&](int at) HWY_ATTR {
      const auto bits = hn::BitCast(d, hn::LoadU(D(), values + at));
      if constexpr (std::is_same_v<typename Op::Value, bool>) return hn::Min(bits, hn::Set(d, 1));
      return hn::Xor(bits, hn::Set(d, kOffset));
    };
    const auto add = [&](auto v) HWY_ATTR {
      if constexpr (sizeof(Value) == 1) {
        low = hn::Add(low, hn::BitCast(words, hn::SumsOf8(v)));
      } else {
        low = hn::Add(low, hn::And(hn::BitCast(words, v), hn::Set(words, 0xFFFF)));
        high = hn::Add(high, hn::ShiftRight<16>(hn::BitCast(words, v)));
      }
    };
    const int ahead = ahead_for(length);
    int at = 0;
    for (; at + 2 * kCount <= length; at += 2 * kCount) {
      cpu::prefetch(values + at, ahead);
      add(load(at));
      add(load(at + kCount));
    }
    cpu::prefetch(values + at, ahead);
    if (at + kCount < length) {
      add(load(at));
      at += kCount;
    }
    const auto counted_before = hn::FirstN(d, at + kCount - length);
    add(hn::IfThenZeroElse(counted_before, load(length - kCount)));
    const auto total = [](auto v) HWY_ATTR {
      return int64_t{joined(v, [](auto a, auto b) HWY_ATTR { return hn::Add(a, b); })};
    };
    const int64_t offset_sum =
        sizeof(Value) == 4 ? total(low) + (total(high) << 16) : total(hn::Add(low, high));
    return offset_sum - int64_t{kOffset} * length;
  }

  // Folds an integer sum, a minimum or a maximum. Argmin and argmax call `extreme` and `find`
  // instead.
  static HWY_INLINE Counted<Op, Positions32> fold(const Value* values, int length,
                                                  const ContextOf<Op, Positions32>& context) {
    const ShortcutFold<Op> run{context, values};
    if constexpr (SumsIntegers<Op>) {
      using State = typename NumberFold<Op>::State;
      return NumberFold<Op>{run}.finished(static_cast<State>(sum(values, length)), length);
    } else {
      return NumberFold<Op>{run}.finished(extreme(values, length), length);
    }
  }
};

// The operators that use Packed. Eight-byte sums are left out because they gain nothing. Argmin and
// argmax of bools are left out because two true values can be different bytes.
template <class Op>
concept IsPacked = KeepsExtreme<Op> ||(SumsIntegers<Op> && sizeof(typename Op::Value) < 8) ||
                   (SeeksExtreme<Op> && !std::is_same_v<typename Op::Value, bool>);

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
