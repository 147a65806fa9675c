// The PlainRowLoops of an operator with one pass and one input. Included once for each Highway
// target, so there is no include guard.

#include "cpu/tuning.hpp"
#include "engine/index.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// `Columns` is the operator's VectorColumns.
template <class Op, class VectorOp, class Columns>
struct PlainRows {
  using Context = typename Columns::Context;
  using Cell = typename Columns::Cell;
  using Acc = decltype(Cell::acc);
  using Place = BitsOf<typename Op::Value>;
  // The lanes of this many cells fit the first-level cache.
  static constexpr int kWindow = greater<int>(tuning::kWindowBytes / (kLanes * sizeof(Acc)), 1);

  // Steps rows `at`, `at` + `step`, ... of the run into one accumulator.
  static HWY_INLINE Acc step_rows(Acc acc, const QuadSource& source, const RowRun& run, int at,
                                  int end, int step, int64_t column, const Context& c) {
    for (; at < end; at += step) {
      acc = VectorOp::step(acc, Columns::load(source, run.first + at, column),
                           splat(static_cast<Place>(run.position + at)), c);
    }
    return acc;
  }

  // In both of these, each lane is a run of `cells` accumulators. This one reads the rows in the
  // order of memory.
  static HWY_INLINE void step_row_by_row(Acc* accs, int lanes, QuadSource source, const RowRun& run,
                                         int64_t column, int cells, const Context& c) {
    const int size = source.half_dtype == JAGREDUCE_NONE ? sizeof(typename Op::Value) : 2;
    source.prefetch_bytes =
        (tuning::kPrefetchBytes / (cells * kWidth * size) + 1) * source.strides[0] * size;
    // Rows of whole cells lie as their lanes do, so one loop can take a row for every lane.
    const int rows = !Op::kTraits.has_positions && source.strides[0] == cells * kWidth ? lanes : 1;
    Acc* last_lanes = accs + (lanes - rows) * cells;
    for (int k = 0; k < rows * cells; ++k) last_lanes[k] = VectorOp::identity(c);
    for (int at = 0; at < run.count; at += rows) {
      Acc* lane = accs + (at & (lanes - 1)) * cells;
      // In the first round, the last lanes lend their identities to the others.
      const Acc* before = at < lanes ? last_lanes : lane;
      const int count = lesser(rows, run.count - at) * cells;
#pragma GCC unroll 2
      for (int k = 0; k < count; ++k)
        lane[k] = step_rows(before[k], source, run, at, at + 1, 1, column + k * kWidth, c);
    }
  }

  // A lane takes four of its rows at a time, which loads and stores it a quarter as often.
  static HWY_INLINE void step_lane_by_lane(Acc* accs, QuadSource source, const RowRun& run,
                                           int64_t column, int cells, const Context& c) {
    constexpr int kRound = 4 * kLanes;
    if (run.count > 2 * kLanes)
      source.prefetch_bytes =
          greater(source.prefetch_bytes, lesser(run.count, kRound) * run.row_bytes);
    for (int k = 0; k < cells; ++k) {
      for (int first = 0; first < run.count; first += kRound) {
        const int end = lesser(first + kRound, run.count);
        for (int lane = 0; lane < lesser(kLanes, end - first); ++lane) {
          Acc& acc = accs[lane * cells + k];
          acc = step_rows(first == 0 ? VectorOp::identity(c) : acc, source, run, first + lane, end,
                          kLanes, column + k * kWidth, c);
        }
      }
    }
  }

  // Leaves the results of `cells` cells at the start of `accs`.
  static HWY_NOINLINE void fold_in_memory(const QuadSource& given, const RowRun& given_run,
                                          int64_t column, int cells, const Context& context,
                                          Acc* accs) {
    const QuadSource source = given;
    const RowRun run = given_run;
    const Context c = context;
    const int lanes = run.count > kLanes ? kLanes : 1;
    if (run.row_bytes >= tuning::kLeastOrderedRowBytes) {
      step_row_by_row(accs, lanes, source, run, column, cells, c);
    } else {
      step_lane_by_lane(accs, source, run, column, cells, c);
    }
    for (int half = lanes / 2 * cells; half >= cells; half /= 2) {
#pragma GCC unroll 2
      for (int k = 0; k < half; ++k) accs[k] = VectorOp::combine(accs[k], accs[k + half], c);
    }
  }

  // Calls take(column, accumulator) for each cell from `column` up to `end`, in order.
  template <class Take>
  static HWY_INLINE void fold(const QuadSource& source, const RowRun& run, int64_t column,
                              int64_t end, const Context& c, Take take) {
    const bool is_narrow = run.row_bytes <= tuning::kMostRowBytesInRegisters;
    if (run.count <= (is_narrow ? kLanes : tuning::kMostWideRowsInRegisters)) [[likely]] {
      for (; column < end; column += kWidth) {
        take(column, step_rows(VectorOp::identity(c), source, run, 0, run.count, 1, column, c));
      }
    }
    while (column < end) {
      Acc accs[kWindow * kLanes];
      const int room = run.count > kLanes ? kWindow : kWindow * kLanes;
      const int cells = static_cast<int>(lesser<int64_t>(ceil_div(end - column, kWidth), room));
      fold_in_memory(QuadSource(source), RowRun(run), column, cells, Context(c), accs);
      for (int k = 0; k < cells; ++k, column += kWidth) take(column, accs[k]);
    }
  }

  // As `lists`, for those of up to kLanes rows that fit one cell. A list takes a few steps at a
  // time whatever its length, so that no branch depends on that.
  static HWY_NOINLINE int64_t narrow_lists(const Args& call, const QuadSource& source,
                                           const Index& given_index, int64_t list, int64_t last,
                                           int64_t safe_rows) {
    using Steps = OperatorSteps<Op, VectorOp>;
    using Count = typename Steps::Count;
    using Value = typename Op::Value;
    constexpr int kSteps = tuning::kStepsOfNarrowRows;
    const Args args = call;
    const Index index = given_index;
    const auto c = VectorOp::template context<typename Columns::M>(EightParameters{{args, 0}});
    const auto* values = static_cast<const Value*>(source.inputs[0]);
    const int64_t stride = source.strides[0];
    const auto safe_starts =
        static_cast<uint64_t>(greater<int64_t>(safe_rows - kLanes - kSteps, 0));
    for (; list < last; ++list) {
      const Span span = index.span_of(list);
      const auto count = static_cast<uint64_t>(wrapping_sub(span.stop, span.start));
      if (static_cast<uint64_t>(span.start) >= safe_starts || count > kLanes) break;
      const Value* row = values + span.start * stride;
      Acc acc = VectorOp::identity(c);
      auto position = splat(Place{0});
      auto left = static_cast<Count>(count);
      do {
        cpu::prefetch(row, tuning::kPrefetchBytes);
#pragma GCC unroll 8
        for (int n = 0; n < kSteps; ++n, row += stride) {
          acc = Steps{c}.step(less(splat(Count{n}), splat(left)), acc, {load_eight<Value>(row)},
                              position);
          position = add(position, splat(Place{1}));
        }
      } while ((left -= kSteps) > 0);
      put_eight<Op, VectorOp>(EightOutputs{args, list * args.columns, 0, splat(0)}, acc,
                              splat(static_cast<int64_t>(count)), c);
    }
    return list;
  }

  static int64_t lists(const Args& call, const QuadSource& given, const Index& given_index,
                       int64_t list, int64_t last, int64_t safe_rows, int64_t row_bytes) {
    const Args args = call;  // copies cannot alias the outputs, so they stay in registers
    const QuadSource source = given;
    const Index index = given_index;
    const auto c = VectorOp::template context<typename Columns::M>(EightParameters{{args, 0}});
    const bool is_narrow = args.columns <= kWidth && source.half_dtype == JAGREDUCE_NONE;
    for (; list < last; ++list) {
      if (is_narrow) list = narrow_lists(call, given, given_index, list, last - 1, safe_rows);
      const Span span = index.span_of(list);
      if (span.start < 0 || span.stop < span.start || span.stop > safe_rows ||
          span.stop - span.start > kChunk)
        break;
      const RowRun run{span.start, static_cast<int>(span.stop - span.start), 0, row_bytes};
      fold(source, run, 0, args.columns, c, [&](int64_t column, const Acc& acc) HWY_ATTR {
        put_eight<Op, VectorOp>(EightOutputs{args, list * args.columns + column, 0, splat(0)}, acc,
                                splat(int64_t{run.count}), c);
      });
    }
    return list;
  }

  static void chunk(const QuadSource& source, const RowRun& run, int64_t column, int64_t end,
                    const void* context, void* cells) {
    auto* cell = static_cast<Cell*>(cells);
    fold(source, run, column, end, *static_cast<const Context*>(context),
         [&](int64_t /*column*/, const Acc& acc) HWY_ATTR {
           *cell++ = {acc, splat(run.count)};
         });
  }
};

// Rows are mostly of floats, and the loop's own work shows only beside a light operator.
template <class Op, class VectorOp>
constexpr ColumnLoops make_column_loops() {
  ColumnLoops loops = kVectorColumns<Op, VectorOp>;
  constexpr auto kTraits = Op::kTraits;
  if constexpr (std::is_floating_point_v<typename Op::Value> && kIsLight<Op> &&
                kTraits.inputs == 1 && !kTraits.has_per_list &&
                kTraits.order != JAGREDUCE_ORDER_SEQUENTIAL) {
    using Rows = PlainRows<Op, VectorOp, VectorColumns<Op, VectorOp>>;
    using Ragged = RaggedFolds<Op, VectorOp, VectorColumns<Op, VectorOp>>;
    loops.plain_rows = {Rows::lists, Rows::chunk, Ragged::groups, Ragged::chunk};
  }
  return loops;
}

template <class Op, class VectorOp>
inline constexpr ColumnLoops kColumnLoops = make_column_loops<Op, VectorOp>();

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
