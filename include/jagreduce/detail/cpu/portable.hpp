// The CPU loops in plain C++. They serve masks, complex types, users' operators and processors
// without a vector target.
#pragma once

#include <jagreduce/detail/cpu/pieces.hpp>
#include <jagreduce/detail/cpu/reference.hpp>
#include <jagreduce/detail/cpu/stretch.hpp>

namespace jagreduce::detail::cpu {

// Finishes one list of a batch, unless it is too long to be the batch's.
template <class Op>
__attribute__((noinline)) void one_list(Piece<Op> piece, const Args& args, int64_t list,
                                        int64_t start, int length) {
  if (length <= longest_piece<Op>(args)) {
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
  if constexpr (!Op::kTraits.uses_centre && !Op::kTraits.uses_count) stretch = fold_stretch<Op>;
  return {{portable_lists<Op>, portable_chunks<Op>},
          avx2,
          avx512,
          stretch,
          fewest_stretch_lists<Op>(),
          finish<Op>,
          scatter<Op>,
          reference<Op>,
          sizeof(Partial<Op>)};
}

}  // namespace jagreduce::detail::cpu
