// The vector engine: eight short lists at once, one to a lane, and longer lists across lanes.
// Included once for each Highway target, so there is no include guard.
//
// `Op` is the scalar operator, and `VectorOp` the same text compiled for this target.

#include <jagreduce/detail/cpu/portable.hpp>

#include <bit>

#include "cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

template <class Op, class VectorOp>
struct Engine {
  using Value = typename Op::Value;
  using Result = typename Op::Result;
  using M = Vectors<Value>;
  using Acc = typename VectorOp::template Acc<M>;
  using Places = Of<M, Position>;
  using VectorContext = Context<M, Value>;

  static constexpr int kValuesPerLine = 64 / sizeof(Value);
  // Lengths are compared in the width of the accumulator, which is what they select.
  using Count =
      std::conditional_t<alignof(typename Op::template Acc<Narrow>) == 8, int64_t, int32_t>;

  static HWY_INLINE VectorContext spread(const Context<Narrow, Value>& c) {
    return {splat(c.initial), splat(c.power), splat(c.ddof), splat(c.centre)};
  }

  static HWY_INLINE void prefetch(const Stored<Value>* values) {
    // The address may lie past the buffer, which a prefetch permits and a pointer does not.
    __builtin_prefetch(reinterpret_cast<const void*>(  // NOLINT(performance-no-int-to-ptr)
        reinterpret_cast<uintptr_t>(values) + tuning::kPrefetchBytes));
  }

  static HWY_INLINE Acc step_where(Condition<Count> active, const Acc& acc, Eight<Value> x,
                                   Places position, const VectorContext& c) {
    if constexpr (Op::kTraits.has_step) {
      return VectorOp::choose(active, VectorOp::step(acc, x, position, c), acc);
    } else {
      // Choosing before combining keeps the choice out of the chain of dependent steps.
      return VectorOp::combine(
          acc, VectorOp::choose(active, VectorOp::load(x, position, c), VectorOp::identity(c)), c);
    }
  }

  template <int kBy>
  static HWY_INLINE Acc halved(const Acc& acc, const VectorContext& c) {
    const auto down = [](auto field) HWY_ATTR { return shifted_down<kBy>(field); };
    return VectorOp::combine(acc, VectorOp::template map<M>(acc, down, down), c);
  }

  // Rule 2. May read up to kLanes values past the end.
  static HWY_INLINE Tally<Op, Narrow> across_lanes(const Stored<Value>* values, int length,
                                                   const VectorContext& c) {
    constexpr int kVectors = kLanes / kWidth;
    // If any order will do, two registers per field hide the latency, and are quicker to combine.
    constexpr int kHeld = Op::kTraits.order == JAGREDUCE_ORDER_ANY ? 2 / kParts<Count> : kVectors;
    using Place = BitsOf<Value>;
    Acc lanes[kHeld];
#pragma GCC unroll 4
    for (Acc& lane : lanes) lane = VectorOp::identity(c);
    Places position = ascending_from<Place>(0);
    int at = 0;
    for (; at + kLanes <= length; at += kLanes) {
      for (int line = 0; line < kLanes; line += kValuesPerLine) prefetch(values + at + line);
#pragma GCC unroll 4
      for (int k = 0; k < kVectors; ++k) {
        lanes[k % kHeld] = VectorOp::step(lanes[k % kHeld],
                                          load_eight<Value>(values + at + k * kWidth), position, c);
        position = add(position, splat(Place{kWidth}));
      }
    }
    if (at < length) {
      for (int line = 0; line < kLanes; line += kValuesPerLine) prefetch(values + at + line);
      const auto left = splat(static_cast<Count>(length - at));
#pragma GCC unroll 4
      for (int k = 0; k < kVectors; ++k) {
        lanes[k % kHeld] =
            step_where(less(ascending_from<Count>(k * kWidth), left), lanes[k % kHeld],
                       load_eight<Value>(values + at + k * kWidth), position, c);
        position = add(position, splat(Place{kWidth}));
      }
    }
#pragma GCC unroll 2
    for (int half = kHeld / 2; half > 0; half /= 2) {
#pragma GCC unroll 2
      for (int k = 0; k < half; ++k) lanes[k] = VectorOp::combine(lanes[k], lanes[k + half], c);
    }
    const auto one = VectorOp::template map<Narrow>(
        halved<1>(halved<2>(halved<4>(lanes[0], c), c), c),
        [](auto field) HWY_ATTR { return first_lane(field); },
        [](auto field) HWY_ATTR { return static_cast<int32_t>(first_lane(field)); });
    return {std::bit_cast<typename Op::template Acc<Narrow>>(one), length};
  }

  static HWY_NOINLINE Tally<Op, Narrow> piece(const Args& args, int64_t list, int64_t start,
                                              int length) {
    const int read = (length + kLanes - 1) / kLanes * kLanes;
    if (length <= kLanes || start + read > args.value_count) {
      return cpu::portable_piece<Op>(args, list, start, length);
    }
    return across_lanes(values_at<Op>(args, start), length,
                        spread(context_of<Op, Narrow>(args, list)));
  }

  // Rule 1 for eight lists whose values all lie among the kWidth from the first one's start.
  static HWY_INLINE Acc within_window(const Stored<Value>* values, const int32_t* starts,
                                      Eight<int32_t> lengths, const VectorContext& c) {
    const Eight<int32_t> places = subtract(load_eight<int32_t>(starts), splat(starts[0]));
    const auto counts = convert<Count>(lengths);
    Acc acc = VectorOp::identity(c);
    int at = 0;
    do {
#pragma GCC unroll 2
      for (int k = 0; k < 2; ++k, ++at) {
        acc = step_where(less(splat(Count{at}), counts), acc,
                         pick<Value>(values + starts[0], add(places, splat(at))),
                         splat(BitsOf<Value>{at}), c);
      }
    } while (bits_of(less(splat(at), lengths)) != 0);
    return acc;
  }

  // Rule 1 for any eight lists. Rounds of eight steps make the exit predictable for short lists.
  static HWY_INLINE Acc by_columns(const Stored<Value>* values, const int32_t* starts,
                                   Eight<int32_t> lengths, const VectorContext& c) {
    Acc acc = VectorOp::identity(c);
    auto left = convert<Count>(lengths);
    Places position = splat(BitsOf<Value>{0});
    for (int at = 0; bits_of(less(splat(at), lengths)) != 0; at += 8) {
#pragma GCC unroll 2
      for (int half = 0; half < 8; half += 4) {
        Eight<Value> columns[4];
        load_columns<Value>(values + at + half, starts, columns);
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
          acc = step_where(less(splat(Count{half + k}), left), acc, columns[k], position, c);
          position = add(position, splat(BitsOf<Value>{1}));
        }
      }
      left = subtract(left, splat(Count{8}));
    }
    return acc;
  }

  static HWY_INLINE void store_results(const Args& args, int64_t list, int64_t base,
                                       Eight<int32_t> starts, Eight<int32_t> lengths,
                                       Condition<int32_t> unfinished, const Acc& acc,
                                       const VectorContext& c) {
    const auto counts = convert<int64_t>(lengths);
    auto results = convert<Result>(VectorOp::finish(acc, counts, c));
    if constexpr (Op::kTraits.gives_positions) {
      if (args.global_positions) {
        results = select(less(results, splat(int64_t{0})), results,
                         add(results, add(convert<int64_t>(starts), splat(base))));
      }
    }
    Result* out = static_cast<Result*>(args.out) + list;
    // The output may hold the centres, which unfinished lists still need.
    if constexpr (Op::kTraits.uses_centre) {
      results = select(unfinished, load_eight<Result>(out), results);
    }
    store_eight(results, out);
    if constexpr (!std::is_void_v<typename Op::Second>) {
      if (args.second != nullptr) {
        store_eight(VectorOp::second(acc, counts, c),
                    static_cast<typename Op::Second*>(args.second) + list);
      }
    }
    if (args.empty != nullptr) {
      store_eight(convert<uint8_t>(equal(lengths, splat(0))), args.empty + list);
    }
  }

  static void lists(const Args& call, const Batch& given) {
    const Args args = call;  // copies cannot alias the outputs, so they stay in registers
    const Batch batch = given;
    const Stored<Value>* values = values_at<Op>(args, batch.base);
    const auto scalar_context = context_of<Op, Narrow>(args);
    VectorContext c = spread(scalar_context);
    // Lanes read up to kLanes values from a list's start, so those near the end go one by one.
    const auto last_safe_start = splat(
        static_cast<int32_t>(lesser<int64_t>(args.value_count - batch.base - kLanes, INT32_MAX)));
    const auto one = [&](int k) HWY_ATTR {
      const int64_t list = batch.first_list + k;
      const int64_t start = batch.base + batch.starts[k];
      const int length = batch.stops[k] - batch.starts[k];
      if (length <= kChunk) {
        store_result<Op>(args, list, start, piece(call, list, start, length),
                         context_of<Op, Narrow>(args, list));
      } else {
        cpu::one_list<Op>(piece, call, list, start, length);
      }
    };

    int k = 0;
    for (; k + kWidth <= batch.count; k += kWidth) {
      const int32_t* first = batch.starts + k;
      const auto starts = load_eight<int32_t>(first);
      const auto lengths = subtract(load_eight<int32_t>(batch.stops + k), starts);
      const auto longer = less(splat(kLanes), lengths);
      unsigned left = bits_of(longer);
      if (bits_of(less(last_safe_start, starts)) != 0) {
        if (left == 0 && k + 2 * kWidth > batch.count) break;
        left = 0xFF;
      }
      if (left != 0xFF) {
        if constexpr (Op::kTraits.uses_centre) {
          c.centre = load_eight<double>(args.centres + batch.first_list + k);
        }
        prefetch(values + first[0]);
        Acc acc;
        if (batch.contiguous && batch.stops[k + kWidth - 1] - first[0] <= kWidth) {
          acc = within_window(values, first, lengths, c);
        } else {
          for (int lane = 1; lane < kWidth; ++lane) prefetch(values + first[lane]);
          acc = by_columns(values, first, select(longer, splat(0), lengths), c);
        }
        store_results(args, batch.first_list + k, batch.base, starts, lengths, longer, acc, c);
      }
      for (; left != 0; left &= left - 1) one(k + std::countr_zero(left));
    }
    if (k < batch.count) {
      cpu::portable_lists<Op>(call, {batch.first_list + k, batch.base, batch.starts + k,
                                     batch.stops + k, batch.count - k, batch.contiguous});
    }
  }

  static void chunks(const Args& args, const Span& span, int64_t first, int64_t last,
                     void* partials) {
    cpu::fold_chunks<Op>(piece, args, span, first, last, static_cast<Partial<Op>*>(partials));
  }
};

template <class Op, class VectorOp>
inline constexpr CpuLoops kLoops{Engine<Op, VectorOp>::lists, Engine<Op, VectorOp>::chunks};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
