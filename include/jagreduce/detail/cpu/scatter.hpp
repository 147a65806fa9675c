// Parents without finding each list's bounds: each value steps its list's accumulator. That is the
// one order as long as a list is short, or the reduction does not care.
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

// Whether the output can serve as the accumulators.
template <class Op>
inline constexpr bool kAccumulatesInOutput =
    Op::kTraits.acc_is_result && !Op::kTraits.uses_centre && std::is_void_v<typename Op::Second>;

template <class Op>
JAGREDUCE_INLINE typename Op::Result stepped(typename Op::Result cell, typename Op::Value x,
                                             const Context<Narrow, typename Op::Value>& context) {
  return Op::finish(Op::step({cell}, x, 0, context), 0, context);
}

template <class Op>
void scatter_stretch(const Args& args, const Stretch& stretch) {
  const auto [first_list, last_list, first_value, parents, count] = stretch;
  const auto* values = values_at<Op>(args, first_value);
  const auto context = context_of<Op, Narrow>(args);
  auto* out = static_cast<typename Op::Result*>(args.out);
  std::fill(out + first_list, out + last_list, Op::finish(Op::identity(context), 0, context));
  if constexpr (kAccumulatesInOutput<Op>) {
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      auto& cell = out[parents[i]];
      cell = stepped<Op>(cell, read_value<Op>(values, i), context);
    }
  } else {
    // Each value writes its list's result so far. An index in place of a branch restarts the list.
    typename Op::template Acc<Narrow> carried[] = {Op::identity(context), Op::identity(context)};
    const bool global = args.global_positions;
    int64_t list = -1;
    int seen = 0;
    for (int i = 0; i < count; ++i) {
      const int goes_on = parents[i] == list ? 1 : 0;
      list = parents[i];
      seen &= -goes_on;
      carried[1] =
          Op::step(carried[goes_on], read_value<Op>(values, i), global ? i : seen, context);
      out[list] = Op::finish(carried[1], ++seen, context);
      if constexpr (Op::kTraits.gives_positions) {
        out[list] = shifted_position(out[list], global ? first_value : 0);
      }
    }
  }
}

// Parents in any order.
template <class Op>
int64_t scatter(const Args& call, const Scatter& share) {
  const Args args = call;
  const auto* values = values_at<Op>(args, 0);
  const auto context = context_of<Op, Narrow>(args);
  const int64_t lists = share.last_list - share.first_list;
  if (args.where.data != nullptr || (Op::kTraits.gives_positions && !args.global_positions)) {
    return -1;
  }

  if constexpr (kAccumulatesInOutput<Op> && Op::kTraits.order != JAGREDUCE_ORDER_LANES) {
    if (args.empty == nullptr) {
      auto* out = static_cast<typename Op::Result*>(args.out) + share.first_list;
      std::fill_n(out, lists, Op::finish(Op::identity(context), 0, context));
      return for_each_member(share, out, [&](auto& cell, uint64_t /*list*/, int64_t i) {
        cell = stepped<Op>(cell, read_value<Op>(values, i), context);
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
