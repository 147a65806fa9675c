// Implements DenseLoops (see column_steps.hpp): unmasked SIMD folds of rows, for one-pass
// operators.
#if defined(JAGREDUCE_LOOPS_DENSE_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_DENSE_ROWS_INL
#undef JAGREDUCE_LOOPS_DENSE_ROWS_INL
#else
#define JAGREDUCE_LOOPS_DENSE_ROWS_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/loops/sinks-inl.hpp"
#include "cpu/loops/steps-inl.hpp"
#include "cpu/loops/vector_columns-inl.hpp"
#include "cpu/tuning.hpp"
#include "engine/index.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Without this, GCC fails to inline some of these small lambdas, and keeps accumulators in memory.
#define JAGREDUCE_INLINED_LAMBDA HWY_ATTR __attribute__((always_inline))

// `Columns` is the operator's VectorColumns.
template <class Op, class VectorOp, class Columns>
struct DenseRows {
  using Value = typename Op::Value;
  using Context = typename Columns::Context;
  using Cell = typename Columns::Cell;
  using Acc = decltype(Cell::acc);
  using Place = BitsOf<Value>;
  // The accumulators of this many cells take half of the vector registers.
  static constexpr int kHeld = greater<int>(8 * kVectorBytes / sizeof(Acc), 1);
  // With kLanes accumulators per column, this many cells fit the first-level cache.
  static constexpr int kWindow = greater<int>(tuning::kWindowBytes / (kLanes * sizeof(Acc)), 1);

  // Returns a pointer to cell `first` of one input's row i. If `prefetches` is set, it also
  // prefetches the same kCells cells of a later row.
  template <int kCells, class T = Value>
  static HWY_INLINE const T* cells_of(const Rows& rows, const Rows::Input& input, int i, int first,
                                      bool prefetches) {
    constexpr int kCellsInLine = cpu::kCacheLine / (kWidth * sizeof(T));
    const bool is_strided = input.rows == nullptr;
    const void* row = is_strided ? input.first + i * input.stride : input.rows[i];
    if (prefetches) {
      const void* later = is_strided ? row : input.rows[i + Rows::kPadding];
#pragma GCC unroll 8
      for (int k = 0; k < kCells; k += kCellsInLine)
        cpu::prefetch(later, rows.prefetch_bytes + (first + k) * kWidth * sizeof(T));
    }
    return static_cast<const T*>(row) + first * kWidth;
  }

  // Calls take(k, item) for kCells cells of row i, from cell `first` on.
  template <int kCells, class Take>
  static HWY_INLINE void load(const Rows& rows, int i, int first, bool prefetches, Take take) {
    if constexpr (widens_dense_rows(kDtypeOfValue<Value>, Columns::kInputs)) {
      if (rows.has_narrow_values) return load_from<kCells, float>(rows, i, first, prefetches, take);
    }
    load_from<kCells, Value>(rows, i, first, prefetches, take);
  }

  // The same, where the first input is stored as T.
  template <int kCells, class T, class Take>
  static HWY_INLINE void load_from(const Rows& rows, int i, int first, bool prefetches, Take take) {
    const T* x = cells_of<kCells, T>(rows, rows.inputs[0], i, first, prefetches);
    const auto take_all = [&](auto... other) JAGREDUCE_INLINED_LAMBDA {
#pragma GCC unroll 8
      for (int k = 0; k < kCells; ++k)
        take(k, Item<Op>{convert<Value>(load_eight<T>(x + k * kWidth)), other(k)...});
    };
    if constexpr (Columns::kInputs == 1) {
      take_all();
    } else if (const Rows::Input& input = rows.inputs[1]; input.shared == nullptr) {
      const Value* y = cells_of<kCells>(rows, input, i, first, prefetches);
      take_all([y](int k) JAGREDUCE_INLINED_LAMBDA { return load_eight<Value>(y + k * kWidth); });
    } else {
      const Value* y = cells_of<1>(rows, input, i, 0, false);
      const int32_t* shared = input.shared + first;
      if (shared[0] == shared[kCells - 1]) {
        take_all([one = splat(y[*shared])](int /*k*/) JAGREDUCE_INLINED_LAMBDA { return one; });
      } else {
        take_all([=](int k) JAGREDUCE_INLINED_LAMBDA { return splat(y[shared[k]]); });
      }
    }
  }

  template <int kCells>
  static HWY_INLINE void step(const Acc* before, Acc* after, const Rows& rows, int i, int first,
                              int64_t position, const Context& c) {
    load<kCells>(rows, i, first, true, [&](int k, const Item<Op>& x) JAGREDUCE_INLINED_LAMBDA {
      after[k] = VectorOp::step(before[k], x, splat(static_cast<Place>(position)), c);
    });
  }

  // Describes a fold of some columns of consecutive rows. The results go to `accs`.
  struct Task {
    int first_row;
    int length;
    int64_t position;
    int first_cell;
    int cells;
    Acc* accs;
  };

  // Folds kCells cells at a time over all rows in order, with the accumulators in registers. It
  // advances the task until fewer than kCells cells remain.
  template <int kCells>
  static HWY_INLINE void fold_in_registers(const Rows& rows, Task& task, const Context& c) {
    for (; task.cells >= kCells; task.cells -= kCells, task.first_cell += kCells) {
      Acc held[kCells];
#pragma GCC unroll 8
      for (Acc& acc : held) acc = VectorOp::identity(c);
      for (int i = 0; i < task.length; ++i)
        step<kCells>(held, held, rows, task.first_row + i, task.first_cell, task.position + i, c);
#pragma GCC unroll 8
      for (const Acc& acc : held) *task.accs++ = acc;
    }
  }

  // Folds a few rows that fit one cell. It takes kSteps rows at a time and masks out those past the
  // end, so that most lists need no branch that depends on their length.
  static HWY_INLINE Acc fold_narrow(const Rows& rows, int first, int length, const Context& c) {
    using Steps = OperatorSteps<Op, VectorOp>;
    using Count = typename Steps::Count;
    constexpr int kSteps = tuning::kStepsOfNarrowRows;
    Acc acc = VectorOp::identity(c);
    auto position = splat(Place{0});
    Count left = length;
    do {
#pragma GCC unroll 8
      for (int n = 0; n < kSteps; ++n) {
        load<1>(rows, first + n, 0, n == 0 || rows.inputs[0].rows != nullptr,
                [&](int /*k*/, const Item<Op>& x) JAGREDUCE_INLINED_LAMBDA {
                  acc = Steps{c}.step(less(splat(Count{n}), splat(left)), acc, x, position);
                });
        position = add(position, splat(Place{1}));
      }
      first += kSteps;
    } while ((left -= kSteps) > 0);
    return acc;
  }

  // Folds one cell's rows into kLanes accumulators, up to the last multiple of kLanes rows. It
  // works on a few accumulators at a time, so that they stay in registers.
  static HWY_INLINE void fold_rounds(const Rows& rows, const Task& task, const Context& c) {
    constexpr int kTogether = kHeld >= 4 ? 4 : 1;
    for (int lane = 0; lane < kLanes; lane += kTogether) {
      Acc held[kTogether];
#pragma GCC unroll 4
      for (Acc& acc : held) acc = VectorOp::identity(c);
      for (int i = lane; i < task.length / kLanes * kLanes; i += kLanes) {
#pragma GCC unroll 4
        for (int n = 0; n < kTogether; ++n)
          step<1>(held + n, held + n, rows, task.first_row + i + n, task.first_cell,
                  task.position + i + n, c);
      }
#pragma GCC unroll 4
      for (int n = 0; n < kTogether; ++n) task.accs[lane + n] = held[n];
    }
  }

  // Folds more than kLanes rows in the one order. `task.accs` is laid out as [kLanes][task.cells],
  // row i goes to lane i % kLanes, and the combined results end up in lane 0. Wide rows are read in
  // memory order, or else the hardware prefetcher loses track.
  static HWY_NOINLINE void fold_in_lanes(const Rows& given, const Task task,
                                         const Context& context) {
    constexpr int kBlock = lesser(kHeld, 4);
    const Rows rows = given;
    const Context c = context;
    // Only the last lane is initialized with identities. Every lane's first step reads them from
    // there, which saves clearing the others. The last lane's own first step comes last.
    Acc* identities = task.accs + (kLanes - 1) * task.cells;
    int i = 0;
    if (task.cells == 1) {
      // Strided rows get their own copy of the loop, in which cells_of has no branch. The redundant
      // assignment shows the compiler that the pointer is null.
      if (rows.inputs[0].rows == nullptr) {
        Rows strided = rows;
        strided.inputs[0].rows = nullptr;
        fold_rounds(strided, task, c);
      } else {
        fold_rounds(rows, task, c);
      }
      i = task.length / kLanes * kLanes;
    } else {
      for (int k = 0; k < task.cells; ++k) identities[k] = VectorOp::identity(c);
    }
    for (; i < task.length; ++i) {
      Acc* lane = task.accs + (i & (kLanes - 1)) * task.cells;
      const Acc* before = i < kLanes ? identities : lane;
      const int row = task.first_row + i;
      int k = 0;
      for (; k + kBlock <= task.cells; k += kBlock)
        step<kBlock>(before + k, lane + k, rows, row, task.first_cell + k, task.position + i, c);
      for (; k < task.cells; ++k)
        step<1>(before + k, lane + k, rows, row, task.first_cell + k, task.position + i, c);
    }
    for (int half = kLanes / 2 * task.cells; half >= task.cells; half /= 2) {
#pragma GCC unroll 2
      for (int k = 0; k < half; ++k)
        task.accs[k] = VectorOp::combine(task.accs[k], task.accs[k + half], c);
    }
  }

  static void segments(const Args& call, const Rows& given, const Segments& segments) {
    const Args args = call;  // Copies cannot alias the outputs, so they stay in registers.
    const Rows rows = given;
    const auto [bounds, results, count] = segments;
    const auto c = VectorOp::template context<typename Columns::M>(EightParameters{{args, 0}});
    const int all_cells = static_cast<int>(ceil_div(rows.width, kWidth));
    Acc accs[kWindow * kLanes];
    for (int k = 0; k < count; ++k) {
      const int length = bounds[k + 1] - bounds[k];
      const auto put = [&, result = results[k]](int cell, const Acc& acc) JAGREDUCE_INLINED_LAMBDA {
        put_eight<Op, VectorOp>(EightOutputs{args, result + cell * kWidth, 0, splat(0)}, acc,
                                splat(int64_t{length}), c);
      };
      if (all_cells == 1 && length <= kLanes) {
        put(0, fold_narrow(rows, bounds[k], length, c));
        continue;
      }
      for (int first = 0; first < all_cells; first += kWindow) {
        const int cells = lesser(all_cells - first, kWindow);
        Task task{bounds[k], length, 0, first, cells, accs};
        if (length > kLanes) {
          fold_in_lanes(given, task, c);
        } else {
          fold_in_registers<kHeld>(rows, task, c);
          if constexpr (kHeld > 2) fold_in_registers<2>(rows, task, c);
          if constexpr (kHeld > 1) fold_in_registers<1>(rows, task, c);
        }
        for (int n = 0; n < cells; ++n) put(first + n, accs[n]);
      }
    }
  }

  static void chunk(const Rows& given, int64_t position, const void* context, void* out) {
    const Rows rows = given;
    const Context c = *static_cast<const Context*>(context);
    const int all_cells = static_cast<int>(ceil_div(rows.width, kWidth));
    Acc accs[kWindow * kLanes];
    for (int first = 0; first < all_cells; first += kWindow) {
      const int cells = lesser(all_cells - first, kWindow);
      Task task{0, rows.count, position, first, cells, accs};
      rows.count > kLanes ? fold_in_lanes(given, task, c) : fold_in_registers<1>(rows, task, c);
      for (int n = 0; n < cells; ++n)
        static_cast<Cell*>(out)[first + n] = {accs[n], splat(rows.count)};
    }
  }

  static int64_t narrow_lists(const Args& call, const Index& given, int64_t list, int64_t last) {
    const Args args = call;
    const Index index = given;
    const auto c = VectorOp::template context<typename Columns::M>(EightParameters{{args, 0}});
    const int64_t stride = args.strides[0] * int64_t{sizeof(Value)};
    const auto safe_starts = static_cast<uint64_t>(
        greater<int64_t>(index.values - kLanes - tuning::kStepsOfNarrowRows - kWidth, 0));
    for (; list < last; ++list) {
      const Span span = index.span_of(list);
      const auto length = static_cast<uint64_t>(wrapping_sub(span.stop, span.start));
      if (static_cast<uint64_t>(span.start) >= safe_starts || length > kLanes) break;
      Rows rows{};
      rows.inputs[0].first = static_cast<const char*>(args.inputs[0]) + span.start * stride;
      rows.inputs[0].stride = stride;
      rows.prefetch_bytes = tuning::kPrefetchBytes;
      put_eight<Op, VectorOp>(EightOutputs{args, list * args.columns, 0, splat(0)},
                              fold_narrow(rows, 0, static_cast<int>(length), c),
                              splat(static_cast<int64_t>(length)), c);
    }
    return list;
  }
};

#undef JAGREDUCE_INLINED_LAMBDA

// Builds an operator's ColumnLoops. Only cheap operators on floats get dense loops, because for any
// other the masks are a small part of the cost.
template <class Op, class VectorOp>
constexpr ColumnLoops make_column_loops() {
  ColumnLoops loops = kVectorColumns<Op, VectorOp>;
  constexpr auto kTraits = Op::kTraits;
  if constexpr (std::is_floating_point_v<typename Op::Value> && kIsLight<Op> &&
                kTraits.inputs > 0 && !kTraits.has_per_list &&
                kTraits.order != JAGREDUCE_ORDER_SEQUENTIAL) {
    using Dense = DenseRows<Op, VectorOp, VectorColumns<Op, VectorOp>>;
    loops.dense = {Dense::segments, Dense::chunk, nullptr};
    if constexpr (kTraits.inputs == 1) loops.dense.narrow_lists = Dense::narrow_lists;
  }
  return loops;
}

template <class Op, class VectorOp>
inline constexpr ColumnLoops kColumnLoops = make_column_loops<Op, VectorOp>();

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
