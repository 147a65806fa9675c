// Folds for the loops in which each value updates its list's result directly, without the list's
// bounds. That matches the one order if the list is short, or if the operator allows any order. The
// loops use RunningFold or OutputCells, whose specializations pick the cheapest form for the
// operator.
#pragma once

#include "cpu/loops/kernel.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/tuning.hpp"
#include "engine/shortcuts.hpp"

namespace jagreduce::detail::cpu {

template <class Op>
concept AccumulatesInOutput = Op::kTraits.acc_is_result && !Op::kTraits.has_per_list;

// The base of the folds below: the inputs, the context, and the result of an empty list.
template <class Op>
struct OutputFoldBase {
  using Result = typename Op::Result;

  OutputFoldBase(const Args& args, int64_t first_value)
      : values(inputs_at<Op>(args, first_value)),
        context(context_of<Op, Positions32>(args, 0)),
        of_empty(Op::finish(Op::identity(context), 0, context)) {}

  // Returns `cell` with value i folded in. The operator's accumulator must be the same as its
  // result.
  template <class Integer>
  [[nodiscard]] JAGREDUCE_INLINE Result stepped(Result cell, Integer i) const {
    return Op::finish(Op::step({cell}, values[i], 0, context), 0, context);
  }

  InputsOf<Op> values;
  ContextOf<Op, Positions32> context;
  Result of_empty;
};

// Folds for ascending parents. step(out, i, list, before) folds value i and writes the running
// result to out[list]. `before` is the parent of the previous value.

// In the general case, a branch resets the accumulator for each new list. The branch is often
// mispredicted, so this fold pays only if most lists are empty.
template <class Op>
struct RunningFold : OutputFoldBase<Op> {
  static constexpr int kFewestLists = tuning::kFewestListsByBranch;

  RunningFold(const Args& args, int64_t first_value)
      : OutputFoldBase<Op>(args, first_value), origin(args.global_positions ? first_value : -1) {}

  JAGREDUCE_INLINE void step(typename Op::Result* out, int i, int64_t list, int64_t before) {
    const auto& c = this->context;
    if (list != before) {
      start = i;
      acc = Op::step(Op::identity(c), this->values[i], 0, c);
    } else {
      acc = Op::step(acc, this->values[i], i - start, c);
    }
    typename Op::Result result = Op::finish(acc, i - start + 1, c);
    if constexpr (Op::kTraits.gives_positions) {
      result = shifted_position(result, origin < 0 ? 0 : origin + start);
    }
    out[list] = result;
  }

  int64_t origin;  // The block's first value if positions are global, and otherwise -1.
  AccOf<Op, Positions32> acc = Op::identity(this->context);
  int start = 0;
};

// If the accumulator is the result, it is loaded from the output, which the caller has filled with
// the identity. No reset is needed.
template <AccumulatesInOutput Op>
struct RunningFold<Op> : OutputFoldBase<Op> {
  static constexpr int kFewestLists = tuning::kFewestListsInOutput;
  using OutputFoldBase<Op>::OutputFoldBase;

  JAGREDUCE_INLINE void step(typename Op::Result* out, int i, int64_t list, int64_t /*before*/) {
    out[list] = this->stepped(out[list], i);
  }
};

// An integer sum stays in a register and is reset by a bit mask, so that a step need not wait for
// the previous step's store.
template <AccumulatesInOutput Op>
requires(Op::kTraits.adds) struct RunningFold<Op> : OutputFoldBase<Op> {
  static constexpr int kFewestLists = tuning::kFewestListsInRegister;
  using OutputFoldBase<Op>::OutputFoldBase;
  using Result = typename Op::Result;

  JAGREDUCE_INLINE void step(Result* out, int i, int64_t list, int64_t before) {
    sum = this->stepped(static_cast<Result>(sum & -int64_t{list == before}), i);
    out[list] = scalar::add(this->of_empty, sum);
  }

  Result sum = 0;
};

// Folds for unordered parents. step(cell, values, i) folds value i into `cell`, which is its list's
// element of the output.

// Most operators cannot accumulate in the output, because their accumulator is larger than a
// result.
template <class Op>
struct OutputCells {
  static constexpr bool kExist = false;
};

template <AccumulatesInOutput Op>
requires(!SeeksExtreme<Op>) struct OutputCells<Op> : OutputFoldBase<Op> {
  static constexpr bool kExist = true;
  using OutputFoldBase<Op>::OutputFoldBase;

  // Whether to use this fold. It cannot follow the one order of a float sum, which depends on the
  // list's length, so such an operator uses it only if the call allows any order.
  static bool is_worthwhile(const Args& /*args*/, const Scatter& share) {
    return Op::kTraits.order != JAGREDUCE_ORDER_LANES || share.any_order;
  }
  JAGREDUCE_INLINE void step(typename Op::Result& cell, const InputsOf<Op>& block,
                             int64_t i) const {
    cell = Op::finish(Op::step({cell}, block[i], 0, this->context), 0, this->context);
  }
};

// For argmin and argmax, the output holds the position of each list's best value so far. That value
// is read from the input again for each comparison.
template <SeeksExtreme Op>
struct OutputCells<Op> : OutputFoldBase<Op> {
  static constexpr bool kExist = true;
  using OutputFoldBase<Op>::OutputFoldBase;

  // Whether to use this fold. Reading the best value again costs a cache miss, unless the lists are
  // few or seldom have a second value.
  static bool is_worthwhile(const Args& args, const Scatter& share) {
    // The best value may have left the buffer of converted values.
    if (args.converts) return false;
    return (share.last_list - share.first_list) * kCacheLine <= tuning::kScatterCacheBytes ||
           share.parents.lists >= share.parents.values;
  }

  JAGREDUCE_INLINE void step(int64_t& at, const InputsOf<Op>& /*block*/, int64_t i) const {
    if (at < 0 || beats<Op>(this->values[i].at[0], this->values[at].at[0])) {
      at = i;
    } else if (scalar::is_nan(this->values[at].at[0])) [[unlikely]] {
      at = after_nan(at, i);
    }
  }

  [[nodiscard]] JAGREDUCE_OUTLINE int64_t after_nan(int64_t at, int64_t i) const {
    const auto c = context_in<Op, Positions64>(this->context);
    return Op::finish(Op::step(Op::load(this->values[at], at, c), this->values[i], i, c), 2, c);
  }
};

}  // namespace jagreduce::detail::cpu
