// The vector loops: eight short lists at once, one to a lane, and longer lists across lanes.
// Included once for each Highway target, so there is no include guard.
//
// `Op` is a pass of the scalar operator, and `VectorOp` the same text compiled for this target.

// These have no include guards, so they are all included here, each after those that it uses.
// clang-format off
#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/shuffles-inl.hpp"
#include "cpu/loops/sinks-inl.hpp"
#include "cpu/loops/presence-inl.hpp"
#include "cpu/loops/steps-inl.hpp"
#include "cpu/loops/packed-inl.hpp"
#include "cpu/loops/one_list-inl.hpp"
#include "cpu/loops/vector_columns-inl.hpp"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Eight lists of up to kLanes values. Each lane goes through its own from left to right.
struct Group {
  const int32_t* starts;
  Eight<uint32_t> present;  // bit k says whether a list has a value k, and that is not missing
  Eight<int32_t> counts;    // of those bits
  bool is_dense;            // all of its values lie among the kWidth from the first list's start
};

// One pass.
template <class Op, class VectorOp>
struct VectorPass {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using Context = ContextOf<VectorOp, M>;
  using Steps = StepsOf<Op, VectorOp>;
  using State = typename Steps::State;
  using Count = typename Steps::Count;
  static constexpr int kInputs = Op::kTraits.inputs;

  // A dense group is read with one load, from which each step picks.
  static HWY_INLINE State within_window(const Steps& steps, const InputsOf<Op>& values,
                                        const Group& group) {
    const int first = group.starts[0];
    const Eight<int32_t> places = subtract(load_eight<int32_t>(group.starts), splat(first));
    const auto present = convert<Count>(group.present);
    const auto item_at = [&](int at) HWY_ATTR {
      Item<Op> item;
      for (int k = 0; k < kInputs; ++k) {
        item.at[k] = pick<Value>(values.data[k] + first, add(places, splat(at)));
      }
      return item;
    };
    const auto step = [&](const State& state, const Item<Op>& x, int at) HWY_ATTR {
      return steps.step(has_bit(present, splat(Count{1} << at)), state, x,
                        splat(BitsOf<Value>{at}));
    };
    const Item<Op> x = item_at(0);
    State state = step(steps.begin(x), x, 0);
    int at = 1;
    do {
      state = step(state, item_at(at), at);
    } while (has_any_bit(shifted_right(group.present, splat(++at))));
    return state;
  }

  // Values `at` to `at` + 3 of each list.
  static HWY_INLINE void load_four(const InputsOf<Op>& values, const Group& group, int at,
                                   Item<Op>* items) {
#pragma GCC unroll 4
    for (int k = 0; k < kInputs; ++k) {
      Eight<Value> columns[4];
      load_columns<Value>(values.data[k] + at, group.starts, columns);
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) items[j].at[k] = columns[j];
    }
  }

  // Any other group is transposed. Rounds of eight steps make the exit predictable for short lists.
  static HWY_INLINE State by_columns(const Steps& steps, const InputsOf<Op>& values,
                                     const Group& group) {
    auto left = group.present;
    auto position = splat(BitsOf<Value>{0});
    Item<Op> items[4];
    load_four(values, group, 0, items);
    State state = steps.begin(items[0]);
    for (int at = 8;; at += 8) {
      const auto present = convert<Count>(left);
#pragma GCC unroll 2
      for (int half = 0; half < 8; half += 4) {
        if (half > 0) load_four(values, group, at - 4, items);
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
          state = steps.step(has_bit(present, splat(Count{1} << (half + k))), state, items[k],
                             position);
          position = add(position, splat(BitsOf<Value>{1}));
        }
      }
      left = shifted_bits<-8>(left);
      if (!has_any_bit(left)) return state;
      load_four(values, group, at, items);
    }
  }

  // Runs the passes up to this one, and leaves the earlier ones' results in the context. Lanes
  // whose lists have to be folded again, one by one, are added to `given_up`.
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
    return steps.end(state, group.present);
  }

  // Folds up to one piece of a list.
  static HWY_NOINLINE Counted<Op, Positions32> fold_alone(const Args& args,
                                                          const ContextOf<Op, Positions32>& context,
                                                          int64_t start, int length) {
    if constexpr (Op::kTraits.order != JAGREDUCE_ORDER_SEQUENTIAL) {
      using Fold = OneList<Op, VectorOp>;
      if (Fold::can_fold(args, start, length)) return Fold::fold(args, start, length, context);
    }
    return cpu::portable_fold<Op>(args, context, start, length);
  }

  // As fold_group, for one list.
  static HWY_INLINE Counted<Op, Positions32> fold_list(const Args& args,
                                                       ContextOf<Op, Positions32>& context,
                                                       int64_t start, int length) {
    if constexpr (Op::kTraits.pass > 0) {
      using Earlier = typename Op::Earlier;
      const auto folded =
          VectorPass<Earlier, typename VectorOp::Earlier>::fold_list(args, context, start, length);
      context = Earlier::carry(folded.acc, folded.count, context);
    }
    return fold_alone(args, context, start, length);
  }

  static void piece(const Args& args, const void* context, const Piece& piece, void* partial) {
    const auto narrowed = context_in<Op, Positions32>(cpu::typed_context<Op>(context));
    *static_cast<Partial<Op>*>(partial) =
        as_partial<Op>(fold_alone(args, narrowed, piece.start, piece.length), piece.offset);
  }

  static constexpr void add_to(CpuLoops& loops) {
    constexpr bool kIsSequential = Op::kTraits.order == JAGREDUCE_ORDER_SEQUENTIAL;
    loops.pieces[Op::kTraits.pass] = kIsSequential ? cpu::portable_piece<Op> : piece;
    if constexpr (Op::kTraits.pass > 0) {
      VectorPass<typename Op::Earlier, typename VectorOp::Earlier>::add_to(loops);
    }
  }
};

// Whether the values of eight lists lie among the `width` from the first list's start.
HWY_INLINE bool lie_within(int width, const Batch& batch, int k) {
  const int32_t first = batch.starts[k];
  if (batch.contiguous) return batch.stops[k + kWidth - 1] - first <= width;
  return bits_of(either(less(load_eight<int32_t>(batch.starts + k), splat(first)),
                        less(splat(width),
                             subtract(load_eight<int32_t>(batch.stops + k), splat(first))))) == 0;
}

template <class Op>
HWY_INLINE void prefetch_group(const InputsOf<Op>& values, const Group& group) {
  constexpr int kLine = cpu::kCacheLine / sizeof(typename Op::Value);
  const int32_t* starts = group.starts;
  prefetch_item<Op>(values, starts[0]);
  if (group.is_dense) return;
  if (static_cast<uint32_t>(starts[kWidth - 1] - starts[0]) < 3 * kLine) {
    prefetch_item<Op>(values, starts[0] + kLine);
    prefetch_item<Op>(values, starts[kWidth - 1]);
  } else {
    for (int lane = 1; lane < kWidth; ++lane) prefetch_item<Op>(values, starts[lane]);
  }
}

// Reduces the lists from k on that have up to kLanes values. Lanes whose lists have to be folded
// again, one by one, are added to `given_up`.
template <class Op, class VectorOp>
HWY_INLINE void reduce_group(const Args& args, const Batch& batch, int k, Eight<int32_t> lengths,
                             unsigned& given_up) {
  using Last = VectorPass<Op, VectorOp>;
  const InputsOf<Op> values = inputs_at<Op>(args, batch.base);
  Group group{batch.starts + k, low_bits(lengths), lengths, lie_within(kWidth, batch, k)};
  const auto starts = load_eight<int32_t>(group.starts);
  prefetch_group<Op>(values, group);

  [[maybe_unused]] int32_t first_present[kWidth];
  [[maybe_unused]] auto skipped = splat(0);
  if (args.where.data != nullptr) {
    group.present = bits_and(group.present, present_in_lists(args.where, batch.base, group.starts,
                                                             lie_within(kLanes, batch, k)));
    if (Op::kTraits.uses_count || Op::kTraits.passes > 1 || !args.has_plain_output) {
      group.counts = count_bits(group.present);
    }
    // A search begins with a list's first value, so the missing ones before it are skipped.
    if constexpr (SeeksExtreme<Op>) {
      const auto below = bits_and(bits_not(group.present), subtract(group.present, splat(1U)));
      skipped = bits_and(count_bits(below), splat(kLanes - 1));
      store_eight(add(starts, skipped), first_present);
      group.is_dense &= first_present[0] == group.starts[0];
      group.starts = first_present;
      group.present = shifted_right(group.present, skipped);
    }
  }

  const int64_t list = batch.first_list + k;
  auto c = VectorOp::template context<typename Last::M>(EightParameters{{args, list}});
  auto acc = Last::fold_group(values, group, c, given_up);
  if constexpr (SeeksExtreme<Op>) {
    acc = VectorOp::template map<typename Last::M>(
        acc, [](auto field) HWY_ATTR { return field; },
        [skipped](auto at)
            HWY_ATTR { return add(at, convert<BitsOf<typename Op::Value>>(skipped)); });
  }
  put_eight<Op, VectorOp>(EightOutputs{args, list, batch.base, starts}, acc,
                          convert<int64_t>(group.counts), c);
}

template <class Op, class VectorOp>
void vector_lists(const Args& call, const Batch& given) {
  const Args args = call;  // copies cannot alias the outputs, so they stay in registers
  const Batch batch = given;
  const auto last_safe_start = splat(
      static_cast<int32_t>(lesser<int64_t>(args.value_count - batch.base - kReadAhead, INT32_MAX)));

  for (int k = 0; k < batch.count; k += kWidth) {
    const int32_t* first = batch.starts + k;
    const int64_t list = batch.first_list + k;
    unsigned left = (1U << lesser(batch.count - k, kWidth)) - 1;  // for the loop at the end
    if (left == 0xFF && bits_of(less(last_safe_start, load_eight<int32_t>(first))) == 0) {
      const auto lengths =
          subtract(load_eight<int32_t>(batch.stops + k), load_eight<int32_t>(first));
      left = bits_of(less(splat(kLanes), lengths));
      if (left != 0xFF) reduce_group<Op, VectorOp>(args, batch, k, lengths, left);
    } else if (batch.longest < 2 * kLanes && k + 2 * kWidth > batch.count) {
      // The last few lists, if they are short, are quickest in a plain loop.
      return cpu::portable_lists<Op>(call, {list, batch.base, first, batch.stops + k,
                                            batch.count - k, batch.longest, batch.contiguous});
    }
    for (; left != 0; left &= left - 1) {
      const int lane = std::countr_zero(left);
      const int64_t start = batch.base + first[lane];
      auto context = context_of<Op, Positions32>(args, list + lane);
      const auto folded = VectorPass<Op, VectorOp>::fold_list(call, context, start,
                                                              batch.stops[k + lane] - first[lane]);
      store_result<Op>(args, list + lane, start, folded, context);
    }
  }
}

// Both targets work on 256 bits. AVX-512's masks and conversions speed up the simplest operators on
// short lists by a tenth or more. The others gain nothing that would repay compiling them twice.
template <class Op>
inline constexpr bool kIsWorthCompiling = HWY_TARGET != HWY_AVX3 || SeeksExtreme<Op> ||
                                          (Op::kTraits.passes == 1 && Op::kTraits.inputs <= 2 &&
                                           !Op::kTraits.has_step && !Op::kTraits.has_per_list);

template <class Op, class VectorOp>
constexpr CpuLoops make_loops() {
  CpuLoops loops{};
  if constexpr (kIsWorthCompiling<Op>) {
    loops.lists = vector_lists<Op, VectorOp>;
    VectorPass<Op, VectorOp>::add_to(loops);
  }
  if constexpr (HWY_TARGET == HWY_AVX2) loops.columns = &kVectorColumns<Op, VectorOp>;
  return loops;
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
