// Parents in any order, without grouping them: each value steps its list's accumulator. That is the
// one order as long as a list is short, or the reduction does not care.
#pragma once

#include <jagreduce/detail/cpu/memory.hpp>
#include <jagreduce/detail/kernel.hpp>
#include <jagreduce/detail/quick.hpp>
#include <jagreduce/detail/tuning.hpp>

#include <algorithm>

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

// Calls step(cell, list, value position) for the values of the share's lists. Returns how many
// there were, or -1 once a step has returned false.
template <class Cell, class Step>
JAGREDUCE_INLINE int64_t for_each_member(const Scatter& share, Cell* cells, Step step) {
  constexpr int kBlock = 1024;
  constexpr int kGroup = 4;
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
    for (; outgrows_cache && i + kGroup + kAhead <= in_sight; i += kGroup) {
      prefetch(parents + i, tuning::kPrefetchBytes);
#pragma GCC unroll 4
      for (int k = 0; k < kGroup; ++k) {
        // A wrong parent makes this an address of no use, and no harm.
        prefetch(cells, (parents[i + k + kAhead] - first_list) * sizeof(Cell));
        visit(i + k);
      }
    }
    for (; i < count; ++i) visit(i);
    if (!possible) return -1;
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

// The output holds each list's position so far, and the value there stands for the accumulator.
template <class Op>
int64_t seek_in_output(const Args& args, const Scatter& share) {
  const auto* values = values_at<Op>(args, 0);
  const auto context = context_of<Op, Wide>(args);
  auto* out = static_cast<int64_t*>(args.out) + share.first_list;
  std::fill_n(out, share.last_list - share.first_list, -1);
  return for_each_member(share, out, [=](int64_t& at, uint64_t /*list*/, int64_t i) {
    if (at < 0) {
      at = i;
      return true;
    }
    const auto held = read_value<Op>(values, at);
    const auto x = read_value<Op>(values, i);
    if (beats<Op>(x, held)) {
      at = i;
    } else if (scalar::is_nan(held)) [[unlikely]] {
      at = Op::finish(Op::step(Op::load(held, at, context), x, i, context), 2, context);
    }
    return true;
  });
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

  if constexpr (kAccumulatesInOutput<Op> && Op::kTraits.order != JAGREDUCE_ORDER_LANES) {
    if (args.empty == nullptr) {
      auto* out = static_cast<typename Op::Result*>(args.out) + share.first_list;
      std::fill_n(out, lists, Op::finish(Op::identity(context), 0, context));
      return for_each_member(share, out, [=](auto& cell, uint64_t /*list*/, int64_t i) {
        cell = stepped<Op>(cell, read_value<Op>(values, i), context);
        return true;
      });
    }
  }

  // Fetching the held value costs a cache miss, unless lists are few or seldom have a second value.
  if constexpr (kSeeks<Op>) {
    if (args.empty == nullptr && args.second == nullptr &&
        (lists * kCacheLine <= tuning::kScatterCacheBytes ||
         share.parents.lists >= share.parents.values)) {
      return seek_in_output<Op>(args, share);
    }
  }

  if (args.value_count > INT32_MAX) return -1;
  const auto context_at = [&](uint64_t list) {
    return context_of<Op, Narrow>(args, share.first_list + static_cast<int64_t>(list));
  };
  const auto tallies = temporary<Tally<Op, Narrow>>(lists);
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
