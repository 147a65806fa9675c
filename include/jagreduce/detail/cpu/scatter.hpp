// Parents in any order, without grouping them: each value steps its list's accumulator. That is
// the one order as long as a list is short, or the reduction does not care.
#pragma once

#include <jagreduce/detail/fold.hpp>
#include <jagreduce/detail/kernel.hpp>
#include <jagreduce/detail/tuning.hpp>

#include <algorithm>
#include <memory>

namespace jagreduce::detail::cpu {

// Entries [first, first + count) as int64, in place or in `room`.
__attribute__((noinline)) inline const int64_t* widened(const Index& parents, int64_t first,
                                                        int count, int64_t* room) {
  if (parents.dtype == JAGREDUCE_INT64) return static_cast<const int64_t*>(parents.data) + first;
  std::copy_n(static_cast<const int32_t*>(parents.data) + first, count, room);
  return room;
}

// Calls step(cell, value position) for the values of the share's lists, until one returns false.
template <class Cell, class Step>
JAGREDUCE_INLINE int64_t for_each_member(const Scatter& share, Cell* cells, Step step) {
  constexpr int kBlock = 1024;
  const auto lists = static_cast<uint64_t>(share.last_list - share.first_list);
  const auto first_list = static_cast<uint64_t>(share.first_list);
  int64_t strangers = 0;
  int64_t room[kBlock];
  for (int64_t first = 0; first < share.parents.values; first += kBlock) {
    const int count = static_cast<int>(lesser<int64_t>(kBlock, share.parents.values - first));
    const int64_t* parents = widened(share.parents, first, count, room);
    for (int i = 0; i < count; ++i) {
      if (i + tuning::kScatterLookahead < count) {
        const uint64_t soon = parents[i + tuning::kScatterLookahead] - first_list;
        __builtin_prefetch(cells + (soon < lists ? soon : 0), 1);
      }
      const uint64_t list = parents[i] - first_list;
      if (list >= lists) {
        ++strangers;
      } else if (!step(cells[list], list, first + i)) {
        return -1;
      }
    }
  }
  return share.parents.values - strangers;
}

template <class Op>
int64_t scatter(const Args& call, const Scatter& share) {
  const Args args = call;
  const auto* values = values_at<Op>(args, 0);
  const auto context = context_of<Op, Narrow>(args);
  const int64_t lists = share.last_list - share.first_list;
  if (args.where.data != nullptr || (Op::kTraits.gives_positions && !args.global_positions)) {
    return -1;
  }

  if constexpr (Op::kTraits.acc_is_result && Op::kTraits.order != JAGREDUCE_ORDER_LANES &&
                !Op::kTraits.uses_centre && std::is_void_v<typename Op::Second>) {
    if (args.empty == nullptr) {
      auto* out = static_cast<typename Op::Result*>(args.out) + share.first_list;
      std::fill_n(out, lists, Op::finish(Op::identity(context), 0, context));
      return for_each_member(share, out, [&](auto& cell, uint64_t /*list*/, int64_t i) {
        cell = Op::finish(Op::step({cell}, read_value<Op>(values, i), 0, context), 0, context);
        return true;
      });
    }
  }

  if (args.value_count > INT32_MAX) return -1;
  const auto context_at = [&](uint64_t list) {
    return context_of<Op, Narrow>(args, share.first_list + static_cast<int64_t>(list));
  };
  const auto tallies = std::make_unique_for_overwrite<Tally<Op, Narrow>[]>(lists);
  for (int64_t list = 0; list < lists; ++list) tallies[list] = {Op::identity(context_at(list)), 0};
  const int64_t members =
      for_each_member(share, tallies.get(), [&](auto& cell, uint64_t list, int64_t i) {
        cell.acc = Op::step(cell.acc, read_value<Op>(values, i), static_cast<int32_t>(i),
                            context_at(list));
        return ++cell.count <= kLanes || Op::kTraits.order != JAGREDUCE_ORDER_LANES;
      });
  if (members < 0) return -1;
  for (int64_t list = 0; list < lists; ++list) {
    store_result<Op>(args, share.first_list + list, 0, tallies[list], context_at(list));
  }
  return members;
}

}  // namespace jagreduce::detail::cpu
