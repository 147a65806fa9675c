// The C++20 interface: jagreduce::min(values, index, out, options) and so on for flat values, whose
// manual is docs/cpp.md, and jagreduce::apply for nested columns, whose manual is docs/nested.md.
// Expressions have a header of their own, jagreduce/expressions.hpp.
#pragma once

#include <jagreduce/types.hpp>

#if __cplusplus >= 202002L
#include <jagreduce/columns.hpp>
#include <jagreduce/detail/reductions.hpp>
#endif
