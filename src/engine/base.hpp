// Definitions that host and device code share: the arguments of a call, and the constants that fix
// the order of floating-point sums.
#pragma once

#include <jagreduce/jagreduce.h>

#include <cstdint>

#ifdef __CUDACC__
#define JAGREDUCE_INLINE __host__ __device__ __forceinline__
#else
#define JAGREDUCE_INLINE inline __attribute__((always_inline))
#endif

// Marks a long function that is called out of line, so that unrolled loops do not repeat its code.
#ifdef __CUDACC__
#define JAGREDUCE_OUTLINE __host__ __device__ __noinline__ inline
#else
#define JAGREDUCE_OUTLINE inline __attribute__((noinline))
#endif

// Keeps the loop that follows from being unrolled, on both the host and the device.
#ifdef __CUDA_ARCH__
#define JAGREDUCE_ROLLED _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define JAGREDUCE_ROLLED
#else
#define JAGREDUCE_ROLLED _Pragma("GCC unroll 1")
#endif

// Runs a statement for each `k` from 0 to below `count`, which is a constant of at most 4. Small
// inline functions use this in place of a loop. GCC unrolls loops only after it has inlined them,
// so it would first optimise every copy with its arrays in memory, which slows the build.
#define JAGREDUCE_FOR_K(count, ...)     \
  JAGREDUCE_IF_K(0, count, __VA_ARGS__) \
  JAGREDUCE_IF_K(1, count, __VA_ARGS__) \
  JAGREDUCE_IF_K(2, count, __VA_ARGS__) \
  JAGREDUCE_IF_K(3, count, __VA_ARGS__) \
  static_assert((count) <= 4)
#define JAGREDUCE_IF_K(number, count, ...)               \
  if constexpr (constexpr int k = number; k < (count)) { \
    __VA_ARGS__;                                         \
  }

namespace jagreduce::detail {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

// A list is folded in chunks of kChunk values, each with kLanes accumulators. These two numbers
// determine the bits of float results (docs/semantics.md), so they must not be tuned.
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

// Returns a - b, wrapping on overflow, which the entries of an unchecked index can cause.
JAGREDUCE_INLINE constexpr int64_t wrapping_sub(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

// The validity mask of a call's values, as bytes or as a bitmap. If `data` is null, all values are
// present.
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

// Returns a word whose byte k is bit k of `bits`, as 0 or 1.
JAGREDUCE_INLINE uint64_t bits_as_bytes(uint8_t bits) {
  // The multiplication copies the eight bits into every byte, and the mask keeps bit k of byte k.
  const uint64_t spread = bits * uint64_t{0x0101010101010101} & 0x8040201008040201;
  return (spread + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101;
}

// Returns entry i of an array of int32, uint32 or int64.
JAGREDUCE_INLINE int64_t read_entry(const void* array, int dtype, int64_t i) {
  if (dtype == JAGREDUCE_INT64) return static_cast<const int64_t*>(array)[i];
  const int32_t narrow = static_cast<const int32_t*>(array)[i];
  return dtype == JAGREDUCE_INT32 ? int64_t{narrow} : int64_t{static_cast<uint32_t>(narrow)};
}

// An optional array of positions, as int32 or int64. It is absent if `data` is null.
struct PositionArray {
  const void* data;
  int dtype;

  JAGREDUCE_INLINE int64_t at(int64_t i) const { return read_entry(data, dtype, i); }
};

// Maps each value to the row of the inputs that stores it. If `data` is null, value i is row i.
struct Gather {
  const void* data;
  int64_t rows;  // The number of rows in each input. It is set even if the call has no gather.
  // A flag that is set when an entry is past the last row. Such a value is treated as missing. It
  // may belong to no list, so a search afterwards decides whether it is an error.
  int* met_bad;
  int dtype;

  JAGREDUCE_INLINE int64_t at(int64_t value) const { return read_entry(data, dtype, value); }

  // Returns the row that a gather entry refers to, or a negative number if the value is missing.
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
// The most bytes that one value of every input may take together. A chunk of such items has to fit
// in a GPU block's shared memory.
inline constexpr int kMostItemBytes = 32;

// The places in Args::outputs of the `empty` and `null` byte masks, after the spec's own outputs.
inline constexpr int kEmptyMask = kMostOutputs;
inline constexpr int kNullMask = kMostOutputs + 1;

union Parameter {
  uint64_t bits[2];  // a number, in the parameter's dtype
  const void* per_list;
};

// How a kernel computes its results. The first three methods run a generated operator. The others
// are algorithms that are built into the engines.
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

// The arguments of a checked call, except for its index. Inputs, parameters and outputs are in the
// spec's order.
struct Args {
  const void* inputs[kMostInputs];
  int64_t value_count;
  Where where;
  void* outputs[kNullMask + 1];  // null where the caller does not want one
  uint8_t input_dtypes[kMostInputs];
  uint8_t given;  // bit k says whether the caller gave parameter k
  bool converts;  // some input is not stored as the type that the operator computes on
  // True if only the first output is wanted, and it is stored in the operator's result type.
  bool has_plain_output;
  bool global_positions;
  uint8_t rounded_outputs;  // bit k says whether output k is of `half_dtype`
  uint8_t half_dtype;
  // Bit k is set if input k has columns. Any other input has one number per row, for all columns.
  uint8_t row_inputs;
  // True for an exclusive scan, whose result at a value covers only the values before it.
  bool is_exclusive;
  Gather gather;
  int64_t columns;  // 1 without rows
  int64_t strides[kMostInputs];
  Parameter parameters[kMostParameters];
  // This is 0 unless the last input is per sample. That input then has a row for each value that
  // the index counts, so the gather does not apply to it, and each of its numbers stands for this
  // many neighbouring columns. Across lists, it has one number for each list.
  int64_t sample_span;

  // Whether the values must be converted or gathered before a fold can read them as one array.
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

// A list's number and the range [start, stop) of its values.
struct Span {
  int64_t list;
  int64_t start;
  int64_t stop;
};

}  // namespace jagreduce::detail
