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

// Returns the text indented and ended by a newline, and broken after commas to fit 100 columns.
std::string line(int indent, std::string_view text);

// Escapes text so that it is safe between double quotes in C++ and Python.
std::string escaped(std::string_view text);

// Makes text safe in a line comment or a Markdown table cell. A dot replaces each character that is
// not printable ASCII, or that could end or continue the comment or cell.
std::string inert(std::string_view text);

std::string upper_case(std::string text);

// Turns a kernel's name into a C++ identifier: "min-uint8" becomes "min_uint8".
std::string identifier(std::string name);

}  // namespace jagreduce::codegen
