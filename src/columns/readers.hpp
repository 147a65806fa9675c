// Small views through which the walker's loops read a column's buffers. Host and device.
#pragma once

#include <jagreduce/columns.h>

#include <cstring>

#include "engine/index.hpp"

namespace jagreduce::detail::columns {

using Column = jagreduce_column;
using Buffer = jagreduce_input;

// Loads element i. Host buffers may be unaligned, as Arrow's are when they come from a socket.
template <class T>
JAGREDUCE_INLINE T load(const void* data, int64_t i) {
#ifdef __CUDA_ARCH__
  return static_cast<const T*>(data)[i];
#else
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + i * sizeof(T), sizeof(T));
  return value;
#endif
}

// Returns element i of a buffer of any integer type. A uint64 above INT64_MAX reads as INT64_MAX.
JAGREDUCE_INLINE int64_t integer_at(const Buffer& buffer, int64_t i) {
  if (buffer.dtype == JAGREDUCE_INT64) [[likely]]
    return load<int64_t>(buffer.data, i);
  if (buffer.dtype == JAGREDUCE_INT32) return load<int32_t>(buffer.data, i);
  switch (buffer.dtype) {
    case JAGREDUCE_INT8:
      return load<int8_t>(buffer.data, i);
    case JAGREDUCE_INT16:
      return load<int16_t>(buffer.data, i);
    case JAGREDUCE_UINT16:
      return load<uint16_t>(buffer.data, i);
    case JAGREDUCE_UINT32:
      return load<uint32_t>(buffer.data, i);
    case JAGREDUCE_UINT64:
      return static_cast<int64_t>(lesser<uint64_t>(load<uint64_t>(buffer.data, i), INT64_MAX));
    default:
      return load<uint8_t>(buffer.data, i);
  }
}

// A slot in which a loop reports a finding, such as a bad entry. It keeps the lowest position
// reported.
struct Flag {
  static constexpr int64_t kUnset = INT64_MAX;
  int64_t* lowest = nullptr;

  JAGREDUCE_INLINE void set(int64_t position) const {
    if (position >= *lowest) return;
#ifdef __CUDA_ARCH__
    atomicMin(reinterpret_cast<long long*>(lowest), position);
#else
    *lowest = position;
#endif
  }
};

// A selection of `count` entries of a node: the range from `first` on, or those at `positions` if
// that is set.
struct Part {
  static constexpr int64_t kNull = -1;
  static constexpr int64_t kOutside = -2;

  int64_t first = 0;
  int64_t count = 0;
  Buffer positions{};
  int64_t limit = 0;       // the length of the node; positions have not been checked against it yet
  bool has_nulls = false;  // a negative position means a null entry, and is no error

  JAGREDUCE_INLINE bool is_range() const { return positions.dtype == JAGREDUCE_NONE; }

  // Returns the position of entry i in the node, or kNull, or kOutside if it is out of range.
  JAGREDUCE_INLINE int64_t at(int64_t i) const {
    if (is_range()) return first + i;
    const int64_t position = integer_at(positions, i);
    if (position < 0) return has_nulls ? kNull : kOutside;
    return position < limit ? position : kOutside;
  }

  // Like `at`, but also reports an out-of-range entry to `bad`.
  JAGREDUCE_INLINE int64_t checked_at(int64_t i, Flag bad) const {
    const int64_t place = at(i);
    if (place == kOutside) bad.set(i);
    return place;
  }
};

// A validity mask of bytes or bits. If `data` is null, all entries are present.
struct Mask {
  const uint8_t* data = nullptr;
  int64_t first = 0;   // the byte or the bit of entry 0
  uint32_t flags = 0;  // the mask flags of jagreduce_column

  JAGREDUCE_INLINE bool exists() const { return data != nullptr; }
  JAGREDUCE_INLINE bool has(uint32_t flag) const { return (flags & flag) != 0; }
  JAGREDUCE_INLINE Mask from(int64_t entry) const { return {data, first + entry, flags}; }
  JAGREDUCE_INLINE Mask inverted() const {
    return {data, first, flags ^ JAGREDUCE_MASK_MARKS_NULLS};
  }

  JAGREDUCE_INLINE bool present(int64_t i) const {
    if (data == nullptr) return true;
    const int64_t at = first + i;
    const int bit = static_cast<int>(at & 7) ^ (has(JAGREDUCE_HIGH_BIT_FIRST) ? 7 : 0);
    const bool is_set =
        has(JAGREDUCE_MASK_HAS_BITS) ? (data[at >> 3] >> bit & 1) != 0 : data[at] != 0;
    return is_set != has(JAGREDUCE_MASK_MARKS_NULLS);
  }

  // Returns a byte whose bit k says whether entry i + k is present. `count` is the number of
  // entries from i on, and no more than that are read.
  JAGREDUCE_INLINE uint8_t eight(int64_t i, int64_t count) const {
    if (data == nullptr) return 0xFF;
    const int64_t at = first + i;
    unsigned bits = 0;
    if (count < 8 || has(JAGREDUCE_HIGH_BIT_FIRST)) {
      for (int k = 0; k < lesser<int64_t>(count, 8); ++k) bits |= (present(i + k) ? 1U : 0U) << k;
      return bits;
    }
    if (has(JAGREDUCE_MASK_HAS_BITS)) {
      bits = (data[at >> 3] | data[(at + 7) >> 3] << 8) >> (at & 7);
    } else {
      // Set the top bit of each nonzero byte. The multiplication packs those eight bits into one
      // byte.
      constexpr uint64_t kLow = 0x7F7F7F7F7F7F7F7F;
      uint64_t bytes = 0;
      std::memcpy(&bytes, data + at, sizeof(bytes));
      bits = ((((bytes & kLow) + kLow) | bytes) & ~kLow) * 0x0002040810204081 >> 56;
    }
    return has(JAGREDUCE_MASK_MARKS_NULLS) ? ~bits : bits;
  }
};

// Reads the bounds of selected lists from any kind of list node. A null list reads as empty.
struct ListReader {
  int32_t kind;
  Buffer starts;
  Buffer ends;
  int64_t first;  // `first`, `size` and `step` apply only to regular lists.
  int64_t size;
  int64_t step;
  int64_t available;  // the length of the content
  Part part;
  Mask present;

  // Returns the bounds of list i, and reports invalid ones to `bad`. A list that is null, invalid
  // or empty starts and stops at Part::kNull, unless it is an empty regular list.
  JAGREDUCE_INLINE Span at(int64_t i, Flag bad) const {
    const Span nothing{i, Part::kNull, Part::kNull};
    const int64_t k = present.present(i) ? part.checked_at(i, bad) : Part::kNull;
    if (k < 0) return nothing;
    if (kind == JAGREDUCE_COLUMN_REGULAR) return {i, first + k * step, first + k * step + size};
    const int64_t start = integer_at(starts, k);
    int64_t stop =
        kind == JAGREDUCE_COLUMN_OFFSETS ? integer_at(starts, k + 1) : integer_at(ends, k);
    if (kind == JAGREDUCE_COLUMN_STARTS_SIZES) stop = wrapping_sub(stop, wrapping_sub(0, start));
    if (start == stop) return nothing;
    if (start >= 0 && start < stop && stop <= available) return {i, start, stop};
    bad.set(i);
    return nothing;
  }
};

}  // namespace jagreduce::detail::columns
