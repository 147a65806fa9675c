#include "cuda/radix_sort.hpp"

#include <cub/device/device_radix_sort.cuh>

namespace jagreduce::detail::cuda {

// Allocates temporary storage for the largest sort, which is `most` pairs by all bits of the key.
template <class Key, class Payload>
RadixSort<Key, Payload>::RadixSort(int64_t most, Arena& arena) : stream_(arena.stream()) {
  const Pairs<const Key, const Payload> from{};
  const Pairs<Key, Payload> to{};
  check(cub::DeviceRadixSort::SortPairs(nullptr, bytes_, from.keys, to.keys, from.payloads,
                                        to.payloads, most, 0, 8 * sizeof(Key), stream_));
  storage_ = arena.take_small<char>(static_cast<int64_t>(bytes_));
}

template <class Key, class Payload>
void RadixSort<Key, Payload>::operator()(Pairs<const Key, const Payload> from,
                                         Pairs<Key, Payload> to, int64_t count, int bits) const {
  size_t bytes = bytes_;
  check(cub::DeviceRadixSort::SortPairs(storage_, bytes, from.keys, to.keys, from.payloads,
                                        to.payloads, count, 0, bits, stream_));
}

template class RadixSort<uint32_t, uint32_t>;
template class RadixSort<uint32_t, uint64_t>;
template class RadixSort<uint64_t, uint64_t>;

}  // namespace jagreduce::detail::cuda
