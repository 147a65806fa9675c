// Implements ColumnLoops (see column_steps.hpp) in scalar C++, with one column per cell.
#pragma once

#include "cpu/loops/column_steps.hpp"
#include "engine/folds.hpp"

namespace jagreduce::detail::cpu {

template <class Pass>
struct PortableColumns {
  using Value = typename Pass::Value;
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

  static JAGREDUCE_INLINE void step(Cell& cell, const Rows& rows, int i, int column,
                                    int64_t position, const Context& context) {
    if (rows.present != nullptr && static_cast<const uint8_t*>(rows.present[i])[column] == 0)
      return;
    ItemOf<Pass> x{};
    JAGREDUCE_FOR_K(Pass::kTraits.inputs, {
      const Rows::Input& input = rows.inputs[k];
      x.at[k] = read_as<Value, Value>(input.rows[i],
                                      input.shared != nullptr ? input.shared[column] : column);
    });
    cell = {Pass::step(cell.acc, x, position, context), cell.count + 1};
  }

  static void fold(const Rows& given, int64_t position, const void* contexts, void* cells,
                   int lanes) {
    const Rows rows = given;
    for (int i = 0; i < rows.count; ++i) {
      Cell* lane = static_cast<Cell*>(cells) + (i & (lanes - 1)) * rows.width;
      for (int c = 0, end = lesser(rows.widths[i], rows.width); c < end; ++c)
        step(lane[c], rows, i, c, position + i, static_cast<const Context*>(contexts)[c]);
    }
  }

  static void short_segments(const Args& args, const Rows& given, const Segments& segments) {
    const Rows rows = given;
    for (int k = 0; k < segments.count; ++k) {
      const int first = segments.bounds[k];
      const int last = segments.bounds[k + 1];
      for (int c = 0; c < segments.results[k + 1] - segments.results[k]; ++c) {
        const auto fold_column = [&]<class Own>(Own /*pass*/, const auto& context) {
          Partial<Own> cell{Own::identity(context), 0};
          for (int i = first; i < last; ++i) {
            if (c < rows.widths[i])
              PortableColumns<Own>::step(cell, rows, i, c, i - first, context);
          }
          return cell;
        };
        reduce_list<Pass, Positions64>(args, segments.results[k] + c, 0, true, fold_column);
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

template <class Op, class Last = PortableColumns<Op>>
inline constexpr ColumnLoops kPortableColumns = Last::added_to(
    {1, sizeof(typename Last::Context), Last::make_contexts, Last::short_segments, {}});

}  // namespace jagreduce::detail::cpu
