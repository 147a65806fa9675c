// One list of over kLanes values, spread across the lanes of a few vectors. Included once for each
// Highway target, so there is no include guard.
//
// `Op` is a pass of the scalar operator, and `VectorOp` the same text compiled for this target.

#include <bit>

#include "cpu/loops/packed-inl.hpp"
#include "cpu/loops/steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

template <class Op>
HWY_INLINE Item<Op> load_item(const InputsOf<Op>& values, int at) {
  Item<Op> item;
  for (int k = 0; k < Op::kTraits.inputs; ++k) {
    item.at[k] = load_eight<typename Op::Value>(values.data[k] + at);
  }
  return item;
}

template <class Op>
HWY_INLINE void prefetch_item(const InputsOf<Op>& values, int at) {
  for (int k = 0; k < Op::kTraits.inputs; ++k) {
    cpu::prefetch(values.data[k] + at, tuning::kPrefetchBytes);
  }
}

// The vector fold of a list. can_fold says whether it stays within the values.
template <class Op, class VectorOp>
struct AcrossLanes {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using Acc = AccOf<VectorOp, M>;
  using Count = typename OperatorSteps<Op, VectorOp>::Count;

  static HWY_INLINE bool can_fold(int length, int64_t values_left) {
    return length > kLanes && ceil_div(length, kLanes) * kLanes <= values_left;
  }

  template <int kBy>
  static HWY_INLINE Acc halved(const Acc& acc, const ContextOf<VectorOp, M>& c) {
    const auto down = [](auto field) HWY_ATTR { return shifted_down<kBy>(field); };
    return VectorOp::combine(acc, VectorOp::template map<M>(acc, down, down), c);
  }

  static HWY_INLINE void prefetch_round(const InputsOf<Op>& values, int at) {
    constexpr int kValuesPerLine = cpu::kCacheLine / sizeof(Value);
    for (int line = 0; line < kLanes; line += kValuesPerLine) prefetch_item<Op>(values, at + line);
  }

  // The kLanes lanes of the one order are four vectors. Reads on to the end of the last round.
  static HWY_INLINE Counted<Op, Positions32> fold(const InputsOf<Op>& values, int length,
                                                  const ContextOf<Op, Positions32>& context) {
    constexpr int kVectors = kLanes / kWidth;
    // If any order will do, two registers per field hide the latency, and are quicker to combine.
    constexpr int kHeld = Op::kTraits.order == JAGREDUCE_ORDER_ANY ? 2 / kParts<Count> : kVectors;
    using Place = BitsOf<Value>;
    const auto c = VectorOp::template map_context<M>(
        context, [](auto number) HWY_ATTR { return splat(number); });
    Acc lanes[kHeld];
#pragma GCC unroll 4
    for (Acc& lane : lanes) lane = VectorOp::identity(c);
    auto position = ascending_from<Place>(0);
    int at = 0;
    for (; at + kLanes <= length; at += kLanes) {
      prefetch_round(values, at);
#pragma GCC unroll 4
      for (int k = 0; k < kVectors; ++k) {
        lanes[k % kHeld] =
            VectorOp::step(lanes[k % kHeld], load_item<Op>(values, at + k * kWidth), position, c);
        position = add(position, splat(Place{kWidth}));
      }
    }
    if (at < length) {
      prefetch_round(values, at);
      const auto left = splat(static_cast<Count>(length - at));
#pragma GCC unroll 4
      for (int k = 0; k < kVectors; ++k) {
        lanes[k % kHeld] = OperatorSteps<Op, VectorOp>{c}.step(
            less(ascending_from<Count>(k * kWidth), left), lanes[k % kHeld],
            load_item<Op>(values, at + k * kWidth), position);
        position = add(position, splat(Place{kWidth}));
      }
    }
#pragma GCC unroll 2
    for (int half = kHeld / 2; half > 0; half /= 2) {
#pragma GCC unroll 2
      for (int k = 0; k < half; ++k) lanes[k] = VectorOp::combine(lanes[k], lanes[k + half], c);
    }
    const auto one = VectorOp::template map<Positions32>(
        halved<1>(halved<2>(halved<4>(lanes[0], c), c), c),
        [](auto field) HWY_ATTR { return first_lane(field); },
        [](auto field) HWY_ATTR { return static_cast<int32_t>(first_lane(field)); });
    return {std::bit_cast<AccOf<Op, Positions32>>(one), length};
  }
};

template <IsPacked Op, class VectorOp>
struct AcrossLanes<Op, VectorOp> {
  static HWY_INLINE bool can_fold(int length, int64_t /*values_left*/) { return length >= kLanes; }

  static HWY_INLINE Counted<Op, Positions32> fold(const InputsOf<Op>& values, int length,
                                                  const ContextOf<Op, Positions32>& context) {
    return Packed<Op>::fold(values.data[0], length, context);
  }
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
