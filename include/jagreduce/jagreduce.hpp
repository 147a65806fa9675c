// The typed C++20 interface: jagreduce::min(values, index, out, options), and so on.
// docs/cpp.md is its manual; the functions themselves are generated from the spec.
#pragma once

#include <jagreduce/detail/reductions.hpp>
#include <jagreduce/types.hpp>
