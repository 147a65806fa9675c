// The vector loops that make and follow row numbers. Included once for each Highway target, so
// there is no include guard.

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

using cpu::interpreter::Groups, cpu::interpreter::TupleTable;

// Eight row numbers. The compiler's own vectors also serve processors that Highway is not used for.
using EightRows = int32_t __attribute__((vector_size(32), aligned(4), may_alias));

HWY_INLINE EightRows& eight_at(int32_t* rows) { return *reinterpret_cast<EightRows*>(rows); }
HWY_INLINE const EightRows& eight_at(const int32_t* rows) {
  return *reinterpret_cast<const EightRows*>(rows);
}

// Each group writes eight rows whatever its length, and the next group overwrites what was too
// much. So short groups take no branch that could be mispredicted.
template <int kStep, class Base>
HWY_INLINE void repeat_with(const Groups& groups, Base base_of, int32_t* out) {
  const int32_t* bounds = groups.bounds;
  const int first = groups.first;
  const EightRows steps =
      (EightRows{0, 1, 2, 3, 4, 5, 6, 7} + static_cast<int32_t>(groups.skipped)) * kStep;
  for (int k = 0, count = groups.count; k < count; ++k) {
    EightRows rows = steps + base_of(first + k);
    int64_t at = bounds[k];
    const int64_t end = bounds[k + 1];
    do {
      eight_at(out + at) = rows;
      rows += 8 * kStep;
    } while ((at += 8) < end);
  }
  // A position that is out of range stands for row 0, which must lead somewhere even if there are
  // no rows.
  out[groups.rows()] = 0;
}

inline void repeat(const Groups& groups, const int32_t* base, int step, int32_t* out) {
  if (step == 0)
    return repeat_with<0>(
        groups, [](int group) HWY_ATTR { return group; }, out);
  if (base == nullptr)
    return repeat_with<1>(
        groups, [](int /*group*/) HWY_ATTR { return 0; }, out);
  repeat_with<1>(
      groups, [base](int group) HWY_ATTR { return base[group]; }, out);
}

inline int keep(int rows, const uint8_t* mask, int32_t* out) {
  // Entry b has the positions of the set bits of b.
  alignas(32) static constexpr auto kPositions = [] {
    std::array<std::array<int32_t, 8>, 256> positions{};
    for (int bits = 0; bits < 256; ++bits) {
      for (int bit = 0, count = 0; bit < 8; ++bit) {
        if ((bits >> bit & 1) != 0) positions[bits][count++] = bit;
      }
    }
    return positions;
  }();
  int kept = 0;
  const auto add = [&](int first, uint64_t bytes) HWY_ATTR {
    // The first product gathers the low bit of each byte, and the second counts those.
    eight_at(out + kept) = eight_at(kPositions[bytes * 0x0102040810204080 >> 56].data()) + first;
    kept += static_cast<int>(bytes * 0x0101010101010101 >> 56);
  };
  const int whole = rows / 8;
  for (int k = 0; k < whole; ++k) add(8 * k, columns::load<uint64_t>(mask, k));
  add(8 * whole, columns::load<uint64_t>(mask, whole) & ((uint64_t{1} << 8 * (rows % 8)) - 1));
  out[kept] = 0;
  return kept;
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
  for (int k = 0; k < groups.count; ++k) {
    const int shift = starts[groups.first + k] + lengths[groups.first + k] - longest;
    const int64_t end = groups.bounds[k + 1];
    int64_t back = groups.bounds[k] - end;
    do {
#pragma GCC unroll 4
      for (int j = 0; j < kMembers; ++j)
        eight_at(to[j] + end + back) = eight_at(ends[j] + back) + shift;
    } while ((back += 8) < 0);
  }
}

inline void tuples(const Groups& groups, const TupleTable& table, const int32_t* starts,
                   const int32_t* lengths, int32_t* const* out) {
  if (table.members == 2) return tuples_of<2>(groups, table, starts, lengths, out);
  if (table.members == 3) return tuples_of<3>(groups, table, starts, lengths, out);
  tuples_of<4>(groups, table, starts, lengths, out);
}

template <class T>
HWY_INLINE void interleave_as(int count, const void* const* sources, void* out) {
  const T* from[4];
  for (int j = 0; j < 4; ++j)
    from[j] = static_cast<const T*>(sources[j] != nullptr ? sources[j] : sources[0]);
  for (int64_t first = 0; first < count; first += 8) {
    T* to = static_cast<T*>(out) + 4 * first;
#pragma omp simd
    for (int k = 0; k < 8; ++k) {
      to[4 * k] = from[0][first + k];
      to[4 * k + 1] = from[1][first + k];
      to[4 * k + 2] = from[2][first + k];
      to[4 * k + 3] = from[3][first + k];
    }
  }
}

inline void interleave(int size, int count, const void* const* sources, void* out) {
  (size == 4 ? interleave_as<uint32_t>(count, sources, out)
             : interleave_as<uint64_t>(count, sources, out));
}

template <class T, int kOutputs, bool kHasVectors>
HWY_INLINE void take_four_as(int count, const void* interleaved, const int32_t* rows,
                             void* const* out) {
  const auto* from = static_cast<const T*>(interleaved);
  T* to[kOutputs];
  for (int j = 0; j < kOutputs; ++j) to[j] = static_cast<T*>(out[j]);
  for (int first = 0; first < count; first += 8) {
#if JAGREDUCE_VECTOR_PASS
    if constexpr (kHasVectors) {
      Eight<T> columns[4];
      load_columns<T, 4>(from, rows + first, columns);
#pragma GCC unroll 4
      for (int j = 0; j < kOutputs; ++j) store_eight(columns[j], to[j] + first);
      continue;
    }
#endif
    for (int k = first; k < first + 8; ++k) {
      for (int j = 0; j < kOutputs; ++j)
        std::memcpy(to[j] + k, from + int64_t{4} * rows[k] + j, sizeof(T));
    }
  }
}

template <bool kHasVectors>
void take_four(int size, int count, const void* interleaved, int32_t* rows, void* const* out) {
  eight_at(rows + count) = EightRows{};
  const auto take = [&]<class T>(T /*type*/) HWY_ATTR {
    if (out[3] != nullptr) return take_four_as<T, 4, kHasVectors>(count, interleaved, rows, out);
    if (out[2] != nullptr) return take_four_as<T, 3, kHasVectors>(count, interleaved, rows, out);
    take_four_as<T, 2, kHasVectors>(count, interleaved, rows, out);
  };
  (size == 4 ? take(float{}) : take(double{}));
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
