// Compatibility with release 0.1.0: its spec format, and its flags in jagreduce_kernel_info. Both
// treat some parameter names specially, which nothing else in the generator does.
#pragma once

#include "codegen/spec.hpp"

namespace jagreduce::codegen {

// The keys that only format 1 has.
const std::vector<std::string>& format_1_keys();

// Converts format 1 reductions to format 2. Format 1 lets expressions use some parameters without
// declaring them, and lets a reduction take its first pass from another. reductions[k] must already
// have been read from nodes[k], except for format_1_keys(). nodes[k] is null for a later format.
void migrate_format_1(const std::vector<const Node*>& nodes, std::vector<Reduction>& reductions);

uint32_t released_flags(const Reduction& reduction);

}  // namespace jagreduce::codegen
