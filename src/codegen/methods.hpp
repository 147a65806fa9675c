// Reads the entries of a spec that are not reductions to one result.
#pragma once

#include "codegen/declarations.hpp"

namespace jagreduce::codegen {

// Completes a reduction whose earlier passes have been read, from the keys `each` and `result`.
void read_each(const Node& node, const Definitions& definitions, Reduction& reduction);

// `heading` is the entry's name and dtypes. The rest comes from the reduction that it scans.
Reduction read_scan(const Node& node, const Reduction& heading,
                    const std::vector<Reduction>& reductions);

void read_algorithm(const Node& node, Reduction& reduction);

// A formula for each value for each input, named <reduction>_gradient_<input>. `declared` has the
// names of the reduction's arguments.
std::vector<Reduction> read_derivative(const Node& node, const Reduction& reduction,
                                       Declared declared);

// For an entry with a `where` and a result per value: a formula that is true for the values that
// pass, from which a column gets its nulls. Its name is `<name>_Present`, which no spec can state.
Reduction presence_of(const Reduction& reduction);

}  // namespace jagreduce::codegen
