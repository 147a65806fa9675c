// Small tools for writing source text.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace jagreduce::codegen {

// Replaces each @key@ of the pattern, in one pass, so that no value is ever read as a pattern.
std::string fill(std::string_view pattern, const std::map<std::string, std::string>& values);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// The line, indented and ended, and broken after commas or at spaces to fit 100 columns.
std::string line(int indent, std::string_view text);

// Text that is safe between double quotes in C++ and Python.
std::string escaped(std::string_view text);

// Text that is safe in a line comment or a table cell: ASCII, less what could end or continue one.
std::string inert(std::string_view text);

std::string upper_case(std::string text);

// "min-uint8" as "min_uint8".
std::string identifier(std::string name);

}  // namespace jagreduce::codegen
