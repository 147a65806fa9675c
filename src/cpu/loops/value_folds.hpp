// Folds for the loops in which each value steps its own list, without that list's bounds. That is
// the one order as long as a list is short, or the reduction does not care. The loops ask for
// RunningFold or OutputCells, and get the cheapest that the operator allows.
#pragma once

#include <algorithm>

#include "cpu/loops/kernel.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/tuning.hpp"
#include "engine/shortcuts.hpp"

namespace jagreduce::detail::cpu {

template <class Op>
concept AccumulatesInOutput = Op::kTraits.acc_is_result && !Op::kTraits.has_per_list;

// What the folds below share.
template <class Op>
struct OnOutput {
  using Result = typename Op::Result;

  OnOutput(const Args& args, int64_t first_value)
      : values(inputs_at<Op>(args, first_value)),
        context(context_of<Op, Positions32>(args, 0)),
        of_empty(Op::finish(Op::identity(context), 0, context)) {}

  // For an operator whose accumulator is its result.
  template <class Integer>
  [[nodiscard]] JAGREDUCE_INLINE Result stepped(Result cell, Integer i) const {
    return Op::finish(Op::step({cell}, values[i], 0, context), 0, context);
  }

  InputsOf<Op> values;
  ContextOf<Op, Positions32> context;
  Result of_empty;
};

// ---- ascending parents: step(out, i, list, the list before) writes the list's result so far ----

// The accumulator restarts by a branch, which is mispredicted unless most lists are empty.
template <class Op>
struct RunningFold : OnOutput<Op> {
  static constexpr int kFewestLists = tuning::kFewestListsByBranch;

  RunningFold(const Args& args, int64_t first_value)
      : OnOutput<Op>(args, first_value), origin(args.global_positions ? first_value : -1) {}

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

  int64_t origin;  // of global positions, or -1
  AccOf<Op, Positions32> acc = Op::identity(this->context);
  int start = 0;
};

// The accumulator is loaded from the output, which already holds the identity.
template <AccumulatesInOutput Op>
struct RunningFold<Op> : OnOutput<Op> {
  static constexpr int kFewestLists = tuning::kFewestListsInOutput;
  using OnOutput<Op>::OnOutput;

  JAGREDUCE_INLINE void step(typename Op::Result* out, int i, int64_t list, int64_t /*before*/) {
    out[list] = this->stepped(out[list], i);
  }
};

// An integer sum restarts by a mask, so a value need not wait for the store of the one before.
template <AccumulatesInOutput Op>
requires(Op::kTraits.adds) struct RunningFold<Op> : OnOutput<Op> {
  static constexpr int kFewestLists = tuning::kFewestListsInRegister;
  using OnOutput<Op>::OnOutput;
  using Result = typename Op::Result;

  JAGREDUCE_INLINE void step(Result* out, int i, int64_t list, int64_t before) {
    sum = this->stepped(static_cast<Result>(sum & -int64_t{list == before}), i);
    out[list] = scalar::add(this->of_empty, sum);
  }

  Result sum = 0;
};

// ---- parents in any order: step(cell, values, i) updates the list's own element of the output
// ----

// Most operators need more room than the output has.
template <class Op>
struct OutputCells {
  static constexpr bool kExist = false;
};

template <AccumulatesInOutput Op>
requires(!SeeksExtreme<Op>) struct OutputCells<Op> : OnOutput<Op> {
  static constexpr bool kExist = true;
  using OnOutput<Op>::OnOutput;

  // To keep the order of the lanes, a list's length would have to be known.
  static bool pay_off(const Args& /*args*/, const Scatter& share) {
    return Op::kTraits.order != JAGREDUCE_ORDER_LANES || share.any_order;
  }
  JAGREDUCE_INLINE void step(typename Op::Result& cell, const InputsOf<Op>& block,
                             int64_t i) const {
    cell = Op::finish(Op::step({cell}, block[i], 0, this->context), 0, this->context);
  }
};

// The output holds each list's position so far, and the value there stands for the accumulator.
template <SeeksExtreme Op>
struct OutputCells<Op> : OnOutput<Op> {
  static constexpr bool kExist = true;
  using OnOutput<Op>::OnOutput;

  // Fetching the held value costs a cache miss, unless lists are few or seldom have a second value.
  static bool pay_off(const Args& args, const Scatter& share) {
    if (args.converts) return false;  // The held value would no longer be in the converted block.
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
