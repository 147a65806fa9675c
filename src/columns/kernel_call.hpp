// The one place where a kernel's call is put together: it finds the kernel for the operands'
// dtypes, allocates the results, and runs it.
#pragma once

#include "columns/operands.hpp"

namespace jagreduce::detail::columns {

struct Output {
  const char* name;
  Buffer values;
  bool has_positions;
  const char* format;  // these two are as in a node of values
  int64_t size;
};

struct Reduced {
  Few<Output, kMostOutputs> outputs;
  int64_t count = 0;  // of the lists, values or results across lists
  RowShape row;       // of the results of each of those
  int64_t elements = 0;
  Mask present{};     // of the elements
  Buffer is_empty{};  // if it was asked for
  Buffer offsets{};   // of the groups' results
};

Reduced call_kernel(Space& space, const Options& options, const Operands& operands);

// The offsets and the order that jagreduce_prepare gives for the operands' parents and mask.
std::pair<Buffer, Buffer> prepare_parents(Space& space, const Options& options,
                                          const Operands& operands, bool skips_strays);

// Makes the results null in the rows that are not present in a mask.
void keep_rows(Space& space, const Mask& rows, Reduced& reduced);

}  // namespace jagreduce::detail::columns
