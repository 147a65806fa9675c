// Sorts short lists, many to a warp, and queues the others.
//
// Each list is padded to a whole number of quads (four keys), and a thread takes one quad. A key's
// place in the sorted list is found by counting the keys that sort before it. Working in quads lets
// each load of another quad serve 16 comparisons.
#pragma once

#include "cuda/kernels/order.cuh"
#include "cuda/order/keys.cuh"

namespace jagreduce::detail::cuda {

inline constexpr int kQuad = 4;
inline constexpr int kShortThreads = 128;
// The capacity of a Window. All of a warp's lists fit in one if few of them have more than one
// quad.
inline constexpr int kWindowQuads = (tuning::kListsPerLane + 1) * kWarp;

// A position in a short list needs only seven bits, so the top bit marks a missing value.
inline constexpr uint8_t kMissingPosition = 0x80;
static_assert(tuning::kLongestCounted <= kMissingPosition);

__device__ __forceinline__ int quads_of(int length) { return (length + kQuad - 1) >> 2; }

// Adds 1 to `count` if a < b. The inline PTX takes two instructions, where C++ compiles to three.
__device__ __forceinline__ void count_if_less(int& count, int32_t a, int32_t b) {
  asm("{ .reg .pred p; setp.lt.s32 p, %1, %2; @p add.s32 %0, %0, 1; }"
      : "+r"(count)
      : "r"(a), "r"(b));
}
__device__ __forceinline__ void count_if_less(int& count, int64_t a, int64_t b) {
  asm("{ .reg .pred p; setp.lt.s64 p, %1, %2; @p add.s32 %0, %0, 1; }"
      : "+r"(count)
      : "l"(a), "l"(b));
}

// The shared memory that holds the batch of lists that a warp is sorting.
template <class Key>
struct Window {
  struct alignas(16) List {
    int64_t start;
    int first;  // the list's first quad
    int length;
  };
  struct alignas(16) Quad {
    Key keys[kQuad];
  };

  Quad quads[kWindowQuads];
  List lists[tuning::kListsPerLane * kWarp];
  uint8_t owners[kWindowQuads];
  // For each quad, flags for the keys that equal kLastKey, which are placed separately. Bit j is
  // set if value j is present and has that key, and bit 4 + j is set if value j is missing.
  uint8_t lasts[kWindowQuads];
  uint8_t order[kWindowQuads * kQuad];

  __device__ __forceinline__ void load(const OrderLaunch& launch, int quad) {
    const List list = lists[owners[quad]];
    const int position = (quad - list.first) * kQuad;
    const int left = list.length - position;
    const auto loaded =
        KeyReader<Key>{launch, list.start + position}.template read<kQuad>(0, 1, left);
    uint32_t present = 0;
#pragma unroll
    for (int j = 0; j < kQuad; ++j)
      present |= j < left && loaded.items[j] == kLastKey<Key> ? 1U << j : 0;
    quads[quad] = {{loaded.items[0], loaded.items[1], loaded.items[2], loaded.items[3]}};
    lasts[quad] = static_cast<uint8_t>((present & ~loaded.missing) | loaded.missing << kQuad);
  }

  // Returns the sorted places of a quad's keys within their list, which is quads [first, end). The
  // result is valid only for keys below kLastKey.
  __device__ __forceinline__ Array<int, kQuad> count_smaller(int quad, int first, int end) const {
    const Quad own = quads[quad];
    Array<int, kQuad> places{{0, 1, 2, 3}};
    Array<int, kQuad> passed{};
#pragma unroll
    for (int j = 1; j < kQuad; ++j) {
#pragma unroll
      for (int i = 0; i < j; ++i) {
        count_if_less(places.at[i], own.keys[j], own.keys[i]);
        count_if_less(passed.at[j], own.keys[j], own.keys[i]);
      }
    }
#pragma unroll
    for (int j = 1; j < kQuad; ++j) places.at[j] -= passed.at[j];
    // Count in the later quads first, and then wrap around to the earlier ones. There an equal key
    // must count too, to keep the sort stable, so the bounds are raised by 1.
    Quad bounds = own;
#pragma unroll 1
    for (int other = quad + 1, left = end - first - 1; left > 0; --left, ++other) {
      if (other == end) {
        other = first;
#pragma unroll
        for (Key& bound : bounds.keys) bound = scalar::add(bound, Key{1});
      }
      const Quad others = quads[other];
#pragma unroll
      for (int k = 0; k < kQuad * kQuad; ++k)
        count_if_less(places.at[k % kQuad], others.keys[k / kQuad], bounds.keys[k % kQuad]);
    }
    return places;
  }

  // Places a quad's values whose key is kLastKey. Such values go at the end of the list: first the
  // present ones, and then the missing ones.
  __device__ __noinline__ void place_lasts(int quad, int first, int length) {
    constexpr uint32_t kPresent = (1U << kQuad) - 1;
    int next_present = length;
    int next_missing = length;
    for (int other = first; (other - first) * kQuad < length; ++other) {
      const int present = __popc(lasts[other] & kPresent);
      const int missing = __popc(lasts[other] >> kQuad);
      next_present -= missing + (other >= quad ? present : 0);
      next_missing -= other >= quad ? missing : 0;
    }
    for (int j = 0; j < kQuad; ++j) {
      const auto position = static_cast<uint8_t>((quad - first) * kQuad + j);
      if ((lasts[quad] >> j & 1) != 0) order[first * kQuad + next_present++] = position;
      if ((lasts[quad] >> (kQuad + j) & 1) != 0)
        order[first * kQuad + next_missing++] = position | kMissingPosition;
    }
  }

  __device__ __forceinline__ void place(int quad) {
    const List& list = lists[owners[quad]];
    const int first = list.first;
    const int length = list.length;
    const auto places = count_smaller(quad, first, first + quads_of(length));
    const Quad own = quads[quad];
#pragma unroll
    for (int j = 0; j < kQuad; ++j) {
      if (own.keys[j] != kLastKey<Key>)
        order[first * kQuad + places.at[j]] = static_cast<uint8_t>((quad - first) * kQuad + j);
    }
    if (lasts[quad] != 0) place_lasts(quad, first, length);
  }
};

template <class Key>
struct SortedInWindow {
  const Key* keys;
  const uint8_t* order;

  __device__ __forceinline__ int position(int64_t place) const {
    return order[static_cast<int>(place)] & ~kMissingPosition;
  }
  __device__ __forceinline__ Keyed<Key> keyed(int64_t place) const {
    return {keys[position(place)], order[static_cast<int>(place)] >= kMissingPosition};
  }
};

__device__ __noinline__ inline void queue_or_refuse(const OrderLaunch& launch, const Span span) {
  const OrderQueues& queues = launch.queues;
  if (!launch.index.is_list(span.start, span.stop)) {
    launch.header->bad = 1;
    return;
  }
  if (span.start == span.stop) return;
  const bool is_long = span.stop - span.start > launch.longest_medium();
  if (!is_long && launch.selects) {
    queues.counts->medium = 1;
    return;
  }
  const auto slot = static_cast<int64_t>(
      atomicAdd(is_long ? &queues.counts->long_lists : &queues.counts->medium, 1));
  if (slot < queues.room && is_long) queues.long_lists[slot] = span;
  if (slot < queues.room && !is_long) queues.medium[slot] = span.list;
}

// One thread's lists, and where they lie when the quads of all of the warp's lists are packed end
// to end. A list that is too long for this kernel, or invalid, counts as empty.
struct OwnLists {
  int packed[tuning::kListsPerLane];  // 256 * (the end of the list's quads) + the list's length
  int all_quads;

  __device__ __forceinline__ int end(int k) const { return packed[k] >> 8; }
  __device__ __forceinline__ int length(int k) const { return packed[k] & 0xFF; }

  static constexpr int kTaken = INT32_MAX;  // marks a list that an earlier window has sorted
};

// Reads the bounds of the warp's `count` lists, queues the longer ones, and packs the short ones.
// Of the fields of `lists`, it sets only `start`.
template <class List>
__device__ __forceinline__ OwnLists pack_lists(const OrderLaunch& launch, int64_t first_list,
                                               int count, List* lists) {
  constexpr int kEach = tuning::kListsPerLane;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  int64_t bounds[kEach][2] = {};
  with_bounds(launch.index, first_list + lane, [&](const auto* starts, const auto* stops) {
#pragma unroll
    for (int k = 0; k < kEach; ++k) {
      if (lane + k * kWarp >= count) break;
      bounds[k][0] = __ldg(starts + k * kWarp);
      bounds[k][1] = __ldg(stops + k * kWarp);
    }
  });
  OwnLists own{};
#pragma unroll
  for (int k = 0; k < kEach; ++k) {
    const auto [start, stop] = bounds[k];
    const auto length = static_cast<uint64_t>(wrapping_sub(stop, start));
    const bool is_short = length <= static_cast<uint64_t>(launch.longest_short()) && start >= 0 &&
                          static_cast<uint64_t>(stop) <= static_cast<uint64_t>(launch.index.values);
    if (!is_short) queue_or_refuse(launch, {first_list + lane + k * kWarp, start, stop});
    own.packed[k] = is_short ? static_cast<int>(length) : 0;
    lists[lane + k * kWarp].start = start;
  }
  // One prefix sum serves two of each thread's lists, in the low and the high 16 bits of a word.
  static_assert(kEach % 2 == 0);
#pragma unroll
  for (int k = 0; k < kEach; k += 2) {
    const int ends = running_sum(quads_of(own.packed[k]) + (quads_of(own.packed[k + 1]) << 16));
    const int totals = __shfl_sync(kWholeWarp, ends, kWarp - 1);
    own.packed[k] += (own.all_quads + (ends & 0xFFFF)) << 8;
    own.all_quads += totals & 0xFFFF;
    own.packed[k + 1] += (own.all_quads + (ends >> 16)) << 8;
    own.all_quads += totals >> 16;
  }
  return own;
}

template <class Key>
inline constexpr int kResidentShortBlocks = resident_blocks(kShortThreads,
                                                            sizeof(Key) == 4 ? 1280 : 1024);

// Sorts the short lists and writes their results. If the results are per list, a queued list gets
// those of an empty list, which a later kernel replaces.
template <class Key, bool kPerValue>
__global__ __launch_bounds__(kShortThreads, kResidentShortBlocks<Key>) void order_short_lists(
    const JAGREDUCE_GRID_CONSTANT OrderLaunch launch, int lists_per_warp) {
  __shared__ Window<Key> windows[kShortThreads / kWarp];
  Window<Key>& window = windows[threadIdx.x / kWarp];
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int64_t first_list = grid_thread() / kWarp * lists_per_warp;
  if (first_list >= launch.index.lists) return;
  const auto lists =
      static_cast<int>(lesser<int64_t>(lists_per_warp, launch.index.lists - first_list));
  OwnLists own = pack_lists(launch, first_list, lists, window.lists);

  // Each iteration fills the window with as many of the remaining lists as fit in it whole.
  int base = 0;
#pragma unroll 1
  do {
    int quads = 0;
    uint32_t taken = 0;
#pragma unroll
    for (int k = 0; k < tuning::kListsPerLane; ++k) {
      const int slot = lane + k * kWarp;
      const int end = own.end(k) - base;
      const int length = own.length(k);
      if (end > kWindowQuads || (kPerValue ? length == 0 : slot >= lists)) continue;
      const int first = end - quads_of(length);
      own.packed[k] = OwnLists::kTaken;
      taken |= 1U << k;
      window.lists[slot].first = first;
      window.lists[slot].length = length;
      quads = end;
#pragma unroll 1
      for (int quad = first; quad < end; ++quad) window.owners[quad] = static_cast<uint8_t>(slot);
    }
    quads = greatest_in_warp(quads);
    __syncwarp();
#pragma unroll 1
    for (int quad = lane; quad < quads; quad += kWarp) window.load(launch, quad);
    __syncwarp();
#pragma unroll 1
    for (int quad = lane; quad < quads; quad += kWarp) window.place(quad);
    __syncwarp();
    if constexpr (kPerValue) {
      with_writer<Key>(launch, [&](auto put) {
      // Four threads write each quad, so that a warp's stores are contiguous.
#pragma unroll 2
        for (int quad = lane / kQuad; quad < quads; quad += kWarp / kQuad) {
          const auto list = window.lists[window.owners[quad]];
          const uint32_t at = quad * kQuad + lane % kQuad;
          const uint32_t position = window.order[at] & (kMissingPosition - 1U);
          if (const uint32_t place = at - list.first * kQuad;
              place < static_cast<uint32_t>(list.length))
            put(list.start, place, position);
        }
      });
    } else {
#pragma unroll 1
      for (int slot = lane; taken != 0; slot += kWarp, taken /= 2) {
        if ((taken & 1) == 0) continue;
        const auto list = window.lists[slot];
        const SortedInWindow<Key> sorted{window.quads[0].keys + list.first * kQuad,
                                         window.order + list.first * kQuad};
        const Span span{first_list + slot, list.start, list.start + list.length};
        for (int64_t j = 0; j < launch.how.width; ++j) put_result<Key>(launch, sorted, span, j);
        if (launch.how.method != Method::kUnique) continue;
        int runs = 0;
        for (int place = 0; place < list.length; ++place)
          runs += begins_run<Key>(sorted, place) ? 1 : 0;
        static_cast<int64_t*>(launch.args.outputs[0])[span.list] = runs;
      }
    }
    __syncwarp();
    base += quads;
  } while (base < own.all_quads);
}

}  // namespace jagreduce::detail::cuda
