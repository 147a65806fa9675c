// A fold applies one pass of an operator to a run of items, numbered from 0. Host and device.
//
// The engines call these members, in the order that docs/semantics.md fixes:
//
//   identity(), step(state, i)  the initial state, and the state after adding item i
//   combine(a, b)               merges two states
//   moved(state, f)             applies f to each field, to pass a state between GPU threads
//   finished(state, length)     returns the accumulator and the count, as a Counted
//
// A fold takes up to kLongest items. If kTakesVectors is set, it also has take(state, value,
// position), which adds a value that the caller has loaded and may be called in any order.
#pragma once

#include "engine/inputs.hpp"
#include "engine/results.hpp"

namespace jagreduce::detail {

// The validity test of a fold that has no mask.
struct AllPresent {
  JAGREDUCE_INLINE constexpr bool operator()(int64_t /*item*/) const { return true; }
};

// The validity test that reads the call's mask, if it has one. Item 0 is value `start`.
struct PresentFrom {
  Where where;
  int64_t start;

  JAGREDUCE_INLINE bool operator()(int64_t item) const { return !where.excludes(start + item); }
};

// Folds consecutive values of one list.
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

// Returns a fold over the call's values from `start` on, which applies the call's mask if it has
// one.
template <class Pass, class M>
JAGREDUCE_INLINE ValueFold<Pass, M, PresentFrom> masked_fold(const Args& args,
                                                             const ContextOf<Pass, M>& context,
                                                             int64_t start) {
  return {context, inputs_at<Pass>(args, start), {args.where, start}};
}

// Folds the results of the chunks of one list, which are stored `stride` elements apart.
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

// Folds the items from left to right. For up to kLanes items, this is the order of
// docs/semantics.md.
template <class Fold>
JAGREDUCE_INLINE auto fold_left(const Fold& fold, typename Fold::Item length) {
  auto state = fold.identity();
  for (typename Fold::Item i = 0; i < length; ++i) state = fold.step(state, i);
  return fold.finished(state, length);
}

// Folds up to kLongest items in the order of docs/semantics.md, on one thread and without SIMD.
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
