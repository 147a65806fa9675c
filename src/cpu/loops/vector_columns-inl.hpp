// Implements ColumnLoops (see column_steps.hpp) with SIMD, with eight columns per cell.
//
// `Op` is a pass of the scalar operator, and `VectorOp` the same text compiled for this target.
#if defined(JAGREDUCE_LOOPS_VECTOR_COLUMNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_VECTOR_COLUMNS_INL
#undef JAGREDUCE_LOOPS_VECTOR_COLUMNS_INL
#else
#define JAGREDUCE_LOOPS_VECTOR_COLUMNS_INL
#endif

#include <hwy/highway.h>

#include "cpu/loops/column_steps.hpp"
#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/loops/sinks-inl.hpp"
#include "cpu/loops/steps-inl.hpp"
#include "cpu/tuning.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

template <class Op, class VectorOp>
struct VectorColumns {
  using Value = typename Op::Value;
  using M = Vectors<Value>;
  using Context = ContextOf<VectorOp, M>;
  using Steps = OperatorSteps<Op, VectorOp>;
  struct Cell {
    AccOf<VectorOp, M> acc;
    Eight<int32_t> count;
  };
  static constexpr int kInputs = Op::kTraits.inputs;

  static void clear(const void* contexts, void* cells, int count, int lanes) {
    for (int k = 0, column = 0; k < count * lanes; ++k) {
      static_cast<Cell*>(cells)[k] = {
          VectorOp::identity(static_cast<const Context*>(contexts)[column]), splat(0)};
      if (++column == count) column = 0;
    }
  }

  static HWY_INLINE Eight<Value> load(const Rows::Input& input, int i, int cell) {
    const auto* row = static_cast<const Stored<Value>*>(input.rows[i]);
    if (kInputs > 1 && input.shared != nullptr)
      return splat(static_cast<Value>(row[input.shared[cell]]));
    return load_eight<Value>(row + cell * kWidth);
  }

  // Prefetches the same cell of a later row.
  static HWY_INLINE void prefetch(const Rows& rows, int i, int cell) {
    JAGREDUCE_FOR_K(kInputs, {
      if (kInputs == 1 || rows.inputs[k].shared == nullptr)
        cpu::prefetch(rows.inputs[k].rows[i + Rows::kPadding],
                      rows.prefetch_bytes + cell * kWidth * sizeof(Value));
    });
  }

  // Folds cell `number` of row i into `cell`, skipping columns that are missing or at or past
  // `width`.
  static HWY_INLINE void step(Cell& cell, const Rows& rows, int i, int number, int width,
                              int64_t position, const Context& c) {
    auto active = less(ascending_from<int32_t>(number * kWidth), splat(width));
    if (rows.present != nullptr) [[unlikely]] {
      const auto* present = static_cast<const uint8_t*>(rows.present[i]) + number * kWidth;
      active = both(active, less(splat(false), load_eight<bool>(present)));
    }
    Item<Op> x;
    JAGREDUCE_FOR_K(kInputs, x.at[k] = load(rows.inputs[k], i, number));
    cell.acc = Steps{c}.step(resized<typename Steps::Count>(active), cell.acc, x,
                             splat(static_cast<BitsOf<Value>>(position)));
    cell.count = subtract(cell.count, all_ones_where(active));
  }

  static void fold(const Rows& given, int64_t position, const void* contexts, void* cells,
                   int lanes) {
    const Rows rows = given;
    const int64_t cells_in_lane = ceil_div(rows.width, kWidth);
    for (int i = 0; i < rows.count; ++i) {
      Cell* lane = static_cast<Cell*>(cells) + (i & (lanes - 1)) * cells_in_lane;
      const int width = lesser(rows.widths[i], rows.width);
      int k = 0;
      do {
        prefetch(rows, i, k);
        Cell cell = lane[k];
        step(cell, rows, i, k, width, position + i, static_cast<const Context*>(contexts)[k]);
        lane[k] = cell;
      } while (++k * kWidth < width);
    }
  }

  // Folds one cell of a short segment. A light operator takes several rows at a time and masks out
  // those past the end, so that fewer branches depend on the segment's size.
  static HWY_INLINE Cell fold_short(const Rows& rows, int first, int size, int number,
                                    const Context& c) {
    constexpr int kSteps = kIsLight<Op> && kInputs == 1 ? tuning::kStepsOfGroup : 1;
    Cell cell{VectorOp::identity(c), splat(0)};
    int at = 0;
    do {
#pragma GCC unroll 4
      for (int k = 0; k < kSteps; ++k) {
        const int n = at + k;
        if (Op::kTraits.pass == 0) prefetch(rows, first + n, number);
        step(cell, rows, first + n, number, rows.widths[first + n] & (n - size) >> 31, n, c);
      }
    } while ((at += kSteps) < size);
    return cell;
  }

  static HWY_INLINE Context after_earlier_passes(const Rows& rows, int first, int size, int number,
                                                 const Context& c) {
    if constexpr (Op::kTraits.pass == 0) {
      return c;
    } else {
      using Earlier = VectorColumns<typename Op::Earlier, typename VectorOp::Earlier>;
      const Context before = Earlier::after_earlier_passes(rows, first, size, number, c);
      const auto cell = Earlier::fold_short(rows, first, size, number, before);
      return VectorOp::Earlier::carry(cell.acc, convert<int64_t>(cell.count), before);
    }
  }

  static void short_segments(const Args& call, const Rows& given, const Segments& segments) {
    const Args args = call;  // Copies cannot alias the outputs, so they stay in registers.
    const Rows rows = given;
    const auto [bounds, results, count] = segments;
    for (int k = 0; k < count; ++k) {
      const int size = bounds[k + 1] - bounds[k];
      int number = 0;
      for (int64_t result = results[k]; result < results[k + 1]; result += kWidth, ++number) {
        const Context c =
            after_earlier_passes(rows, bounds[k], size, number,
                                 VectorOp::template context<M>(EightParameters{{args, result}}));
        const Cell cell = fold_short(rows, bounds[k], size, number, c);
        put_eight<Op, VectorOp>(EightOutputs{args, result, 0, splat(0)}, cell.acc,
                                convert<int64_t>(cell.count), c);
      }
    }
  }

  static void combine(const void* contexts, void* cells, const void* later_cells, int count,
                      int lanes) {
    for (int k = 0, column = 0; k < count * lanes; ++k) {
      Cell& cell = static_cast<Cell*>(cells)[k];
      const Cell& later = static_cast<const Cell*>(later_cells)[k];
      cell = {VectorOp::combine(cell.acc, later.acc, static_cast<const Context*>(contexts)[column]),
              add(cell.count, later.count)};
      if (++column == count) column = 0;
    }
  }

  static void complete(const Args& call, const int64_t* results, const void* cells, void* contexts,
                       int count) {
    const Args args = call;
    for (int k = 0; k < count; ++k) {
      const Cell& cell = static_cast<const Cell*>(cells)[k];
      Context& context = static_cast<Context*>(contexts)[k];
      if constexpr (kIsLastPass<Op>) {
        put_eight<Op, VectorOp>(EightOutputs{args, results[k], 0, splat(0)}, cell.acc,
                                convert<int64_t>(cell.count), context);
      } else {
        context = VectorOp::carry(cell.acc, convert<int64_t>(cell.count), context);
      }
    }
  }

  static void make_contexts(const Args& args, const int64_t* results, int64_t end, void* contexts,
                            int count) {
    for (int k = 0; k < count; ++k) {
      static_cast<Context*>(contexts)[k] = VectorOp::template context<M>(EightParameters{
          {args, results[k]}, static_cast<int>(lesser<int64_t>(kWidth, end - results[k]))});
    }
  }

  static constexpr ColumnLoops added_to(ColumnLoops loops) {
    loops.steps[Op::kTraits.pass] = {Op::kTraits.order, sizeof(Cell), clear, fold,
                                     combine,           complete};
    if constexpr (Op::kTraits.pass > 0) {
      return VectorColumns<typename Op::Earlier, typename VectorOp::Earlier>::added_to(loops);
    }
    return loops;
  }
};

template <class Op, class VectorOp, class Last = VectorColumns<Op, VectorOp>>
inline constexpr ColumnLoops kVectorColumns = Last::added_to(
    {kWidth, sizeof(typename Last::Context), Last::make_contexts, Last::short_segments, {}});

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
