// Reads the parts of a reduction that declare names: inputs, parameters, definitions and passes.
#pragma once

#include <set>

#include "codegen/reading.hpp"

namespace jagreduce::codegen {

// The names that one reduction declares, which must differ from each other and from built-in ones.
class Declared {
 public:
  const std::string& add(const Node& node, Letters letters = Letters::kLowerCase);
  const std::string& add_argument(const Node& node, Letters letters = Letters::kLowerCase);
  // Returns false if the name is taken.
  bool reserve(const std::string& name) { return names_.insert(name).second; }

 private:
  std::set<std::string> names_;
};

// Reads a description, and collapses its whitespace so that it is one line.
std::string read_description(const Node& node);

void read_arguments(const Node& node, Declared& declared, Reduction& reduction);

// Adds the node's `define` to the definitions, and its `passes` to the reduction.
void read_earlier_passes(const Node& node, Declared& declared, Definitions& definitions,
                         Reduction& reduction);

}  // namespace jagreduce::codegen
