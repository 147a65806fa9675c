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

// A small histogram keeps this many copies of its counts; see Filler's constructor.
inline constexpr int kCopiesOfCounts = 4;

// Applies one function to each row. Bit k of `arrays` is set if operand k is an array, and clear if
// it is a constant.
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

// Says whether a chain's running value is a function's first operand, its second, or all of them.
enum Side { kFirst, kSecond, kBoth, kSides };

struct Link {
  // The function's index in JAGREDUCE_CHAINED_FUNCTIONS, times kSides, plus the Side.
  int code;
  // A mask for the row index into `other`: 0 for a constant, and all ones for an array.
  int64_t row_mask;
  const void* other;
};

// Runs a chain. The first link applies no function: its `other` is the starting value.
using ChainLoop = void (*)(int rows, std::span<const Link> links, void* out);

// Consecutive rows of an outer domain, and where the inner rows of each begin and end.
struct Groups {
  int first;
  int count;
  const int32_t* bounds;  // count + 1 offsets of the inner rows, starting at 0.
  // A group with more than kChunk inner rows is processed alone, one piece at a time. Then `total`
  // is the group's whole length, and `skipped` is the number of its rows before this piece.
  int64_t total = 0;
  int64_t skipped = 0;

  [[nodiscard]] bool is_piece() const { return total != 0; }
  [[nodiscard]] int rows() const { return bounds[count]; }
};

// The members of all tuples of a list of `length` elements, in lexicographic order. The table also
// serves shorter lists: take its last tuples, and subtract the difference in length. For example,
// the pairs of 4 end with 12 13 23, and the pairs of 3 are 01 02 12.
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

// One source of `join`. Group k copies lengths[k] values, beginning at values[starts[k]].
struct Runs {
  const void* values;
  const int32_t* starts;
  const int32_t* lengths;
};

// One term of `take_four`: the output of `interleave`, and the rows to gather from it.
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
  // Numbers the inner rows. With step 0, each gets its group's number. With step 1, each gets its
  // position in the group, plus base[group] if `base` is not null.
  void (*repeat)(const Groups&, const int32_t* base, int step, int32_t* out);
  // Copies each group's value, of `size` bytes, to all of the group's inner rows.
  void (*spread)(const Groups&, int size, const void* values, void* out);
  // For each group, concatenates its runs from all parts. The entries have `size` bytes.
  void (*join)(const Groups&, int size, std::span<const Runs> parts, void* out);
  // Writes the indices of the rows where the mask is true, and returns how many there are.
  int (*keep)(int rows, const uint8_t* mask, int32_t* out);
  // Writes the number of true mask entries in each group. `scratch` needs an entry for each row.
  void (*count_in_groups)(const Groups&, const uint8_t* mask, int32_t* scratch, int64_t* out);
  // Writes the row of member j of each tuple to out[j]. No group's list may be longer than the
  // table's `length`.
  void (*tuples)(const Groups&, const TupleTable&, const int32_t* starts, const int32_t* lengths,
                 int32_t* const* out);
  // Interleaves up to four arrays, whose entries have four or eight bytes.
  void (*interleave)(int size, int count, const void* const* sources, void* out);
  // Gathers rows of interleaved arrays, and splits them into the arrays of `out` that are not null.
  // Several terms are added from left to right. Eight zeros are written after each term's row
  // numbers, as padding.
  void (*take_four)(int size, int count, std::span<const Interleaved> terms, void* const* out);
  // Writes offsets[i] - offsets[0] for `count` lists, and returns whether they ascend and fit an
  // int32.
  bool (*rebase)(int dtype, int count, const void* offsets, int32_t* out);
  int (*longest)(const Groups&);

  // The histogram loops below take values and weights of dtype float32 or float64.
  void (*bin_evenly)(int dtype, int count, const void* values, const expressions::Axis&,
                     int32_t* out);
  // Increments the count of each entry's bin, rotating through the kCopiesOfCounts arrays.
  void (*count_entries)(int count, const int32_t* bins, int64_t* const* counts);
  // Adds weight k to sum number columns[k] of its bin, or to the first sum if `columns` is null.
  void (*add_weights)(int dtype, int count, const int32_t* bins, const void* weights,
                      const int32_t* columns, const RowSums&);
  // Adds to the bin of entry k the row that begins at weights[starts[k]], times factors[k].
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

// These return the loops for an instruction set. `target` is the name of a cpu::Target.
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
