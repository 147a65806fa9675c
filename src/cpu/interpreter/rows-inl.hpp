// The vector loops that compute row numbers, and move values between domains.
#if defined(JAGREDUCE_INTERPRETER_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_INTERPRETER_ROWS_INL
#undef JAGREDUCE_INTERPRETER_ROWS_INL
#else
#define JAGREDUCE_INTERPRETER_ROWS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "columns/readers.hpp"
#include "cpu/interpreter/batched-inl.hpp"
#include "cpu/interpreter/loops.hpp"
#include "cpu/loops/mask_bits-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

using cpu::interpreter::Groups, cpu::interpreter::Runs, cpu::interpreter::TupleTable;

// Eight row numbers. These are the compiler's vector types, so they also work in the portable
// build, which uses no Highway vectors.
using EightRows = int32_t __attribute__((vector_size(32), aligned(4), may_alias));
using FourRows = int32_t __attribute__((vector_size(16), aligned(4), may_alias));
using LooseBytes = char __attribute__((vector_size(32), aligned(1), may_alias));

HWY_INLINE EightRows& eight_at(int32_t* rows) { return *reinterpret_cast<EightRows*>(rows); }
HWY_INLINE const EightRows& eight_at(const int32_t* rows) {
  return *reinterpret_cast<const EightRows*>(rows);
}

// Calls run(width), where `width` is a compile-time store width that suits the groups' mean length.
//
// The loops over groups store `width` rows at a time, whatever a group's length, and the next group
// overwrites the excess. So most groups take no branch that could be mispredicted.
template <class Run>
HWY_INLINE void with_width(int64_t rows, int64_t groups, Run run) {
  if (2 * rows <= 3 * groups) return run(std::integral_constant<int, 4>());
  if (2 * rows <= 5 * groups) return run(std::integral_constant<int, 8>());
  run(std::integral_constant<int, 16>());
}

template <int kStep, class Base>
HWY_INLINE void repeat_with(const Groups& groups, Base base_of, int32_t* out) {
  struct Group {
    int64_t end;
    EightRows rows;
  };
  with_width(groups.rows(), groups.count, [&](auto width) HWY_ATTR {
    const EightRows steps =
        (EightRows{0, 1, 2, 3, 4, 5, 6, 7} + static_cast<int32_t>(groups.skipped)) * kStep;
    int64_t at = 0;
    in_batches<8>(
        groups.count,
        [=, ends = groups.bounds + 1, first = groups.first](int64_t k) JAGREDUCE_STEP {
          return Group{ends[k], steps + base_of(first + k)};
        },
        [&at, out, width](Group group, int /*place*/) JAGREDUCE_STEP {
          do {
            if constexpr (width == 4) {
              *reinterpret_cast<FourRows*>(out + at) =
                  __builtin_shufflevector(group.rows, group.rows, 0, 1, 2, 3);
            } else {
              eight_at(out + at) = group.rows;
              if constexpr (width == 16) eight_at(out + at + 8) = group.rows + 8 * kStep;
            }
            group.rows += width * kStep;
          } while (HWY_UNLIKELY((at += width) < group.end));
          at = group.end;
        });
  });
  // `locate` turns a position that is out of range into row 0. So out[0] must be a safe index even
  // if there are no rows.
  out[groups.rows()] = 0;
}

inline void repeat(const Groups& groups, const int32_t* base, int step, int32_t* out) {
  if (step == 0)
    return repeat_with<0>(
        groups, [](int64_t group) HWY_ATTR { return static_cast<int32_t>(group); }, out);
  if (base == nullptr)
    return repeat_with<1>(
        groups, [](int64_t /*group*/) HWY_ATTR { return 0; }, out);
  repeat_with<1>(
      groups, [base](int64_t group) HWY_ATTR { return base[group]; }, out);
}

template <int kWords, class T>
HWY_INLINE void spread_as(const Groups& groups, const T* values, T* out) {
  constexpr int kBytes = lesser(4 * kWords, 32);
  typedef T Copies
      __attribute__((vector_size(kBytes), aligned(1), may_alias));  // NOLINT(modernize-use-using)
  struct Group {
    int64_t end;
    Copies copies;
  };
  int64_t at = 0;
  in_batches<8>(
      groups.count,
      [=, ends = groups.bounds + 1](int64_t k) JAGREDUCE_STEP {
        return Group{ends[k], Copies{} + columns::load<T>(values, k)};
      },
      [&at, out](const Group& group, int /*place*/) JAGREDUCE_STEP {
        do {
          for (int j = 0; j < 4 * kWords / kBytes; ++j)
            reinterpret_cast<Copies*>(out + at)[j] = group.copies;
        } while (HWY_UNLIKELY((at += 4 * kWords / sizeof(T)) < group.end));
        at = group.end;
      });
}

inline void spread(const Groups& groups, int size, const void* values, void* out) {
  const auto of_type = [&]<class T>(T /*type*/) HWY_ATTR {
    with_width(int64_t{groups.rows()} * size / 4, groups.count, [&](auto words) HWY_ATTR {
      spread_as<words>(groups, static_cast<const T*>(values) + groups.first, static_cast<T*>(out));
    });
  };
  JAGREDUCE_WITH_SIZE(size, of_type);
}

template <int kWords, class T>
HWY_INLINE void copy_run(const T* from, int64_t length, T*& to) {
  int64_t at = 0;
  do {
    if constexpr (kWords == 4) std::memcpy(to + at, from + at, 16);
    for (int j = 0; j < kWords / 8; ++j)
      reinterpret_cast<LooseBytes*>(to + at)[j] = reinterpret_cast<const LooseBytes*>(from + at)[j];
  } while (HWY_UNLIKELY((at += 4 * kWords / sizeof(T)) < length));
  to += length;
}

template <int kWords, size_t kParts, class T>
HWY_INLINE void join_few(int groups, const Runs* given, T* to) {
  std::array<Runs, kParts> parts;  // This local copy cannot alias the output.
  std::copy_n(given, kParts, parts.begin());
  using Group = std::array<std::pair<int64_t, int64_t>, kParts>;
  in_batches<4 / kParts>(
      groups,
      [&](int64_t k) JAGREDUCE_STEP {
        Group group;
        for (size_t j = 0; j < kParts; ++j) group[j] = {parts[j].starts[k], parts[j].lengths[k]};
        return group;
      },
      [&](const Group& group, int /*place*/) JAGREDUCE_STEP {
#pragma GCC unroll 2
        for (size_t j = 0; j < kParts; ++j)
          copy_run<kWords>(static_cast<const T*>(parts[j].values) + group[j].first, group[j].second,
                           to);
      });
}

inline void join(const Groups& groups, int size, std::span<const Runs> parts, void* out) {
  const auto of_type = [&]<class T>(T /*type*/) HWY_ATTR {
    with_width(int64_t{groups.rows()} * size / 4, groups.count * std::ssize(parts),
               [&](auto words) HWY_ATTR {
                 auto* to = static_cast<T*>(out);
                 if (parts.size() == 1) return join_few<words, 1>(groups.count, parts.data(), to);
                 if (parts.size() == 2) return join_few<words, 2>(groups.count, parts.data(), to);
                 for (int k = 0; k < groups.count; ++k) {
                   for (const Runs& part : parts)
                     copy_run<words>(static_cast<const T*>(part.values) + part.starts[k],
                                     part.lengths[k], to);
                 }
               });
  };
  JAGREDUCE_WITH_SIZE(size, of_type);
}

inline void scatter(int size, int count, const void* values, const int32_t* rows, void* out) {
  const auto of_type = [=]<class T>(T /*type*/) HWY_ATTR {
    int64_t next = 0;
    in_batches<8>(
        count, [=](int64_t k) JAGREDUCE_STEP { return int64_t{rows[k]}; },
        [=, &next](int64_t row, int /*place*/) JAGREDUCE_STEP {
          std::memcpy(static_cast<T*>(out) + row, static_cast<const T*>(values) + next++,
                      sizeof(T));
        });
  };
  JAGREDUCE_WITH_SIZE(size, of_type);
}

// Lookup tables for each value of a byte. `positions` lists the byte's set bits, and below[byte][j]
// is the number of set bits below bit j.
struct BitTables {
  alignas(32) std::array<std::array<int32_t, 8>, 256> positions{};
  alignas(32) std::array<std::array<int32_t, 8>, 256> below{};

  constexpr BitTables() {
    for (int bits = 0; bits < 256; ++bits) {
      for (int bit = 0, count = 0; bit < 8; ++bit) {
        below[bits][bit] = count;
        if ((bits >> bit & 1) != 0) positions[bits][count++] = bit;
      }
    }
  }
};
inline constexpr BitTables kBitTables;

// Calls visit(first, bits, count) for each eight rows of a mask of 0/1 bytes. `bits` packs the
// eight rows from `first` on, and `count` is the number of true rows before them. The last call
// always covers row number `rows`, as false. Returns the total number of true rows.
template <class Visit>
HWY_INLINE int for_each_eight(int rows, const uint8_t* mask, Visit visit) {
  int count = 0;
  // In `add`, the first multiplication packs the low bit of each byte, and the second sums the
  // bytes.
  int first = 0;
  const auto add = [&](uint64_t bytes, int /*place*/) JAGREDUCE_STEP {
    visit(std::exchange(first, first + 8), bytes * 0x0102040810204080 >> 56, count);
    count += static_cast<int>(bytes * 0x0101010101010101 >> 56);
  };
  in_batches<4>(
      rows / 8, [mask](int64_t k) JAGREDUCE_STEP { return columns::load<uint64_t>(mask, k); }, add);
  add(columns::load<uint64_t>(mask, rows / 8) & ((uint64_t{1} << 8 * (rows % 8)) - 1), 0);
  return count;
}

inline int keep(int rows, const uint8_t* mask, int32_t* out) {
  const int kept = for_each_eight(rows, mask, [out](int first, uint64_t bits, int count) HWY_ATTR {
    eight_at(out + count) = eight_at(kBitTables.positions[bits].data()) + first;
  });
  out[kept] = 0;
  return kept;
}

inline void count_in_groups(const Groups& groups, const uint8_t* mask, int32_t* before,
                            int64_t* out) {
  for_each_eight(groups.rows(), mask, [before](int first, uint64_t bits, int count) HWY_ATTR {
    eight_at(before + first) = eight_at(kBitTables.below[bits].data()) + count;
  });
  const int32_t* ends = groups.bounds + 1;
  int64_t start = 0;
#pragma GCC unroll 4
  for (int k = 0, count = groups.count; k < count; ++k) {
    const int64_t end = before[ends[k]];
    out[k] = end - std::exchange(start, end);
  }
}

template <int kMembers>
HWY_INLINE void tuples_of(const Groups& given, const TupleTable& table, const int32_t* starts,
                          const int32_t* lengths, int32_t* const* out) {
  const Groups groups = given;
  const int longest = table.length;
  const int32_t* ends[kMembers];
  int32_t* to[kMembers];
  for (int j = 0; j < kMembers; ++j) {
    ends[j] = table.positions[j].data() + table.tuples -
              (groups.is_piece() ? groups.total - groups.skipped - groups.rows() : 0);
    to[j] = out[j];
  }
  int64_t start = 0;
  in_batches<4>(
      groups.count,
      [&](int64_t k) JAGREDUCE_STEP {
        return std::pair<int64_t, int>(
            groups.bounds[k + 1], starts[groups.first + k] + lengths[groups.first + k] - longest);
      },
      [&](std::pair<int64_t, int> group, int /*place*/) JAGREDUCE_STEP {
        const auto [end, shift] = group;
        int64_t back = std::exchange(start, end) - end;
        do {
#pragma GCC unroll 4
          for (int j = 0; j < kMembers; ++j)
            eight_at(to[j] + end + back) = eight_at(ends[j] + back) + shift;
        } while ((back += 8) < 0);
      });
}

inline void tuples(const Groups& groups, const TupleTable& table, const int32_t* starts,
                   const int32_t* lengths, int32_t* const* out) {
  if (table.members == 2) return tuples_of<2>(groups, table, starts, lengths, out);
  if (table.members == 3) return tuples_of<3>(groups, table, starts, lengths, out);
  tuples_of<4>(groups, table, starts, lengths, out);
}

template <class Offset>
HWY_INLINE bool rebase_as(int count, const void* data, int32_t* out) {
  const auto* offsets = static_cast<const Offset*>(data);
  const auto first = static_cast<uint64_t>(offsets[0]);
  uint64_t high_bits = 0;
  out[0] = 0;
#pragma omp simd reduction(| : high_bits)
  for (int k = 1; k <= count; ++k) {
    const uint64_t end = static_cast<uint64_t>(offsets[k]) - first;
    high_bits |= end | (static_cast<uint64_t>(offsets[k]) - static_cast<uint64_t>(offsets[k - 1]));
    out[k] = static_cast<int32_t>(end);
  }
  return high_bits <= INT32_MAX;
}

inline bool rebase(int dtype, int count, const void* offsets, int32_t* out) {
  return dtype == JAGREDUCE_INT64 ? rebase_as<int64_t>(count, offsets, out)
                                  : rebase_as<int32_t>(count, offsets, out);
}

inline int longest(const Groups& groups) {
  const int32_t* bounds = groups.bounds;
  int most = 0;
  for (int k = 0, count = groups.count; k < count; ++k)
    most = greater(most, bounds[k + 1] - bounds[k]);
  return most;
}

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
