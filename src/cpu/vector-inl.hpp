// The vector engine: eight short lists at once, one to a lane, and longer lists across lanes.
// Included once for each Highway target, so there is no include guard.
//
// `Op` is the scalar operator, and `VectorOp` the same text compiled for this target.

#include <jagreduce/detail/cpu/portable.hpp>

#include <bit>

#include "cpu/quick-inl.hpp"
#include "cpu/steps-inl.hpp"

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

  using Steps = StepsOf<Op, VectorOp>;
  using State = typename Steps::State;

  static constexpr int kValuesPerLine = cpu::kCacheLine / sizeof(Value);

  static HWY_INLINE VectorContext spread(const Context<Narrow, Value>& c) {
    return {splat(c.initial), splat(c.power), splat(c.ddof), splat(c.centre)};
  }

  static HWY_INLINE void prefetch(const Stored<Value>* values) {
    cpu::prefetch(values, tuning::kPrefetchBytes);
  }

  template <int kBy>
  static HWY_INLINE Acc halved(const Acc& acc, const VectorContext& c) {
    const auto down = [](auto field) HWY_ATTR { return shifted_down<kBy>(field); };
    return VectorOp::combine(acc, VectorOp::template map<M>(acc, down, down), c);
  }

  // Rule 2. May read up to kLanes values past the end.
  static HWY_INLINE Tally<Op, Narrow> across_lanes(const Stored<Value>* values, int length,
                                                   const VectorContext& c) {
    using Count = typename OperatorSteps<Op, VectorOp>::Count;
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
        lanes[k % kHeld] = OperatorSteps<Op, VectorOp>{c}.step(
            less(ascending_from<Count>(k * kWidth), left), lanes[k % kHeld],
            load_eight<Value>(values + at + k * kWidth), position);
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
    const auto context = context_of<Op, Narrow>(args, list);
    if constexpr (kIsPacked<Op>) {
      if (length >= kLanes) return Packed<Op>::fold(values_at<Op>(args, start), length, context);
    } else if (length > kLanes && start + ceil_div(length, kLanes) * kLanes <= args.value_count) {
      return across_lanes(values_at<Op>(args, start), length, spread(context));
    }
    return cpu::portable_piece<Op>(args, list, start, length);
  }

  // Rule 1 for eight lists whose values all lie among the kWidth from the first one's start.
  static HWY_INLINE State within_window(const Steps& steps, const Stored<Value>* values,
                                        const int32_t* starts, Eight<int32_t> lengths) {
    using Count = typename Steps::Count;
    const Eight<int32_t> places = subtract(load_eight<int32_t>(starts), splat(starts[0]));
    const auto counts = convert<Count>(lengths);
    const auto step = [&](const State& state, Eight<Value> x, int at) HWY_ATTR {
      return steps.step(less(splat(Count{at}), counts), state, x, splat(BitsOf<Value>{at}));
    };
    const auto first = pick<Value>(values + starts[0], places);
    State state = step(steps.begin(first), first, 0);
    int at = 1;
    do {
      state = step(state, pick<Value>(values + starts[0], add(places, splat(at))), at);
    } while (bits_of(less(splat(++at), lengths)) != 0);
    return state;
  }

  // Rule 1 for any eight lists. Rounds of eight steps make the exit predictable for short lists.
  static HWY_INLINE State by_columns(const Steps& steps, const Stored<Value>* values,
                                     const int32_t* starts, Eight<int32_t> lengths) {
    using Count = typename Steps::Count;
    auto left = convert<Count>(lengths);
    Places position = splat(BitsOf<Value>{0});
    Eight<Value> columns[4];
    load_columns<Value>(values, starts, columns);
    State state = steps.begin(columns[0]);
    for (int at = 8;; at += 8) {
#pragma GCC unroll 2
      for (int half = 0; half < 8; half += 4) {
        if (half > 0) load_columns<Value>(values + at - 4, starts, columns);
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
          state = steps.step(less(splat(Count{half + k}), left), state, columns[k], position);
          position = add(position, splat(BitsOf<Value>{1}));
        }
      }
      if (bits_of(less(splat(at), lengths)) == 0) return state;
      left = subtract(left, splat(Count{8}));
      load_columns<Value>(values + at, starts, columns);
    }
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
      if (length <= cpu::longest_piece<Op>(args)) {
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
        const Steps steps{c};
        State state;
        if (batch.contiguous && batch.stops[k + kWidth - 1] - first[0] <= kWidth) {
          state = within_window(steps, values, first, lengths);
        } else {
          for (int lane = 1; lane < kWidth; ++lane) prefetch(values + first[lane]);
          state = by_columns(steps, values, first, select(longer, splat(0), lengths));
        }
        left |= Steps::given_up(state);
        store_results(args, batch.first_list + k, batch.base, starts, lengths, longer,
                      steps.end(state, lengths), c);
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
