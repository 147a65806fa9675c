// The arguments of the C++ interface. All of them are views: none owns or copies a buffer.
#pragma once

#if __cplusplus < 202002L
#error \
    "jagreduce's C++ headers need C++20: compile with -std=c++20, or use the C header jagreduce.h"
#else

#include <jagreduce/detail/dtype.hpp>

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <vector>

namespace jagreduce {

/// The bits of a number of half precision. Cast a buffer of any library's half type to these.
struct Float16 {
  uint16_t bits;
};
struct Bfloat16 {
  uint16_t bits;
};

template <class T>
struct Rows;

namespace detail {

template <class T>
constexpr int32_t element_dtype() {
  Family family = Family::kNone;
  if (std::is_integral_v<T>) family = std::is_signed_v<T> ? Family::kSigned : Family::kUnsigned;
  if (std::is_same_v<T, bool>) family = Family::kBool;
  if (std::is_same_v<T, float> || std::is_same_v<T, double>) family = Family::kFloat;
  if (std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>) {
    family = Family::kComplex;
  }
  if (std::is_same_v<T, Float16>) family = Family::kFloat16;
  if (std::is_same_v<T, Bfloat16>) family = Family::kBfloat16;
  return dtype_of(family, sizeof(T));
}

template <class Range>
inline constexpr int32_t kDtypeOf = element_dtype<std::ranges::range_value_t<Range>>();

template <class Range>
concept Buffer = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
    (kDtypeOf<Range> != JAGREDUCE_NONE);

}  // namespace detail

/// Every failure of a call.
class Error : public std::runtime_error {
 public:
  Error(int32_t code, const jagreduce_error& error)
      : std::runtime_error(error.message),
        code_(code),
        position_(error.position),
        value_(error.value) {}

  /// A JAGREDUCE_* code.
  [[nodiscard]] int32_t code() const { return code_; }
  /// For a bad index, its lowest bad entry and the value there; else -1 and 0.
  [[nodiscard]] int64_t position() const { return position_; }
  [[nodiscard]] int64_t value() const { return value_; }

 private:
  int32_t code_;
  int64_t position_;
  int64_t value_;
};

/// A span, vector, array or other contiguous range of numbers, in host or device memory.
struct Input {
  Input() = default;
  template <detail::Buffer Range>
  Input(const Range& range)
      : buffer{std::ranges::data(range), std::ranges::ssize(range), detail::kDtypeOf<Range>} {}
  template <class T>
  Input(const Rows<T>& matrix) : Input(std::span<const T>(matrix)) {
    rows = matrix.shape;
  }

  jagreduce_input buffer{};
  jagreduce_rows rows{};
};

/// An input that is a matrix. Make one with `rows`.
template <class T>
struct Rows : std::span<const T> {
  jagreduce_rows shape;
};

/// Column c of row r is values[r * stride + c]. By default the rows lie end to end.
template <detail::Buffer Range>
Rows<std::ranges::range_value_t<Range>> rows(const Range& values, int64_t columns,
                                             int64_t stride = 0) {
  return {{std::ranges::data(values), std::ranges::size(values)}, {columns, stride}};
}

struct Output {
  Output() = default;
  template <detail::Buffer Range>
  requires std::ranges::borrowed_range<Range> Output(Range&& range)
      : buffer{std::ranges::data(range), std::ranges::ssize(range), detail::kDtypeOf<Range>} {}

  jagreduce_output buffer{};
};

/// Which values belong to which list. Make one with the functions below.
struct Index {
  int32_t kind;
  Input first;
  Input stops;
  int64_t length;
};

inline Index offsets(Input offsets) { return {JAGREDUCE_OFFSETS, offsets, {}, 0}; }
inline Index parents(Input parents, int64_t length) {
  return {JAGREDUCE_PARENTS, parents, {}, length};
}
inline Index ascending_parents(Input parents, int64_t length) {
  return {JAGREDUCE_ASCENDING_PARENTS, parents, {}, length};
}
inline Index starts_stops(Input starts, Input stops) {
  return {JAGREDUCE_STARTS_STOPS, starts, stops, 0};
}
inline Index lengths(Input lengths) { return {JAGREDUCE_LENGTHS, lengths, {}, 0}; }

/// The two arrays that `prepare` has filled.
inline Index prepared(Input offsets, Input order) {
  return {JAGREDUCE_PREPARED, offsets, order, 0};
}

/// Asks for the j-th values of all lists, or of each group of lists, to be reduced together. The
/// call sets `results` and fills `offsets`, also where it throws because an output is too short.
struct Across {
  Input groups{};    ///< offsets into the lists
  Output offsets{};  ///< int64: where each group's results begin, and then their end
  int64_t results = 0;
};

/// Which values are present: a range of one byte per value, or the result of `bitmap`.
struct Where {
  Where() = default;
  template <detail::Buffer Range>
  Where(const Range& range) : bytes(range) {}

  Input bytes;
  int64_t bit_offset = 0;
  bool is_bitmap = false;
};

/// An Arrow validity bitmap, in which the first value has bit `bit_offset`.
inline Where bitmap(std::span<const uint8_t> bytes, int64_t bit_offset = 0) {
  Where where(bytes);
  where.bit_offset = bit_offset;
  where.is_bitmap = true;
  return where;
}

/// Any number, kept exactly until the kernel's type is known.
struct Scalar {
  Scalar() = default;
  template <std::signed_integral T>
  Scalar(T x) : value{x, 0, 0, 0, JAGREDUCE_INT64} {}
  template <std::unsigned_integral T>
  Scalar(T x) : value{0, x, 0, 0, JAGREDUCE_UINT64} {}
  Scalar(double x) : value{0, 0, x, 0, JAGREDUCE_FLOAT64} {}
  template <class T>
  Scalar(std::complex<T> x) : value{0, 0, x.real(), x.imag(), JAGREDUCE_COMPLEX128} {}

  jagreduce_scalar value{};
};

/// A parameter or an optional output, by the name that its spec gives it: `{"cut", 30}`.
struct Argument {
  Argument(const char* name, Scalar number) : value{name, {}, number.value, {}, {}} {}
  template <detail::Buffer Range>
  Argument(const char* name, const Range& array)
      : value{name, Input(array).buffer, {}, {}, Input(array).rows} {}
  Argument(const char* name, Output output) : value{name, {}, {}, output.buffer, {}} {}

  jagreduce_argument value;
};

enum class Nan {
  skip = JAGREDUCE_NAN_SKIP,
  propagate = JAGREDUCE_NAN_PROPAGATE,
  last = JAGREDUCE_NAN_LAST,  ///< these two are for sort and argsort
  first = JAGREDUCE_NAN_FIRST
};
enum class Positions { local = JAGREDUCE_LOCAL, global = JAGREDUCE_GLOBAL };
enum class Device { cpu = JAGREDUCE_CPU, cuda = JAGREDUCE_CUDA };
using Status = jagreduce_status;
using Allocator = jagreduce_allocator;

/// For designated initializers, which must follow this order. New members only come last.
struct Options {
  Scalar initial{};
  Nan nan = Nan::skip;
  Positions positions = Positions::local;
  Where where{};
  Input centres{};
  int64_t power = 0;
  double ddof = 0;
  Output second{};  ///< the values at the positions of argmin and argmax
  Output empty{};   ///< one byte per list: 1 where nothing is present
  int threads = 0;
  Device device = Device::cpu;
  void* stream = nullptr;
  std::span<std::byte> scratch{};
  Status* status = nullptr;              ///< in device memory; with it, a CUDA call does not wait
  const Allocator* allocator = nullptr;  ///< gives a CUDA call all of its device memory
  std::vector<Argument> arguments{};
  Output null{};   ///< one byte per list: 1 where the result is null
  Input gather{};  ///< value i is entry gather[i] of every input; a negative one is missing
  Across* across = nullptr;
  bool same_bits = true;        ///< false lets float sums by unordered parents take any order
  bool clears_outside = false;  ///< results per value are set to zero outside every list
  /// The weights have a row for each entry of `gather`. If they have fewer columns than the values,
  /// each stands for as many neighbouring columns as divide the row evenly. With `across`, they
  /// have one number for each list.
  bool per_sample_weights = false;
};

namespace detail {

// A call with all but its values, outputs and named arguments.
inline jagreduce_call call_of(const jagreduce::Index& index, const Options& options) {
  jagreduce_call call{};
  call.struct_size = sizeof(call);
  call.device = static_cast<int32_t>(options.device);
  call.index_kind = index.kind;
  call.index = index.first.buffer;
  call.stops = index.stops.buffer;
  call.length = index.length;
  call.where = options.where.bytes.buffer;
  call.where_bit_offset = options.where.bit_offset;
  call.where_is_bitmap = options.where.is_bitmap ? 1 : 0;
  call.gather = options.gather.buffer;
  call.threads = options.threads;
  call.stream = options.stream;
  call.scratch = options.scratch.data();
  call.scratch_bytes = std::ssize(options.scratch);
  call.status = options.status;
  call.allocator = options.allocator;
  return call;
}

}  // namespace detail

/// Sorts unordered parents once, into one more offset than there are lists and an entry of `order`
/// for each parent. The index that it returns refers to those two arrays.
inline Index prepare(const Index& unordered, Output offsets, Output order,
                     const Options& options = {}) {
  jagreduce_call call = detail::call_of(unordered, options);
  call.out = offsets.buffer;
  call.second = order.buffer;
  jagreduce_error error;
  if (const int32_t code = jagreduce_prepare(&call, &error)) throw Error(code, error);
  Index index{JAGREDUCE_PREPARED, {}, {}, 0};
  index.first.buffer = {call.out.data, call.out.length, call.out.dtype};
  index.stops.buffer = {call.second.data, call.second.length, call.second.dtype};
  return index;
}

/// Waits for `stream`, and throws the index error that `status` holds, if any, after clearing it.
inline void check(Status* status, void* stream = nullptr) {
  jagreduce_error error;
  if (const int32_t code = jagreduce_read_status(status, stream, &error)) throw Error(code, error);
}

}  // namespace jagreduce

#endif
