// Joins an operator to a call: what is folded, and where a finished list goes. Host and device.
//
// A "fold" has identity(), step(state, i) and combine(a, b) over its items 0, 1, ...; the engines
// decide who calls them, in the one order. moved(state, f) passes each part of a state through f,
// and finished(state, length) gives the Tally.
#pragma once

#include <jagreduce/detail/scalar.hpp>

#include <cstring>

namespace jagreduce::detail {

// An accumulator, and how many values are in it.
template <class Op, class M>
struct Tally {
  typename Op::template Acc<M> acc;
  Of<M, Position> count;
};

// The result of one chunk of a long list.
template <class Op>
using Partial = Tally<Op, Wide>;

template <class Op, class M>
JAGREDUCE_INLINE Context<M, typename Op::Value> context_of(const Args& args) {
  typename Op::Value initial;
  std::memcpy(&initial, args.initial, sizeof(initial));
  return {args.has_initial ? initial : Op::template default_initial<M>(), args.power, args.ddof, 0};
}

template <class Op, class M>
JAGREDUCE_INLINE Context<M, typename Op::Value> context_of(const Args& args, int64_t list) {
  auto context = context_of<Op, M>(args);
  if constexpr (Op::kTraits.uses_centre) context.centre = args.centres[list];
  return context;
}

template <class Op>
JAGREDUCE_INLINE const Stored<typename Op::Value>* values_at(const Args& args, int64_t start) {
  if constexpr (!Op::kTraits.reads_values) return nullptr;
  return static_cast<const Stored<typename Op::Value>*>(args.values) + start;
}

template <class Op, class Integer>
JAGREDUCE_INLINE typename Op::Value read_value(const Stored<typename Op::Value>* values,
                                               Integer i) {
  if constexpr (!Op::kTraits.reads_values) return {};
  return static_cast<typename Op::Value>(values[i]);
}

// Stands where a fold has no mask.
struct AllPresent {
  JAGREDUCE_INLINE constexpr bool operator()(int64_t /*item*/) const { return true; }
};

// The call's mask, if it has one, from value `start` on.
struct PresentFrom {
  Where where;
  int64_t start;

  JAGREDUCE_INLINE bool operator()(int64_t item) const {
    return where.data == nullptr || where.present(start + item);
  }
};

// A run of one list's values.
template <class Operator, class M, class Present>
struct ValueFold {
  using Op = Operator;
  using State = Tally<Op, M>;
  using Item = Of<M, Position>;
  // Without a mask the count is the length, and `finished` fills it in at the end.
  static constexpr bool kCounts = !std::is_same_v<Present, AllPresent>;

  Context<M, typename Op::Value> context;
  const Stored<typename Op::Value>* values;
  Present present;

  JAGREDUCE_INLINE State identity() const { return {Op::identity(context), 0}; }

  JAGREDUCE_INLINE State step(const State& state, Item i) const {
    const auto next = Op::step(state.acc, read_value<Op>(values, i), i, context);
    if constexpr (!kCounts) return {next, 0};
    const bool taken = present(i);
    return {Op::choose(taken, next, state.acc), static_cast<Item>(state.count + (taken ? 1 : 0))};
  }

  JAGREDUCE_INLINE State combine(const State& a, const State& b) const {
    return {Op::combine(a.acc, b.acc, context), static_cast<Item>(a.count + b.count)};
  }

  template <class Move>
  JAGREDUCE_INLINE static State moved(const State& state, Move move) {
    return {Op::template map<M>(state.acc, move, move), kCounts ? move(state.count) : 0};
  }

  JAGREDUCE_INLINE static State finished(const State& state, Item length) {
    return {state.acc, kCounts ? state.count : length};
  }
};

// A run of one list's chunk results, `stride` apart.
template <class Operator>
struct PartialFold {
  using Op = Operator;
  using State = Partial<Op>;
  using Item = int64_t;

  Context<Wide, typename Op::Value> context;
  const State* partials;
  int64_t stride;

  JAGREDUCE_INLINE State identity() const { return {Op::identity(context), 0}; }
  JAGREDUCE_INLINE State step(const State& state, Item i) const {
    return combine(state, partials[i * stride]);
  }
  JAGREDUCE_INLINE State combine(const State& a, const State& b) const {
    return {Op::combine(a.acc, b.acc, context), a.count + b.count};
  }
  template <class Move>
  JAGREDUCE_INLINE static State moved(const State& state, Move move) {
    return {Op::template map<Wide>(state.acc, move, move), move(state.count)};
  }
  JAGREDUCE_INLINE static State finished(const State& state, Item /*length*/) { return state; }
};

// Rule 1 of the one order.
template <class Fold>
JAGREDUCE_INLINE auto fold_left(const Fold& fold, typename Fold::Item length) {
  auto state = fold.identity();
  for (typename Fold::Item i = 0; i < length; ++i) state = fold.step(state, i);
  return fold.finished(state, length);
}

JAGREDUCE_INLINE int64_t shifted_position(int64_t position, int64_t by) {
  return position < 0 ? position : position + by;
}

// Turns the result of the chunk that begins `offset` values into its list into a partial.
template <class Op>
JAGREDUCE_INLINE Partial<Op> as_partial(const Tally<Op, Narrow>& chunk, int64_t offset) {
  return {Op::template map<Wide>(
              chunk.acc, [](auto field) { return field; },
              [offset](int64_t position) { return shifted_position(position, offset); }),
          chunk.count};
}

// Finishes the list whose first value is at `start`, and writes all that the call asked for.
template <class Op, class M>
JAGREDUCE_INLINE void store_result(const Args& args, int64_t list, int64_t start,
                                   const Tally<Op, M>& tally,
                                   const Context<M, typename Op::Value>& context) {
  typename Op::Result result = Op::finish(tally.acc, tally.count, context);
  if constexpr (Op::kTraits.gives_positions) {
    if (args.global_positions) result = shifted_position(result, start);
  }
  static_cast<typename Op::Result*>(args.out)[list] = result;
  if constexpr (!std::is_void_v<typename Op::Second>) {
    if (args.second != nullptr) {
      static_cast<typename Op::Second*>(args.second)[list] =
          Op::second(tally.acc, tally.count, context);
    }
  }
  if (args.empty != nullptr) args.empty[list] = tally.count == 0 ? 1 : 0;
}

}  // namespace jagreduce::detail
