// The CPU loops in plain C++. They serve complex types, operators that are not tuned, and
// processors without a vector target.
#pragma once

#include <bit>
#include <cstring>

#include "cpu/loops/kernel.hpp"
#include "engine/shortcuts.hpp"

namespace jagreduce::detail::cpu {

template <class Pass>
JAGREDUCE_INLINE const ContextOf<Pass, Positions64>& typed_context(const void* context) {
  return *static_cast<const ContextOf<Pass, Positions64>*>(context);
}

// Returns how many of `length` values from `start` on are present. It reads the mask eight bytes at
// a time, which can be 64 values, except near the mask's end.
JAGREDUCE_INLINE int count_present(const Args& args, int64_t start, int length) {
  const Where where = args.where;
  if (where.data == nullptr) return length;
  static_assert(kReadAhead >= 64);
  int count = 0;
  int at = 0;
  const int in_word = where.is_bitmap ? 56 : 8;  // A bitmap's word loses up to 7 bits to the shift.
  for (; at < length && start + at + kReadAhead <= args.value_count; at += in_word) {
    const int64_t first = where.offset + start + at;
    const int wanted = lesser(length - at, in_word);
    uint64_t word = 0;
    std::memcpy(&word, where.data + (where.is_bitmap ? first >> 3 : first), sizeof(word));
    if (where.is_bitmap) {
      count += std::popcount(word >> (first & 7) << (64 - wanted));
    } else {
      // This leaves 1 in each byte that is not zero, and the multiplication adds the bytes up.
      constexpr uint64_t kOnes = 0x0101010101010101;
      word <<= 64 - 8 * wanted;
      count += static_cast<int>(
          ((((word & 0x7F * kOnes) + 0x7F * kOnes) | word) >> 7 & kOnes) * kOnes >> 56);
    }
  }
  for (; at < length; ++at) count += where.present(start + at) ? 1 : 0;
  return count;
}

template <class Pass>
JAGREDUCE_INLINE Counted<Pass, Positions32> fold_by_counting(
    const Args& args, const ContextOf<Pass, Positions32>& context, int64_t start, int length) {
  const int count = count_present(args, start, length);
  return {Pass::combine(Pass::identity(context), {count}, context), count};
}

// Folds up to one piece of a list.
template <class Pass>
JAGREDUCE_OUTLINE Counted<Pass, Positions32> portable_fold(
    const Args& args, const ContextOf<Pass, Positions32>& context, int64_t start, int length) {
  if constexpr (Pass::kTraits.tally == Tally::kValues) {
    return fold_by_counting<Pass>(args, context, start, length);
  } else if constexpr (Pass::kTraits.is_tuned) {
    if (args.where.data == nullptr) {
      return fold_in_order(unmasked_fold<Pass>(context, inputs_at<Pass>(args, start)), length);
    }
  }
  return fold_in_order(masked_fold<Pass, Positions32>(args, context, start), length);
}

template <class Op>
void portable_lists(const Args& call, const Batch& batch) {
  const Args args = call;  // a copy cannot alias the outputs, so it stays in registers
  for (int k = 0; k < batch.count; ++k) {
    const int64_t start = batch.base + batch.starts[k];
    const int length = batch.stops[k] - batch.starts[k];
    const auto fold_list = [&]<class Pass>(Pass /*pass*/, const auto& context) {
      if constexpr (Pass::kTraits.tally == Tally::kValues)
        return fold_by_counting<Pass>(args, context, start, length);
      if (!Op::kTraits.is_tuned || length > kLanes) {
        return portable_fold<Pass>(call, context, start, length);
      }
      return fold_left(masked_fold<Pass, Positions32>(args, context, start), length);
    };
    reduce_list<Op, Positions32>(args, batch.first_list + k, start, true, fold_list);
  }
}

template <class Pass>
void portable_piece(const Args& args, const void* context, const Piece& piece, void* partial) {
  auto& folded = *static_cast<Partial<Pass>*>(partial);
  if constexpr (Pass::kTraits.order == JAGREDUCE_ORDER_SEQUENTIAL) {
    const auto fold = masked_fold<Pass, Positions64>(args, typed_context<Pass>(context),
                                                     piece.start - piece.offset);
    auto state = folded;
    for (int i = 0; i < piece.length; ++i) state = fold.step(state, piece.offset + i);
    folded = state;
  } else {
    const auto narrowed = context_in<Pass, Positions32>(typed_context<Pass>(context));
    folded = as_partial<Pass>(portable_fold<Pass>(args, narrowed, piece.start, piece.length),
                              piece.offset);
  }
}

}  // namespace jagreduce::detail::cpu
