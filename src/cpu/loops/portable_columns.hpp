// The ColumnLoops in plain C++, with one column to a cell.
#pragma once

#include "cpu/loops/column_steps.hpp"
#include "engine/folds.hpp"

namespace jagreduce::detail::cpu {

template <class Pass>
struct PortableColumns {
  using Context = ContextOf<Pass, Positions64>;
  using Cell = Partial<Pass>;

  static void clear(const void* contexts, void* cells, int count, int lanes) {
    JAGREDUCE_ROLLED
    for (int k = 0, column = 0; k < count * lanes; ++k) {
      static_cast<Cell*>(cells)[k] = {Pass::identity(static_cast<const Context*>(contexts)[column]),
                                      0};
      if (++column == count) column = 0;
    }
  }

  static void fold(const QuadSource& given, const Quad* quads, int count, const void* contexts,
                   void* cells) {
    using Value = typename Pass::Value;
    const QuadSource source = given;
    for (int row = 0; row < count * Quad::kRows; ++row) {
      const Quad& quad = quads[row / Quad::kRows];
      const int n = row % Quad::kRows;
      for (int c = 0; c < quad.widths[n]; ++c) {
        if (source.present != nullptr && source.present[quad.rows[n] + c] == 0) continue;
        ItemOf<Pass> x{};
        for (int k = 0; k < Pass::kTraits.inputs; ++k) {
          const int64_t column = (source.row_inputs >> k & 1) != 0 ? quad.column + c : 0;
          x.at[k] =
              read_as<Value, Value>(source.inputs[k], quad.rows[n] * source.strides[k] + column);
        }
        Cell& cell = static_cast<Cell*>(cells)[quad.cell + c];
        cell = {Pass::step(cell.acc, x, quad.position + n * quad.position_step,
                           static_cast<const Context*>(contexts)[quad.context + c]),
                cell.count + 1};
      }
    }
  }

  static void combine(const void* contexts, void* cells, const void* later_cells, int count,
                      int lanes) {
    JAGREDUCE_ROLLED
    for (int k = 0, column = 0; k < count * lanes; ++k) {
      const PartialFold<Pass> fold{static_cast<const Context*>(contexts)[column],
                                   static_cast<const Cell*>(later_cells), 1};
      static_cast<Cell*>(cells)[k] = fold.step(static_cast<Cell*>(cells)[k], k);
      if (++column == count) column = 0;
    }
  }

  static void complete(const Args& args, const int64_t* results, const void* cells, void* contexts,
                       int count) {
    for (int k = 0; k < count; ++k) {
      Context* context = static_cast<Context*>(contexts) + k;
      complete_pass<Pass>(args, {results[k], 0, 0}, static_cast<const Cell*>(cells)[k], *context,
                          context);
    }
  }

  static void make_contexts(const Args& args, const int64_t* results, int64_t /*end*/,
                            void* contexts, int count) {
    JAGREDUCE_ROLLED
    for (int k = 0; k < count; ++k)
      static_cast<Context*>(contexts)[k] = context_of<Pass, Positions64>(args, results[k]);
  }

  static constexpr ColumnLoops added_to(ColumnLoops loops) {
    loops.steps[Pass::kTraits.pass] = {
        Pass::kTraits.order, sizeof(Cell), clear, fold, combine, complete};
    if constexpr (Pass::kTraits.pass > 0)
      return PortableColumns<typename Pass::Earlier>::added_to(loops);
    return loops;
  }
};

template <class Op>
inline constexpr ColumnLoops kPortableColumns = PortableColumns<Op>::added_to(
    {1, sizeof(ContextOf<Op, Positions64>), false, true, PortableColumns<Op>::make_contexts, {}});

}  // namespace jagreduce::detail::cpu
