// Folds a single list of over kLanes values, by spreading its values across the lanes of a few SIMD
// vectors.
//
// `Op` is a pass of the scalar operator, and `VectorOp` the same text compiled for this target.
#if defined(JAGREDUCE_LOOPS_ONE_LIST_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_ONE_LIST_INL
#undef JAGREDUCE_LOOPS_ONE_LIST_INL
#else
#define JAGREDUCE_LOOPS_ONE_LIST_INL
#endif

#include <hwy/highway.h>

#include <bit>
#include <type_traits>

#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/loops/packed-inl.hpp"
#include "cpu/loops/portable.hpp"
#include "cpu/loops/presence-inl.hpp"
#include "cpu/loops/shuffles-inl.hpp"
#include "cpu/loops/steps-inl.hpp"
#include "cpu/tuning.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

template <class Op>
HWY_INLINE Item<Op> load_item(const InputsOf<Op>& values, int at) {
  Item<Op> item;
  JAGREDUCE_FOR_K(Op::kTraits.inputs,
                  item.at[k] = load_eight<typename Op::Value>(values.data[k] + at));
  return item;
}

template <class Op>
HWY_INLINE void prefetch_item(const InputsOf<Op>& values, int at,
                              int64_t bytes_ahead = tuning::kPrefetchBytes) {
  JAGREDUCE_FOR_K(Op::kTraits.inputs, cpu::prefetch(values.data[k] + at, bytes_ahead));
}

template <class Bits>
inline constexpr auto kBitOfLane = [] {
  Array<Bits, kLanes> bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits.at[lane] = static_cast<Bits>(uint32_t{1} << lane);
  return bits;
}();

// Whether the values and the mask can be read in whole rounds of kLanes, which pass the range's
// end.
HWY_INLINE bool can_read_rounds(const Args& args, int64_t start, int length) {
  return start + length + kReadAhead <= args.value_count;
}

// Folds a range of one list with SIMD. Call `fold` only if `can_fold` returns true.
template <class Op, class VectorOp>
struct OneList {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using Acc = AccOf<VectorOp, M>;
  using Count = typename OperatorSteps<Op, VectorOp>::Count;

  static HWY_INLINE bool can_fold(const Args& args, int64_t start, int length) {
    return length > kLanes && can_read_rounds(args, start, length);
  }

  template <int kBy>
  static HWY_INLINE Acc halved(const Acc& acc, const ContextOf<VectorOp, M>& c) {
    const auto down = [](auto field) HWY_ATTR { return shifted_down<kBy>(field); };
    return VectorOp::combine(acc, VectorOp::template map<M>(acc, down, down), c);
  }

  static HWY_INLINE void prefetch_round(const InputsOf<Op>& values, int at, int64_t bytes_ahead) {
    constexpr int kValuesPerLine = cpu::kCacheLine / sizeof(Value);
    JAGREDUCE_FOR_K(ceil_div(kLanes, kValuesPerLine),
                    prefetch_item<Op>(values, at + k * kValuesPerLine, bytes_ahead));
  }

  // Folds the range in the one order, whose kLanes accumulators are held in four Eights. It reads
  // past the range, up to the next multiple of kLanes values.
  static HWY_INLINE Counted<Op, Positions32> fold(const Args& args, int64_t start, int length,
                                                  const ContextOf<Op, Positions32>& context,
                                                  int64_t bytes_ahead) {
    const InputsOf<Op> values = inputs_at<Op>(args, start);
    const Where where = args.where;
    constexpr int kVectors = kLanes / kWidth;
    // If the operator allows any order, 64 bytes of accumulators per field are enough to hide the
    // latency, and fewer accumulators are quicker to combine.
    constexpr int kHeld = Op::kTraits.order == JAGREDUCE_ORDER_ANY ? 8 / sizeof(Count) : kVectors;
    using Place = BitsOf<Value>;
    const auto c = VectorOp::template map_context<M>(
        context, [](auto number) HWY_ATTR { return splat(number); });
    Acc lanes[kHeld];
    JAGREDUCE_FOR_K(kHeld, lanes[k] = VectorOp::identity(c));
    auto position = ascending_from<Place>(0);
    int at = 0;
    for (const int whole = where.data == nullptr ? length : 0; at + kLanes <= whole; at += kLanes) {
      prefetch_round(values, at, bytes_ahead);
#pragma GCC unroll 4
      for (int k = 0; k < kVectors; ++k) {
        lanes[k % kHeld] =
            VectorOp::step(lanes[k % kHeld], load_item<Op>(values, at + k * kWidth), position, c);
        position = add(position, splat(Place{kWidth}));
      }
    }
    // This loop masks its steps. It takes the last, partial round, or every round if there is a
    // mask.
    int count = at;
    for (; at < length; at += kLanes) {
      prefetch_round(values, at, bytes_ahead);
      uint32_t present = UINT32_MAX >> greater(at + kLanes - length, 0);
      if (where.data != nullptr) present &= present_from(where, start + at);
      count += std::popcount(present);
      const auto bits = splat(static_cast<Count>(present));
#pragma GCC unroll 4
      for (int k = 0; k < kVectors; ++k) {
        const auto bit = load_eight<Count>(kBitOfLane<Count>.at + k * kWidth);
        lanes[k % kHeld] = OperatorSteps<Op, VectorOp>{c}.step(
            has_bit(bits, bit), lanes[k % kHeld], load_item<Op>(values, at + k * kWidth), position);
        position = add(position, splat(Place{kWidth}));
      }
    }
    JAGREDUCE_FOR_K(kHeld / 2, lanes[k] = VectorOp::combine(lanes[k], lanes[k + kHeld / 2], c));
    if constexpr (kHeld == 4) lanes[0] = VectorOp::combine(lanes[0], lanes[1], c);
    const auto one = VectorOp::template map<Positions32>(
        halved<1>(halved<2>(halved<4>(lanes[0], c), c), c),
        [](auto field) HWY_ATTR { return first_lane(field); },
        [](auto field) HWY_ATTR { return static_cast<int32_t>(first_lane(field)); });
    return {std::bit_cast<AccOf<Op, Positions32>>(one), count};
  }
};

// Operators with a shortcut use the loops of packed-inl.hpp instead.
template <IsPacked Op, class VectorOp>
struct OneList<Op, VectorOp> {
  using Value = Stored<typename Op::Value>;

  static HWY_INLINE bool can_fold(const Args& args, int64_t start, int length) {
    return length >= kLanes && (args.where.data == nullptr || can_read_rounds(args, start, length));
  }

  // With a mask, this folds a copy in which missing values are replaced by a neutral value.
  static HWY_INLINE Counted<Op, Positions32> fold(const Args& args, int64_t start, int length,
                                                  const ContextOf<Op, Positions32>& context,
                                                  int64_t /*bytes_ahead*/) {
    const Value* values = inputs_at<Op>(args, start).data[0];
    const Value fill = SumsIntegers<Op> ? Value{} : worst<Op>();
    alignas(cpu::kCacheLine) Value filled[kChunk];
    int count = length;
    if (args.where.data != nullptr) {
      count = fill_missing(values, args.where, start, length, fill, filled);
      values = filled;
    }
    if constexpr (SeeksExtreme<Op>) {
      const Value best = Packed<Op>::extreme(values, length);
      // Fall back to scalar code if a missing value's replacement might be chosen as the best, or
      // if the first present value is NaN, which a replacement before it would hide.
      if (count < length && (best == fill || starts_with_nan(args, start, values))) {
        return cpu::portable_fold<Op>(args, context, start, length);
      }
      return {ShortcutFold<Op>{context, values}
                  .found(best, Packed<Op>::find(values, length, best), length)
                  .acc,
              count};
    } else {
      return {Packed<Op>::fold(values, length, context).acc, count};
    }
  }

  // Whether the first present value is NaN. At least one value must be present.
  static HWY_INLINE bool starts_with_nan(const Args& args, int64_t start, const Value* values) {
    if (!std::is_floating_point_v<Value>) return false;
    int at = 0;
    while (present_from(args.where, start + at) == 0) at += kLanes;
    return scalar::is_nan(values[at + std::countr_zero(present_from(args.where, start + at))]);
  }
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
