// The ColumnLoops with eight columns to a cell. Included once for each Highway target, so there is
// no include guard.
//
// `Op` is a pass of the scalar operator, and `VectorOp` the same text compiled for this target.

#include "cpu/loops/column_steps.hpp"
#include "cpu/loops/memory.hpp"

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
  static constexpr bool kReadsHalves = kInputs == 1 && std::is_same_v<Value, float>;

  static void clear(const void* contexts, void* cells, int count, int lanes) {
    for (int k = 0, column = 0; k < count * lanes; ++k) {
      static_cast<Cell*>(cells)[k] = {
          VectorOp::identity(static_cast<const Context*>(contexts)[column]), splat(0)};
      if (++column == count) column = 0;
    }
  }

  static HWY_INLINE Item<Op> load(const QuadSource& source, int64_t row, int64_t column) {
    Item<Op> x;
    for (int k = 0; k < kInputs; ++k) {
      const int64_t element = row * source.strides[k];
      if constexpr (kReadsHalves) {
        if (source.half_dtype != JAGREDUCE_NONE) {
          const uint16_t* halves =
              static_cast<const uint16_t*>(source.inputs[k]) + element + column;
          cpu::prefetch(halves, source.prefetch_bytes);
          return {load_halves(halves, source.half_dtype)};
        }
      }
      const auto* values = static_cast<const Stored<Value>*>(source.inputs[k]) + element;
      if (kInputs > 1 && (source.row_inputs >> k & 1) == 0) {
        x.at[k] = splat(static_cast<Value>(*values));
      } else {
        cpu::prefetch(values + column, source.prefetch_bytes);
        x.at[k] = load_eight<Value>(values + column);
      }
    }
    return x;
  }

  static void fold(const QuadSource& given, const Quad* quads, int count, const void* contexts,
                   void* cells) {
    // The code of larger operators is not worth four copies.
    constexpr int kUnrolled =
        kInputs == 1 && Op::kTraits.passes == 1 && !Op::kTraits.has_step ? Quad::kRows : 1;
    const QuadSource source = given;
    for (const Quad* next = quads; next < quads + count; ++next) {
      const Quad& quad = *next;
      Cell* cell = static_cast<Cell*>(cells) + quad.cell;
      const Context* context = static_cast<const Context*>(contexts) + quad.context;
      for (int c = 0, widest = quad.widest; c < widest; c += kWidth, ++cell, ++context) {
        auto acc = cell->acc;
        auto taken = splat(0);
        const auto columns = ascending_from<int32_t>(c);
#pragma GCC unroll 1
        for (int first = 0; first < Quad::kRows; first += kUnrolled) {
#pragma GCC unroll 4
          for (int n = first; n < first + kUnrolled; ++n) {
            auto active = less(columns, splat(quad.widths[n]));
            if (source.present != nullptr) {
              active = both(
                  active, less(splat(false), load_eight<bool>(source.present + quad.rows[n] + c)));
            }
            acc = Steps{*context}.step(
                resized<typename Steps::Count>(active), acc,
                load(source, quad.rows[n], quad.column + c),
                splat(static_cast<BitsOf<Value>>(quad.position + n * quad.position_step)));
            taken = subtract(taken, all_ones_where(active));
          }
        }
        cell->acc = acc;
        if (source.counts) cell->count = add(cell->count, taken);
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
inline constexpr ColumnLoops kVectorColumns = Last::added_to({kWidth,
                                                              sizeof(typename Last::Context),
                                                              Last::kReadsHalves,
                                                              Op::kTraits.uses_count ||
                                                                  Op::kTraits.passes > 1,
                                                              Last::make_contexts,
                                                              {}});

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
