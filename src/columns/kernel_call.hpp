// Builds the jagreduce_call for a set of operands: finds the kernel for their dtypes, allocates the
// results, and runs it.
#pragma once

#include "columns/operands.hpp"

namespace jagreduce::detail::columns {

struct Output {
  const char* name;
  Buffer values;
  bool has_positions;
  const char* format;  // `format` and `size` mean the same as in a jagreduce_column of values.
  int64_t size;
};

struct Reduced {
  InlineVector<Output, kMostOutputs> outputs;
  // The number of result rows: one for each list, each value, or each result across lists.
  int64_t count = 0;
  RowShape row;  // the shape of one result row
  int64_t elements = 0;
  Mask present{};     // the validity mask, with an entry for each element
  Buffer is_empty{};  // the `empty` mask, if the caller asked for it
  Buffer offsets{};   // across lists, the offsets of each group's results
};

Reduced call_kernel(Space& space, const Options& options, const Operands& operands);

// Runs jagreduce_prepare on the operands' parents and mask, and returns the offsets and the order.
std::pair<Buffer, Buffer> prepare_parents(Space& space, const Options& options,
                                          const Operands& operands, bool skips_strays);

// Makes every element of a result row null if `rows` marks that row as missing.
void keep_rows(Space& space, const Mask& rows, Reduced& reduced);

}  // namespace jagreduce::detail::columns
