// The PlainRowLoops across lists, where each list is a row of its own width. Included once for each
// Highway target, so there is no include guard.

#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// `Columns` is the operator's VectorColumns.
template <class Op, class VectorOp, class Columns>
struct RaggedFolds {
  using Value = typename Op::Value;
  using Context = typename Columns::Context;
  using Cell = typename Columns::Cell;
  using Steps = OperatorSteps<Op, VectorOp>;

  static HWY_INLINE void step(Cell& cell, Condition<int32_t> active, const Value* values,
                              int64_t position, const Context& c) {
    cell.acc =
        Steps{c}.step(resized<typename Steps::Count>(active), cell.acc, {load_eight<Value>(values)},
                      splat(static_cast<BitsOf<Value>>(position)));
    cell.count = subtract(cell.count, all_ones_where(active));
  }

  // A group takes a few steps at a time whatever its size, so that no branch depends on that.
  static void groups(const Args& call, const RaggedRows& rows, const int32_t* bounds,
                     const int64_t* first_results, int count) {
    const Args args = call;  // a copy cannot alias the outputs, so it stays in registers
    const auto c = VectorOp::template context<typename Columns::M>(EightParameters{{args, 0}});
    const auto* values = static_cast<const Value*>(rows.values);
    for (int k = 0; k < count; ++k) {
      const int32_t* starts = rows.starts + bounds[k];
      const int32_t* widths = rows.widths + bounds[k];
      const int size = bounds[k + 1] - bounds[k];
      const int64_t result = first_results[k] * args.columns;
      const int64_t end = first_results[k + 1] * args.columns;
      cpu::prefetch(values + *starts, tuning::kPrefetchBytes);
      int column = 0;
      do {
        Cell cell{VectorOp::identity(c), splat(0)};
        int at = 0;
        do {
#pragma GCC unroll 4
          for (int n = 0; n < tuning::kStepsOfGroup; ++n) {
            const auto active = both(less(splat(n), splat(size - at)),
                                     less(ascending_from<int32_t>(column), splat(widths[at + n])));
            step(cell, active, values + column + starts[at + n], at + n, c);
          }
        } while ((at += tuning::kStepsOfGroup) < size);
        put_eight<Op, VectorOp>(EightOutputs{args, result + column, 0, splat(0)}, cell.acc,
                                convert<int64_t>(cell.count), c);
      } while (result + (column += kWidth) < end);
    }
  }

  static void chunk(const RaggedRows& rows, const RowRun& run, int width, const void* context,
                    void* cells, int lanes) {
    const Context c = *static_cast<const Context*>(context);
    const auto* values = static_cast<const Value*>(rows.values);
    const int64_t cells_in_lane = ceil_div(width, kWidth);
    for (int64_t k = 0, count = run.count, position = run.position; k < count; ++k) {
      Cell* cell = static_cast<Cell*>(cells) + (k & (lanes - 1)) * cells_in_lane;
      const Value* row = values + rows.starts[k];
      const int end = lesser(rows.widths[k], width);
      int column = 0;
      do {
        cpu::prefetch(row + column, tuning::kPrefetchBytes);
        step(*cell++, less(ascending_from<int32_t>(column), splat(end)), row + column, position + k,
             c);
      } while ((column += kWidth) < end);
    }
  }
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
