// The state and the masked step of a SIMD fold in which each of eight lanes folds its own values.
// OperatorSteps works for any operator. The others keep a smaller state for operators with a
// shortcut.
//
// `Op` is the scalar operator, and `VectorOp` the same text compiled for this target.
#if defined(JAGREDUCE_LOOPS_STEPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_STEPS_INL
#undef JAGREDUCE_LOOPS_STEPS_INL
#else
#define JAGREDUCE_LOOPS_STEPS_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/shuffles-inl.hpp"
#include "engine/shortcuts.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Eight values of every input.
template <class Op>
using Item = Array<Eight<typename Op::Value>, Op::kTraits.inputs>;

template <class Op, class VectorOp>
struct OperatorSteps {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using Acc = typename VectorOp::template Acc<M>;
  using State = Acc;
  // Lengths are compared in lanes as wide as the state's, because the resulting mask selects
  // states.
  using Count =
      std::conditional_t<alignof(typename Op::template Acc<Positions32>) == 8, int64_t, int32_t>;

  const ContextOf<VectorOp, M>& c;

  [[nodiscard]] HWY_INLINE State begin(const Item<Op>& /*first*/) const {
    return VectorOp::identity(c);
  }

  [[nodiscard]] HWY_INLINE State step(Condition<Count> active, const State& acc, const Item<Op>& x,
                                      Of<M, Position> position) const {
    // Inactive lanes keep their accumulators. A sequential operator cannot combine them with its
    // `identity` instead, because that is only a starting value and may change the result.
    if constexpr (Op::kTraits.has_step || Op::kTraits.order == JAGREDUCE_ORDER_SEQUENTIAL) {
      return VectorOp::choose(active, VectorOp::step(acc, x, position, c), acc);
    } else {
      // Masking the input and not the result keeps the select out of the accumulator's dependency
      // chain.
      return VectorOp::combine(
          acc, VectorOp::choose(active, VectorOp::load(x, position, c), VectorOp::identity(c)), c);
    }
  }

  // Returns a bit for each lane whose result is unusable, so that its list must be folded again
  // alone.
  static HWY_INLINE unsigned given_up(const State& /*state*/) { return 0; }

  [[nodiscard]] HWY_INLINE Acc end(const State& acc, Eight<int32_t> /*counts*/) const {
    return acc;
  }
};

// Sums integers of one or two bytes in 32-bit lanes, which up to kLanes of them cannot overflow.
template <class Op, class VectorOp>
struct SmallSumSteps {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using State = Eight<int32_t>;
  using Count = int32_t;

  const ContextOf<VectorOp, M>& c;

  static HWY_INLINE State begin(const Item<Op>& /*first*/) { return splat(0); }

  static HWY_INLINE State step(Condition<Count> active, State sum, const Item<Op>& x,
                               Of<M, Position> /*position*/) {
    return add(sum, select(active, convert<int32_t>(x.at[0]), splat(0)));
  }

  static HWY_INLINE unsigned given_up(State /*sum*/) { return 0; }

  static HWY_INLINE typename VectorOp::template Acc<M> end(State sum, Eight<int32_t> /*counts*/) {
    return {convert<typename NumberFold<Op>::Field>(sum)};
  }
};

// The steps of argmin and argmax, which start with the first value as the best. If that is NaN, no
// value would replace it, so `given_up` reports the list.
template <class Op, class VectorOp>
struct SeekSteps {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using Count = BitsOf<Value>;
  struct State {
    Eight<Value> best;
    Of<M, Position> at;
  };

  const ContextOf<VectorOp, M>& c;

  static HWY_INLINE State begin(const Item<Op>& first) { return {first.at[0], splat(Count{0})}; }

  static HWY_INLINE State step(Condition<Count> active, const State& state, const Item<Op>& x,
                               Of<M, Position> position) {
    const auto better =
        both(active, kWantsLeast<Op> ? less(x.at[0], state.best) : less(state.best, x.at[0]));
    return {select(better, x.at[0], state.best), select(better, position, state.at)};
  }

  static HWY_INLINE unsigned given_up([[maybe_unused]] const State& state) {
    if constexpr (std::is_floating_point_v<Value>) {
      return bits_of(resized<int32_t>(is_nan(state.best)));
    }
    return 0;
  }

  [[nodiscard]] HWY_INLINE auto end(const State& state, Eight<int32_t> counts) const {
    return VectorOp::choose(less(splat(Count{0}), convert<Count>(counts)),
                            VectorOp::load({state.best}, state.at, c), VectorOp::identity(c));
  }
};

// Whether the operator does so little work per value that a few instructions of loop overhead
// matter.
template <class Op>
inline constexpr bool kIsLight = SeeksExtreme<Op> ||
                                 (Op::kTraits.passes == 1 && Op::kTraits.inputs <= 2 &&
                                  !Op::kTraits.has_step && !Op::kTraits.has_per_list);

template <class Op, class VectorOp>
using StepsOf = std::conditional_t<
    SeeksExtreme<Op>, SeekSteps<Op, VectorOp>,
    std::conditional_t<SumsIntegers<Op> && sizeof(typename Op::Value) < 4,
                       SmallSumSteps<Op, VectorOp>, OperatorSteps<Op, VectorOp>>>;

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
