// Cheaper folds for integer sums, min, max, argmin and argmax, which the generator recognises. Each
// keeps a smaller state than the operator's accumulator, and builds the accumulator at the end.
// They take no mask. Engines use UnmaskedFold, which selects a shortcut if the operator has one.
#pragma once

#include "engine/folds.hpp"

namespace jagreduce::detail {

// The most values that a shortcut folds. For this many 16-bit integers, both their sum and a value
// packed with its position fit in 32 bits.
inline constexpr int kLongestShortcut = 1 << 13;

template <class Op>
concept SumsIntegers = Op::kTraits.shortcut == Shortcut::kIntegerSum;

template <class Op>
concept KeepsExtreme =
    Op::kTraits.shortcut == Shortcut::kLeast || Op::kTraits.shortcut == Shortcut::kGreatest;

template <class Op>
concept SeeksExtreme = Op::kTraits.shortcut == Shortcut::kSeeksLeast ||
                       Op::kTraits.shortcut == Shortcut::kSeeksGreatest;

template <class Op>
inline constexpr bool kWantsLeast =
    Op::kTraits.shortcut == Shortcut::kLeast || Op::kTraits.shortcut == Shortcut::kSeeksLeast;

// Whether `challenger` is strictly better than `holder`. It is false if either is NaN.
template <class Op, class T>
JAGREDUCE_INLINE bool beats(T challenger, T holder) {
  return kWantsLeast<Op> ? challenger < holder : holder < challenger;
}

template <class Op>
JAGREDUCE_INLINE typename Op::Value worst() {
  using Value = typename Op::Value;
  return kWantsLeast<Op> ? scalar::highest<Value>() : scalar::lowest<Value>();
}

template <class Operator>
struct ShortcutFold {
  using Op = Operator;
  using Value = typename Op::Value;
  using Item = int32_t;

  static constexpr int kLongest = kLongestShortcut;
  static constexpr bool kTakesVectors = true;

  ContextOf<Op, Positions32> context;
  const Stored<Value>* values;

  // This default serves the folds whose state is a single number.
  template <class State, class Move>
  JAGREDUCE_INLINE static State moved(State state, Move move) {
    return move(state);
  }

  // Builds the accumulator of argmin or argmax from the best number and its first position, `at`.
  // `at` may be 0 if no value was better than worst(). A leading NaN goes through the operator's
  // own `load` and `step`.
  JAGREDUCE_INLINE Counted<Op, Positions32> found(Value best, Item at, Item length) const {
    if (length == 0) return {Op::identity(context), 0};
    if (!scalar::is_nan(values[0])) return {Op::load({best}, at, context), length};
    const auto first = Op::load({static_cast<Value>(values[0])}, 0, context);
    JAGREDUCE_ROLLED
    for (; at < length; ++at) {
      if (!scalar::is_nan(values[at])) return {Op::step(first, {best}, at, context), length};
    }
    return {first, length};
  }
};

// Folds an integer sum, a minimum or a maximum. Narrower integers are accumulated in 32 bits.
template <class Op>
struct NumberFold : ShortcutFold<Op> {
  using Value = typename Op::Value;
  using Field = decltype(Op::template Acc<Positions32>::value_);
  using State = std::conditional_t<sizeof(Value) < 4, int32_t, Field>;
  static constexpr bool kAdds = SumsIntegers<Op>;

  JAGREDUCE_INLINE State identity() const {
    return kAdds ? State{} : static_cast<State>(worst<Op>());
  }
  // Only a sum has to turn bool bytes into 0 or 1. The minimum or maximum of the raw bytes is
  // nonzero exactly if that of the bools is true.
  JAGREDUCE_INLINE State take(State state, Stored<Value> x, int /*position*/) const {
    return combine(state,
                   kAdds ? static_cast<State>(static_cast<Value>(x)) : static_cast<State>(x));
  }
  JAGREDUCE_INLINE State step(State state, int i) const { return take(state, this->values[i], i); }
  JAGREDUCE_INLINE State combine(State a, State b) const {
    if constexpr (kAdds) return scalar::add(a, b);
    return beats<Op>(b, a) ? b : a;
  }
  JAGREDUCE_INLINE Counted<Op, Positions32> finished(State state, int length) const {
    const auto& c = this->context;
    return {Op::combine(Op::identity(c), {static_cast<Field>(state)}, c), length};
  }
};

// Folds argmin or argmax of integers of up to 16 bits. The value (negated for argmax) goes into the
// high bits of an int32 and its position into the low bits, so one minimum finds both.
template <class Op>
struct PackedSeekFold : ShortcutFold<Op> {
  using Value = typename Op::Value;
  using State = int32_t;
  static constexpr int kScale = kWantsLeast<Op> ? kLongestShortcut : -kLongestShortcut;

  JAGREDUCE_INLINE State identity() const { return INT32_MAX; }
  JAGREDUCE_INLINE State take(State state, Value x, int position) const {
    return lesser(state, x * kScale + position);
  }
  JAGREDUCE_INLINE State step(State state, int i) const {
    return take(state, static_cast<Value>(this->values[i]), i);
  }
  JAGREDUCE_INLINE State combine(State a, State b) const { return lesser(a, b); }
  JAGREDUCE_INLINE Counted<Op, Positions32> finished(State state, int length) const {
    const int at = state & (kLongestShortcut - 1);
    return this->found(static_cast<Value>((state - at) / kScale), at, length);
  }
};

// Folds argmin or argmax of values of 32 bits or more, with one comparison for each value.
template <class Op>
struct SeekFold : ShortcutFold<Op> {
  using Value = typename Op::Value;
  struct State {
    Value best;
    int32_t at;  // kLongestShortcut until a value beats the worst
  };

  JAGREDUCE_INLINE State identity() const { return {worst<Op>(), kLongestShortcut}; }
  JAGREDUCE_INLINE State take(const State& state, Value x, int position) const {
    const bool better = beats<Op>(x, state.best);
    return {better ? x : state.best, better ? position : state.at};
  }
  JAGREDUCE_INLINE State step(const State& state, int i) const {
    return take(state, this->values[i], i);
  }
  JAGREDUCE_INLINE State combine(const State& a, const State& b) const {
    const bool better =
        scalar::either(beats<Op>(b.best, a.best), scalar::both(b.best == a.best, b.at < a.at));
    return {better ? b.best : a.best, better ? b.at : a.at};
  }
  template <class Move>
  JAGREDUCE_INLINE static State moved(const State& state, Move move) {
    return {move(state.best), move(state.at)};
  }
  JAGREDUCE_INLINE Counted<Op, Positions32> finished(const State& state, int length) const {
    return this->found(state.best, state.at & (kLongestShortcut - 1), length);
  }
};

// Returns the fastest fold for values that have no mask.
template <class Op>
JAGREDUCE_INLINE auto unmasked_fold(const ContextOf<Op, Positions32>& context,
                                    const InputsOf<Op>& values) {
  if constexpr (SumsIntegers<Op> || KeepsExtreme<Op>) {
    return NumberFold<Op>{{context, values.data[0]}};
  } else if constexpr (SeeksExtreme<Op> && sizeof(typename Op::Value) < 4) {
    return PackedSeekFold<Op>{{context, values.data[0]}};
  } else if constexpr (SeeksExtreme<Op>) {
    return SeekFold<Op>{{context, values.data[0]}};
  } else {
    return ValueFold<Op, Positions32, AllPresent>{context, values, {}};
  }
}

template <class Op>
using UnmaskedFold = decltype(unmasked_fold<Op>({}, {}));

}  // namespace jagreduce::detail
