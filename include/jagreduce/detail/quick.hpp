// Folds for the operators whose Form the generator knows. Each keeps less than the operator's
// accumulator while it runs, and builds that at the end. They take no mask.
#pragma once

#include <jagreduce/detail/fold.hpp>

namespace jagreduce::detail {

// So many 16-bit integers have a sum, and a packed rank and position, that fit 32 bits.
inline constexpr int kLongestQuick = 1 << 13;

template <class Op>
inline constexpr bool kIsQuick = Op::kTraits.form != Form::kOther;

template <class Op>
inline constexpr bool kWantsLeast =
    Op::kTraits.form == Form::kLeast || Op::kTraits.form == Form::kSeeksLeast;

template <class Op>
inline constexpr bool kSeeks =
    Op::kTraits.form == Form::kSeeksLeast || Op::kTraits.form == Form::kSeeksGreatest;

// Never true of a NaN.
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
struct QuickRun {
  using Op = Operator;
  using Value = typename Op::Value;
  using Item = int32_t;

  Context<Narrow, Value> context;
  const Stored<Value>* values;

  // For a state that is one number.
  template <class State, class Move>
  JAGREDUCE_INLINE static State moved(State state, Move move) {
    return move(state);
  }

  // For an operator that seeks: the result of a run whose first best number is at `at`, which may
  // be 0 where no value beats the worst.
  JAGREDUCE_INLINE Tally<Op, Narrow> found(Value best, Item at, Item length) const {
    if (length == 0) return {Op::identity(context), 0};
    if (!scalar::is_nan(values[0])) return {Op::load(best, at, context), length};
    const auto first = Op::load(values[0], 0, context);
    JAGREDUCE_ROLLED
    while (at < length && scalar::is_nan(values[at])) ++at;
    return {at < length ? Op::step(first, best, at, context) : first, length};
  }
};

// A sum of integers, or an extreme. Narrow integers are held in 32 bits.
template <class Op>
struct NumberFold : QuickRun<Op> {
  using Value = typename Op::Value;
  using Field = decltype(Op::template Acc<Narrow>::value_);
  using State = std::conditional_t<sizeof(Value) < 4, int32_t, Field>;
  static constexpr bool kAdds = Op::kTraits.form == Form::kIntegerSum;

  JAGREDUCE_INLINE State identity() const {
    return kAdds ? State{} : static_cast<State>(worst<Op>());
  }
  JAGREDUCE_INLINE State take(State state, Value x, int /*position*/) const {
    return combine(state, static_cast<State>(x));
  }
  JAGREDUCE_INLINE State step(State state, int i) const {
    return take(state, read_value<Op>(this->values, i), i);
  }
  JAGREDUCE_INLINE State combine(State a, State b) const {
    if constexpr (kAdds) return scalar::add(a, b);
    return beats<Op>(b, a) ? b : a;
  }
  JAGREDUCE_INLINE Tally<Op, Narrow> finished(State state, int length) const {
    const auto& c = this->context;
    return {Op::combine(Op::identity(c), {static_cast<Field>(state)}, c), length};
  }
};

// Seeks among narrow integers: the value's rank and its position share one word, the least of which
// wins.
template <class Op>
struct PackedSeekFold : QuickRun<Op> {
  using Value = typename Op::Value;
  using State = int32_t;
  static constexpr int kScale = kWantsLeast<Op> ? kLongestQuick : -kLongestQuick;

  JAGREDUCE_INLINE State identity() const { return INT32_MAX; }
  JAGREDUCE_INLINE State take(State state, Value x, int position) const {
    return lesser(state, x * kScale + position);
  }
  JAGREDUCE_INLINE State step(State state, int i) const {
    return take(state, read_value<Op>(this->values, i), i);
  }
  JAGREDUCE_INLINE State combine(State a, State b) const { return lesser(a, b); }
  JAGREDUCE_INLINE Tally<Op, Narrow> finished(State state, int length) const {
    const int at = state & (kLongestQuick - 1);
    return this->found(static_cast<Value>((state - at) / kScale), at, length);
  }
};

// Seeks among wider values, with one comparison for each.
template <class Op>
struct SeekFold : QuickRun<Op> {
  using Value = typename Op::Value;
  struct State {
    Value best;
    int32_t at;  // kLongestQuick until a value beats the worst
  };

  JAGREDUCE_INLINE State identity() const { return {worst<Op>(), kLongestQuick}; }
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
  JAGREDUCE_INLINE Tally<Op, Narrow> finished(const State& state, int length) const {
    return this->found(state.best, state.at & (kLongestQuick - 1), length);
  }
};

// The fastest fold of values that are all present: up to kChunk, or kLongestQuick if it is quick.
template <class Op>
JAGREDUCE_INLINE auto whole_fold(const Context<Narrow, typename Op::Value>& context,
                                 const Stored<typename Op::Value>* values) {
  if constexpr (!kIsQuick<Op>) {
    return ValueFold<Op, Narrow, AllPresent>{context, values, {}};
  } else if constexpr (!kSeeks<Op>) {
    return NumberFold<Op>{{context, values}};
  } else if constexpr (sizeof(typename Op::Value) < 4) {
    return PackedSeekFold<Op>{{context, values}};
  } else {
    return SeekFold<Op>{{context, values}};
  }
}

}  // namespace jagreduce::detail
