// Decides which arrays are copied when values are sorted by their parents. Flat inputs are copied
// into sorted order. With a gather, only its entries are. Rows stay where they are, and their
// sorted positions become a gather.
#pragma once

#include "core/functions.hpp"
#include "core/job.hpp"

namespace jagreduce::detail {

struct MovedColumn {
  const void* data;
  int size;  // the bytes of one element, or 0 if this column is unused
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

// Returns a job with the same parents and no inputs, so that sorting it gives only the values'
// positions.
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

// Points the job at the sorted copies of its arrays. `sources` says where each value was before the
// sort.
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
