// What eight lanes hold while each folds its own values. The operators in quick.hpp can hold less
// than their accumulator. Included once for each Highway target, so there is no include guard.
//
// `Op` is the scalar operator, and `VectorOp` the same text compiled for this target.

#include <jagreduce/detail/quick.hpp>

#include "cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

template <class Op, class VectorOp>
struct OperatorSteps {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using Acc = typename VectorOp::template Acc<M>;
  using State = Acc;
  // Lengths are compared in the width of the state, which is what they select.
  using Count =
      std::conditional_t<alignof(typename Op::template Acc<Narrow>) == 8, int64_t, int32_t>;

  const Context<M, Value>& c;

  [[nodiscard]] HWY_INLINE State begin(Eight<Value> /*first*/) const {
    return VectorOp::identity(c);
  }

  [[nodiscard]] HWY_INLINE State step(Condition<Count> active, const State& acc, Eight<Value> x,
                                      Of<M, Position> position) const {
    if constexpr (Op::kTraits.has_step) {
      return VectorOp::choose(active, VectorOp::step(acc, x, position, c), acc);
    } else {
      // Choosing before combining keeps the choice out of the chain of dependent steps.
      return VectorOp::combine(
          acc, VectorOp::choose(active, VectorOp::load(x, position, c), VectorOp::identity(c)), c);
    }
  }

  // The lanes whose lists have to be folded again, one by one.
  static HWY_INLINE unsigned given_up(const State& /*state*/) { return 0; }

  [[nodiscard]] HWY_INLINE Acc end(const State& acc, Eight<int32_t> /*lengths*/) const {
    return acc;
  }
};

template <class Op, class VectorOp>
struct NarrowSumSteps {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using State = Eight<int32_t>;
  using Count = int32_t;

  const Context<M, Value>& c;

  static HWY_INLINE State begin(Eight<Value> /*first*/) { return splat(0); }

  static HWY_INLINE State step(Condition<Count> active, State sum, Eight<Value> x,
                               Of<M, Position> /*position*/) {
    return add(sum, select(active, convert<int32_t>(x), splat(0)));
  }

  static HWY_INLINE unsigned given_up(State /*sum*/) { return 0; }

  static HWY_INLINE typename VectorOp::template Acc<M> end(State sum, Eight<int32_t> /*lengths*/) {
    return {convert<typename NumberFold<Op>::Field>(sum)};
  }
};

// Starts from the first value. Nothing beats a NaN there, and such a list is given up.
template <class Op, class VectorOp>
struct SeekSteps {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using Count = BitsOf<Value>;
  struct State {
    Eight<Value> best;
    Of<M, Position> at;
  };

  const Context<M, Value>& c;

  static HWY_INLINE State begin(Eight<Value> first) { return {first, splat(Count{0})}; }

  static HWY_INLINE State step(Condition<Count> active, const State& state, Eight<Value> x,
                               Of<M, Position> position) {
    const auto better = both(active, kWantsLeast<Op> ? less(x, state.best) : less(state.best, x));
    return {select(better, x, state.best), select(better, position, state.at)};
  }

  static HWY_INLINE unsigned given_up([[maybe_unused]] const State& state) {
    if constexpr (std::is_floating_point_v<Value>) {
      return bits_of(resized<int32_t>(is_nan(state.best)));
    }
    return 0;
  }

  [[nodiscard]] HWY_INLINE auto end(const State& state, Eight<int32_t> lengths) const {
    return VectorOp::choose(less(splat(Count{0}), convert<Count>(lengths)),
                            VectorOp::load(state.best, state.at, c), VectorOp::identity(c));
  }
};

template <class Op, class VectorOp>
using StepsOf = std::conditional_t<
    kSeeks<Op>, SeekSteps<Op, VectorOp>,
    std::conditional_t<Op::kTraits.form == Form::kIntegerSum && sizeof(typename Op::Value) < 4,
                       NarrowSumSteps<Op, VectorOp>, OperatorSteps<Op, VectorOp>>>;

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
