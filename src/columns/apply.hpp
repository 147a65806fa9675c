// Carries out a request: on flat values with an index, or on columns of lists.
#pragma once

#include "columns/results.hpp"

namespace jagreduce::detail::columns {

Results apply(Space& space, const Request& request);

// Whether each outermost entry of the results depends only on the same entry of the inputs. If so,
// a column can be processed one chunk at a time.
bool works_by_row(const Request& request);

// The two cases of `apply`: flat values with an index, and columns of lists.
Results apply_with_index(Space& space, const Request& request);
// Each result is wrapped in one outer list, which `apply` removes. A scalar result is not wrapped.
Results apply_to_lists(Space& space, const Request& request);

// Returns the request's axis for a column of this depth, where 0 is the outermost, or -1 for all
// axes.
int axis_number(const Request& request, int depth);

}  // namespace jagreduce::detail::columns
