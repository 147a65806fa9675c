// Carries out a request: on flat values with an index, or on columns of lists.
#pragma once

#include "columns/results.hpp"

namespace jagreduce::detail::columns {

Results apply(Space& space, const Request& request);

// Whether each entry of the results depends on that entry of the inputs alone. Then a column can be
// taken one chunk at a time.
bool works_by_row(const Request& request);

// The parts of `apply`.
Results apply_with_index(Space& space, const Request& request);
// Each result is wrapped in one outer list, which `apply` removes. A scalar result is not wrapped.
Results apply_to_lists(Space& space, const Request& request);

// The request's axis in a column of this depth, from 0 for the outermost, or -1 for all of them.
int axis_number(const Request& request, int depth);

}  // namespace jagreduce::detail::columns
