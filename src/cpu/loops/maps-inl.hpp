// The SIMD loops of a formula that gives a result for each value. Any earlier passes fold eight
// lists at once, one per SIMD lane. The formula then runs on eight neighbouring values at once,
// each with the context of its own list.
#if defined(JAGREDUCE_LOOPS_MAPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_MAPS_INL
#undef JAGREDUCE_LOOPS_MAPS_INL
#else
#define JAGREDUCE_LOOPS_MAPS_INL
#endif

#include <hwy/highway.h>

#include <bit>
#include <cstring>

#include "cpu/loops/groups-inl.hpp"
#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/presence-inl.hpp"
#include "cpu/loops/shuffles-inl.hpp"
#include "cpu/loops/sinks-inl.hpp"
#include "cpu/loops/steps-inl.hpp"
#include "cpu/loops/vector-inl.hpp"
#include "cpu/tuning.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Lane j is numbers[places[j]].
template <class T>
HWY_INLINE Eight<T> permuted(Eight<T> numbers, Eight<int32_t> places) {
  return pick<T>(reinterpret_cast<const Stored<T>*>(unpacked(numbers).at), places);
}

// Returns whether each of the `count` values from `first` is present. The other lanes are
// undefined.
HWY_INLINE Condition<int32_t> present_lanes(const Args& args, int64_t first, int count) {
  uint32_t bits = 0;
  if (first + kReadAhead <= args.value_count) [[likely]] {
    bits = present_from(args.where, first);
  } else {
    for (int k = 0; k < count; ++k) bits |= (args.where.present(first + k) ? 1U : 0U) << k;
  }
  return has_bit(convert<int32_t>(shifted_right(splat(bits), ascending_from<int32_t>(0))),
                 splat(1));
}

template <class Op, class VectorOp>
struct VectorMap {
  using Value = typename Op::Value;
  using Result = typename Op::Result;
  using Folding = Vectors<Value>;
  using M = Vectors<int64_t>;  // positions may pass 32 bits
  static constexpr int kInputs = Op::kTraits.inputs;

  // Computes and writes the results of the eight values from `first`, stopping early at `limit`.
  static HWY_INLINE void map_eight(const Args& args, int64_t first, int64_t limit,
                                   Eight<int64_t> positions, const ContextOf<VectorOp, M>& c) {
    const int count = static_cast<int>(lesser<int64_t>(kWidth, limit - first));
    const InputsOf<Op> values = inputs_at<Op>(args, first);
    Item<Op> x;
    JAGREDUCE_FOR_K(kInputs, {
      if (first + kWidth <= args.value_count) [[likely]] {
        x.at[k] = load_eight<Value>(values.data[k]);
      } else {
        Stored<Value> padded[kWidth] = {};
        std::memcpy(padded, values.data[k], count * sizeof(Value));
        x.at[k] = load_eight<Value>(padded);
      }
    });
    auto acc = VectorOp::load(x, positions, c);
    if (args.where.data != nullptr)
      acc = VectorOp::choose(present_lanes(args, first, count), acc, VectorOp::identity(c));
    const Eight<Result> results = VectorOp::finish(acc, splat(int64_t{1}), c);
    if (count == kWidth) [[likely]] {
      return EightOutputs{args, first, 0, splat(0)}.put(0, results);
    }
    const auto lanes = unpacked(results);
    for (int k = 0; k < count; ++k) OutputSink{args, first + k, 0}.put(0, lanes.at[k]);
  }

  // Writes the results of one piece of a list. It may overwrite later results, up to position
  // `limit`.
  static HWY_NOINLINE void map_run(const Args& call, const ContextOf<Op, Positions64>& context,
                                   const Piece& piece, int64_t limit) {
    const Args args = call;
    const auto c =
        VectorOp::template map_context<M>(context, [](auto x) HWY_ATTR { return splat(x); });
    for (int at = 0; at < piece.length; at += kWidth) {
      map_eight(args, piece.start + at, limit,
                add(ascending_from<int64_t>(at), splat(piece.offset)), c);
    }
  }

  static void piece(const Args& args, const void* context, const Piece& piece, void* /*partial*/) {
    map_run(args, cpu::typed_context<Op>(context), piece, piece.start + piece.length);
  }

  static HWY_NOINLINE void map_alone(const Args& args, const Batch& batch, int k) {
    const Piece whole{batch.base + batch.starts[k], 0, batch.stops[k] - batch.starts[k]};
    if (whole.length == 0) return;
    auto context = context_of<Op, Positions32>(args, batch.first_list + k);
    if constexpr (Op::kTraits.pass > 0) {
      using Earlier = typename Op::Earlier;
      const auto folded = VectorPass<Earlier, typename VectorOp::Earlier>::fold_list(
          args, context, whole.start, whole.length, tuning::kPrefetchBytes);
      context = Earlier::carry(folded.acc, folded.count, context);
    }
    map_run(args, context_in<Op, Positions64>(context), whole,
            batch.base + batch.stops[batch.count - 1]);
  }

  template <class Group>
  static HWY_INLINE void fold_earlier(const InputsOf<Op>& values, const Group& group,
                                      ContextOf<VectorOp, Folding>& c) {
    if constexpr (Op::kTraits.pass > 0) {
      using Earlier = typename VectorOp::Earlier;
      unsigned given_up = 0;  // This is ignored: only searches such as argmin ever set it.
      const auto acc =
          VectorPass<typename Op::Earlier, Earlier>::fold_group(values, group, c, given_up);
      c = Earlier::carry(acc, convert<int64_t>(group.counts), c);
    }
  }

  // Runs the earlier passes over lists k to k + 7, and returns their contexts. A list of over
  // kLanes values must have a count of 0, and its context is meaningless.
  static HWY_INLINE auto contexts_of(const Args& args, const Batch& batch, int k,
                                     Eight<int32_t> counts) {
    const int32_t* starts = batch.starts + k;
    const InputsOf<Op> values = inputs_at<Op>(args, batch.base);
    auto c = VectorOp::template context<Folding>(EightParameters{{args, batch.first_list + k}});
    MaskedGroup group{{starts, counts, lie_within(kWidth, batch, k), *starts}, low_bits(counts)};
    prefetch_group<Op>(values, group);
    if (Op::kTraits.pass > 0 && args.where.data != nullptr) {
      group.present = bits_and(group.present, present_in_lists(args.where, batch.base, starts,
                                                               lie_within(kLanes, batch, k)));
      group.counts = count_bits(group.present);
    }
    fold_earlier(values, group, c);
    return c;
  }

  static HWY_NOINLINE void lists(const Args& call, const Batch& given) {
    const Args args = call;  // copies cannot alias the outputs, so they stay in registers
    const Batch batch = given;
    const int64_t limit = batch.base + batch.stops[batch.count - 1];
    int k = 0;
    for (; k + kWidth <= batch.count &&
           batch.base + batch.starts[k + kWidth - 1] + kReadAhead <= args.value_count;
         k += kWidth) {
      const int32_t* stops = batch.stops + k;
      const auto starts = load_eight<int32_t>(batch.starts + k);
      const auto lengths = subtract(load_eight<int32_t>(stops), starts);
      const auto longer = less(splat(kLanes), lengths);
      const auto contexts = contexts_of(args, batch, k, select(longer, splat(0), lengths));
      // Results are written from left to right, so any that spill past a list are overwritten.
      int at = batch.starts[k];
      for (unsigned left = bits_of(longer) | 1U << kWidth;; left &= left - 1) {
        // Each round maps the short lists before the next long list, and then that list by itself.
        const int alone = std::countr_zero(left);
        for (const int end = alone > 0 ? stops[alone - 1] : at; at < end; at += kWidth) {
          const auto places = add(ascending_from<int32_t>(0), splat(at));
          // Find the list of each value: start from 7, and subtract 1 for each earlier list that
          // ends after the value.
          auto owners = splat(kWidth - 1);
#pragma GCC unroll 8
          for (int j = 0; j < kWidth - 1; ++j)
            owners = add(owners, all_ones_where(less(places, splat(stops[j]))));
          const auto spread = [&](auto numbers) HWY_ATTR { return permuted(numbers, owners); };
          map_eight(args, batch.base + at, limit,
                    convert<int64_t>(subtract(places, spread(starts))),
                    VectorOp::template map_context<M>(contexts, spread));
        }
        if (alone == kWidth) break;
        map_alone(call, given, k + alone);
        at = stops[alone];
      }
    }
    for (; k < batch.count; ++k) map_alone(call, given, k);
  }

  // Runs a formula that is split into two stages. It takes few enough lists at a time that the
  // first stage's results stay in the cache for the second.
  static void lists_in_stages(const Args& args, const Batch& batch) {
    using First = VectorMap<typename Op::Stage0, typename VectorOp::Stage0>;
    using Second = VectorMap<typename Op::Stage1, typename VectorOp::Stage1>;
    alignas(cpu::kCacheLine) Value room[tuning::kValuesBetweenStages + kReadAhead];
    Args writing = args;
    writing.rounded_outputs = 0;
    Args reading = args;
    for (int first = 0, count = 0; first < batch.count; first += count) {
      const int start = batch.starts[first];
      count = batch.count - first;
      while (batch.stops[first + count - 1] - start > tuning::kValuesBetweenStages)
        count = count > kWidth ? (count - 1) / kWidth * kWidth : count - 1;
      const Batch part = batch.part(first, first + count);
      const int length = part.stops[count - 1] - start;
      std::memset(room + length, 0, kReadAhead * sizeof(Value));
      writing.outputs[0] = cpu::origin_of(room, (batch.base + start) * sizeof(Value));
      reading.inputs[0] = writing.outputs[0];
      reading.value_count = lesser(batch.base + start + length + kReadAhead, args.value_count);
      First::lists(writing, part);
      Second::lists(reading, part);
    }
  }

  static constexpr void add_to(CpuLoops& loops) {
    if constexpr (requires { typename Op::Stage0; }) {
      loops.lists = lists_in_stages;
    } else {
      loops.lists = lists;
    }
    loops.pieces[Op::kTraits.pass] = piece;
    if constexpr (Op::kTraits.pass > 0)
      VectorPass<typename Op::Earlier, typename VectorOp::Earlier>::add_to(loops);
  }
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
