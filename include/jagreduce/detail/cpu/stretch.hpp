// Short lists by ascending parents, without finding their bounds: each value writes its list's
// result so far. That is the one order as long as a list is short, or the reduction does not care.
#pragma once

#include <jagreduce/detail/cpu/scatter.hpp>

namespace jagreduce::detail::cpu {

// Calls visit(i, list, the list before) for each value, unless a parent falls or leaves the
// stretch.
template <class Value, class Result, class Visit>
JAGREDUCE_INLINE bool for_each_ascending(const Stretch& stretch, const Value* values, Result* out,
                                         Visit visit) {
  constexpr int kParentsPerLine = 8;
  const int64_t* parents = stretch.parents;
  const int64_t last_list = stretch.last_list;
  int64_t before = stretch.first_list - 1;
  if (parents[0] <= before) return false;
  for (int first = 0; first < tuning::kStretchValues; first += kParentsPerLine) {
    const int64_t highest = parents[first + kParentsPerLine - 1];
    if (highest >= last_list) return false;
    // The next stretch is judged by its end, so that has to be on its way too.
    prefetch(parents + first, tuning::kStretchValues * sizeof(int64_t) + tuning::kPrefetchBytes);
    if (values != nullptr) prefetch(values + first, tuning::kPrefetchBytes);
    prefetch(out, before * sizeof(Result) + tuning::kPrefetchBytes);
#pragma GCC unroll 8
    for (int i = first; i < first + kParentsPerLine; ++i) {
      const int64_t list = parents[i];
      if (list < before || list > highest) return false;
      visit(i, list, before);
      before = list;
    }
  }
  return true;
}

// An integer sum restarts by a mask, so a value need not wait for the store of the one before.
template <class Op>
inline constexpr bool kCarriesInRegister = Op::kTraits.adds&& kAccumulatesInOutput<Op>;

template <class Op>
bool fold_stretch(const Args& args, const Stretch& stretch) {
  using Result = typename Op::Result;
  const auto* values = values_at<Op>(args, stretch.first_value);
  const auto context = context_of<Op, Narrow>(args);
  auto* out = static_cast<Result*>(args.out);
  const Result empty = Op::finish(Op::identity(context), 0, context);
  std::fill(out + stretch.first_list, out + stretch.last_list, empty);
  if constexpr (kCarriesInRegister<Op>) {
    Result carried = 0;
    return for_each_ascending(stretch, values, out, [&](int i, int64_t list, int64_t before) {
      const auto kept = static_cast<Result>(carried & -int64_t{list == before});
      carried = stepped<Op>(kept, read_value<Op>(values, i), context);
      out[list] = scalar::add(empty, carried);
    });
  } else if constexpr (kAccumulatesInOutput<Op>) {
    return for_each_ascending(stretch, values, out, [&](int i, int64_t list, int64_t /*before*/) {
      out[list] = stepped<Op>(out[list], read_value<Op>(values, i), context);
    });
  } else {
    const int64_t first_value = stretch.first_value;
    const bool global = args.global_positions;
    auto acc = Op::identity(context);
    int start = 0;
    return for_each_ascending(stretch, values, out, [&](int i, int64_t list, int64_t before) {
      if (list != before) {
        start = i;
        acc = Op::step(Op::identity(context), read_value<Op>(values, i), 0, context);
      } else {
        acc = Op::step(acc, read_value<Op>(values, i), i - start, context);
      }
      Result result = Op::finish(acc, i - start + 1, context);
      if constexpr (Op::kTraits.gives_positions) {
        result = shifted_position(result, global ? first_value + start : 0);
      }
      out[list] = result;
    });
  }
}

template <class Op>
constexpr int fewest_stretch_lists() {
  if (kCarriesInRegister<Op>) return tuning::kFewestListsInRegister;
  return kAccumulatesInOutput<Op> ? tuning::kFewestListsInOutput : tuning::kFewestListsByBranch;
}

}  // namespace jagreduce::detail::cpu
