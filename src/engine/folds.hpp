// A fold is one pass of an operator, joined to a run of items. Host and device.
//
// It has identity(), step(state, i) and combine(a, b) over its items 0, 1, ..., and the engines
// decide who calls them, in the one order. moved(state, f) passes each part of a state through f,
// which is how it travels between GPU threads. finished(state, length) gives the Counted. A fold
// takes up to kLongest items. One with kTakesVectors also has take(state, value, position), which
// may be called in any order.
#pragma once

#include "engine/inputs.hpp"
#include "engine/results.hpp"

namespace jagreduce::detail {

// Stands where a fold has no mask.
struct AllPresent {
  JAGREDUCE_INLINE constexpr bool operator()(int64_t /*item*/) const { return true; }
};

// The call's mask, if it has one, from value `start` on.
struct PresentFrom {
  Where where;
  int64_t start;

  JAGREDUCE_INLINE bool operator()(int64_t item) const { return !where.excludes(start + item); }
};

// A run of one list's values.
template <class Pass, class M, class Present>
struct ValueFold {
  using Op = Pass;
  using State = Counted<Op, M>;
  using Item = Of<M, Position>;
  static constexpr int kLongest = kChunk;
  static constexpr bool kTakesVectors = false;
  // Without a mask the count is the length, and `finished` fills it in at the end.
  static constexpr bool kCounts = !std::is_same_v<Present, AllPresent>;

  ContextOf<Op, M> context;
  InputsOf<Op> values;
  Present present;

  JAGREDUCE_INLINE State identity() const { return {Op::identity(context), 0}; }

  JAGREDUCE_INLINE State step(const State& state, Item i) const {
    const auto next = Op::step(state.acc, values[i], i, context);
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

// The fold of the call's values from `start` on, under the call's mask if it has one.
template <class Pass, class M>
JAGREDUCE_INLINE ValueFold<Pass, M, PresentFrom> masked_fold(const Args& args,
                                                             const ContextOf<Pass, M>& context,
                                                             int64_t start) {
  return {context, inputs_at<Pass>(args, start), {args.where, start}};
}

// A run of one list's chunk results, `stride` apart.
template <class Pass>
struct PartialFold {
  using Op = Pass;
  using State = Partial<Op>;
  using Item = int64_t;
  static constexpr int kLongest = kChunk;
  static constexpr bool kTakesVectors = false;

  ContextOf<Op, Positions64> context;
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
    return {Op::template map<Positions64>(state.acc, move, move), move(state.count)};
  }
  JAGREDUCE_INLINE static State finished(const State& state, Item /*length*/) { return state; }
};

// Folds the items from left to right, which is the one order for up to kLanes of them.
template <class Fold>
JAGREDUCE_INLINE auto fold_left(const Fold& fold, typename Fold::Item length) {
  auto state = fold.identity();
  for (typename Fold::Item i = 0; i < length; ++i) state = fold.step(state, i);
  return fold.finished(state, length);
}

// The one order for up to kLongest items, on one thread and without vectors.
template <class Fold>
JAGREDUCE_OUTLINE auto fold_in_order(const Fold fold, int length) {
  if (Fold::Op::kTraits.order != JAGREDUCE_ORDER_LANES || length <= kLanes) {
    return fold_left(fold, length);
  }
  typename Fold::State lanes[kLanes];
  for (auto& lane : lanes) lane = fold.identity();
  for (int first = 0; first < length; first += kLanes) {
    const int width = lesser(int{kLanes}, length - first);
    JAGREDUCE_ROLLED
    for (int lane = 0; lane < width; ++lane) lanes[lane] = fold.step(lanes[lane], first + lane);
  }
  JAGREDUCE_ROLLED
  for (int half = kLanes / 2; half > 0; half /= 2) {
    JAGREDUCE_ROLLED
    for (int lane = 0; lane < half; ++lane) {
      lanes[lane] = fold.combine(lanes[lane], lanes[lane + half]);
    }
  }
  return fold.finished(lanes[0], length);
}

}  // namespace jagreduce::detail
