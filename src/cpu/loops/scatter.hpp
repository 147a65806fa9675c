// Reduces by parents in any order, without grouping the values: each steps its list's accumulator.
// That follows the one order of docs/semantics.md if the reduction does not care, or the list is
// short. A longer list has a counter, which says to which of its kLanes accumulators the next value
// goes. A share is the range of lists that one thread reduces.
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

// One value, as the loops below hand it to a step.
template <class Op, bool kMayBeMissing>
struct Member {
  static constexpr bool kIsMasked = kMayBeMissing;

  uint64_t list;  // This counts from the share's first list.
  int64_t position;
  bool is_present;
  const InputsOf<Op>& values;

  [[nodiscard]] JAGREDUCE_INLINE ItemOf<Op> item() const { return values[position]; }

  // A missing value steps `spare` in place of its own cell, so that no branch depends on the mask.
  template <class Cell>
  JAGREDUCE_INLINE Cell& own_or(Cell& own, Cell& spare) const {
    if constexpr (!kIsMasked) return own;
    Cell* both[2] = {&spare, &own};
    return *both[is_present ? 1 : 0];
  }
};

// Calls step(member) for the values of the share's lists, and returns how many there were. It
// prefetches each list's cell if the cells outgrow the cache.
template <class Op, bool kIsMasked, class Step>
JAGREDUCE_INLINE int64_t visit_members(const Args& args, const Scatter& share, const void* cells,
                                       size_t cell_size, Step step) {
  constexpr int kAhead = tuning::kScatterLookahead;
  constexpr int kGroup = kIsMasked ? 1 : 4;
  const auto lists = static_cast<uint64_t>(share.last_list - share.first_list);
  const auto first_list = static_cast<uint64_t>(share.first_list);
  const bool outgrows_cache = lists * cell_size > tuning::kScatterCacheBytes;
  int64_t strangers = 0;
  int64_t room[kChunk + kAhead];
  for (int64_t first = 0; first < share.parents.values; first += kChunk) {
    const int count = static_cast<int>(lesser<int64_t>(kChunk, share.parents.values - first));
    const int in_sight =
        static_cast<int>(lesser<int64_t>(kChunk + kAhead, share.parents.values - first));
    const int64_t* parents = widened(share.parents, first, in_sight, room);
    const ScatterBlock block = share.load(share.loader, first, count);
    const auto values = inputs_at<Op>(block.args != nullptr ? *block.args : args, 0);
    const auto visit = [&](int i) __attribute__((always_inline)) {
      const uint64_t list = parents[i] - first_list;
      if (list < lists) [[likely]] {
        step(Member<Op, kIsMasked>{list, first + i, !kIsMasked || block.present[i] != 0, values});
      } else {
        ++strangers;
      }
    };
    int i = 0;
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
      prefetch(cells, (parents[lesser(i + kAhead, in_sight - 1)] - first_list) * cell_size);
      visit(i);
    }
  }
  return share.parents.values - strangers;
}

template <class Op, class Step>
JAGREDUCE_INLINE int64_t for_each_member(const Args& args, const Scatter& share, const void* cells,
                                         size_t cell_size, Step step) {
  return args.where.data != nullptr ? visit_members<Op, true>(args, share, cells, cell_size, step)
                                    : visit_members<Op, false>(args, share, cells, cell_size, step);
}

// Which of kCount neighbouring lists have a slot, and the slot of the first that has one. This is
// small enough to stay in the cache where the lists' cells do not.
struct WantedLists {
  static constexpr int kCount = 32;
  uint32_t bits;
  int32_t first_slot;

  static JAGREDUCE_INLINE uint32_t bit_of(const WantedLists* all, uint64_t list) {
    return all[list / kCount].bits >> list % kCount & 1;
  }
  static JAGREDUCE_INLINE int32_t slot_of(const WantedLists* all, uint64_t list) {
    const WantedLists& own = all[list / kCount];
    return own.first_slot + __builtin_popcount(own.bits & ((1U << list % kCount) - 1));
  }
};

// Folds some of the share's lists in the one order, however long they are. Each has a slot.
template <class Op>
class ScatteredLanes {
 public:
  using Acc = AccOf<Op, Positions64>;

  ScatteredLanes(const Args& args, int64_t slots, int64_t values)
      : context_(context_of<Op, Positions64>(args, 0)),
        lanes_(slots * kLanes),
        progress_(slots),
        chunks_(2 * (values / kChunk)) {
    fill_with(lanes_.get(), slots * kLanes, Op::identity(context_));
    fill_with(progress_.get(), slots, Progress{0, 0, -1});
  }

  // Each list's number is its slot. This is for lanes that fit the cache.
  JAGREDUCE_OUTLINE int64_t fold(const Args& args, const Scatter& share) {
    Acc spare = Op::identity(context_);
    const auto step =
        [ this, &spare, context = context_, lanes = lanes_.get(),
          progress = progress_.get() ](const auto& member) __attribute__((always_inline)) {
      const auto slot = static_cast<int64_t>(member.list);
      const uint32_t seen = progress[slot].seen++;
      if (member.kIsMasked) progress[slot].missing += member.is_present ? 0 : 1;
      Acc& acc = member.own_or(lanes[slot * kLanes + seen % kLanes], spare);
      acc = Op::step(acc, member.item(), 0, context);
      if (seen % kChunk == kChunk - 1) [[unlikely]]
        close_chunk(slot, kChunk);
    };
    return for_each_member<Op>(args, share, nullptr, 0, step);
  }

  // Folds only the wanted lists. All values wait in a queue, so that no branch depends on whether
  // one is wanted, and so that the cache misses of many values overlap.
  JAGREDUCE_OUTLINE void fold_wanted(const Args& args, const Scatter& share,
                                     const WantedLists* wanted) {
    Queued queue[tuning::kScatterQueue];
    int count = 0;
    const auto step = [&](const auto& member) __attribute__((always_inline)) {
      queue[count++] = {member.item(), member.list, member.is_present};
      if (count == tuning::kScatterQueue) [[unlikely]] {
        fold_queue(queue, count, wanted);
        count = 0;
      }
    };
    for_each_member<Op>(args, share, nullptr, 0, step);
    fold_queue(queue, count, wanted);
  }

  JAGREDUCE_OUTLINE void store(const Args& args, int64_t slot, int64_t list) {
    store_result<Op>(args, list, 0, result(slot), context_);
  }

 private:
  struct Queued {
    ItemOf<Op> item;
    uint64_t list;
    bool is_present;
  };

  JAGREDUCE_OUTLINE void fold_queue(const Queued* queue, int count, const WantedLists* wanted) {
    struct Chosen {
      int entry;  // of the queue
      int32_t slot;
      uint32_t place;  // in its list
    };
    Chosen chosen[tuning::kScatterQueue];
    int found = 0;
    for (int first = 0; first < count; first += 64) {
      uint64_t entries = 0;
      for (int k = lesser(first + 64, count) - 1; k >= first; --k)
        entries = 2 * entries + WantedLists::bit_of(wanted, queue[k].list);
      for (; entries != 0; entries &= entries - 1) {
        const int k = first + __builtin_ctzll(entries);
        chosen[found++] = {k, WantedLists::slot_of(wanted, queue[k].list), 0};
      }
    }
    for (int k = 0; k < found; ++k) {
      Progress& progress = progress_[chosen[k].slot];
      const uint32_t place = chosen[k].place = progress.seen++;
      progress.missing += queue[chosen[k].entry].is_present ? 0 : 1;
      prefetch(&lanes_[int64_t{chosen[k].slot} * kLanes + place % kLanes], 0);
    }
    Acc spare = Op::identity(context_);
    for (int k = 0; k < found; ++k) {
      const auto [entry, slot, place] = chosen[k];
      Acc* both[2] = {&spare, &lanes_[int64_t{slot} * kLanes + place % kLanes]};
      Acc& acc = *both[queue[entry].is_present ? 1 : 0];
      acc = Op::step(acc, queue[entry].item, 0, context_);
      if (place % kChunk == kChunk - 1) close_chunk(slot, kChunk);
    }
  }

  Partial<Op> result(int64_t slot) {
    const Progress& progress = progress_[slot];
    const int64_t present = progress.seen - progress.missing;
    if (progress.seen < kChunk) return {combined_lanes(slot, progress.seen), present};
    if (progress.seen % kChunk != 0) close_chunk(slot, progress.seen % kChunk);
    int64_t count = ceil_div(progress.seen, kChunk);
    const Temporary<Partial<Op>> partials(count);
    for (int64_t k = count, at = progress.last_chunk; k > 0; at = chunks_[at].earlier)
      partials[--k] = {chunks_[at].acc, 0};
    for (; count > 1; count = ceil_div(count, kChunk)) {
      for (int64_t k = 0; k < count; k += kChunk) {
        partials[k / kChunk] = fold_in_order(PartialFold<Op>{context_, &partials[k], 1},
                                             static_cast<int>(lesser<int64_t>(kChunk, count - k)));
      }
    }
    return {partials[0].acc, present};
  }

  struct Progress {
    uint32_t seen;  // Missing values count too, because they keep their places in the order.
    uint32_t missing;
    int32_t last_chunk;
  };
  // The finished chunks of a list are linked from the last to the first.
  struct Chunk {
    Acc acc;
    int32_t earlier;
  };

  // Up to kLanes values each have a lane to themselves, and go from left to right.
  JAGREDUCE_INLINE Acc combined_lanes(int64_t slot, uint32_t length) {
    Acc* lanes = &lanes_[slot * kLanes];
    if (length <= kLanes) {
      Acc acc = lanes[0];
      for (uint32_t k = 1; k < length; ++k) acc = Op::combine(acc, lanes[k], context_);
      return acc;
    }
    for (int half = kLanes / 2; half > 0; half /= 2) {
      for (int k = 0; k < half; ++k) lanes[k] = Op::combine(lanes[k], lanes[k + half], context_);
    }
    return lanes[0];
  }

  JAGREDUCE_OUTLINE void close_chunk(int64_t slot, uint32_t length) {
    chunks_[closed_] = {combined_lanes(slot, length), progress_[slot].last_chunk};
    progress_[slot].last_chunk = closed_++;
    fill_with(&lanes_[slot * kLanes], kLanes, Op::identity(context_));
  }

  ContextOf<Op, Positions64> context_;
  Temporary<Acc> lanes_;
  Temporary<Progress> progress_;
  Temporary<Chunk> chunks_;
  int32_t closed_ = 0;
};

// Whether ScatteredLanes can serve an operator. It has one context for all lists. It also folds a
// short list by combining lanes that each began as the identity, which keeps the bits of a sum, but
// may round differently for another operator.
template <class Op>
inline constexpr bool kScattersLanes =
    Op::kTraits.order == JAGREDUCE_ORDER_LANES&& Op::kTraits.adds_floats &&
    !Op::kTraits.has_per_list && !Op::kTraits.has_step && !Op::kTraits.filters;

// Every list gets lanes. It returns -1 if they do not fit in the cache.
template <class Op>
JAGREDUCE_OUTLINE int64_t scatter_in_lanes(const Args& args, const Scatter& share) {
  const int64_t lists = share.last_list - share.first_list;
  if constexpr (kScattersLanes<Op>) {
    constexpr int64_t kListBytes = kLanes * sizeof(AccOf<Op, Positions64>);
    if (lists > tuning::kScatteredLanesBytes / kListBytes) return -1;
    ScatteredLanes<Op> lanes(args, lists, share.parents.values);
    const int64_t members = lanes.fold(args, share);
    for (int64_t list = 0; list < lists; ++list) lanes.store(args, list, share.first_list + list);
    return members;
  }
  return -1;
}

// Folds again, in lanes, the `count` lists that have more than kLanes values. It returns false for
// an operator that ScatteredLanes cannot serve.
template <class Op, class IsLong>
JAGREDUCE_OUTLINE bool refold_long_lists(const Args& args, const Scatter& share, int64_t count,
                                         IsLong is_long) {
  const int64_t lists = share.last_list - share.first_list;
  if constexpr (kScattersLanes<Op>) {
    const Temporary<WantedLists> wanted(ceil_div(lists, WantedLists::kCount));
    for (int64_t list = 0, slot = 0; list < lists; ++list) {
      WantedLists& own = wanted[list / WantedLists::kCount];
      if (list % WantedLists::kCount == 0) own = {0, static_cast<int32_t>(slot)};
      own.bits |= uint32_t{is_long(list)} << list % WantedLists::kCount;
      slot += is_long(list) ? 1 : 0;
    }
    ScatteredLanes<Op> lanes(args, count, share.parents.values);
    lanes.fold_wanted(args, share, wanted.get());
    for (int64_t list = 0, slot = 0; list < lists; ++list) {
      if (is_long(list)) lanes.store(args, slot++, share.first_list + list);
    }
    return true;
  }
  return false;
}

// Returns how many values belong to the share's lists, or -1 if the caller has to group the values
// instead; the outputs may then be partly written. The accumulators are the outputs themselves if
// the operator allows it, lanes if most lists are long, and otherwise one cell for each list.
template <class Op>
int64_t scatter(const Args& call, const Scatter& share) {
  const Args args = call;
  const int64_t lists = share.last_list - share.first_list;
  if (Op::kTraits.has_positions && !args.global_positions) return -1;

  if constexpr (OutputCells<Op>::kExist) {
    if (args.has_plain_output && OutputCells<Op>::is_worthwhile(args, share)) {
      const OutputCells<Op> fold(args, 0);
      auto* out = static_cast<typename Op::Result*>(args.outputs[0]) + share.first_list;
      fill_with(out, lists, fold.of_empty);
      auto spare = fold.of_empty;
      const auto step = [ fold, out, &spare ](const auto& member) __attribute__((always_inline)) {
        fold.step(member.own_or(out[member.list], spare), member.values, member.position);
      };
      return for_each_member<Op>(args, share, out, sizeof(*out), step);
    }
  }

  if (args.value_count > INT32_MAX) return -1;
  const bool has_lanes = Op::kTraits.order == JAGREDUCE_ORDER_LANES && !share.any_order;
  if (has_lanes && share.parents.values >= share.parents.lists * tuning::kShortestScatteredInLanes)
    return scatter_in_lanes<Op>(args, share);

  const auto context_at = [&](uint64_t list) {
    return context_of<Op, Positions32>(args, share.first_list + static_cast<int64_t>(list));
  };
  const Temporary<Counted<Op, Positions32>> cells(lists);
#pragma GCC unroll 1
  for (int64_t list = 0; list < lists; ++list) cells[list] = {Op::identity(context_at(list)), 0};
  // With lanes, a count is 256 times the list's length plus its present values, and stops at kLong.
  // Only lists of up to kLanes values need either number to be exact.
  constexpr int32_t kLength = 256;
  constexpr int32_t kLong = (kLanes + 1) * kLength;
  const int32_t each = has_lanes ? kLength : 0;
  const int32_t most = has_lanes ? kLong : INT32_MAX;
  AccOf<Op, Positions32> spare{};
  const auto step =
      [&, own = cells.get(), each, most ](const auto& member) __attribute__((always_inline)) {
    auto& acc = member.own_or(own[member.list].acc, spare);
    acc = Op::step(acc, member.item(), static_cast<int32_t>(member.position),
                   context_at(member.list));
    int32_t& count = own[member.list].count;
    count = lesser(count + each + (member.is_present ? 1 : 0), most);
  };
  const int64_t members = for_each_member<Op>(args, share, cells.get(), sizeof(cells[0]), step);
  const auto is_long = [&](int64_t list) { return has_lanes && cells[list].count == kLong; };
  int64_t long_lists = 0;
  for (int64_t list = 0; list < lists; ++list) {
    long_lists += is_long(list) ? 1 : 0;
    const auto [acc, count] = cells[list];
    store_result<Op, Positions32>(args, share.first_list + list, 0,
                                  {acc, has_lanes ? count % kLength : count}, context_at(list));
  }
  return long_lists == 0 || refold_long_lists<Op>(args, share, long_lists, is_long) ? members : -1;
}

}  // namespace jagreduce::detail::cpu
