// Sorts short lists by counting: a key's place is the number of smaller keys in its list.
#if defined(JAGREDUCE_ORDER_COUNTING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_ORDER_COUNTING_INL
#undef JAGREDUCE_ORDER_COUNTING_INL
#else
#define JAGREDUCE_ORDER_COUNTING_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <numeric>

#include "cpu/loops/memory.hpp"
#include "cpu/order/loading.hpp"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T, class Key>
HWY_NOINLINE void keys_of(const Ordering how, const Stored<T>* values, int64_t count,
                          Key* HWY_RESTRICT keys) {
  for (int64_t i = 0; i < count; ++i) keys[i] = key_of(static_cast<T>(values[i]), how);
}

// Converts the loaded values to sort keys, and gives missing values the greatest key. Returns the
// number of missing values, plus the number of NaNs unless the method is sort or argsort.
template <class Key>
int64_t make_keys(const Ordering& given, const cpu::Loaded& loaded, Key* HWY_RESTRICT keys) {
  const Ordering how = given;
  const int64_t count = loaded.count;
  with_type_of_keys<Key>(how.dtype, [&]<class T>(T /*type*/) HWY_ATTR {
    keys_of<T>(given, static_cast<const Stored<T>*>(loaded.values), loaded.count, keys);
  });
  int64_t others = 0;
  if (const uint8_t* present = loaded.present; present != nullptr) {
    for (int64_t i = 0; i < count; ++i) {
      keys[i] = present[i] != 0 ? keys[i] : kLastKey<Key>;
      others += present[i] != 0 ? 0 : 1;
    }
  }
  if (how.has_floats() && !gives_per_value(how.method)) {
    const Key nan = key_of_nan<Key>(how);
    for (int64_t i = 0; i < count; ++i) others += keys[i] == nan ? 1 : 0;
  }
  return others;
}

// Adds one to `counts` in the lanes where the mask is set.
template <class D>
HWY_INLINE hn::Vec<D> counted(D d, hn::Vec<D> counts, hn::Mask<D> mask) {
#if HWY_TARGET == HWY_AVX3
  return hn::IfThenElse(mask, hn::Add(counts, hn::Set(d, 1)), counts);
#else
  return hn::Sub(counts, hn::VecFromMask(d, mask));
#endif
}

// Prefetches the values and results that will be needed soon. The prefetches are spread over the
// counting loops, because a burst of them would stall.
struct Prefetches {
  const char* values;
  int value_size;
  int count;
  const char* results;
  int result_size;

  // Call this at least once for every eight keys.
  HWY_INLINE void request(int key) const {
    cpu::prefetch(values, (key + greater(count, tuning::kPrefetchBytes / 4)) * value_size);
    cpu::prefetch(results, key * result_size + tuning::kPrefetchBytes);
  }
};

// Sorts the keys of several short lists that lie end to end. The caller fills keys(), calls `sort`,
// and reads `order`.
template <class Key>
struct CountedLists {
  using D = hn::ScalableTag<Key>;
  static constexpr int kStep = hn::MaxLanes(D());
  // Loops read and write up to this far on both sides of the keys.
  static constexpr int kMargin = 64;
  static constexpr int kRoom = tuning::kSortedValues + 2 * kMargin;

  Key key_room[kRoom];
  Key first_room[kRoom];
  Key places[kRoom];
  uint16_t cursors[kRoom];
  uint16_t order[kRoom];  // order[p] is the index of the key that belongs at sorted position p.

  Key* keys() { return key_room + kMargin; }
  Key* firsts() { return first_room + kMargin; }  // for each key, where its list begins

  // Sorts each list. `bounds` are the lists' offsets, starting at 0, and no list is longer than
  // `longest`. If `wanted` is above 0, only the first `wanted` places of each list have to be
  // right. `present` is null, unless a present value has the same key as the missing ones.
  void sort(const int32_t* bounds, int lists, int longest, int wanted, const uint8_t* present,
            const Prefetches ahead) {
    const int count = bounds[lists];
    std::fill_n(key_room, kMargin, 0);
    std::fill_n(keys() + count, kMargin, 0);
    const bool are_short = count <= lists * tuning::kLongestByNeighbours;
    if (wanted > 0 && !are_short) return select_in_lists(bounds, lists, 0, wanted, ahead);
    mark_firsts(bounds, lists);
    if (are_short && longest <= 3) count_neighbours<2>(count, ahead);
    if (are_short && longest > 3) count_neighbours<tuning::kLongestByNeighbours - 1>(count, ahead);
    const int longest_done = are_short ? tuning::kLongestByNeighbours : 0;
    for (int k = 0; longest > longest_done && k < lists; ++k) {
      if (bounds[k + 1] - bounds[k] <= longest_done) continue;
      if (wanted == 0) count_list(bounds[k], bounds[k + 1], ahead);
      // These places are dummies, which keep order_by_places within the list. select_in_lists then
      // overwrites the start of its order.
      if (wanted > 0) std::iota(places + bounds[k], places + bounds[k + 1], bounds[k]);
    }
    order_by_places(count, present);
    if (wanted > 0 && longest > longest_done)
      select_in_lists(bounds, lists, longest_done, wanted, ahead);
  }

 private:
  HWY_INLINE void order_by_places(int count, const uint8_t* present) {
    // Equal keys get the same place, which lowers the sum of all places. So if the sum is that of 0
    // to count - 1, there are no ties.
    Key sum = 0;
    for (int i = 0; i < count; ++i) sum += places[i];
    if (sum == count * (count - 1) / 2) {
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) order[places[i]] = static_cast<uint16_t>(i);
      return;
    }
    // Equal keys take consecutive places in their original order, with missing values last.
    for (int i = 0; i < count; ++i) cursors[i] = static_cast<uint16_t>(i);
    if (present == nullptr) {
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) order[cursors[places[i]]++] = static_cast<uint16_t>(i);
      return;
    }
    for (const int validity : {1, 0}) {
      for (int i = 0; i < count; ++i) {
        const int takes = present[i] == validity ? 1 : 0;
        order[takes != 0 ? cursors[places[i]] : count] = static_cast<uint16_t>(i);
        cursors[places[i]] += takes;
      }
    }
  }

  // Writes the first `wanted` entries of `order` for each list that is longer than
  // `skipped_length`. For each entry, it searches the list for the least (key, index) pair that is
  // greater than the previous entry's.
  HWY_NOINLINE void select_in_lists(const int32_t* bounds, int lists, int skipped_length,
                                    int wanted, const Prefetches ahead) {
    const D d;
    const auto last_key = hn::Set(d, kLastKey<Key>);
    for (int k = 0; k < lists; ++k) {
      const int start = bounds[k];
      const int stop = bounds[k + 1];
      if (stop - start <= skipped_length) continue;
      auto earlier_key = hn::Set(d, ~kLastKey<Key>);
      auto earlier_index = hn::Set(d, -1);
      for (int place = start; place < lesser(start + wanted, stop); ++place) {
        auto least = last_key;
        auto least_index = last_key;
        // Going backwards lets the first of equal keys win without a second comparison.
        for (int at = stop - kStep; at + kStep > start; at -= kStep) {
          ahead.request(at);
          const auto key = hn::LoadU(d, keys() + at);
          const auto index = hn::Add(hn::Iota(d, 0), hn::Set(d, at));
          const auto is_later =
              hn::Or(hn::Lt(earlier_key, key),
                     hn::And(hn::Eq(earlier_key, key), hn::Lt(earlier_index, index)));
          const auto wins = hn::AndNot(hn::Lt(least, key),
                                       hn::And(is_later, hn::Lt(hn::Set(d, start - 1), index)));
          least = hn::IfThenElse(wins, key, least);
          least_index = hn::IfThenElse(wins, index, least_index);
        }
        earlier_key = hn::MinOfLanes(d, least);
        earlier_index =
            hn::MinOfLanes(d, hn::IfThenElse(hn::Eq(least, earlier_key), least_index, last_key));
        order[place] = static_cast<uint16_t>(hn::GetLane(earlier_index));
      }
    }
  }

  HWY_INLINE void mark_firsts(const int32_t* bounds, int lists) {
    const hn::CappedTag<Key, tuning::kLongestByNeighbours> d;
    std::fill_n(first_room, kMargin, -1);
    // If most lists are empty, it is quicker to mark each list's start and then take a running
    // maximum.
    const int count = bounds[lists];
    if (count < lists) {
      std::fill_n(firsts(), count, 0);
#pragma GCC unroll 4
      for (int k = 0; k < lists; ++k) firsts()[bounds[k]] = bounds[k];
      for (int i = 1; i < count; ++i) firsts()[i] = greater(firsts()[i], firsts()[i - 1]);
    }
    for (int k = 0; count >= lists && k < lists; ++k) {
      const auto first = hn::Set(d, bounds[k]);
      int at = bounds[k];
      do {
        for (int j = 0; j < tuning::kLongestByNeighbours; j += hn::MaxLanes(d))
          hn::StoreU(first, d, firsts() + at + j);
      } while ((at += tuning::kLongestByNeighbours) < bounds[k + 1]);
    }
    std::fill_n(firsts() + bounds[lists], kMargin, -1);
  }

  // Computes each key's place by comparing it with the kReach keys on either side that are in the
  // same list. A vector holds neighbouring keys of any lists, so no branch depends on a list's
  // length.
  template <int kReach>
  HWY_INLINE void count_neighbours(int count, const Prefetches& ahead) {
    const D d;
    for (int at = 0; at < count; at += kStep) {
      for (int k = 0; k < kStep; k += 8) ahead.request(at + k);
      const auto key = hn::LoadU(d, keys() + at);
      const auto first = hn::LoadU(d, firsts() + at);
      auto place = first;
#pragma GCC unroll 16
      for (int by = -kReach; by <= kReach; ++by) {
        if (by == 0) continue;
        place = counted(d, place,
                        hn::And(hn::Eq(hn::LoadU(d, firsts() + at + by), first),
                                hn::Lt(hn::LoadU(d, keys() + at + by), key)));
      }
      hn::StoreU(place, d, places + at);
    }
  }

  // Computes the places of kVectors vectors of keys from `at` on, by comparing them with every key
  // of their list [start, stop).
  template <int kVectors>
  HWY_INLINE void count_part(int start, int stop, int at) {
    const D d;
    hn::Vec<D> own[kVectors];
    hn::Vec<D> place[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      own[v] = hn::LoadU(d, keys() + at + v * kStep);
      place[v] = hn::Set(d, start);
    }
    for (int j = start; j < stop; ++j) {
      const auto other = hn::Set(d, keys()[j]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) place[v] = counted(d, place[v], hn::Lt(other, own[v]));
    }
    for (int v = 0; v < kVectors; ++v) {
      Key* to = places + at + v * kStep;
      const auto is_own = hn::Lt(hn::Iota(d, at + v * kStep), hn::Set(d, stop));
      hn::StoreU(hn::IfThenElse(is_own, place[v], hn::LoadU(d, to)), d, to);
    }
  }

  HWY_INLINE void count_list(int start, int stop, const Prefetches& ahead) {
    for (int key = start; key < stop; key += 8) ahead.request(key);
    int at = start;
    for (; stop - at > 3 * kStep; at += 4 * kStep) count_part<4>(start, stop, at);
    if (stop - at > 2 * kStep) return count_part<3>(start, stop, at);
    if (stop - at > kStep) return count_part<2>(start, stop, at);
    if (at < stop) count_part<1>(start, stop, at);
  }
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
