// CUB's stable radix sort, which takes long to compile, and so is compiled once.
#pragma once

#include "cuda/memory.hpp"

namespace jagreduce::detail::cuda {

template <class Key, class Payload>
struct Pairs {
  Key* keys;
  Payload* payloads;
};

// Sorts pairs by the lowest `bits` bits of their keys. Key and Payload are uint32_t or uint64_t,
// and Key is no wider than Payload. One object can run many sorts, of up to `most` pairs each.
template <class Key, class Payload>
class RadixSort {
 public:
  RadixSort(int64_t most, Arena& arena);

  void operator()(Pairs<const Key, const Payload> from, Pairs<Key, Payload> to, int64_t count,
                  int bits) const;

 private:
  cudaStream_t stream_;
  size_t bytes_ = 0;
  char* storage_;
};

}  // namespace jagreduce::detail::cuda
