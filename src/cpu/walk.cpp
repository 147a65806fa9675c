#include "cpu/walk.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/failure.hpp"
#include "cpu/algorithms.hpp"
#include "cpu/loops/scatter.hpp"
#include "cpu/loops/targets.hpp"
#include "cpu/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/walk.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/loops/mask_bits-inl.hpp"
#include "cpu/tallies-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

using cpu::Share;
using tuning::kBatchLists, tuning::kLongestInBatch, tuning::kBlockValues;

HWY_INLINE void dispatch_batch(const Share& share, const Batch& batch) {
  const Job& job = share.job;
  if (!has_operator(job.kernel->method)) return algorithm_of(job, share.target).batch(job, batch);
#if JAGREDUCE_VECTOR_PASS
  if (share.job_can_tally && is_worth_tallying(job, batch)) return tally_batch(job, batch);
#endif
  cpu::reduce_batch(job, cpu::loops_of(*job.kernel->cpu, share.target.loops), batch, share.block);
}

// Sets the batch's `longest` to an upper bound, the bitwise OR of all lengths, and runs the batch.
HWY_INLINE void run_batch(const Share& share, Batch batch) {
  for (int k = 0; k < batch.count; ++k) batch.longest |= batch.stops[k] - batch.starts[k];
  dispatch_batch(share, batch);
}

HWY_INLINE void prefetch_ahead(const void* entries, size_t bytes) {
  for (size_t at = 0; at < bytes; at += cpu::kCacheLine)
    cpu::prefetch(entries, at + tuning::kPrefetchBytes);
}

// Validates a share's offsets and runs its lists in batches. The loops over a batch have no early
// exit or branch, so that the compiler vectorizes them.
template <class Offset>
bool walk_offsets(const Share& share) {
  const Index& index = share.job.index;
  const auto* offsets = static_cast<const Offset*>(index.data);
  int32_t bounds[kBatchLists + 1];
  for (int64_t list = share.first_list; list < share.last_list;) {
    const Offset* entries = offsets + list;
    const int64_t base = entries[0];
    const auto from_base = [&](int k) {
      return static_cast<uint64_t>(wrapping_sub(entries[k], base));
    };
    int count = static_cast<int>(lesser<int64_t>(kBatchLists, share.last_list - list));
    while (count > 1 && from_base(count) > INT32_MAX) count /= 2;
    if (!index.is_list(base, entries[count])) return false;
    if (from_base(count) > INT32_MAX) {
      share.long_lists.push_back({list++, base, entries[1]});
      continue;
    }

    prefetch_ahead(entries, count * sizeof(Offset));
    uint64_t all_bounds = 0;
    uint64_t all_lengths = 0;
    bounds[count] = static_cast<int32_t>(from_base(count));
    for (int k = 0; k < count; ++k) {
      all_bounds |= from_base(k);
      all_lengths |= from_base(k + 1) - from_base(k);
      bounds[k] = static_cast<int32_t>(from_base(k));
    }
    if ((all_bounds | all_lengths) > INT32_MAX) return false;
    for (int k = 0; all_lengths > kLongestInBatch && k < count; ++k) {
      if (bounds[k + 1] - bounds[k] <= kLongestInBatch) continue;
      share.long_lists.push_back({list + k, entries[k], entries[k + 1]});
    }
    dispatch_batch(share, {list, bounds[count] == 0 ? 0 : base, bounds, bounds + 1, count,
                           static_cast<int>(all_lengths), true});
    list += count;
  }
  return true;
}

template <class Offset>
bool walk_starts_stops(const Share& share) {
  const Index& index = share.job.index;
  const auto* all_starts = static_cast<const Offset*>(index.data);
  const auto* all_stops = static_cast<const Offset*>(index.stops);
  constexpr int64_t kReach = INT32_MAX - kLongestInBatch - 1;
  int32_t starts[kBatchLists];
  int32_t stops[kBatchLists];
  for (int64_t list = share.first_list; list < share.last_list;) {
    // A batch's bounds are 32-bit offsets from `base`, so it ends early at a list that is too far
    // away.
    const int64_t near = std::clamp<int64_t>(all_starts[list], 0, index.values);
    const int64_t base = index.values <= kReach ? 0 : greater<int64_t>(near - kReach / 2, 0);
    int count = static_cast<int>(lesser<int64_t>(kBatchLists, share.last_list - list));
    prefetch_ahead(all_starts + list, count * sizeof(Offset));
    prefetch_ahead(all_stops + list, count * sizeof(Offset));
    uint64_t all_bounds = 0;
    uint64_t all_lengths = 0;
    int64_t all_spare = 0;
    for (int k = 0; k < count; ++k) {
      const int64_t start = wrapping_sub(all_starts[list + k], base);
      const int64_t stop = wrapping_sub(all_stops[list + k], base);
      all_bounds |= start | stop;
      all_lengths |= wrapping_sub(stop, start);
      all_spare |= wrapping_sub(index.values - base, stop);
      starts[k] = static_cast<int32_t>(start);
      stops[k] = static_cast<int32_t>(stop);
    }
    if (all_bounds <= INT32_MAX && all_lengths <= kLongestInBatch && all_spare >= 0) {
      dispatch_batch(share,
                     {list, base, starts, stops, count, static_cast<int>(all_lengths), false});
      list += count;
      continue;
    }

    // This slow path runs if some list is long, far from `base`, invalid, or empty and out of
    // range.
    for (count = 0; count < kBatchLists && list + count < share.last_list; ++count) {
      const int64_t start = all_starts[list + count];
      const int64_t stop = all_stops[list + count];
      if (!index.is_list(start, stop)) return false;
      const int64_t from_base = start == stop ? 0 : start - base;
      if (from_base < 0 || from_base > kReach) break;
      if (stop - start > kLongestInBatch) share.long_lists.push_back({list + count, start, stop});
      starts[count] = static_cast<int32_t>(from_base);
      stops[count] =
          static_cast<int32_t>(from_base + lesser<int64_t>(stop - start, kLongestInBatch + 1));
    }
    run_batch(share, {list, base, starts, stops, count, 0, false});
    list += count;
  }
  return true;
}

// Parents are compared this many at a time, which gives one word of bits.
constexpr int kWordBits = 64;

// Returns a word in which bit k says whether parents[k] differs from parents[k - 1].
template <class Parent>
HWY_INLINE uint64_t changes(const Parent* parents, int count) {
  uint64_t same = 0;
  if (count == kWordBits) {
    const hn::CappedTag<Parent, 8> d;
    prefetch_ahead(parents, kWordBits * sizeof(Parent));
#pragma GCC unroll 16
    for (size_t k = 0; k < kWordBits; k += hn::MaxLanes(d)) {
      const auto equal = hn::Eq(hn::LoadU(d, parents + k), hn::LoadU(d, parents + k - 1));
      same |= uint64_t{mask_bits(d, equal)} << k;
    }
    return ~same;
  }
  for (int k = 0; k < count; ++k) same |= uint64_t{parents[k] == parents[k - 1]} << k;
  return ~same & ((uint64_t{1} << count) - 1);
}

// Finds the positions where ascending parents change, and runs the lists in batches with those
// bounds. Returns false if the parents do not ascend or leave the share's lists.
template <class Parent>
bool walk_changes(const Share& share) {
  const auto* parents = static_cast<const Parent*>(share.job.index.data);
  const int64_t last_list = share.last_list;
  const int64_t last_value = share.last_value;
  int32_t bounds[kBatchLists + 1 + tuning::kBoundsPerChange];
  int64_t first = share.first_list;  // The batch's first list.
  int64_t base = share.first_value;
  int64_t open = -1;  // the last list of the batch whose start is known

  // Records that the lists after `open`, up to and including `list`, start at value `at`. It runs
  // each batch that fills up.
  const auto start_at = [&](int64_t list, int64_t at) HWY_ATTR __attribute__((always_inline)) {
    for (;;) {
      const int64_t last = lesser<int64_t>(list - first, kBatchLists);
      const auto bound = static_cast<int32_t>(at - base);
      int64_t filled = open + 1;
      do {
        std::fill_n(bounds + filled, tuning::kBoundsPerChange, bound);
        filled += tuning::kBoundsPerChange;
      } while (filled <= last);
      open = last;
      if (HWY_LIKELY(last < kBatchLists)) return;
      run_batch(share, {first, base, bounds, bounds + 1, kBatchLists, 0, true});
      first += kBatchLists;
      base = at;
      open = -1;
    }
  };
  const auto flush = [&]() HWY_ATTR __attribute__((always_inline)) {
    if (open > 0)
      run_batch(share, {first, base, bounds, bounds + 1, static_cast<int>(open), 0, true});
  };

  for (int64_t at = share.first_value; at < last_value;) {
    // The share's first value, and the first after a long list, always begin a list, so they are
    // not compared with the parent before.
    const int count = open < 0 ? 1 : static_cast<int>(lesser<int64_t>(kWordBits, last_value - at));
    const uint64_t changed = open < 0 ? 1 : changes(parents + at, count);
    for (uint64_t left = changed; left != 0; left &= left - 1) {
      const int64_t here = at + std::countr_zero(left);
      const int64_t list = parents[here];
      if (list <= first + open || list >= last_list) return false;
      start_at(list, here);
    }
    at += count;

    // If the current list could exceed kLongestInBatch within the next word of parents, find its
    // end by binary search and set it aside as a long list.
    const int64_t start = base + bounds[open];
    if (at - start <= kLongestInBatch - kWordBits) continue;
    const int64_t list = first + open;
    at = first_true(at, last_value, [&](int64_t i) { return parents[i] != list; });
    flush();
    share.long_lists.push_back({list, start, at});
    first = list + 1;
    base = at;
    open = -1;
  }
  start_at(last_list, last_value);
  flush();
  return true;
}

// Whether any list in a block of ascending parents may have over kLanes values. It compares only
// every (kLanes / 2)th parent, so it can give false positives.
template <class Parent>
HWY_INLINE bool may_hold_longer_list(const Parent* parents) {
  constexpr int kHalf = kLanes / 2;
  bool found = false;
  for (int i = kHalf; i < kBlockValues; i += kHalf) found |= parents[i] == parents[i - kHalf];
  return found;
}

// Reduces a share by ascending parents, choosing the faster method for each part of it. In a block
// of very short lists, each value updates its list's result directly. Other parts go to
// walk_changes.
template <class Parent>
bool walk_parents(const Share& share) {
  const Job& job = share.job;
  if (job.kernel->method != Method::kReduce) return walk_changes<Parent>(share);
  const ByValueLoops& by_value = job.kernel->cpu->by_value;
  if (by_value.block == nullptr || job.args.where.data != nullptr || job.args.needs_staging() ||
      !job.args.has_plain_output) {
    return walk_changes<Parent>(share);
  }
  const auto* parents = static_cast<const Parent*>(job.index.data);
  const bool has_lanes = job.kernel->info.order == JAGREDUCE_ORDER_LANES;
  Share part = share;
  int pause = tuning::kFewestBetweenBlocks;
  while (share.last_value - part.first_value > kBlockValues) {
    const Parent* first = parents + part.first_value;
    const int64_t list = first[kBlockValues - 1];
    if (list < part.first_list || list >= share.last_list) return false;
    if (list - part.first_list >= by_value.fewest_block_lists &&
        !(has_lanes && may_hold_longer_list(first))) {
      int64_t room[kBlockValues];
      if (!by_value.block(job.args,
                          {part.first_list, list + 1, part.first_value,
                           cpu::widened(job.index, part.first_value, kBlockValues, room)})) {
        return false;
      }
      // The block's last list may continue past it, so the next part starts that list again.
      int done = kBlockValues - 1;
      while (done > 0 && first[done - 1] == list) --done;
      part.first_value += done;
      part.first_list = list;
      pause = tuning::kFewestBetweenBlocks;
      continue;
    }

    const int64_t at = lesser(part.first_value + pause, share.last_value);
    pause = lesser(2 * pause, tuning::kMostBetweenBlocks);
    const int64_t last = parents[at - 1];
    int64_t reach = 0;
    while (at + reach < share.last_value && parents[at + reach] == last) reach = 2 * reach + 1;
    part.last_value = first_true(at + (reach + 1) / 2, lesser(at + reach, share.last_value),
                                 [&](int64_t i) { return parents[i] != last; });
    if (last < part.first_list || last >= share.last_list || parents[part.last_value - 1] != last)
      return false;
    part.last_list = last + 1;
    if (!walk_changes<Parent>(part)) return false;
    part.first_value = part.last_value;
    part.first_list = part.last_list;
  }
  part.last_value = share.last_value;
  part.last_list = share.last_list;
  return walk_changes<Parent>(part);
}

bool walk(const Share& share) {
  const Index& index = share.job.index;
  const auto by_width = [&](auto wide, auto narrow, auto narrow_unsigned) {
    if (index.dtype == JAGREDUCE_INT64) return wide(share);
    return index.dtype == JAGREDUCE_INT32 ? narrow(share) : narrow_unsigned(share);
  };
  if (index.by_parents()) {
    return index.dtype == JAGREDUCE_INT64 ? walk_parents<int64_t>(share)
                                          : walk_parents<int32_t>(share);
  }
  if (index.kind == JAGREDUCE_OFFSETS) {
    return by_width(walk_offsets<int64_t>, walk_offsets<int32_t>, walk_offsets<uint32_t>);
  }
  return by_width(walk_starts_stops<int64_t>, walk_starts_stops<int32_t>,
                  walk_starts_stops<uint32_t>);
}

template <class Parent>
bool all_equal(const Parent* parents, int64_t count, Parent list) {
  Parent differences = 0;
  int64_t at = 0;
  for (; at + kWordBits <= count; at += kWordBits) {
    prefetch_ahead(parents + at, kWordBits * sizeof(Parent));
    for (int k = 0; k < kWordBits; ++k) differences |= parents[at + k] ^ list;
  }
  for (; at < count; ++at) differences |= parents[at] ^ list;
  return differences == 0;
}

bool parents_equal(const Index& index, int64_t first, int64_t last, int64_t list) {
  if (index.dtype == JAGREDUCE_INT64) {
    return all_equal(static_cast<const int64_t*>(index.data) + first, last - first, list);
  }
  return all_equal(static_cast<const int32_t*>(index.data) + first, last - first,
                   static_cast<int32_t>(list));
}

[[maybe_unused]] constexpr cpu::Walker kWalker{walk, parents_equal};

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagreduce::detail::cpu {

const std::vector<Target>& supported_targets() {
  static const std::vector<Target> kTargets = [] {
    std::vector<Target> targets;
#if HWY_TARGETS & HWY_AVX2
    // Highway compiles these targets for the extensions that came with them too.
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
                      __builtin_cpu_supports("fma");
#if HWY_TARGETS & HWY_AVX3
    if (avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
      targets.push_back({"avx512", &CpuKernel::avx512, N_AVX3::kWalker, &kAvx512Ordering});
    }
#endif
    if (avx2) targets.push_back({"avx2", &CpuKernel::vectors, N_AVX2::kWalker, &kVectorOrdering});
#elif JAGREDUCE_NEON
    targets.push_back({"neon", &CpuKernel::vectors, HWY_NAMESPACE::kWalker, &kVectorOrdering});
#endif
    targets.push_back(
        {"portable", &CpuKernel::portable, HWY_NAMESPACE::kWalker, &kPortableOrdering});
    return targets;
  }();
  return kTargets;
}

const Algorithm& algorithm_of(const Job& job, const Target& target) {
  return job.kernel->method == Method::kBroadcast ? kBroadcast : *target.ordering;
}

const Target& target_named(const char* name) {
  for (const Target& target : supported_targets()) {
    if (name == nullptr || std::strcmp(name, target.name) == 0) return target;
  }
  bad_argument(std::string("variant '") + name + "' cannot run on this processor");
}

}  // namespace jagreduce::detail::cpu
#endif
