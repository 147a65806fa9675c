// Cuts offsets or ascending parents into shares of equal work, for CPU threads and CUDA tiles.
//
// Work is measured in bytes. The "key" of a position in the array is the work before it: the bytes
// of the values, plus kListWeight for each list. A cut is the first list boundary or chunk boundary
// at or past a given key, so no chunk is split between two shares. The index may be invalid. In
// that case the cuts fail `in_sequence`, or the code that walks the lists between them finds the
// error. The search itself never reads outside the index.
#pragma once

#include <cmath>

#include "engine/index.hpp"

namespace jagreduce::detail {

// The work of one list, apart from its values: the bytes that its bounds take in a tile's shared
// memory.
inline constexpr int kListWeight = 4;

struct Cut {
  int64_t list;
  int64_t list_start;
  // The first value after the cut. It is greater than list_start if the cut falls inside a long
  // list, and -1 if the index is bad.
  int64_t value;

  JAGREDUCE_INLINE bool inside_list() const { return value > list_start; }
};

JAGREDUCE_INLINE bool in_sequence(const Cut& from, const Cut& to) {
  return from.value >= 0 && from.value <= to.value && from.list <= to.list;
}

// Returns the key of the end of the array, which is its total work.
JAGREDUCE_INLINE int64_t last_key(int64_t values, int64_t lists, int item_size) {
  return values * item_size + lists * kListWeight;
}

// The first position in [low, high) whose key is past `key`, or `high`. The keys should ascend from
// about zero to about `high_key`; if they do not, the search still ends in range.
//
// A search is a chain of dependent loads, so each round makes three independent probes. Two lie on
// either side of an interpolated guess, and usually shrink the range to its square root. The third
// lies in the middle, and at least halves the range.
template <class KeyOf>
JAGREDUCE_INLINE int64_t first_past(int64_t key, int64_t low, int64_t high, int64_t high_key,
                                    KeyOf key_of) {
  constexpr int kWorthGuessing = 16;
  for (int64_t low_key = 0; high - low > kWorthGuessing;) {
    const auto range = static_cast<float>(high - low);
    const auto behind = static_cast<float>(greater<int64_t>(key - low_key, 0));
    const auto ahead = static_cast<float>(greater<int64_t>(high_key - key, 1));
    const int64_t guess = low + static_cast<int64_t>(range * behind / (behind + ahead));
    const auto margin = static_cast<int64_t>(::sqrtf(range));
    const int64_t probes[] = {lesser(greater(guess - margin, low), high - 1),
                              lesser(guess + margin, high - 1), low + (high - low) / 2};
    const int64_t keys[] = {key_of(probes[0]), key_of(probes[1]), key_of(probes[2])};
    for (int k = 0; k < 3; ++k) {
      if (probes[k] < low || probes[k] >= high) continue;
      if (keys[k] > key) {
        high = probes[k];
        high_key = keys[k];
      } else {
        low = probes[k] + 1;
        low_key = keys[k];
      }
    }
  }
  return first_true(low, high, [&](int64_t position) { return key_of(position) > key; });
}

// Returns the number to subtract from every offset. Offsets that are all equal are valid whatever
// their value, and subtracting it makes them zeros. For other valid offsets this returns 0.
JAGREDUCE_INLINE int64_t origin_of(const Index& offsets) {
  return offsets.at(0) == offsets.at(offsets.lists) ? offsets.at(0) : 0;
}

// Returns the cut for `key` in an index of offsets. A cut inside a list lies a multiple of
// `granule` values from the list's start.
JAGREDUCE_INLINE Cut cut_offsets(const Index& index, int64_t key, int item_size, int64_t granule) {
  const int64_t origin = origin_of(index);
  const auto start_of = [&](int64_t list) { return wrapping_sub(index.at(list), origin); };
  const int64_t first = start_of(0);
  const Cut bad{0, -1, -1};
  if (!index.within_values(first)) return bad;
  if (key == 0) return {0, first, first};

  const auto key_of = [&](int64_t list) {
    const int64_t start = lesser(greater(start_of(list), first), index.values);
    return (start - first) * item_size + list * kListWeight;
  };
  const int64_t list = first_past(key, 1, index.lists + 1, key_of(index.lists), key_of) - 1;
  const int64_t start = start_of(list);
  if (!index.within_values(start)) return bad;
  if (list == index.lists) return {list, start, start};
  const int64_t stop = start_of(list + 1);
  if (stop < start || stop > index.values) return bad;

  const int64_t into = ceil_div(key - key_of(list), item_size * granule) * granule;
  if (into == 0 || start + into < stop) return {list, start, start + into};
  return {list + 1, stop, stop};
}

JAGREDUCE_INLINE Cut cut_parents(const Index& index, int64_t key, int item_size) {
  const int64_t values = index.values;
  if (key == 0) return {0, 0, 0};
  if (key >= last_key(values, index.lists, item_size) || index.lists == 0) {
    return {index.lists, values, values};
  }
  const auto parent = [&](int64_t i) {
    return lesser(greater(index.at(i), int64_t{0}), index.lists - 1);
  };
  const int64_t next =
      first_past(key, 0, values, last_key(values, index.lists, item_size),
                 [&](int64_t i) { return i * item_size + parent(i) * kListWeight; });

  // If values next - 1 and next are in different lists, the key may fall on an empty list between
  // them.
  const int64_t list = next == 0 ? -1 : parent(next - 1);
  const int64_t in_gap = lesser(ceil_div(key - next * item_size, kListWeight),
                                next < values ? parent(next) : index.lists);
  if (in_gap > list) return {in_gap, next, next};

  // Find the start of the list. Most lists are short, so first bound the search by growing steps.
  int64_t reach = 8;
  while (reach < next && parent(next - 1 - reach) == list) reach *= 8;
  const int64_t start = first_true(greater(next - reach, int64_t{0}), next - 1,
                                   [&](int64_t i) { return parent(i) >= list; });
  const int64_t boundary = start + ceil_div(next - start, kChunk) * kChunk;
  if (boundary < values && parent(boundary) == list) return {list, start, boundary};
  const int64_t stop =
      first_true(next, lesser(boundary, values), [&](int64_t i) { return parent(i) > list; });
  return {list + 1, stop, stop};
}

JAGREDUCE_INLINE Cut cut_at(const Index& index, int64_t key, int item_size,
                            int64_t granule = kChunk) {
  return index.by_parents() ? cut_parents(index, key, item_size)
                            : cut_offsets(index, key, item_size, granule);
}

}  // namespace jagreduce::detail
