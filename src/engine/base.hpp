// What host and device code share: a call's arguments, and the constants of the one order.
#pragma once

#include <jagreduce/jagreduce.h>

#include <cstdint>

#ifdef __CUDACC__
#define JAGREDUCE_INLINE __host__ __device__ __forceinline__
#else
#define JAGREDUCE_INLINE inline __attribute__((always_inline))
#endif

// Long routines are called, and not inlined into every unrolled step.
#ifdef __CUDACC__
#define JAGREDUCE_OUTLINE __host__ __device__ __noinline__ inline
#else
#define JAGREDUCE_OUTLINE inline __attribute__((noinline))
#endif

// Before a loop that is not worth unrolling, in code for host and device.
#ifdef __CUDA_ARCH__
#define JAGREDUCE_ROLLED _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define JAGREDUCE_ROLLED
#else
#define JAGREDUCE_ROLLED _Pragma("GCC unroll 1")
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

// Entry i of an array of int32, uint32 or int64.
JAGREDUCE_INLINE int64_t read_entry(const void* array, int dtype, int64_t i) {
  if (dtype == JAGREDUCE_INT64) return static_cast<const int64_t*>(array)[i];
  const int32_t narrow = static_cast<const int32_t*>(array)[i];
  return dtype == JAGREDUCE_INT32 ? int64_t{narrow} : int64_t{static_cast<uint32_t>(narrow)};
}

// An array of int32 or int64 that holds positions, or with null data none.
struct Places {
  const void* data;
  int dtype;

  JAGREDUCE_INLINE int64_t at(int64_t i) const { return read_entry(data, dtype, i); }
};

// Where each value is stored. Without data, value i is row i of the inputs.
struct Gather {
  const void* data;
  int64_t rows;  // that the inputs have, with or without data
  // Set on meeting an entry past the rows, which then counts as missing. The entry may be one that
  // belongs to no list, so a search afterwards decides whether that is an error.
  int* met_bad;
  int dtype;

  JAGREDUCE_INLINE int64_t at(int64_t value) const { return read_entry(data, dtype, value); }

  // The row that an entry names, or a negative number.
  JAGREDUCE_INLINE int64_t row_of(int64_t entry) const {
    if (entry < rows) return entry;
#ifdef __CUDA_ARCH__
    *met_bad = 1;
#else
    __atomic_store_n(met_bad, 1, __ATOMIC_RELAXED);
#endif
    return -1;
  }
};

// The limits of a spec, which docs/spec-format.md lists.
inline constexpr int kMostInputs = 4;
inline constexpr int kMostParameters = 8;
inline constexpr int kMostOutputs = 4;
inline constexpr int kMostPasses = 4;
// One value of every input. A chunk of such items has to fit a GPU block's shared memory.
inline constexpr int kMostItemBytes = 32;

// The two byte masks that every reduction can give follow its own outputs.
inline constexpr int kEmptyMask = kMostOutputs;
inline constexpr int kNullMask = kMostOutputs + 1;

union Parameter {
  uint64_t bits[2];  // a number, in the parameter's dtype
  const void* per_list;
};

// How a kernel comes by its results. The first three run an operator. The others are algorithms
// that the engines have themselves.
enum class Method {
  kReduce,
  kScan,  // the reduction of the list up to each value
  kEach,  // a formula for each value, after passes over the list
  kBroadcast,
  kSort,
  kArgsort,
  kTopK,
  kQuantile,
  kUnique,
};

JAGREDUCE_INLINE constexpr bool has_operator(Method method) { return method <= Method::kEach; }
JAGREDUCE_INLINE constexpr bool orders_lists(Method method) { return method >= Method::kSort; }
JAGREDUCE_INLINE constexpr bool gives_per_value(Method method) {
  return method >= Method::kScan && method <= Method::kArgsort;
}

// A checked call, less its index. Inputs, parameters and outputs are in the spec's order.
struct Args {
  const void* inputs[kMostInputs];
  int64_t value_count;
  Where where;
  void* outputs[kNullMask + 1];  // null where the caller does not want one
  uint8_t input_dtypes[kMostInputs];
  uint8_t given;          // bit k says whether the caller gave parameter k
  bool converts;          // some input is not stored as the type that the operator computes on
  bool has_plain_output;  // only the first is wanted, and in the type that the operator gives
  bool global_positions;
  uint8_t rounded_outputs;  // bit k says whether output k is of `half_dtype`
  uint8_t half_dtype;
  uint8_t row_inputs;  // bit k says whether input k has columns; the others stand for all columns
  bool is_exclusive;   // each result of a scan goes one place later
  Gather gather;
  int64_t columns;  // 1 without rows
  int64_t strides[kMostInputs];
  Parameter parameters[kMostParameters];
  // This is 0 unless the last input is per sample. That input then has a row for each value that
  // the index counts, so the gather does not apply to it, and each of its numbers stands for this
  // many neighbouring columns.
  int64_t sample_span;

  // Whether a loader has to prepare the values before a fold can read them as one array.
  JAGREDUCE_INLINE bool needs_staging() const { return converts || gather.data != nullptr; }
  JAGREDUCE_INLINE bool has_columns(int input) const { return (row_inputs >> input & 1) != 0; }

  // The row at which a value is stored, or a negative number if it is missing.
  JAGREDUCE_INLINE int64_t row_of(int64_t value) const {
    if (where.excludes(value)) return -1;
    return gather.data == nullptr ? value : gather.row_of(gather.at(value));
  }
  JAGREDUCE_INLINE int64_t element_of(int input, int64_t row, int64_t column) const {
    return row * strides[input] + (has_columns(input) ? column : 0);
  }
};

// One list and the values that it holds.
struct Span {
  int64_t list;
  int64_t start;
  int64_t stop;
};

}  // namespace jagreduce::detail
