// Parents in any order, without grouping them: each value steps its list's accumulator. That is the
// one order as long as a list is short, or the reduction does not care.
#pragma once

#include "cpu/loops/value_folds.hpp"

namespace jagreduce::detail::cpu {

// Entries [first, first + count) as int64, in place or in `room`. Vector code calls this, so it
// must be inline: GCC 12 takes a call to a local function to have cleared the vectors' upper
// halves, which then slow the kernel's SSE code.
JAGREDUCE_INLINE const int64_t* widened(const Index& parents, int64_t first, int count,
                                        int64_t* room) {
  if (parents.dtype == JAGREDUCE_INT64) return static_cast<const int64_t*>(parents.data) + first;
  const int32_t* narrow = static_cast<const int32_t*>(parents.data) + first;
  for (int i = 0; i < count; ++i) room[i] = narrow[i];
  return room;
}

// Calls step(cell, list, value position) for the values of the share's lists, kGroup to a round of
// the loop. Returns how many there were, or -1 once a step has returned false.
template <int kGroup, class Cell, class Step>
JAGREDUCE_INLINE int64_t for_each_member(const Scatter& share, Cell* cells, Step step) {
  constexpr int kBlock = 1024;
  constexpr int kAhead = tuning::kScatterLookahead;
  const auto lists = static_cast<uint64_t>(share.last_list - share.first_list);
  const auto first_list = static_cast<uint64_t>(share.first_list);
  const bool outgrows_cache = lists * sizeof(Cell) > tuning::kScatterCacheBytes;
  int64_t strangers = 0;
  int64_t room[kBlock + kAhead];
  for (int64_t first = 0; first < share.parents.values; first += kBlock) {
    const int64_t count = lesser<int64_t>(kBlock, share.parents.values - first);
    const int64_t in_sight = lesser<int64_t>(kBlock + kAhead, share.parents.values - first);
    const int64_t* parents = widened(share.parents, first, static_cast<int>(in_sight), room);
    bool possible = true;
    const auto visit = [&](int64_t i) __attribute__((always_inline)) {
      const uint64_t list = parents[i] - first_list;
      if (list < lists) [[likely]] {
        possible &= step(cells[list], list, first + i);
      } else {
        ++strangers;
      }
    };
    int64_t i = 0;
    for (; !outgrows_cache && i + kGroup <= count; i += kGroup) {
      prefetch(parents + i, tuning::kPrefetchBytes);
#pragma GCC unroll 4
      for (int k = 0; k < kGroup; ++k) visit(i + k);
    }
    // Cache misses bound this loop, so it gains nothing from being unrolled.
#pragma GCC unroll 1
    for (; i < count; ++i) {
      prefetch(parents + i, tuning::kPrefetchBytes);
      // A wrong parent makes this an address of no use, and no harm.
      prefetch(cells, (parents[lesser(i + kAhead, in_sight - 1)] - first_list) * sizeof(Cell));
      visit(i);
    }
    if (!possible) return -1;
  }
  return share.parents.values - strangers;
}

template <class Op>
int64_t scatter(const Args& call, const Scatter& share) {
  const Args args = call;
  const int64_t lists = share.last_list - share.first_list;
  if (Op::kTraits.has_positions && !args.global_positions) return -1;

  if constexpr (OutputCells<Op>::kExist) {
    if (args.has_plain_output && OutputCells<Op>::pay_off(share)) {
      const OutputCells<Op> fold(args, 0);
      auto* out = static_cast<typename Op::Result*>(args.outputs[0]) + share.first_list;
      std::fill_n(out, lists, fold.of_empty);
      return for_each_member<4>(share, out, [fold](auto& cell, uint64_t /*list*/, int64_t i) {
        fold.step(cell, i);
        return true;
      });
    }
  }

  if (args.value_count > INT32_MAX) return -1;
  const auto values = inputs_at<Op>(args, 0);
  const auto context_at = [&](uint64_t list) {
    return context_of<Op, Positions32>(args, share.first_list + static_cast<int64_t>(list));
  };
  const Temporary<Counted<Op, Positions32>> cells(lists);
#pragma GCC unroll 1
  for (int64_t list = 0; list < lists; ++list) cells[list] = {Op::identity(context_at(list)), 0};
  const bool has_lanes = Op::kTraits.order == JAGREDUCE_ORDER_LANES && !share.any_order;
  const int64_t members =
      for_each_member<2>(share, cells.get(), [&](auto& cell, uint64_t list, int64_t i) {
        cell.acc = Op::step(cell.acc, values[i], static_cast<int32_t>(i), context_at(list));
        return ++cell.count <= kLanes || !has_lanes;
      });
  for (int64_t list = 0; members >= 0 && list < lists; ++list) {
    store_result<Op>(args, share.first_list + list, 0, cells[list], context_at(list));
  }
  return members;
}

}  // namespace jagreduce::detail::cpu
