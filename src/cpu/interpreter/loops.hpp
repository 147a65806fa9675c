// The interpreter's vector loops, which exist once for each instruction set.
//
// Every array has room for kSpareRows more rows than it holds. The loops use that to work on whole
// vectors: they read and write past the last row, and what they find or leave there has no meaning.
#pragma once

#include "expressions/node.hpp"

namespace jagreduce::detail::cpu::interpreter {

inline constexpr int kSpareRows = 128;
// Elementwise loops take this many rows at a time, which is one AVX2 vector of bools. A constant is
// stored as 2 * kRowsAtOnce copies, because a chain reads that many rows at once.
inline constexpr int kRowsAtOnce = 32;

inline constexpr int kCopiesOfCounts = 4;

// Applies one function to each row. Bit k of `arrays` is set if operand k is an array, and not a
// number.
using MapLoop = void (*)(int rows, void* out, const void* a, const void* b, const void* c,
                         unsigned arrays);

// A chain applies cheap functions of floats one after the other, and keeps the value in registers
// between them. These are the functions, by the C++ names and operand counts of
// language/functions.hpp.
// clang-format off
#define JAGREDUCE_CHAINED_FUNCTIONS(ROW)                                                  \
  ROW(add, 2) ROW(subtract, 2) ROW(multiply, 2) ROW(divide, 2) ROW(minimum, 2)            \
  ROW(maximum, 2) ROW(copy_sign, 2) ROW(negate, 1) ROW(absolute, 1) ROW(square_root, 1)   \
  ROW(rounded, 1) ROW(rounded_down, 1)
// clang-format on

// Which operands of a function the chain's value is.
enum Side { kFirst, kSecond, kBoth, kSides };

struct Link {
  int code;          // This is the function's place in the list above times kSides, plus the Side.
  int64_t row_mask;  // This is 0 if the other operand is a number, and has all bits set otherwise.
  const void* other;
};

// The first link only names the array that the value starts from.
using ChainLoop = void (*)(int rows, std::span<const Link> links, void* out);

// Consecutive rows of an outer domain, and where the inner rows of each begin and end.
struct Groups {
  int first;
  int count;
  const int32_t* bounds;  // It has count + 1 entries, from 0.
  // A group with more than kChunk inner rows comes alone, in pieces. Then `total` is its whole
  // length, and `skipped` is the position in it of this piece.
  int64_t total = 0;
  int64_t skipped = 0;

  [[nodiscard]] bool is_piece() const { return total != 0; }
  [[nodiscard]] int rows() const { return bounds[count]; }
};

// The members of all tuples of a list of `length` elements, in lexicographic order. Those of a
// shorter list are the last of these, shifted down by the difference in length.
struct TupleTable {
  int members;
  int length;
  int tuples;
  std::vector<int32_t> positions[expressions::kLargestTuple];
};

// Where a histogram adds its weights. Each bin has `stride` sums, and then as many sums of
// squares.
struct RowSums {
  double* sums;
  int64_t stride;
};

// One part of what `join` copies: a run of the values for each group.
struct Runs {
  const void* values;
  const int32_t* starts;
  const int32_t* lengths;
};

// Some rows of arrays that lie side by side.
struct Interleaved {
  const void* values;
  int32_t* rows;
};

struct ElementwiseLoops {
  MapLoop (*call)(int function, int dtype);  // `function` is a row of language::kFunctions.
  MapLoop (*cast)(int from, int to);
  ChainLoop chain_of_floats;
  ChainLoop chain_of_doubles;
};

struct Loops {
  // out[rows[k]] = values[k], for entries of `size` bytes.
  void (*scatter)(int size, int count, const void* values, const int32_t* rows, void* out);
  // With step 0, each inner row gets its group's number. With step 1, it gets its position in the
  // group, plus base[group] if `base` is given.
  void (*repeat)(const Groups&, const int32_t* base, int step, int32_t* out);
  // Each inner row gets its group's value, of `size` bytes.
  void (*spread)(const Groups&, int size, const void* values, void* out);
  // Each group gets its run of each part in turn. The entries have `size` bytes.
  void (*join)(const Groups&, int size, std::span<const Runs> parts, void* out);
  // Writes the rows at which the mask holds, and returns how many there are.
  int (*keep)(int rows, const uint8_t* mask, int32_t* out);
  // Writes how many rows of each group the mask holds at. `scratch` has room for an entry for each
  // row.
  void (*count_in_groups)(const Groups&, const uint8_t* mask, int32_t* scratch, int64_t* out);
  // No group may be of a list that is longer than the table's.
  void (*tuples)(const Groups&, const TupleTable&, const int32_t* starts, const int32_t* lengths,
                 int32_t* const* out);
  // Puts the entries of up to four arrays side by side. They have four or eight bytes.
  void (*interleave)(int size, int count, const void* const* sources, void* out);
  // Takes such entries apart again, into the arrays of `out` that are not null. With several terms,
  // it gives their sums from left to right. It pads the terms' rows.
  void (*take_four)(int size, int count, std::span<const Interleaved> terms, void* const* out);
  // Writes offsets[i] - offsets[0] for `count` lists, and returns whether they ascend and fit an
  // int32.
  bool (*rebase)(int dtype, int count, const void* offsets, int32_t* out);
  int (*longest)(const Groups&);

  // The dtypes of these are float32 or float64.
  void (*bin_evenly)(int dtype, int count, const void* values, const expressions::Axis&,
                     int32_t* out);
  // The entries take the kCopiesOfCounts arrays in turn.
  void (*count_entries)(int count, const int32_t* bins, int64_t* const* counts);
  // Each weight goes to the first sum of its bin, or to the one that `columns` names if that is not
  // null.
  void (*add_weights)(int dtype, int count, const int32_t* bins, const void* weights,
                      const int32_t* columns, const RowSums&);
  // `factors` may be null.
  void (*add_rows)(int dtype, int count, const int32_t* bins, const void* weights,
                   const int32_t* starts, const void* factors, const RowSums&);
};

// Calls visit(T{}), where T is the unsigned type of 1, 2, 4 or 8 bytes.
#define JAGREDUCE_WITH_SIZE(size, visit) \
  ((size) == 4   ? visit(uint32_t{})     \
   : (size) == 8 ? visit(uint64_t{})     \
   : (size) == 1 ? visit(uint8_t{})      \
                 : visit(uint16_t{}))

// The name is that of a cpu::Target.
const Loops& loops_named(std::string_view target);
const ElementwiseLoops& elementwise_loops_named(std::string_view target);

// Picks among the tables `kLoops<has vectors>` that a file has compiled for each Highway target.
#define JAGREDUCE_LOOPS_NAMED(target)                                                         \
  *std::array<decltype(&HWY_NAMESPACE::kLoops<false>), 3>{                                    \
      {&HWY_NAMESPACE::kLoops<false>, JAGREDUCE_IF_VECTORS(&JAGREDUCE_VECTORS::kLoops<true>), \
       JAGREDUCE_IF_AVX512(&N_AVX3::kLoops<true>)}}[(target) == "portable" ? 0                \
                                                    : (target) == "avx512" ? 2                \
                                                                           : 1]

}  // namespace jagreduce::detail::cpu::interpreter
