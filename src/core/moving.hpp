// What has to move when values are sorted by their parents. A flat column moves itself. Of a gather
// only the entries move, and rows stay where they are: their sorted positions become a gather.
#pragma once

#include "core/functions.hpp"
#include "core/job.hpp"

namespace jagreduce::detail {

struct MovedColumn {
  const void* data;
  int size;  // of an element; 0 past the last column
  int alignment;
};

using MovedColumns = std::array<MovedColumn, kMostInputs>;

inline MovedColumns columns_to_move(const Job& job) {
  const Args& args = job.args;
  MovedColumns columns{};
  if (args.gather.data != nullptr) {
    const int size = facts(args.gather.dtype).size;
    columns[0] = {args.gather.data, size, size};
  }
  for (int k = 0; job.is_flat() && k < job.kernel->op->inputs; ++k) {
    columns[k] = {args.inputs[k], job.input_size(k), facts(part_dtype(args.input_dtypes[k])).size};
  }
  return columns;
}

// A job with the same parents, whose sort moves nothing but the values' positions.
inline Job only_positions_of(const Job& job) {
  Job own{};
  own.kernel = &function_named(nullptr, "count").example();
  own.index = job.index;
  own.skips_strays = job.skips_strays;
  own.args.value_count = job.index.values;
  own.args.where = job.args.where;
  own.args.columns = 1;
  own.args.global_positions = true;
  return own;
}

inline bool gathers_by_sources(const Job& job) {
  return job.has_columns() && job.args.gather.data == nullptr;
}

// `sources` says where each value was before the sort.
inline void point_at_moved(Job& job, const std::array<const void*, kMostInputs>& moved,
                           const int64_t* sources) {
  Gather& gather = job.args.gather;
  if (job.is_flat()) {
    for (int k = 0; k < kMostInputs; ++k) job.args.inputs[k] = moved[k];
  } else if (gathers_by_sources(job)) {
    gather = {sources, gather.rows, nullptr, JAGREDUCE_INT64};
  } else {
    gather.data = moved[0];
  }
}

}  // namespace jagreduce::detail
