// Readers for the parts of a spec, which every format shares.
#pragma once

#include "codegen/spec.hpp"

namespace jagreduce::codegen {

// Inputs are named after columns, such as jetId, so they may have capitals after their first
// letter.
enum class Letters { kLowerCase, kAnyCase };

const std::string& read_name(const Node& node, Letters letters = Letters::kLowerCase);
Formula read_formula(const Node& node);
void check_count(const Node& node, size_t count, size_t most, const char* what);

// Whether every expression knows this name, whatever its spec declares.
bool is_built_in_name(const std::string& name);

bool is_python_keyword(const std::string& name);

// Reads order, accumulator, identity, load, combine and step. With one input and an unnamed field,
// `load` defaults to that input.
Pass read_pass(const Node& node, const Reduction& reduction, const Definitions& definitions);

// Reads an output other than the first.
Output read_output(const std::string& name, const Node& node);

}  // namespace jagreduce::codegen
