// The one order in plain C++, for one list: its pieces, and then their results.
#pragma once

#include <jagreduce/detail/quick.hpp>

#include <algorithm>

namespace jagreduce::detail::cpu {

// Rules 1 and 2 of the one order, for up to kChunk items.
template <class Fold>
__attribute__((noinline)) auto fold_piece(const Fold fold, int length) {
  if (Fold::Op::kTraits.order != JAGREDUCE_ORDER_LANES || length <= kLanes) {
    return fold_left(fold, length);
  }
  typename Fold::State lanes[kLanes];
  for (auto& lane : lanes) lane = fold.identity();
  for (int first = 0; first < length; first += kLanes) {
    const int width = lesser(kLanes, length - first);
#pragma GCC unroll 1
    for (int lane = 0; lane < width; ++lane) lanes[lane] = fold.step(lanes[lane], first + lane);
  }
#pragma GCC unroll 1
  for (int half = kLanes / 2; half > 0; half /= 2) {
#pragma GCC unroll 1
    for (int lane = 0; lane < half; ++lane) {
      lanes[lane] = fold.combine(lanes[lane], lanes[lane + half]);
    }
  }
  return fold.finished(lanes[0], length);
}

template <class Op>
JAGREDUCE_INLINE int longest_piece(const Args& args) {
  return kIsQuick<Op> && args.where.data == nullptr ? kLongestQuick : kChunk;
}

// Folds up to longest_piece values of one list. The vector engine has one of its own.
template <class Op>
using Piece = Tally<Op, Narrow> (*)(const Args&, int64_t list, int64_t start, int length);

template <class Op>
Tally<Op, Narrow> portable_piece(const Args& args, int64_t list, int64_t start, int length) {
  const auto context = context_of<Op, Narrow>(args, list);
  const auto* values = values_at<Op>(args, start);
  if (args.where.data == nullptr) {
    return fold_piece(whole_fold<Op>(context, values), length);
  }
  return fold_piece(ValueFold<Op, Narrow, PresentFrom>{context, values, {args.where, start}},
                    length);
}

template <class Op>
__attribute__((noinline)) void fold_chunks(Piece<Op> piece, const Args& args, const Span& span,
                                           int64_t first, int64_t last, Partial<Op>* partials) {
  const int step = longest_piece<Op>(args) / kChunk;
  for (int64_t chunk = first; chunk < last; chunk += step) {
    const int64_t end = lesser(chunk + step, last);
    const int64_t start = span.start + chunk * kChunk;
    const int length = static_cast<int>(lesser(span.start + end * kChunk, span.stop) - start);
    partials[chunk] = as_partial<Op>(piece(args, span.list, start, length), chunk * kChunk);
    // Where any order will do, the first chunk stands for the whole piece.
    if constexpr (kIsQuick<Op>) {
      std::fill(partials + chunk + 1, partials + end,
                Partial<Op>{Op::identity(context_of<Op, Wide>(args)), 0});
    }
  }
}

// Rule 3, in place, from the results of all of a list's chunks. A sequential operator has no
// chunks, and is folded here from its values.
template <class Op>
__attribute__((noinline)) void finish(const Args& args, const Span& span, void* storage) {
  const auto context = context_of<Op, Wide>(args, span.list);
  if constexpr (Op::kTraits.order == JAGREDUCE_ORDER_SEQUENTIAL) {
    const ValueFold<Op, Wide, PresentFrom> fold{
        context, values_at<Op>(args, span.start), {args.where, span.start}};
    store_result<Op>(args, span.list, span.start, fold_left(fold, span.stop - span.start), context);
  } else {
    auto* partials = static_cast<Partial<Op>*>(storage);
    int64_t count = ceil_div(span.stop - span.start, kChunk);
    for (bool last = false; !last; count = ceil_div(count, kChunk)) {
      last = count <= kChunk;
      for (int64_t at = 0; at < count; at += kChunk) {
        partials[at / kChunk] = fold_piece(PartialFold<Op>{context, partials + at, 1},
                                           static_cast<int>(lesser<int64_t>(kChunk, count - at)));
      }
    }
    store_result<Op>(args, span.list, span.start, partials[0], context);
  }
}

}  // namespace jagreduce::detail::cpu
