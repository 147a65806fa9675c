// The SIMD loops for flat lists. Short lists are folded in groups of eight, one list per SIMD lane.
// A longer list is spread across the lanes.
//
// `Op` is a pass of the scalar operator, and `VectorOp` the same text compiled for this target.
#if defined(JAGREDUCE_LOOPS_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_VECTOR_INL
#undef JAGREDUCE_LOOPS_VECTOR_INL
#else
#define JAGREDUCE_LOOPS_VECTOR_INL
#endif

#include <hwy/highway.h>

#include <bit>

#include "cpu/loops/groups-inl.hpp"
#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/mask_bits-inl.hpp"
#include "cpu/loops/one_list-inl.hpp"
#include "cpu/loops/presence-inl.hpp"
#include "cpu/loops/shuffles-inl.hpp"
#include "cpu/loops/sinks-inl.hpp"
#include "cpu/loops/steps-inl.hpp"
#include "cpu/tuning.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// The SIMD folds of one pass. In a group, each lane folds its own list from left to right.
template <class Op, class VectorOp>
struct VectorPass {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using Context = ContextOf<VectorOp, M>;
  using Steps = StepsOf<Op, VectorOp>;
  using State = typename Steps::State;
  using Count = typename Steps::Count;
  static constexpr int kInputs = Op::kTraits.inputs;

  // Folds a dense group, whose values all lie within kWidth positions. One load reads them all, and
  // each step permutes the next value of each list into its lane.
  template <class Group>
  static HWY_INLINE State within_window(const Steps& steps, const InputsOf<Op>& values,
                                        const Group& group) {
    const int first = group.window;
    const Eight<int32_t> places = subtract(load_eight<int32_t>(group.starts), splat(first));
    const auto item_at = [&](int at) HWY_ATTR {
      Item<Op> item;
      JAGREDUCE_FOR_K(kInputs,
                      item.at[k] = pick<Value>(values.data[k] + first, add(places, splat(at))));
      return item;
    };
    const auto step = [&](const State& state, const Item<Op>& x, int at) HWY_ATTR {
      return steps.step(group.template has<Count>(at), state, x, splat(BitsOf<Value>{at}));
    };
    const Item<Op> x = item_at(0);
    State state = step(steps.begin(x), x, 0);
    int at = 1;
    do {
      state = step(state, item_at(at), at);
    } while (group.has_any_from(++at));
    return state;
  }

  // Loads values `at` to `at` + 3 of each list, so that items[j] has value `at` + j of all eight.
  static HWY_INLINE void load_four(const InputsOf<Op>& values, const UnmaskedGroup& group, int at,
                                   Item<Op>* items) {
    JAGREDUCE_FOR_K(kInputs, {
      Eight<Value> columns[4];
      load_columns<Value>(values.data[k] + at, group.starts, columns);
      items[0].at[k] = columns[0];
      items[1].at[k] = columns[1];
      items[2].at[k] = columns[2];
      items[3].at[k] = columns[3];
    });
  }

  // Folds a group that is not dense, by loading four values of each list at a time and transposing
  // them. The loop checks for its end only every eight steps, which makes the exit predictable for
  // short lists.
  template <class Group>
  static HWY_INLINE State by_columns(const Steps& steps, const InputsOf<Op>& values,
                                     const Group& group) {
    Group left = group;
    auto position = splat(BitsOf<Value>{0});
    Item<Op> items[4];
    load_four(values, group, 0, items);
    State state = steps.begin(items[0]);
    for (int at = 4;; at += 4) {
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        state = steps.step(left.template has<Count>(k), state, items[k], position);
        position = add(position, splat(BitsOf<Value>{1}));
      }
      left.drop_four();
      if (at % 8 == 0 && !left.has_any_from(0)) return state;
      load_four(values, group, at, items);
    }
  }

  // Runs the passes up to this one on a group, and returns this pass's accumulators. The earlier
  // passes' results are left in `c`. It sets a bit in `given_up` for each list that must be folded
  // again alone.
  template <class Group>
  static HWY_INLINE AccOf<VectorOp, M> fold_group(const InputsOf<Op>& values, const Group& group,
                                                  Context& c, unsigned& given_up) {
    if constexpr (Op::kTraits.pass > 0) {
      using Earlier = typename VectorOp::Earlier;
      const auto acc =
          VectorPass<typename Op::Earlier, Earlier>::fold_group(values, group, c, given_up);
      c = Earlier::carry(acc, convert<int64_t>(group.counts), c);
    }
    const Steps steps{c};
    const State state =
        group.is_dense ? within_window(steps, values, group) : by_columns(steps, values, group);
    given_up |= Steps::given_up(state);
    return steps.end(state, group.counts);
  }

  // Folds up to one piece of a list.
  static HWY_NOINLINE Counted<Op, Positions32> fold_alone(const Args& args,
                                                          const ContextOf<Op, Positions32>& context,
                                                          int64_t start, int length,
                                                          int64_t bytes_ahead) {
    if constexpr (Op::kTraits.order != JAGREDUCE_ORDER_SEQUENTIAL) {
      using Fold = OneList<Op, VectorOp>;
      if (Fold::can_fold(args, start, length))
        return Fold::fold(args, start, length, context, bytes_ahead);
    }
    return cpu::portable_fold<Op>(args, context, start, length);
  }

  // Runs the passes up to this one on a single list. The earlier passes' results are left in
  // `context`.
  static HWY_INLINE Counted<Op, Positions32> fold_list(const Args& args,
                                                       ContextOf<Op, Positions32>& context,
                                                       int64_t start, int length,
                                                       int64_t bytes_ahead) {
    if constexpr (Op::kTraits.pass > 0) {
      using Earlier = typename Op::Earlier;
      const auto folded = VectorPass<Earlier, typename VectorOp::Earlier>::fold_list(
          args, context, start, length, bytes_ahead);
      context = Earlier::carry(folded.acc, folded.count, context);
    }
    return fold_alone(args, context, start, length, bytes_ahead);
  }

  static void piece(const Args& args, const void* context, const Piece& piece, void* partial) {
    const auto narrowed = context_in<Op, Positions32>(cpu::typed_context<Op>(context));
    *static_cast<Partial<Op>*>(partial) = as_partial<Op>(
        fold_alone(args, narrowed, piece.start, piece.length, tuning::kPrefetchBytes),
        piece.offset);
  }

  static constexpr void add_to(CpuLoops& loops) {
    constexpr bool kIsSequential = Op::kTraits.order == JAGREDUCE_ORDER_SEQUENTIAL;
    loops.pieces[Op::kTraits.pass] = kIsSequential ? cpu::portable_piece<Op> : piece;
    if constexpr (Op::kTraits.pass > 0) {
      VectorPass<typename Op::Earlier, typename VectorOp::Earlier>::add_to(loops);
    }
  }
};

template <class Op>
HWY_INLINE void prefetch_group(const InputsOf<Op>& values, const UnmaskedGroup& group) {
  prefetch_item<Op>(values, group.starts[0]);
  if (group.is_dense) return;
#pragma GCC unroll 8
  for (int lane = 1; lane < kWidth; ++lane) prefetch_item<Op>(values, group.starts[lane]);
}

// Prefetches for a group whose lists have gaps between them. The lists further ahead have their
// gaps in other places, so this prefetches ahead of every cache line that the group spans.
template <class Op>
HWY_INLINE void prefetch_span(const InputsOf<Op>& values, int32_t start, int32_t stop) {
  constexpr int kWidest = 4 * kWidth * kLanes;
  if (stop - start > kWidest) return;
  constexpr int kStep = cpu::kCacheLine / sizeof(typename Op::Value);
  for (int at = 0; at < stop - start; at += kStep) prefetch_item<Op>(values, start + at);
}

// Returns the prefetch distance for list k. If the lists have gaps between them, a fixed distance
// would often land in a gap. The distance is then that to the list which will be read about
// kPrefetchBytes of values later.
template <class Op>
HWY_INLINE int64_t bytes_ahead(const Batch& batch, int k) {
  if (batch.contiguous) return tuning::kPrefetchBytes;
  constexpr int64_t kSize = sizeof(typename Op::Value);
  const int length = greater(batch.stops[k] - batch.starts[k], kLanes);
  const int later = k + static_cast<int>(tuning::kPrefetchBytes / kSize) / length;
  if (later == k || later >= batch.count) return tuning::kPrefetchBytes;
  return (int64_t{batch.starts[later]} - batch.starts[k]) * kSize;
}

// Reduces list k + j by itself, for each bit j that is set in `lanes`.
template <class Op, class VectorOp>
HWY_NOINLINE void reduce_alone(const Args& args, const Batch& batch, int k, unsigned lanes) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int at = k + std::countr_zero(lanes);
    const int64_t start = batch.base + batch.starts[at];
    auto context = context_of<Op, Positions32>(args, batch.first_list + at);
    const auto folded = VectorPass<Op, VectorOp>::fold_list(
        args, context, start, batch.stops[at] - batch.starts[at], bytes_ahead<Op>(batch, at));
    store_result<Op>(args, batch.first_list + at, start, folded, context);
  }
}

// Reduces lists k to k + 7 of a batch. It sets a bit in `alone` for each list that must be reduced
// again by itself.
template <class Op, class VectorOp, bool kTakesMasks>
HWY_INLINE void reduce_group(const Args& args, const Batch& batch, const InputsOf<Op>& values,
                             int k, const UnmaskedGroup& whole, unsigned& alone) {
  using Last = VectorPass<Op, VectorOp>;
  const int64_t list = batch.first_list + k;
  const EightOutputs sink{args, list, batch.base, load_eight<int32_t>(whole.starts)};
  auto c = VectorOp::template context<typename Last::M>(EightParameters{{args, list}});
  if constexpr (kTakesMasks) {
    MaskedGroup group{whole, low_bits(whole.counts)};
    auto skipped = splat(0);
    int32_t room[kWidth];
    if (args.where.data != nullptr) {
      group.present = bits_and(group.present, present_in_lists(args.where, batch.base, whole.starts,
                                                               lie_within(kLanes, batch, k)));
      group.counts = count_bits(group.present);
      if constexpr (SeeksExtreme<Op>) skipped = group.skip_missing(room);
    }
    auto acc = Last::fold_group(values, group, c, alone);
    if constexpr (SeeksExtreme<Op>) {
      const auto shift = convert<BitsOf<typename Op::Value>>(skipped);
      const auto zero = splat(BitsOf<typename Op::Value>{0});
      // Add the skipped values back to the positions. A negative position means none, and is kept.
      acc = VectorOp::template map<typename Last::M>(
          acc, [](auto field) HWY_ATTR { return field; },
          [&](auto at) HWY_ATTR { return select(less(at, zero), at, add(at, shift)); });
    }
    put_eight<Op, VectorOp>(sink, acc, convert<int64_t>(group.counts), c);
  } else {
    const auto acc = Last::fold_group(values, whole, c, alone);
    put_eight<Op, VectorOp>(sink, acc, convert<int64_t>(whole.counts), c);
  }
}

template <class Op, class VectorOp, bool kTakesMasks>
HWY_NOINLINE void reduce_groups(const Args& call, const Batch& given) {
  const Args args = call;  // copies cannot alias the outputs, so they stay in registers
  const Batch batch = given;
  const InputsOf<Op> values = inputs_at<Op>(args, batch.base);
  // Lanes read past the ends of their lists, so the lists near the end of the values go one by one.
  const auto last_safe_start = splat(
      static_cast<int32_t>(lesser<int64_t>(args.value_count - batch.base - kReadAhead, INT32_MAX)));
  for (int k = 0; k < batch.count; k += kWidth) {
    const int32_t* first = batch.starts + k;
    unsigned alone = 0;
    if (k + kWidth <= batch.count &&
        bits_of(less(last_safe_start, load_eight<int32_t>(first))) == 0) [[likely]] {
      const auto lengths =
          subtract(load_eight<int32_t>(batch.stops + k), load_eight<int32_t>(first));
      const auto longer = less(splat(kLanes), lengths);
      alone = bits_of(longer);
      if (alone != 0xFF) {
        const UnmaskedGroup group{first, select(longer, splat(0), lengths),
                                  lie_within(kWidth, batch, k), *first};
        if (batch.contiguous) [[likely]] {
          prefetch_group<Op>(values, group);
        } else {
          prefetch_span<Op>(values, *first, batch.stops[k + kWidth - 1]);
        }
        reduce_group<Op, VectorOp, kTakesMasks>(args, batch, values, k, group, alone);
      }
    } else if (batch.longest < 2 * kLanes && k + 2 * kWidth > batch.count) {
      // The last few lists, if they are short, are quickest in a plain loop.
      return cpu::portable_lists<Op>(
          call, {batch.first_list + k, batch.base, first, batch.stops + k, batch.count - k,
                 batch.longest, batch.contiguous});
    } else {
      alone = (1U << lesser(batch.count - k, kWidth)) - 1;
    }
    if (alone != 0) [[unlikely]]
      reduce_alone<Op, VectorOp>(call, given, k, alone);
  }
}

template <class Op, class VectorOp>
void vector_lists(const Args& args, const Batch& batch) {
  if (args.where.data == nullptr) return reduce_groups<Op, VectorOp, !kIsLight<Op>>(args, batch);
  reduce_groups<Op, VectorOp, true>(args, batch);
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
