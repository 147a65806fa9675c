// The vector loops: eight short lists at once, one to a lane, and longer lists across lanes.
// Included once for each Highway target, so there is no include guard.
//
// `Op` is a pass of the scalar operator, and `VectorOp` the same text compiled for this target.

#include "cpu/loops/across-inl.hpp"
#include "cpu/loops/portable.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// ParameterSource and OutputSink, for eight lists.
struct EightParameters {
  ParameterSource first;

  template <class T>
  [[nodiscard]] HWY_INLINE Eight<T> number(int k) const {
    return splat(first.number<T>(k));
  }
  template <class T>
  [[nodiscard]] HWY_INLINE Eight<T> per_list(int k) const {
    return load_eight<T>(static_cast<const Stored<T>*>(first.args.parameters[k].per_list) +
                         first.list);
  }
  [[nodiscard]] HWY_INLINE Eight<bool> given(int k) const { return splat(first.given(k)); }
};

struct EightOutputs {
  const Args& args;
  int64_t first_list;
  int64_t base;
  Eight<int32_t> starts;

  [[nodiscard]] HWY_INLINE bool wants(int k) const { return args.outputs[k] != nullptr; }
  template <class T>
  HWY_INLINE void put(int k, Eight<T> values) const {
    store_eight(values, static_cast<T*>(args.outputs[k]) + first_list);
  }
  template <class T>
  HWY_INLINE void put_position(int k, Eight<T> local) const {
    auto positions = convert<int64_t>(local);
    if (args.global_positions) {
      positions = select(less(positions, splat(int64_t{0})), positions,
                         add(positions, add(convert<int64_t>(starts), splat(base))));
    }
    put(k, positions);
  }
};

// Eight lists of up to kLanes values. Each lane goes through its own from left to right.
struct Group {
  const int32_t* starts;
  Eight<int32_t> lengths;
  bool is_dense;  // all of its values lie among the kWidth from the first list's start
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
    const auto counts = convert<Count>(group.lengths);
    const auto item_at = [&](int at) HWY_ATTR {
      Item<Op> item;
      for (int k = 0; k < kInputs; ++k) {
        item.at[k] = pick<Value>(values.data[k] + first, add(places, splat(at)));
      }
      return item;
    };
    const auto step = [&](const State& state, const Item<Op>& x, int at) HWY_ATTR {
      return steps.step(less(splat(Count{at}), counts), state, x, splat(BitsOf<Value>{at}));
    };
    const Item<Op> x = item_at(0);
    State state = step(steps.begin(x), x, 0);
    int at = 1;
    do {
      state = step(state, item_at(at), at);
    } while (bits_of(less(splat(++at), group.lengths)) != 0);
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
    auto left = convert<Count>(group.lengths);
    auto position = splat(BitsOf<Value>{0});
    Item<Op> items[4];
    load_four(values, group, 0, items);
    State state = steps.begin(items[0]);
    for (int at = 8;; at += 8) {
#pragma GCC unroll 2
      for (int half = 0; half < 8; half += 4) {
        if (half > 0) load_four(values, group, at - 4, items);
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
          state = steps.step(less(splat(Count{half + k}), left), state, items[k], position);
          position = add(position, splat(BitsOf<Value>{1}));
        }
      }
      if (bits_of(less(splat(at), group.lengths)) == 0) return state;
      left = subtract(left, splat(Count{8}));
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
      c = Earlier::carry(acc, convert<int64_t>(group.lengths), c);
    }
    const Steps steps{c};
    const State state =
        group.is_dense ? within_window(steps, values, group) : by_columns(steps, values, group);
    given_up |= Steps::given_up(state);
    return steps.end(state, group.lengths);
  }

  // Folds up to one piece of a list.
  static HWY_NOINLINE Counted<Op, Positions32> fold_alone(const Args& args,
                                                          const ContextOf<Op, Positions32>& context,
                                                          int64_t start, int length) {
    using Fold = AcrossLanes<Op, VectorOp>;
    if (!Fold::can_fold(length, args.value_count - start)) {
      return cpu::portable_fold<Op>(args, context, start, length);
    }
    return Fold::fold(inputs_at<Op>(args, start), length, context);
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
    loops.pieces[Op::kTraits.pass] = piece;
    if constexpr (Op::kTraits.pass > 0) {
      VectorPass<typename Op::Earlier, typename VectorOp::Earlier>::add_to(loops);
    }
  }
};

template <class Op, class VectorOp>
void vector_lists(const Args& call, const Batch& given) {
  using Last = VectorPass<Op, VectorOp>;
  using M = typename Last::M;
  const Args args = call;  // copies cannot alias the outputs, so they stay in registers
  const Batch batch = given;
  const InputsOf<Op> values = inputs_at<Op>(args, batch.base);
  // Lanes read up to kLanes values from a list's start, so those near the end go one by one.
  const auto last_safe_start = splat(
      static_cast<int32_t>(lesser<int64_t>(args.value_count - batch.base - kLanes, INT32_MAX)));

  for (int k = 0; k < batch.count; k += kWidth) {
    const int32_t* first = batch.starts + k;
    const int64_t list = batch.first_list + k;
    unsigned left = (1U << lesser(batch.count - k, kWidth)) - 1;  // for the loop at the end
    if (left == 0xFF && bits_of(less(last_safe_start, load_eight<int32_t>(first))) == 0) {
      const auto starts = load_eight<int32_t>(first);
      const auto lengths = subtract(load_eight<int32_t>(batch.stops + k), starts);
      const auto longer = less(splat(kLanes), lengths);
      left = bits_of(longer);
      if (left != 0xFF) {
        const Group group{first, select(longer, splat(0), lengths),
                          batch.contiguous && batch.stops[k + kWidth - 1] - first[0] <= kWidth};
        prefetch_item<Op>(values, first[0]);
        for (int lane = 1; !group.is_dense && lane < kWidth; ++lane) {
          prefetch_item<Op>(values, first[lane]);
        }
        auto c = VectorOp::template context<M>(EightParameters{{args, list}});
        const auto acc = Last::fold_group(values, group, c, left);
        const auto counts = convert<int64_t>(lengths);
        const EightOutputs sink{args, list, batch.base, starts};
        if constexpr (Op::kTraits.gives_positions) {
          sink.put_position(0, VectorOp::finish(acc, counts, c));
        } else {
          sink.put(0, VectorOp::finish(acc, counts, c));
        }
        if (args.has_extra_outputs) VectorOp::extras(acc, counts, c, sink);
      }
    } else if (batch.longest < 2 * kLanes && k + 2 * kWidth > batch.count) {
      // The last few lists, if they are short, are quickest in a plain loop.
      return cpu::portable_lists<Op>(call, {list, batch.base, first, batch.stops + k,
                                            batch.count - k, batch.longest, batch.contiguous});
    }
    for (; left != 0; left &= left - 1) {
      const int lane = std::countr_zero(left);
      const int64_t start = batch.base + first[lane];
      auto context = context_of<Op, Positions32>(args, list + lane);
      const auto folded =
          Last::fold_list(call, context, start, batch.stops[k + lane] - first[lane]);
      store_result<Op>(args, list + lane, start, folded, context);
    }
  }
}

// Both targets work on 256 bits. AVX-512's masks and conversions speed up the simplest operators on
// short lists by a tenth or more. The others gain nothing that would repay compiling them twice.
template <class Op>
inline constexpr bool kIsWorthCompiling = HWY_TARGET != HWY_AVX3 || SeeksExtreme<Op> ||
                                          (Op::kTraits.passes == 1 && Op::kTraits.inputs == 1 &&
                                           !Op::kTraits.has_step && !Op::kTraits.has_per_list);

template <class Op, class VectorOp>
constexpr CpuLoops make_loops() {
  CpuLoops loops{};
  if constexpr (kIsWorthCompiling<Op>) {
    loops.lists = vector_lists<Op, VectorOp>;
    VectorPass<Op, VectorOp>::add_to(loops);
  }
  return loops;
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
