// Helpers for error messages that quote a misspelt name and suggest a fix.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jagreduce::detail {

// "; did you mean 'x'?" if one of `known` is close, else "; expected one of: ...".
std::string suggestion(std::string_view wrong, const std::vector<std::string>& known);

// The text in quotes, cut short and with control characters masked, to be safe in a message.
std::string in_quotes(std::string_view text);

std::vector<std::string> dtype_names();

}  // namespace jagreduce::detail
