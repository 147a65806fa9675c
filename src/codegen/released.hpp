// What keeps release 0.1.0 working: its spec format, and its flags in jagreduce_kernel_info. Both
// know some parameters by name, which nothing else in the generator does.
#pragma once

#include "codegen/spec.hpp"

namespace jagreduce::codegen {

// The keys that only format 1 has.
const std::vector<std::string>& format_1_keys();

// Format 1 lets expressions name some parameters without declaring them, and lets a reduction take
// a first pass from another. This states all of that as format 2 would. The reductions have been
// read, from these nodes, but for those keys. A node is null for a reduction of a later format.
void migrate_format_1(const std::vector<const Node*>& nodes, std::vector<Reduction>& reductions);

uint32_t released_flags(const Reduction& reduction);

}  // namespace jagreduce::codegen
