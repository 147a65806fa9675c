// What host and device code share: a call's arguments, and the constants of the one order.
#pragma once

#include <jagreduce/jagreduce.h>

#include <cstdint>

#ifdef __CUDACC__
#define JAGREDUCE_INLINE __host__ __device__ __forceinline__
#else
#define JAGREDUCE_INLINE inline __attribute__((always_inline))
#endif

// Before a loop that is not worth unrolling, in code for host and device.
#ifdef __CUDA_ARCH__
#define JAGREDUCE_ROLLED _Pragma("unroll 1")
#else
#define JAGREDUCE_ROLLED
#endif

namespace jagreduce::detail {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

// These two define results (docs/semantics.md), so they are not for tuning.
inline constexpr int kLanes = 32;
inline constexpr int kChunk = 1024;

template <class T>
JAGREDUCE_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
JAGREDUCE_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

JAGREDUCE_INLINE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// a - b for entries of an unchecked index, where the signed subtraction could overflow.
JAGREDUCE_INLINE constexpr int64_t wrapping_sub(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

// Which values are present. Without data, all are.
struct Where {
  const uint8_t* data;
  int64_t offset;
  bool is_bitmap;

  JAGREDUCE_INLINE bool present(int64_t value) const {
    const int64_t at = offset + value;
    return is_bitmap ? ((data[at >> 3] >> (at & 7)) & 1) != 0 : data[at] != 0;
  }
  JAGREDUCE_INLINE bool excludes(int64_t value) const { return data != nullptr && !present(value); }
};

// A checked call, less its index.
struct Args {
  const void* values;
  int64_t value_count;
  Where where;
  void* out;
  void* second;
  uint8_t* empty;
  const double* centres;
  uint64_t initial[2];  // the bytes of one value
  int64_t power;
  double ddof;
  bool has_initial;
  bool global_positions;
};

// One list and the values that it holds.
struct Span {
  int64_t list;
  int64_t start;
  int64_t stop;
};

}  // namespace jagreduce::detail
