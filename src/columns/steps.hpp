// The bodies of the walker's loops over indexes and masks. Each runs once for every i, in any
// order, so the same code is a loop on the CPU and a kernel on the GPU: see Space::each.
#pragma once

#include "columns/readers.hpp"
#include "engine/inputs.hpp"

namespace jagreduce::detail::columns {

// out[i] = first + i * step.
struct Count {
  int64_t first;
  int64_t step;
  int64_t* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const { out[i] = first + i * step; }
};

// out[i] = integers[i] + added, as int64.
struct Shift {
  Buffer integers;
  int64_t added;
  int64_t* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    out[i] = wrapping_sub(integer_at(integers, i), -added);
  }
};

// Copies integers as int64, with 0 for a negative one.
struct Clip {
  Buffer integers;
  int64_t* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    out[i] = greater<int64_t>(lesser<int64_t>(integer_at(integers, i), INT64_MAX / 2), 0);
  }
};

// Reports each i for which b[i] != a[i] + added.
struct Compare {
  Buffer a;
  Buffer b;
  int64_t added;
  Flag differs;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    if (wrapping_sub(integer_at(b, i), integer_at(a, i)) != added) differs.set(i);
  }
};

// Writes the position in a node's content of each selected entry, by following the node's index or
// runs. An entry that is not present gets Part::kNull. With neither an index nor runs, it writes
// the entry's own position plus `first`.
struct Locate {
  Part part;
  Mask present;
  Buffer index;
  bool has_runs;
  bool index_has_nulls;
  int64_t first;  // the offset that is added to a position before the runs are searched
  Flag bad;
  int64_t* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    int64_t place = present.present(i) ? part.checked_at(i, bad) : Part::kNull;
    if (place >= 0 && has_runs) {
      const int64_t sought = first + place;
      place = first_true(0, index.length, [&](int64_t k) { return integer_at(index, k) > sought; });
    } else if (place >= 0 && index.dtype != JAGREDUCE_NONE) {
      place = integer_at(index, place);
      if (place < 0 && !index_has_nulls) bad.set(i);
    } else if (place >= 0) {
      place += first;
    }
    out[i] = greater(place, Part::kNull);
  }
};

// Writes a bitmap in which entry i is present if it is present in `own`, and part.at(i) is present
// in `at_places`. Each call makes one byte. An out-of-range entry stays present, so that the step
// that reads it reports the error.
struct JoinMasks {
  Mask own;
  Part part;
  Mask at_places;
  uint8_t* out;

  JAGREDUCE_INLINE void operator()(int64_t byte) const {
    const int64_t i = 8 * byte;
    const int64_t left = part.count - i;
    unsigned bits = part.is_range() ? at_places.eight(part.first + i, left) : 0;
    for (int k = 0; !part.is_range() && k < lesser<int64_t>(left, 8); ++k) {
      const int64_t place = part.at(i + k);
      bits |= (place == Part::kOutside || (place >= 0 && at_places.present(place)) ? 1U : 0U) << k;
    }
    out[byte] = bits & own.eight(i, left);
  }
};

// Writes a mask as a bitmap from bit 0, in which 1 is present. Each call makes one byte.
struct PackBits {
  Mask mask;
  int64_t count;
  uint8_t* out;

  JAGREDUCE_INLINE void operator()(int64_t byte) const {
    out[byte] = mask.eight(8 * byte, count - 8 * byte);
  }
};

// Writes 1 for each entry that is present and 0 for the others. Each call makes eight bytes.
struct MaskToBytes {
  Mask mask;
  int64_t count;
  uint8_t* out;

  JAGREDUCE_INLINE void operator()(int64_t word) const {
    const int64_t left = count - 8 * word;
    const uint64_t bytes = bits_as_bytes(mask.eight(8 * word, left));
    if (left >= 8) std::memcpy(out + 8 * word, &bytes, 8);
    for (int k = 0; left < 8 && k < left; ++k)
      out[8 * word + k] = static_cast<uint8_t>(bytes >> 8 * k);
  }
};

// Writes i for each present entry i, and -1 for the others. Each call writes eight entries.
struct IndexPresent {
  Mask mask;
  int64_t count;
  int64_t* out;

  JAGREDUCE_INLINE void operator()(int64_t byte) const {
    const int64_t first = 8 * byte;
    const int64_t bits = mask.eight(first, count - first);
    const auto put = [&](int k) { out[first + k] = (first + k) | ((bits >> k & 1) - 1); };
    for (int k = 0; count - first >= 8 && k < 8; ++k) put(k);
    for (int k = 0; count - first < 8 && k < count - first; ++k) put(k);
  }
};

// Reports the entries that are missing from `needed` but present in both `a` and `b`.
struct FindMissing {
  Mask needed;
  Mask a;
  Mask b;
  Flag found;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    if (!needed.present(i) && a.present(i) && b.present(i)) found.set(i);
  }
};

// Writes a byte mask in which the entries in [first, last) are present.
struct MarkRange {
  int64_t first;
  int64_t last;
  uint8_t* out;
  Buffer entries{};  // If this is set, entries[i] is tested against the range instead of i.

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const int64_t own = entries.data != nullptr ? integer_at(entries, i) : i;
    out[i] = own >= first && own < last ? 1 : 0;
  }
};

// Writes a byte mask in which every int64 value but INT64_MIN (NumPy's NaT) is present.
struct MarkAboveLowest {
  const void* values;
  uint8_t* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    out[i] = load<int64_t>(values, i) != INT64_MIN ? 1 : 0;
  }
};

// Writes the start, stop and size of each list. Any of the three outputs may be null.
struct MeasureLists {
  ListReader lists;
  Flag bad;
  int64_t* starts;
  int64_t* stops;
  int64_t* sizes;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const Span span = lists.at(i, bad);
    if (starts != nullptr) starts[i] = span.start;
    if (stops != nullptr) stops[i] = span.stop;
    if (sizes != nullptr) sizes[i] = span.stop - span.start;
  }
};

// Writes the size of each list from int64 offsets. It reports a list whose offsets decrease or lie
// outside [0, values].
struct SubtractOffsets {
  const int64_t* offsets;
  int64_t values;
  Flag bad;
  int64_t* out;

  // Writes the size of list i, and returns a negative number if the list has to be reported.
  JAGREDUCE_INLINE int64_t put(int64_t i) const {
    const int64_t start = offsets[i];
    const int64_t stop = offsets[i + 1];
    out[i] = wrapping_sub(stop, start);
    return wrapping_sub(stop, start) | start | wrapping_sub(values, stop);
  }
  JAGREDUCE_INLINE void operator()(int64_t i) const {
    if (put(i) < 0) bad.set(i);
  }
};

// Reports the lists that are empty.
struct FindEmpty {
  Buffer offsets;
  Flag found;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    if (integer_at(offsets, i) == integer_at(offsets, i + 1)) found.set(i);
  }
};

// Writes numbers[list] + j * stride for entry j of every list, or just numbers[list] if that is
// negative. The offsets must be valid and start at 0.
struct Expand {
  const int64_t* offsets;
  int64_t lists;
  const int64_t* numbers;
  int64_t stride;
  int64_t* out;

  JAGREDUCE_INLINE void of_list(int64_t list, int64_t i) const {
    out[i] = numbers[list] + (numbers[list] < 0 ? 0 : (i - offsets[list]) * stride);
  }
  JAGREDUCE_INLINE void operator()(int64_t i) const {
    of_list(first_true(0, lists, [&](int64_t k) { return offsets[k + 1] > i; }), i);
  }
};

// Gathers the entries that `part` selects. Each has `size` bytes, and they lie `step` bytes apart
// in the source. A null entry becomes zeros.
struct Take {
  const char* from;
  int64_t step;
  int64_t size;
  Part part;
  Flag bad;
  char* out;

  template <class Word>
  JAGREDUCE_INLINE void copy(int64_t i, int64_t place) const {
    Word* to = reinterpret_cast<Word*>(out + i * size);
    for (int64_t k = 0; k < size / int64_t{sizeof(Word)}; ++k)
      to[k] = place < 0 ? Word{} : load<Word>(from + place * step, k);
  }
  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const int64_t place = part.checked_at(i, bad);
    const auto common = static_cast<uint64_t>(size | step) | reinterpret_cast<uintptr_t>(from);
    if (common % 8 == 0) return copy<uint64_t>(i, place);
    if (common % 4 == 0) return copy<uint32_t>(i, place);
    copy<uint8_t>(i, place);
  }
};

// Converts numbers to another dtype, and reports those that it cannot hold.
struct Convert {
  Buffer numbers;
  int32_t dtype;
  Flag changed;
  void* out;

  // Converts a number, and returns whether it kept its value. A float outside an integer type's
  // range is refused before the cast, because processors disagree about the result.
  template <class To, class From>
  JAGREDUCE_INLINE static bool holds(From number, To& converted) {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      // This is a power of two, so a float holds it exactly.
      const To half_of_range = scalar::highest<To>() / 2 + 1;
      if (!(number >= static_cast<From>(scalar::lowest<To>()) &&
            number < static_cast<From>(half_of_range) * 2))
        return false;
    }
    converted = static_cast<To>(number);
    if constexpr (std::is_floating_point_v<To> && std::is_integral_v<From>) {
      From back{};
      return holds(converted, back) && back == number;
    }
    return scalar::is_nan(number) ||
           (static_cast<From>(converted) == number && (converted > To{}) == (number > From{}));
  }

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    with_source_type<Complex<double>>(dtype, [&]<class To>(To converted) {
      if constexpr (kIsComplex<To>) {
        static_cast<To*>(out)[i] = read_converted<To>(numbers.data, numbers.dtype, i);
      } else if constexpr (!kIsHalf<To>) {
        bool is_exact = false;
        if (numbers.dtype == JAGREDUCE_UINT64) {
          is_exact = holds(load<uint64_t>(numbers.data, i), converted);
        } else if (numbers.dtype == JAGREDUCE_INT64) {
          is_exact = holds(load<int64_t>(numbers.data, i), converted);
        } else {
          is_exact = holds(read_converted<double>(numbers.data, numbers.dtype, i), converted);
        }
        if (!is_exact) changed.set(i);
        static_cast<To*>(out)[i] = converted;
      }
    });
  }
};

// For min_by and max_by: turns the position of each best key into the position of its element in
// the node, or -1. If `keys` is set, a best key that is NaN also gives -1.
struct Choose {
  const int64_t* found;
  Buffer keys;
  Part elements;
  Flag bad;
  int64_t* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const bool is_nan = keys.data != nullptr &&
                        scalar::is_nan(read_converted<Complex<double>>(keys.data, keys.dtype, i));
    out[i] = found[i] < 0 || is_nan ? Part::kNull
                                    : greater(elements.checked_at(found[i], bad), Part::kNull);
  }
};

}  // namespace jagreduce::detail::columns
