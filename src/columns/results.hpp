// Builds result columns from a kernel's outputs.
#pragma once

#include "columns/descent.hpp"
#include "columns/kernel_call.hpp"

namespace jagreduce::detail::columns {

// A column for each output. Until `finished` is called, a column may have masks of any kind, and
// several mask nodes in a row.
using Results = InlineVector<const Column*, kMostOutputs + 2>;

// An internal flag of a result's mask node. It says that the mask marks results that have no
// answer, and not null lists of the input.
inline constexpr uint32_t kMasksValues = 1U << 30;

// The nodes to put above a kernel's results, outermost first. Their `content` is not set yet.
using Levels = Vector<Column>;

// Adds a mask node if the lists' type allows nulls. The node gets `present` as its data only for
// kStored, because otherwise that mask only repeats the nulls of an outer level.
void add_nulls(Levels& levels, int64_t length, const Mask& present, Nulls nulls);

// Adds a dimension that has been entered, with its mask.
void add_dimension(Levels& levels, const Dimension& dimension);

Column* under(Space& space, const Levels& levels, Column* content);

// Returns a column for each output, beneath `levels`. The shape of a row becomes regular
// dimensions. With `is_option`, the values are nullable even if there is no mask.
Results columns_of(Space& space, const Levels& levels, const Reduced& reduced,
                   bool is_option = false);

// Links the results in the form that jagreduce_apply promises, and releases all other memory of the
// call.
const Column* finished(Space& space, const Request& request, const Results& results);

}  // namespace jagreduce::detail::columns
