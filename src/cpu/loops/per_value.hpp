// The scalar loops of scans, and of formulas that give a result for each value. Their lists must
// lie end to end.
#pragma once

#include <utility>

#include "cpu/loops/memory.hpp"
#include "cpu/loops/portable.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {

template <class Op>
JAGREDUCE_INLINE void prefetch_scan(const Args& args, int64_t first, int count) {
  constexpr int kSize = sizeof(typename Op::Result);
  for (int64_t at = first; at < first + count; at += kCacheLine / kSize) {
    prefetch(args.inputs[0], at * sizeof(typename Op::Value) + tuning::kPrefetchBytes);
    prefetch(args.outputs[0], at * kSize + tuning::kPrefetchBytes);
  }
}

// Scans the values [first, last) of the list that begins at value `start`, and calls put(i, state)
// for each. A float sum follows the one order of scans, in blocks of kLanes values: `carried` comes
// in as the total of all earlier chunks, and goes out as this chunk's own total. For any other
// scan, it is the running state.
template <int kUnroll, class Fold, class Put>
JAGREDUCE_INLINE void scan_values(const Args& args, int64_t start, const Fold& fold, int64_t first,
                                  int64_t last, typename Fold::State& carried, Put put) {
  using Op = typename Fold::Op;
  constexpr bool kHasLanes = Op::kTraits.order == JAGREDUCE_ORDER_LANES;
  const auto earlier = carried;
  auto total = kHasLanes ? fold.identity() : earlier;
  for (int64_t block = first; block < last; block += kLanes) {
    prefetch_scan<Op>(args, start + block, kLanes);
    const auto scan_block = [&](auto state, auto result_of) __attribute__((always_inline)) {
      const int64_t end = lesser(block + kLanes, last);
      int64_t i = block;
      for (; kUnroll > 1 && i + kUnroll <= end; i += kUnroll) {
#pragma GCC unroll 8
        for (int k = 0; k < kUnroll; ++k) put(i + k, result_of(state = fold.step(state, i + k)));
      }
#pragma GCC unroll 1
      for (; i < end; ++i) put(i, result_of(state = fold.step(state, i)));
      return state;
    };
    if constexpr (kHasLanes) {
      const auto before = fold.combine(earlier, total);
      total = fold.combine(total, scan_block(fold.identity(), [&](const auto& state) {
                             return block == 0 ? state : fold.combine(before, state);
                           }));
    } else {
      total = scan_block(total, [](const auto& state) { return state; });
    }
  }
  carried = total;
}

// Whether a scan can store its results straight into the first output, which is the only one.
template <class Op>
JAGREDUCE_INLINE bool stores_directly(const Args& args) {
  return Op::kTraits.is_tuned && !Op::kTraits.gives_positions && args.has_plain_output;
}

// A fold under a mask. ValueFold chooses between the old and the new accumulator. Compilers turn
// that into a branch, which a random mask makes the processor mispredict. This one looks up either
// the value or the identity, and combines with that.
template <class Op>
struct MaskedScan : ValueFold<Op, Positions64, PresentFrom> {
  using Base = ValueFold<Op, Positions64, PresentFrom>;

  [[nodiscard]] JAGREDUCE_INLINE Partial<Op> step(const Partial<Op>& state, int64_t i) const {
    // A sequential operator may have only a left identity.
    if constexpr (Op::kTraits.has_step || Op::kTraits.filters ||
                  Op::kTraits.order == JAGREDUCE_ORDER_SEQUENTIAL)
      return Base::step(state, i);
    const auto& c = this->context;
    const int taken = this->present(i) ? 1 : 0;
    const AccOf<Op, Positions64> terms[2] = {Op::identity(c), Op::load(this->values[i], i, c)};
    return {Op::combine(state.acc, terms[taken], c), state.count + taken};
  }
};

template <class Op>
JAGREDUCE_OUTLINE void scan_piece(const Args& args, const void* context, const Piece& piece,
                                  void* partial) {
  auto& carried = *static_cast<Partial<Op>*>(partial);
  const auto c = typed_context<Op>(context);
  const int64_t start = piece.start - piece.offset;
  const int64_t shift = args.is_exclusive ? 1 : 0;
  const int64_t last = piece.offset + piece.length - (piece.goes_on ? 0 : shift);
  const auto store = [&](int64_t i, const Partial<Op>& state) {
    store_result<Op>(args, start + i + shift, start, state, c);
  };
  if (args.is_exclusive && piece.offset == 0) store(-1, {Op::identity(c), 0});
  const auto masked = masked_fold<Op, Positions64>(args, c, start);
  if (!stores_directly<Op>(args))
    return scan_values<1>(args, start, masked, piece.offset, last, carried, store);
  auto* out = static_cast<typename Op::Result*>(args.outputs[0]) + start + shift;
  if (args.where.data != nullptr) {
    scan_values<1>(
        args, start, MaskedScan<Op>{masked}, piece.offset, last, carried,
        [&](int64_t i, const auto& state) { out[i] = Op::finish(state.acc, state.count, c); });
  } else {
    scan_values<tuning::kStepsOfLongScan>(
        args, start, ValueFold<Op, Positions64, AllPresent>{c, masked.values, {}}, piece.offset,
        last, carried,
        [&](int64_t i, const auto& state) { out[i] = Op::finish(state.acc, i + 1, c); });
  }
}

template <class Op>
JAGREDUCE_OUTLINE void scan_list(const Args& args, const Batch& batch, int k) {
  const auto context = context_of<Op, Positions64>(args, batch.first_list + k);
  Partial<Op> carried{Op::identity(context), 0};
  scan_piece<Op>(args, &context,
                 {batch.base + batch.starts[k], 0, batch.stops[k] - batch.starts[k]}, &carried);
}

// Scans each list kSteps values at a time, and so past its end, so that fewer branches depend on
// its length. The extra results are then overwritten by those of the next lists.
template <class Op, int kSteps, bool kIsMasked = false>
JAGREDUCE_OUTLINE void scan_in_rounds(const Args& call, const Batch& given) {
  const Args args = call;  // Copies cannot alias the outputs, so they stay in registers.
  const Batch batch = given;
  const int shift = args.is_exclusive ? 1 : 0;
  const int last_safe_stop = batch.stops[batch.count - 1] - kSteps - shift;
  constexpr bool kTakesLong = kSteps == tuning::kStepsOfLongScan;
  for (int k = 0; k < batch.count; ++k) {
    const int length = batch.stops[k] - batch.starts[k];
    if ((!kTakesLong && length > kLanes) || batch.stops[k] > last_safe_stop) [[unlikely]] {
      if (length > 0) scan_list<Op>(call, given, k);
      continue;
    }
    const int64_t start = batch.base + batch.starts[k];
    const auto c = context_of<Op, Positions64>(args, batch.first_list + k);
    const auto values = inputs_at<Op>(args, start);
    auto* out = static_cast<typename Op::Result*>(args.outputs[0]) + start;
    auto acc = Op::identity(c);
    const MaskedScan<Op> masked{masked_fold<Op, Positions64>(args, c, start)};
    int64_t present = 0;
    if (shift != 0) *out++ = Op::finish(acc, 0, c);
    const auto scan_round = [&](int64_t at, auto result_of) __attribute__((always_inline)) {
      prefetch_scan<Op>(args, start + at, 1);
#pragma GCC unroll 8
      for (int64_t i = at; i < at + kSteps; ++i) {
        if constexpr (kIsMasked) {
          const auto state = masked.step({acc, present}, i);
          acc = state.acc;
          present = state.count;
        } else {
          acc = Op::step(acc, values[i], i, c);
        }
        out[i] = Op::finish(result_of(acc), kIsMasked ? present : i + 1, c);
      }
    };
    constexpr bool kHasBlocks = kTakesLong && Op::kTraits.order == JAGREDUCE_ORDER_LANES;
    const int first_block = kHasBlocks ? lesser<int>(length, kLanes) : length;
    int64_t at = 0;
    do {
      scan_round(at, [](const auto& own) { return own; });
    } while ((at += kSteps) < first_block);
    // The later blocks take the same steps as in scan_values. A float sum's lists in a batch have
    // at most one chunk, so what comes before the chunk is the identity.
    for (auto total = Op::identity(c); kHasBlocks && at < length; at += kSteps) {
      if (at % kLanes == 0) total = Op::combine(total, std::exchange(acc, Op::identity(c)), c);
      const auto before = Op::combine(Op::identity(c), total, c);
      scan_round(at, [&](const auto& own) { return Op::combine(before, own, c); });
    }
  }
}

template <class Op>
void scan_lists(const Args& args, const Batch& batch) {
  if constexpr (Op::kTraits.is_tuned) {
    const int values = batch.stops[batch.count - 1] - batch.starts[0];
    if (stores_directly<Op>(args) && args.where.data != nullptr) {
      if (tuning::kListsPerValueToSkip * int64_t{values} > batch.count)
        return scan_in_rounds<Op, tuning::kStepsOfMaskedScan, true>(args, batch);
    } else if (stores_directly<Op>(args)) {
      if (values < batch.count) return scan_in_rounds<Op, tuning::kStepsOfSparseScan>(args, batch);
      if (values < batch.count * tuning::kStepsOfScan)
        return scan_in_rounds<Op, tuning::kStepsOfScan>(args, batch);
      return scan_in_rounds<Op, tuning::kStepsOfLongScan>(args, batch);
    }
  }
  for (int k = 0; k < batch.count; ++k) {
    if (batch.stops[k] > batch.starts[k]) scan_list<Op>(args, batch, k);
  }
}

template <class Op>
JAGREDUCE_OUTLINE void map_piece(const Args& args, const void* context, const Piece& piece,
                                 void* /*partial*/) {
  const auto c = typed_context<Op>(context);
  const auto values = inputs_at<Op>(args, piece.start);
  for (int i = 0; i < piece.length; ++i) {
    const auto acc = Op::choose(args.where.excludes(piece.start + i), Op::identity(c),
                                Op::load(values[i], piece.offset + i, c));
    OutputSink{args, piece.start + i, 0}.put(0, Op::finish(acc, 1, c));
  }
}

template <class Op>
void map_lists(const Args& args, const Batch& batch) {
  for (int k = 0; k < batch.count; ++k) {
    const Piece whole{batch.base + batch.starts[k], 0, batch.stops[k] - batch.starts[k]};
    if (whole.length == 0) continue;
    const auto context = context_in<Op, Positions64>(
        after_earlier_passes<Op>(context_of<Op, Positions32>(args, batch.first_list + k),
                                 [&]<class Pass>(Pass /*pass*/, const auto& c) {
                                   return portable_fold<Pass>(args, c, whole.start, whole.length);
                                 }));
    map_piece<Op>(args, &context, whole, nullptr);
  }
}

}  // namespace jagreduce::detail::cpu
