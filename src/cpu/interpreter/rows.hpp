// The interpreter's loops over row numbers that gain nothing from vectors, and so are compiled
// once.
#pragma once

#include "cpu/interpreter/loops.hpp"

namespace jagreduce::detail::cpu::interpreter {

// out[k] = source[rows[k]], for entries of `size` bytes.
void take(int size, int count, const void* source, const int32_t* rows, void* out);

// Writes the offsets of lists with these int32 or int64 lengths, and returns their total.
int add_up(int dtype, int count, const void* lengths, int32_t* offsets);

// Writes the end offsets of as many leading groups as fit in kChunk rows, from bounds[1] on.
// Returns the number of those groups.
int fill_chunk(int groups, const int64_t* counts, int32_t* bounds);

// Multiplies counts[k] by the number of tuples in a list of lengths[k] elements. If `is_first`, the
// counts start from 1.
void count_tuples(int members, int count, const int32_t* lengths, bool is_first, int64_t* counts);

// Writes the row of member j of each of the groups' tuples to out[j], which must not be null.
void list_tuples(const Loops& loops, int members, const Groups& groups, const int32_t* starts,
                 const int32_t* lengths, int32_t* const* out);

// For each list k, writes the row of member j of tuple number positions[k] to out[j][k]. A position
// that is out of range gives row 0.
void locate(int members, int count, const int64_t* positions, const int32_t* starts,
            const int32_t* lengths, int32_t* const* out);

// Writes position / period % count for each inner row, plus the group's base if `bases` is not
// null. The result is an int32 with a base, and an int64 without.
void list_digits(const Groups& groups, const int64_t* counts, const int64_t* periods,
                 const int32_t* bases, void* out);

}  // namespace jagreduce::detail::cpu::interpreter
