// Builds columns from what a kernel has given.
#pragma once

#include "columns/descent.hpp"
#include "columns/kernel_call.hpp"

namespace jagreduce::detail::columns {

// A column for each output. Until they are `finished`, their masks may be of any kind, and several
// deep.
using Results = Few<const Column*, kMostOutputs + 2>;

// A flag of a result's mask. It marks results that have no answer, as opposed to those of null
// lists.
inline constexpr uint32_t kMasksValues = 1U << 30;

// The nodes above a kernel's results, from the outermost. They have no content yet.
using Levels = Vector<Column>;

// Adds a mask node if the lists' type allows nulls. It gets a buffer only for kStored, because
// otherwise `present` only repeats the nulls of an outer level.
void add_nulls(Levels& levels, int64_t length, const Mask& present, Nulls nulls);

// Adds a dimension that has been entered, with its mask.
void add_dimension(Levels& levels, const Dimension& dimension);

Column* under(Space& space, const Levels& levels, Column* content);

// A column of each output, in which the shape of a row has become regular dimensions. With
// `is_option`, its type allows nulls even if there is no mask.
Results columns_of(Space& space, const Levels& levels, const Reduced& reduced,
                   bool is_option = false);

// Links the results in the form that jagreduce_apply promises, and releases all other memory of the
// call.
const Column* finished(Space& space, const Request& request, const Results& results);

}  // namespace jagreduce::detail::columns
