// Sorts the keys of a long list, searches them for a few ranks, or counts the distinct ones.
#if defined(JAGREDUCE_ORDER_LONG_KEYS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_ORDER_LONG_KEYS_INL
#undef JAGREDUCE_ORDER_LONG_KEYS_INL
#else
#define JAGREDUCE_ORDER_LONG_KEYS_INL
#endif

// VQSort then needs nothing from Highway's shared library.
#define VQSORT_ONLY_STATIC 1

#include <hwy/contrib/sort/traits-inl.h>
#include <hwy/contrib/sort/vqsort-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "cpu/loops/memory.hpp"
#include "cpu/order/loading.hpp"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Sorts int64 words. Keys of every type are sorted as such words, because each instantiation of
// VQSort takes long to compile.
inline void sort_words(int64_t* words, int64_t count) {
#if JAGREDUCE_VECTOR_PASS
  namespace vq = hn::detail;
  HWY_ALIGN int64_t room[1024];
  hn::Sort(hn::SortTag<int64_t>(), vq::SharedTraits<vq::TraitsLane<vq::OrderAscending<int64_t>>>(),
           words, count, room);
#else
  std::sort(words, words + count);
#endif
}

template <class Key>
HWY_INLINE uint64_t distance(Key from, Key to) {
  return static_cast<uint64_t>(wrapping_sub(to, from));
}

// A stable radix sort of the words, by the `bits` bits from bit `lowest` up.
inline void sort_by_digits(int64_t* words, int64_t count, int lowest, int bits) {
  const int most_bits = count < tuning::kFewestForWideDigits ? 8 : 11;
  const int passes = static_cast<int>(ceil_div(bits, most_bits));
  const int digit_bits = static_cast<int>(ceil_div(bits, passes));
  const int64_t mask = (int64_t{1} << digit_bits) - 1;
  const cpu::Temporary<int64_t> room(count);
  int64_t* from = words;
  int64_t* to = room.get();
  uint32_t sizes[1 << 11];
  uint32_t places[1 << 11];
  std::fill_n(sizes, mask + 1, 0);
  for (int64_t i = 0; i < count; ++i) ++sizes[from[i] >> lowest & mask];
  for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
    std::exclusive_scan(sizes, sizes + mask + 1, places, 0U);
    std::fill_n(sizes, mask + 1, 0);
    const int shift = lowest + pass * digit_bits;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t word = from[i];
      int64_t* place = to + places[word >> shift & mask]++;
      *place = word;
      cpu::prefetch(place, cpu::kCacheLine);
      ++sizes[word >> shift >> digit_bits & mask];
    }
  }
  if (from != words) std::copy_n(from, count, words);
}

// Sorts `positions` stably by their keys. The positions must ascend on entry. VQSort is not stable,
// so each word that is sorted holds a position in its low bits, and as many of the key's high bits
// as fit above. If key bits were dropped, each run of ties is sorted again. Its keys span a smaller
// range, so the recursion ends after a few levels.
template <class Key>
// NOLINTNEXTLINE(misc-no-recursion)
void sort_positions(const Key* keys, int position_bits, int64_t* positions, int64_t count) {
  Key least = kLastKey<Key>;
  Key greatest = ~kLastKey<Key>;
  for (int64_t i = 0; i < count; ++i) {
    least = lesser(least, keys[positions[i]]);
    greatest = greater(greatest, keys[positions[i]]);
  }
  if (least >= greatest) return;
  const int key_bits = static_cast<int>(std::bit_width(distance(least, greatest)));
  const int dropped = greater(key_bits + position_bits - 63, 0);
  for (int64_t i = 0; i < count; ++i)
    positions[i] |= distance(least, keys[positions[i]]) >> dropped << position_bits;
  if (key_bits <= 32 && count >= ceil_div(key_bits, 8) * tuning::kKeysPerDigit &&
      count <= INT32_MAX) {
    sort_by_digits(positions, count, position_bits, key_bits - dropped);
  } else if (count > 2 * kLanes) {
    sort_words(positions, count);
  } else {
    std::sort(positions, positions + count);
  }
  const int64_t mask = (int64_t{1} << position_bits) - 1;
  if (dropped == 0) {
    for (int64_t i = 0; i < count; ++i) positions[i] &= mask;
    return;
  }
  for (int64_t first = 0, last = 0; first < count; first = last) {
    const int64_t tied = positions[first] | mask;
    while (last < count && positions[last] <= tied) positions[last++] &= mask;
    if (last - first > 1) sort_positions(keys, position_bits, positions + first, last - first);
  }
}

// Counts the distinct keys with a hash set that probes linearly. The first key marks an empty slot,
// so it is counted apart. The table's address seeds the hash, so that no fixed input is slow in
// every process.
template <class Key>
int64_t count_distinct(const Key* keys, int64_t count) {
  if (count == 0) return 0;
  const uint64_t slots = tuning::hash_slots(count);
  const cpu::Temporary<Key> table(slots);
  const Key empty = keys[0];
  std::fill_n(table.get(), slots, empty);
  const auto slot_of = [&](Key key) HWY_ATTR {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;  // 2^64 over the golden ratio
    const uint64_t mixed = (key ^ reinterpret_cast<uintptr_t>(table.get())) * kOdd;
    // The high 64 bits of hash * slots lie in [0, slots), which spares a division.
    uint64_t slot = 0;
    hwy::Mul128((mixed ^ mixed >> 32) * kOdd, slots, &slot);
    return slot;
  };
  int64_t distinct = 1;
  for (int64_t i = 1; i < count; ++i) {
    cpu::prefetch(table.get() + slot_of(keys[lesser(i + tuning::kHashLookahead, count - 1)]), 0);
    const Key key = keys[i];
    uint64_t slot = slot_of(key);
    while (table[slot] != key && table[slot] != empty) slot = slot + 1 == slots ? 0 : slot + 1;
    distinct += table[slot] != key ? 1 : 0;
    table[slot] = key;
  }
  return distinct;
}

// Copies the keys in the range [low, high] to `to`, and returns their number. `to` may equal
// `keys`.
template <class Key>
HWY_INLINE int64_t keep_between(const Key* keys, int64_t count, Key low, Key high, Key* to) {
  using Bits = std::make_unsigned_t<Key>;
  int64_t kept = 0;
  // Highway's Compress is slower, because GCC copies its table to the stack for every vector.
#pragma GCC unroll 4
  for (int64_t at = 0; at < count; ++at) {
    const Key key = to[kept] = keys[at];
    kept += static_cast<Bits>(wrapping_sub(key, low)) <= static_cast<Bits>(wrapping_sub(high, low))
                ? 1
                : 0;
  }
  return kept;
}

// Returns the keys of rank `rank` and `rank` + 1, or the first twice if it is the last. Each round
// builds a histogram of the keys and keeps only the bucket that contains the rank, so the time is
// linear.
template <class Key>
std::pair<Key, Key> select_keys(const Key* keys, int64_t count, int64_t rank, Key* room) {
  Key beyond = kLastKey<Key>;  // the least key above those that are kept
  bool has_beyond = false;
  for (;;) {
    Key least = kLastKey<Key>;
    Key greatest = ~kLastKey<Key>;
    for (int64_t i = 0; i < count; ++i) {
      least = lesser(least, keys[i]);
      greatest = greater(greatest, keys[i]);
    }
    if (least == greatest) return {least, rank + 1 == count && has_beyond ? beyond : least};
    const int part_bits =
        std::clamp<int>(std::bit_width(static_cast<uint64_t>(count)) - 2, 3, tuning::kMostPartBits);
    const int shift = greater<int>(std::bit_width(distance(least, greatest)) - part_bits, 0);
    int64_t sizes[1 << tuning::kMostPartBits];
    std::fill_n(sizes, 1 << part_bits, 0);
    for (int64_t i = 0; i < count; ++i) ++sizes[distance(least, keys[i]) >> shift];
    uint64_t part = 0;
    while (rank >= sizes[part]) rank -= sizes[part++];
    const auto low = static_cast<Key>(static_cast<uint64_t>(least) + (part << shift));
    const auto high = static_cast<Key>(static_cast<uint64_t>(low) +
                                       lesser((uint64_t{1} << shift) - 1, distance(low, greatest)));
    has_beyond |= high < greatest;
    // The higher buckets matter only if the rank is the last in its own. As unsigned numbers, the
    // distances of the keys up to `high` wrap around, and so exceed those of the keys above it.
    if (rank + 1 == sizes[part] && high < greatest) {
      using Bits = std::make_unsigned_t<Key>;
      const Bits next = static_cast<Bits>(high) + 1;
      Bits nearest = ~Bits{0};
      for (int64_t i = 0; i < count; ++i) nearest = lesser<Bits>(nearest, keys[i] - next);
      beyond = static_cast<Key>(next + nearest);
    }
    count = keep_between(keys, count, low, high, room);
    keys = room;
  }
}

// Writes the positions of the `wanted` least keys in sorted order, and returns how many it found.
// `wanted` is at most tuning::kMostKeptWinners. After the first few keys, few beat the worst one
// kept, so one SIMD comparison rejects most of them.
template <class Key>
int find_least(const Key* keys, int64_t count, int wanted, int64_t* positions) {
  const hn::ScalableTag<Key> d;
  constexpr int kStep = hn::MaxLanes(d);
  Key least[tuning::kMostKeptWinners];
  int found = 0;
  const auto take = [&](int64_t i) HWY_ATTR {
    if (found == wanted && keys[i] >= least[found - 1]) return;
    int place = found < wanted ? found++ : found - 1;
    for (; place > 0 && keys[i] < least[place - 1]; --place) {
      least[place] = least[place - 1];
      positions[place] = positions[place - 1];
    }
    least[place] = keys[i];
    positions[place] = i;
  };
  int64_t at = 0;
  while (at < count && found < wanted) take(at++);
  for (; at + kStep <= count; at += kStep) {
    const auto beats = hn::Lt(hn::LoadU(d, keys + at), hn::Set(d, least[found - 1]));
    uint8_t bits[8] = {};
    hn::StoreMaskBits(d, beats, bits);
    for (unsigned left = bits[0] | bits[1] << 8; left != 0; left &= left - 1)
      take(at + std::countr_zero(left));
  }
  while (at < count) take(at++);
  return found;
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
