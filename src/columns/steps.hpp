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

// Copies integers as int64, plus a number.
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

// Reports where b[i] is not a[i] plus a number.
struct Compare {
  Buffer a;
  Buffer b;
  int64_t added;
  Flag differs;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    if (wrapping_sub(integer_at(b, i), integer_at(a, i)) != added) differs.set(i);
  }
};

// Where some entries of a node lie in its content, by its index or by its runs. An entry that is
// not present gets Part::kNull. Without either, this writes the places of the entries themselves,
// plus `first`.
struct Locate {
  Part part;
  Mask present;
  Buffer index;
  bool has_runs;
  bool index_has_nulls;
  int64_t first;  // the place of entry 0 among the runs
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

// Writes a bitmap, in which entry i is present if it is in `own`, and its place is in `at_places`.
// Each call makes one byte. An entry that is outside its node stays, for its reader to report.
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
struct SpellOut {
  Mask mask;
  int64_t count;
  uint8_t* out;

  JAGREDUCE_INLINE void operator()(int64_t word) const {
    const int64_t left = count - 8 * word;
    // The product copies the bits into every byte, of which byte k then keeps bit k.
    const uint64_t spread =
        mask.eight(8 * word, left) * uint64_t{0x0101010101010101} & 0x8040201008040201;
    const uint64_t bytes = (spread + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101;
    if (left >= 8) std::memcpy(out + 8 * word, &bytes, 8);
    for (int k = 0; left < 8 && k < left; ++k)
      out[8 * word + k] = static_cast<uint8_t>(bytes >> 8 * k);
  }
};

// Writes each entry's own position, or -1 if it is not present. Each call makes eight.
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

// Reports the entries that are missing from `needed` although they are present in the other two.
struct FindMissing {
  Mask needed;
  Mask a;
  Mask b;
  Flag found;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    if (!needed.present(i) && a.present(i) && b.present(i)) found.set(i);
  }
};

// Marks the entries from `first` up to `last` as present.
struct MarkRange {
  int64_t first;
  int64_t last;
  uint8_t* out;
  Buffer entries{};  // If it is given, its entry i is judged in place of i.

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const int64_t own = entries.data != nullptr ? integer_at(entries, i) : i;
    out[i] = own >= first && own < last ? 1 : 0;
  }
};

// Marks the int64 values that are not the lowest as present.
struct MarkAboveLowest {
  const void* values;
  uint8_t* out;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    out[i] = load<int64_t>(values, i) != INT64_MIN ? 1 : 0;
  }
};

// Writes the start of each list, and its stop or its size. Any of the three may be null.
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

// The sizes of lists by int64 offsets. It reports the lists that may not be within the values.
struct SubtractOffsets {
  const int64_t* offsets;
  int64_t values;
  Flag bad;
  int64_t* out;

  // Returns a negative number for a list that has to be reported.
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

// For each entry of some lists: a number of its list, plus its place in the list times `stride`.
// The lists lie end to end from 0, by valid offsets. A negative number stays as it is.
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

// Copies some entries of `size` bytes, which lie `step` bytes apart. A null one becomes zeros.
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

  // Processors disagree about a float that an integer cannot hold, so that never reaches the cast.
  template <class To, class From>
  JAGREDUCE_INLINE static bool holds(From number, To& converted) {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      const To half_of_range =
          scalar::highest<To>() / 2 + 1;  // a power of two, which a float holds exactly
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

// For min_by and max_by: turns the position of each best key into the place of its element, or -1.
// Where there are `keys`, a best key that is NaN chooses nothing.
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
