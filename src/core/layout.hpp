// Checks the arguments that say which values belong to which result, and puts them into the job.
#pragma once

#include "core/job.hpp"

namespace jagreduce::detail {

// Records how input k, a matrix, is laid out, and returns how many rows it has. Before the first
// matrix, `args.columns` must be 0.
int64_t check_rows(const char* name, const jagreduce_input& input, const jagreduce_rows& rows,
                   int k, Args& args);

// The same for weights per sample, which are input k. The inputs before them must have been
// checked.
void check_per_sample(const jagreduce_call& call, const jagreduce_input& input,
                      const jagreduce_rows& rows, int k, Args& args);

// The gather, the index, the mask and the groups. The inputs must have been checked.
void check_lists(const jagreduce_call& call, Job& job, Regions& regions);

// For a kernel that orders lists, once its parameters are bound. `several` may hold the quantiles.
void check_ordering(const jagreduce_input& several, Job& job);

}  // namespace jagreduce::detail
