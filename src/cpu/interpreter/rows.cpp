#include "cpu/interpreter/rows.hpp"

#include <cstring>
#include <mutex>
#include <numeric>

#include "columns/readers.hpp"
#include "expressions/sinks.hpp"

namespace jagreduce::detail::cpu::interpreter {
namespace {

using expressions::kLargestTuple, expressions::refuse_tuples;
using Tuple = std::array<int32_t, kLargestTuple>;

// For lists shorter than this, the number of tuples comes from the table kBinomials.
constexpr int kCountedLengths = 256;

// The number of ways to choose k of n. Up to kLongestList elements, that fits 128 bits.
constexpr __uint128_t binomial(int64_t n, int k) {
  __uint128_t ways = n >= k ? 1 : 0;
  for (int j = 0; j < k && n >= k; ++j) ways = ways * (n - j) / (j + 1);
  return ways;
}

constexpr auto kBinomials = [] {
  std::array<std::array<int32_t, kCountedLengths>, kLargestTuple + 1> table{};
  for (int k = 1; k <= kLargestTuple; ++k) {
    for (int n = 0; n < kCountedLengths; ++n) table[k][n] = static_cast<int32_t>(binomial(n, k));
  }
  return table;
}();

int64_t tuples_in(int length, int members) {
  if (length < kCountedLengths) [[likely]]
    return kBinomials[members][length];
  const __uint128_t ways = binomial(length, members);
  if (ways > INT64_MAX) refuse_tuples(static_cast<double>(ways));
  return static_cast<int64_t>(ways);
}

// Moves to the next tuple in lexicographic order.
void advance(Tuple& tuple, int members, int length) {
  int j = members - 1;
  while (j > 0 && tuple[j] == length - members + j) --j;
  std::iota(tuple.begin() + j, tuple.begin() + members, tuple[j] + 1);
}

// Returns the table for tuples of this size, and builds it on first use. A table covers every list
// whose tuples fit one chunk, and somewhat longer ones. It takes at most 200 KB.
const TupleTable& table_of(int members) {
  static std::array<TupleTable, kLargestTuple + 1> tables;
  static std::array<std::once_flag, kLargestTuple + 1> are_made;
  TupleTable& table = tables[members];
  std::call_once(are_made[members], [&] {
    table.members = members;
    table.length = std::array{64, 40, 24}[members - 2];
    table.tuples = kBinomials[members][table.length];
    for (int j = 0; j < members; ++j) table.positions[j].resize(table.tuples + kSpareRows);
    Tuple tuple{0, 1, 2, 3};
    for (int k = 0; k < table.tuples; ++k, advance(tuple, members, table.length)) {
      for (int j = 0; j < members; ++j) table.positions[j][k] = tuple[j];
    }
  });
  return table;
}

// Returns the tuple at a position in lexicographic order, by the combinatorial number system. If
// positions and members are both counted from the end, the triple (a, b, c) is at position C(a, 3)
// + C(b, 2) + C(c, 1). A binary search finds each member.
Tuple tuple_at(int64_t position, int members, int length) {
  Tuple tuple{};
  auto later = binomial(length, members) - 1 - position;
  for (int j = 0; j < members; ++j) {
    int low = 0;
    for (int high = length; high - low > 1;) {
      const int middle = std::midpoint(low, high);
      (binomial(middle, members - j) <= later ? low : high) = middle;
    }
    later -= binomial(low, members - j);
    tuple[j] = length - 1 - low;
  }
  return tuple;
}

template <class Out>
void list_digits_as(const Groups& groups, const int64_t* counts, const int64_t* periods,
                    const int32_t* bases, Out* out) {
  for (int k = 0; k < groups.count; ++k) {
    const int group = groups.first + k;
    const int64_t count = counts[group];
    const int64_t period = periods[group];
    const int64_t base = bases != nullptr ? bases[group] : 0;
    int64_t digit = groups.is_piece() ? groups.skipped / period % count : 0;
    int64_t phase = groups.is_piece() ? groups.skipped % period : 0;
    for (int row = groups.bounds[k], end = groups.bounds[k + 1]; row < end; ++row) {
      out[row] = static_cast<Out>(base + digit);
      const bool moves = ++phase == period;
      phase = moves ? 0 : phase;
      digit += moves ? 1 : 0;
      digit = digit == count ? 0 : digit;
    }
  }
}

}  // namespace

void take(int size, int count, const void* source, const int32_t* rows, void* out) {
  const auto of_type = [=]<class T>(T /*type*/) {
  // One load fetches two row numbers. The loop is bound by its loads and stores.
#pragma GCC unroll 4
    for (int64_t k = 0; k + 1 < count; k += 2) {
      const auto both = columns::load<uint64_t>(rows + k, 0);
      const T two[] = {columns::load<T>(source, static_cast<uint32_t>(both)),
                       columns::load<T>(source, static_cast<int64_t>(both >> 32))};
      std::memcpy(static_cast<T*>(out) + k, two, sizeof(two));
    }
    if (count % 2 != 0)
      std::memcpy(static_cast<T*>(out) + count - 1, static_cast<const T*>(source) + rows[count - 1],
                  sizeof(T));
  };
  JAGREDUCE_WITH_SIZE(size, of_type);
}

int add_up(int dtype, int count, const void* lengths, int32_t* offsets) {
  int64_t total = offsets[0] = 0;
  const auto add = [&](const auto* own) {
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) offsets[k + 1] = static_cast<int32_t>(total += own[k]);
  };
  (dtype == JAGREDUCE_INT32 ? add(static_cast<const int32_t*>(lengths))
                            : add(static_cast<const int64_t*>(lengths)));
  if (total > expressions::kLongestList) bad_argument("a concatenated list has over 10^9 elements");
  return static_cast<int>(total);
}

int fill_chunk(int groups, const int64_t* counts, int32_t* bounds) {
  int64_t rows = 0;
  int count = 0;
  // Add four groups at a time, with one test. `any` catches counts so large that their sum wraps.
  for (; count + 4 <= groups; count += 4) {
    uint64_t any = 0;
    uint64_t end = rows;
    for (int k = count; k < count + 4; ++k) {
      any |= counts[k];
      bounds[k + 1] = static_cast<int32_t>(end += counts[k]);
    }
    if (any > 2 * kChunk || end > kChunk) break;
    rows = static_cast<int64_t>(end);
  }
  for (; count < groups && counts[count] <= kChunk - rows; ++count)
    bounds[count + 1] = static_cast<int32_t>(rows += counts[count]);
  return count;
}

void count_tuples(int members, int count, const int32_t* lengths, bool is_first, int64_t* counts) {
  if (is_first && members == 1) {
    std::copy_n(lengths, count, counts);
  } else if (is_first) {
    for (int k = 0; k < count; ++k) counts[k] = tuples_in(lengths[k], members);
  } else {
    for (int k = 0; k < count; ++k) {
      const int64_t before = counts[k];
      const int64_t own = tuples_in(lengths[k], members);
      if (__builtin_mul_overflow(before, own, &counts[k]))
        refuse_tuples(static_cast<double>(before) * static_cast<double>(own));
    }
  }
}

// A list that is too long for the table has its tuples generated directly, in runs in which only
// the last member changes.
void list_tuples(const Loops& loops, int members, const Groups& groups, const int32_t* starts,
                 const int32_t* lengths, int32_t* const* out) {
  const TupleTable& table = table_of(members);
  const int length = lengths[groups.first];
  if (!groups.is_piece() || length <= table.length)
    return loops.tuples(groups, table, starts, lengths, out);
  const int start = starts[groups.first];
  const int last = members - 1;
  Tuple tuple = tuple_at(groups.skipped, members, length);
  for (int row = 0; row < groups.rows(); advance(tuple, members, length)) {
    const int run = lesser(length - tuple[last], groups.rows() - row);
    for (int j = 0; j < last; ++j) std::fill_n(out[j] + row, run, start + tuple[j]);
    std::iota(out[last] + row, out[last] + row + run, start + tuple[last]);
    tuple[last] += run - 1;
    row += run;
  }
}

void locate(int members, int count, const int64_t* positions, const int32_t* starts,
            const int32_t* lengths, int32_t* const* out) {
  if (members == 1) {
    int32_t* rows = out[0];
    for (int k = 0; k < count; ++k) {
      const bool exists = static_cast<uint64_t>(positions[k]) < static_cast<uint64_t>(lengths[k]);
      rows[k] = static_cast<int32_t>((starts[k] + static_cast<uint32_t>(positions[k])) &
                                     (0U - (exists ? 1 : 0)));
    }
    return;
  }
  const TupleTable& table = table_of(members);
  for (int k = 0; k < count; ++k) {
    const int64_t tuples = tuples_in(lengths[k], members);
    const bool exists = static_cast<uint64_t>(positions[k]) < static_cast<uint64_t>(tuples);
    if (lengths[k] > table.length && exists) [[unlikely]] {
      const Tuple tuple = tuple_at(positions[k], members, lengths[k]);
      for (int j = 0; j < members; ++j) out[j][k] = starts[k] + tuple[j];
      continue;
    }
    const int all_ones = exists ? -1 : 0;
    const int64_t place = (table.tuples - tuples + (positions[k] & all_ones)) & all_ones;
    const int shift = starts[k] + lengths[k] - table.length;
    for (int j = 0; j < members; ++j) out[j][k] = (table.positions[j][place] + shift) & all_ones;
  }
}

void list_digits(const Groups& groups, const int64_t* counts, const int64_t* periods,
                 const int32_t* bases, void* out) {
  if (bases != nullptr)
    return list_digits_as(groups, counts, periods, bases, static_cast<int32_t*>(out));
  list_digits_as(groups, counts, periods, bases, static_cast<int64_t*>(out));
}

}  // namespace jagreduce::detail::cpu::interpreter
