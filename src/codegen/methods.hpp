// Reads the parts of a spec other than plain reductions: per-value formulas, scans, algorithms and
// derivatives.
#pragma once

#include "codegen/declarations.hpp"

namespace jagreduce::codegen {

// Completes a reduction whose earlier passes have been read, from the keys `each` and `result`.
void read_each(const Node& node, const Definitions& definitions, Reduction& reduction);

// Builds a scan. `heading` supplies its name and dtypes, and the rest is copied from the reduction
// that it scans.
Reduction read_scan(const Node& node, const Reduction& heading,
                    const std::vector<Reduction>& reductions);

void read_algorithm(const Node& node, Reduction& reduction);

// Returns one per-value formula for each input, named <reduction>_gradient_<input>. `declared` has
// the names of the reduction's arguments.
std::vector<Reduction> read_derivative(const Node& node, const Reduction& reduction,
                                       Declared declared);

// Returns a per-value formula that is true for the values that pass the reduction's `where`. A
// column with a result for each value gets its nulls from it. Its name is `<name>_Present`, which
// cannot collide with a name in a spec, since those are in lower case.
Reduction presence_of(const Reduction& reduction);

}  // namespace jagreduce::codegen
