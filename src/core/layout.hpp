// Checks the arguments that say which values belong to which result, and puts them into the job.
#pragma once

#include "core/job.hpp"

namespace jagreduce::detail {

// Records how input k, a matrix, is laid out, and returns how many rows it has. Before the first
// matrix, `args.columns` must be 0.
int64_t check_rows(const char* name, const jagreduce_input& input, const jagreduce_rows& rows,
                   int k, Args& args);

// Checks input k as weights per sample, and records its layout. The inputs before it must have been
// checked.
void check_per_sample(const jagreduce_call& call, const jagreduce_input& input,
                      const jagreduce_rows& rows, int k, Args& args);

// Checks the gather, the index, the mask and the groups. The inputs must have been checked.
void check_lists(const jagreduce_call& call, Job& job, Regions& regions);

// Fills in `job.ordering` for a sort or selection, after its parameters are bound. `several` is the
// array of quantiles, if the caller gave one.
void check_ordering(const jagreduce_input& several, Job& job);

}  // namespace jagreduce::detail
