// The CPU loops in plain C++. They serve masks, complex types, users' operators and processors
// without a vector target.
#pragma once

#include <jagreduce/detail/cpu/reference.hpp>
#include <jagreduce/detail/cpu/scatter.hpp>

namespace jagreduce::detail::cpu {

// Rules 1 and 2 of the one order, for up to kChunk items.
template <class Fold>
__attribute__((noinline)) typename Fold::State fold_piece(const Fold fold, int length) {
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
  return Fold::counted(lanes[0], length);
}

// Folds up to kChunk values of one list. The vector engine has one of its own.
template <class Op>
using Piece = Tally<Op, Narrow> (*)(const Args&, int64_t list, int64_t start, int length);

template <class Op>
Tally<Op, Narrow> portable_piece(const Args& args, int64_t list, int64_t start, int length) {
  const auto context = context_of<Op, Narrow>(args, list);
  const auto* values = values_at<Op>(args, start);
  if (args.where.data == nullptr) {
    return fold_piece(ValueFold<Op, Narrow, AllPresent>{context, values, {}}, length);
  }
  return fold_piece(ValueFold<Op, Narrow, PresentFrom>{context, values, {args.where, start}},
                    length);
}

template <class Op>
__attribute__((noinline)) void fold_chunks(Piece<Op> piece, const Args& args, const Span& span,
                                           int64_t first, int64_t last, Partial<Op>* partials) {
  for (int64_t chunk = first; chunk < last; ++chunk) {
    const int64_t start = span.start + chunk * kChunk;
    const int length = static_cast<int>(lesser<int64_t>(kChunk, span.stop - start));
    partials[chunk] = as_partial<Op>(piece(args, span.list, start, length), chunk * kChunk);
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

// Finishes one list of a batch, unless it is too long to be the batch's.
template <class Op>
__attribute__((noinline)) void one_list(Piece<Op> piece, const Args& args, int64_t list,
                                        int64_t start, int length) {
  if (length <= kChunk) {
    store_result<Op>(args, list, start, piece(args, list, start, length),
                     context_of<Op, Narrow>(args, list));
  } else if (length <= tuning::kLongestInBatch) {
    const Span span{list, start, start + length};
    Partial<Op> partials[tuning::kLongestInBatch / kChunk];
    if constexpr (Op::kTraits.order != JAGREDUCE_ORDER_SEQUENTIAL) {
      fold_chunks<Op>(piece, args, span, 0, ceil_div(length, kChunk), partials);
    }
    finish<Op>(args, span, partials);
  }
}

template <class Op>
void portable_lists(const Args& call, const Batch& batch) {
  const Args args = call;  // a copy cannot alias the outputs, so it stays in registers
  for (int k = 0; k < batch.count; ++k) {
    const int64_t list = batch.first_list + k;
    const int64_t start = batch.base + batch.starts[k];
    const int length = batch.stops[k] - batch.starts[k];
    if (length <= kLanes) {
      const ValueFold<Op, Narrow, PresentFrom> fold{
          context_of<Op, Narrow>(args, list), values_at<Op>(args, start), {args.where, start}};
      store_result<Op>(args, list, start, fold_left(fold, length), fold.context);
    } else {
      one_list<Op>(portable_piece<Op>, call, list, start, length);
    }
  }
}

template <class Op>
void portable_chunks(const Args& args, const Span& span, int64_t first, int64_t last,
                     void* partials) {
  if constexpr (Op::kTraits.order != JAGREDUCE_ORDER_SEQUENTIAL) {
    fold_chunks<Op>(portable_piece<Op>, args, span, first, last,
                    static_cast<Partial<Op>*>(partials));
  }
}

template <class Op>
constexpr CpuKernel make_kernel(CpuLoops avx2 = {}, CpuLoops avx512 = {}) {
  decltype(CpuKernel::stretch) stretch = nullptr;
  if constexpr (!Op::kTraits.uses_centre && !Op::kTraits.uses_count) stretch = scatter_stretch<Op>;
  return {{portable_lists<Op>, portable_chunks<Op>},
          avx2,
          avx512,
          stretch,
          finish<Op>,
          scatter<Op>,
          reference<Op>,
          sizeof(Partial<Op>)};
}

}  // namespace jagreduce::detail::cpu
