// The scalar loops of scans, and of formulas that give a result for each value. Their lists must
// lie end to end.
#pragma once

#include "cpu/loops/memory.hpp"
#include "cpu/loops/portable.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {

// Scans the values [first, last) of a list, and calls put(i, state) for each. A float sum follows
// the one order of scans, in blocks of kLanes values: `carried` comes in as the total of all
// earlier chunks, and goes out as this chunk's own total. For any other scan, it is the running
// state.
template <class Fold, class Put>
JAGREDUCE_INLINE void scan_values(const Fold& fold, int64_t first, int64_t last,
                                  typename Fold::State& carried, Put put) {
  if constexpr (Fold::Op::kTraits.order != JAGREDUCE_ORDER_LANES) {
    auto state = carried;
    for (int64_t i = first; i < last; ++i) put(i, state = fold.step(state, i));
    carried = state;
  } else {
    auto blocks = fold.identity();
    for (int64_t block = first; block < last; block += kLanes) {
      const auto before = fold.combine(carried, blocks);
      const int64_t end = lesser(block + kLanes, last);
      auto state = fold.identity();
      for (int64_t i = block; i < end; ++i) {
        state = fold.step(state, i);
        put(i, block == 0 ? state : fold.combine(before, state));
      }
      blocks = fold.combine(blocks, state);
    }
    carried = blocks;
  }
}

// Whether a scan can store its results straight into the first output, which is the only one.
template <class Op>
JAGREDUCE_INLINE bool stores_directly(const Args& args) {
  return Op::kTraits.is_tuned && !Op::kTraits.gives_positions && args.has_plain_output;
}

template <class Op>
JAGREDUCE_INLINE void prefetch_scan(const Args& args, int64_t first, int count) {
  constexpr int kSize = sizeof(typename Op::Result);
  for (int64_t at = first; at < first + count; at += kCacheLine / kSize) {
    prefetch(args.inputs[0], at * sizeof(typename Op::Value) + tuning::kPrefetchBytes);
    prefetch(args.outputs[0], at * kSize + tuning::kPrefetchBytes);
  }
}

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
  if (!stores_directly<Op>(args)) return scan_values(masked, piece.offset, last, carried, store);
  prefetch_scan<Op>(args, piece.start, piece.length);
  auto* out = static_cast<typename Op::Result*>(args.outputs[0]) + start + shift;
  if (args.where.data != nullptr) {
    scan_values(masked, piece.offset, last, carried, [&](int64_t i, const auto& state) {
      out[i] = Op::finish(state.acc, state.count, c);
    });
  } else {
    scan_values(ValueFold<Op, Positions64, AllPresent>{c, masked.values, {}}, piece.offset, last,
                carried,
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

// A short list takes kSteps steps at a time whatever its length, so that no branch depends on that.
// The results past its end are then overwritten by those of the next lists.
template <class Op, int kSteps>
JAGREDUCE_OUTLINE void scan_in_rounds(const Args& call, const Batch& given) {
  const Args args = call;  // copies cannot alias the outputs, so they stay in registers
  const Batch batch = given;
  const int shift = args.is_exclusive ? 1 : 0;
  const int last_safe_stop = batch.stops[batch.count - 1] - kSteps - shift;
  for (int k = 0; k < batch.count; ++k) {
    const int length = batch.stops[k] - batch.starts[k];
    if (length > kLanes || batch.stops[k] > last_safe_stop) [[unlikely]] {
      if (length > 0) scan_list<Op>(call, given, k);
      continue;
    }
    prefetch_scan<Op>(args, batch.base + batch.starts[k], 1);
    const auto c = context_of<Op, Positions64>(args, batch.first_list + k);
    const auto values = inputs_at<Op>(args, batch.base + batch.starts[k]);
    auto* out = static_cast<typename Op::Result*>(args.outputs[0]) + batch.base + batch.starts[k];
    auto acc = Op::identity(c);
    if (shift != 0) *out++ = Op::finish(acc, 0, c);
    int64_t at = 0;
    do {
#pragma GCC unroll 8
      for (int64_t i = at; i < at + kSteps; ++i) {
        acc = Op::step(acc, values[i], i, c);
        out[i] = Op::finish(acc, i + 1, c);
      }
      at += kSteps;
    } while (at < length);
  }
}

template <class Op>
void scan_lists(const Args& args, const Batch& batch) {
  if constexpr (Op::kTraits.is_tuned) {
    if (stores_directly<Op>(args) && args.where.data == nullptr) {
      return batch.stops[batch.count - 1] - batch.starts[0] < batch.count
                 ? scan_in_rounds<Op, tuning::kStepsOfSparseScan>(args, batch)
                 : scan_in_rounds<Op, tuning::kStepsOfScan>(args, batch);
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
