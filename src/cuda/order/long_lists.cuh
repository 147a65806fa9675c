// Sorts all long lists together with two stable radix sorts: first by key, and then by list. The
// lists are packed end to end, and each value's payload is its "place", its index in that packing.
#pragma once

#include <bit>
#include <optional>

#include "cuda/order/keys.cuh"
#include "cuda/plain_kernels.cuh"
#include "cuda/radix_sort.hpp"

namespace jagreduce::detail::cuda {

using tuning::kBlockThreads;

struct Packing {
  const Span* spans;
  const int64_t* firsts;  // each list's first place
  int64_t lists;
  int64_t places;
  uint32_t* lists_of_steps;  // the list at every kStep-th place

  static constexpr int kStep = tuning::kLongestSortedByBlock;

  // Returns the list that holds `place`. Every list is longer than kStep, so it is either the list
  // at the previous multiple of kStep or the next list.
  __device__ __forceinline__ int64_t list_around(int64_t place) const {
    const int64_t list = lists_of_steps[static_cast<uint64_t>(place) / kStep];
    const int64_t next = lesser(list + 1, lists - 1);
    return firsts[next] <= place ? next : list;
  }
  __device__ __forceinline__ int64_t value_at(int64_t list, int64_t place) const {
    return spans[list].start + place - firsts[list];
  }
};

static __global__ void find_lists_of_steps(Packing packing) {
  const int64_t place = grid_thread() * Packing::kStep;
  if (place >= packing.places) return;
  packing.lists_of_steps[grid_thread()] = static_cast<uint32_t>(
      first_true(1, packing.lists, [&](int64_t k) { return packing.firsts[k] > place; }) - 1);
}

template <class Key, class Payload>
struct SortedInGlobal {
  const OrderLaunch& launch;
  const Payload* order;
  int64_t first;
  int64_t start;

  __device__ __forceinline__ int64_t position(int64_t place) const {
    return static_cast<int64_t>(order[first + place]) - first;
  }
  __device__ __forceinline__ Keyed<Key> keyed(int64_t place) const {
    return keyed_at<Key>(launch, start + position(place));
  }
};

inline constexpr int kPackedPerThread = 4;

// Calls store(place, find(place)) for each of this thread's places. Each `find` is a chain of
// dependent loads, so all of them come before the first store, which lets them overlap.
template <class Find, class Store>
__device__ __forceinline__ void for_own_places(const Packing& packing, Find find, Store store) {
  const int64_t first = int64_t{blockIdx.x} * kBlockThreads * kPackedPerThread + threadIdx.x;
  decltype(find(first)) found[kPackedPerThread];
#pragma unroll
  for (int k = 0; k < kPackedPerThread; ++k)
    found[k] = find(lesser(first + k * kBlockThreads, packing.places - 1));
#pragma unroll
  for (int k = 0; k < kPackedPerThread; ++k) {
    if (first + k * kBlockThreads < packing.places) store(first + k * kBlockThreads, found[k]);
  }
}

template <class Key, class Payload>
__global__ void pack_keys(const JAGREDUCE_GRID_CONSTANT OrderLaunch launch, Packing packing,
                          Pairs<std::make_unsigned_t<Key>, Payload> pairs) {
  for_own_places(
      packing,
      [&](int64_t place) {
        const int64_t value = packing.value_at(packing.list_around(place), place);
        return KeyReader<Key>{launch, value}.template read<1>(0, 1, 1).items[0];
      },
      [&](int64_t place, Key key) {
        pairs.keys[place] = static_cast<std::make_unsigned_t<Key>>(key ^ ~kLastKey<Key>);
        pairs.payloads[place] = static_cast<Payload>(place);
      });
}

// Writes the keys of the second sort: each value's list number. With `may_lack`, the key is 2 *
// list, plus 1 for a missing value, so that missing values sort to the end of their list.
template <class Payload>
__global__ void find_groups(const JAGREDUCE_GRID_CONSTANT OrderLaunch launch, Packing packing,
                            const Payload* order, bool may_lack, uint32_t* groups) {
  for_own_places(
      packing,
      [&](int64_t k) {
        const auto place = static_cast<int64_t>(order[k]);
        const int64_t list = packing.list_around(place);
        if (!may_lack) return list;
        return 2 * list + (launch.args.row_of(packing.value_at(list, place)) < 0 ? 1 : 0);
      },
      [&](int64_t k, int64_t group) { groups[k] = static_cast<uint32_t>(group); });
}

template <class Key, class Payload>
__global__ void put_long_lists(const JAGREDUCE_GRID_CONSTANT OrderLaunch launch, Packing packing,
                               const Payload* order) {
  const Ordering& how = launch.how;
  const auto sorted_list = [&](int64_t list) {
    return SortedInGlobal<Key, Payload>{launch, order, packing.firsts[list],
                                        packing.spans[list].start};
  };
  if (!gives_per_value(how.method)) {
    for (int64_t k = grid_thread(); k < packing.lists * how.width; k += grid_threads())
      put_result<Key>(launch, sorted_list(k / how.width), packing.spans[k / how.width],
                      k % how.width);
    if (how.method != Method::kUnique) return;
  }
  // A thread's places are close together and mostly in one list, so n_unique needs few atomic
  // additions.
  const int64_t first = int64_t{blockIdx.x} * blockDim.x * tuning::kPlacesPerThread + threadIdx.x;
  const int64_t last =
      lesser(first + int64_t{blockDim.x} * tuning::kPlacesPerThread, packing.places);
  if (first >= last) return;
  if (how.method != Method::kUnique) {
    return with_writer<Key>(launch, [&](auto put) {
#pragma unroll 4
      for (int64_t place = first; place < last; place += blockDim.x) {
        const auto sorted = sorted_list(packing.list_around(place));
        put(sorted.start, place - sorted.first, sorted.position(place - sorted.first));
      }
    });
  }
  int64_t list = packing.list_around(first);
  int runs = 0;
  for (int64_t place = first; place < last; place += blockDim.x) {
    if (packing.list_around(place) != list) {
      add_runs(launch, packing.spans[list++].list, runs);
      runs = 0;
    }
    runs += begins_run<Key>(sorted_list(list), place - packing.firsts[list]) ? 1 : 0;
  }
  add_runs(launch, packing.spans[list].list, runs);
}

// Sorts the long lists and writes their results. Overlapping lists may be split into several
// rounds, so that no round packs more values than the input has.
template <class Key, class Payload>
void order_long_lists(const OrderLaunch& launch, const std::vector<Span>& spans, Arena& arena) {
  using Bits = std::make_unsigned_t<Key>;
  std::vector<int64_t> firsts;
  auto* firsts_on_device = arena.take<int64_t>(std::ssize(spans));
  auto* lists_of_steps = arena.take_small<uint32_t>(launch.index.values / Packing::kStep + 1);
  std::vector<Packing> rounds;
  int64_t most = 0;
  for (const Span& span : spans) {
    const int64_t length = span.stop - span.start;
    if (rounds.empty() || rounds.back().places + length > launch.index.values)
      rounds.push_back({launch.queues.long_lists + firsts.size(), firsts_on_device + firsts.size(),
                        0, 0, lists_of_steps});
    firsts.push_back(rounds.back().places);
    ++rounds.back().lists;
    most = greater(most, rounds.back().places += length);
  }
  cudaStream_t stream = arena.stream();
  check(cudaMemcpyAsync(firsts_on_device, firsts.data(), firsts.size() * sizeof(int64_t),
                        cudaMemcpyDefault, stream));

  const Pairs<Bits, Payload> packed{arena.take<Bits>(most), arena.take<Payload>(most)};
  const Pairs<Bits, Payload> by_key{arena.take<Bits>(most), arena.take<Payload>(most)};
  RadixSort<Bits, Payload> sort_by_key(most, arena);
  std::optional<RadixSort<uint32_t, Payload>> sort_by_group;
  const bool may_lack = launch.args.where.data != nullptr || launch.args.gather.data != nullptr;
  for (const Packing& packing : rounds) {
    for_each(find_lists_of_steps, ceil_div(packing.places, Packing::kStep), stream, packing);
    const int64_t threads = ceil_div(packing.places, kPackedPerThread);
    for_each(pack_keys<Key, Payload>, threads, stream, launch, packing, packed);
    sort_by_key({packed.keys, packed.payloads}, by_key, packing.places, 8 * sizeof(Key));
    const Payload* order = by_key.payloads;
    if (packing.lists > 1 || may_lack) {
      if (!sort_by_group) sort_by_group.emplace(most, arena);
      auto* groups = reinterpret_cast<uint32_t*>(packed.keys);
      for_each(find_groups<Payload>, threads, stream, launch, packing, order, may_lack, groups);
      (*sort_by_group)({groups, order}, {reinterpret_cast<uint32_t*>(by_key.keys), packed.payloads},
                       packing.places,
                       static_cast<int>(std::bit_width(
                           static_cast<uint64_t>((may_lack ? 2 : 1) * packing.lists - 1))));
      order = packed.payloads;
    }
    for_each(put_long_lists<Key, Payload>, ceil_div(packing.places, tuning::kPlacesPerThread),
             stream, launch, packing, order);
  }
}

}  // namespace jagreduce::detail::cuda
