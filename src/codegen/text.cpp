#include "codegen/text.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>

namespace jagreduce::codegen {

std::string fill(std::string_view pattern, const std::map<std::string, std::string>& values) {
  std::string text;
  for (size_t open = 0; (open = pattern.find('@')) != std::string_view::npos;) {
    const size_t close = pattern.find('@', open + 1);
    text += pattern.substr(0, open);
    text += values.at(std::string(pattern.substr(open + 1, close - open - 1)));
    pattern.remove_prefix(close + 1);
  }
  return text += pattern;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string line(int indent, std::string_view text) {
  constexpr size_t kColumns = 100;
  std::string lines;
  for (size_t margin = indent;; margin = indent + 4) {
    // Break after the least nested comma, but prefer a later one if the line would be under half
    // full.
    size_t best = std::string_view::npos;
    int best_depth = INT32_MAX;
    int depth = 0;
    for (size_t at = 1; text.size() + margin > kColumns && at + margin <= kColumns; ++at) {
      const char before = text[at - 1];
      depth += static_cast<int>(before == '(' || before == '{' || before == '<');
      depth -= static_cast<int>(before == ')' || before == '}' || before == '>');
      if (before != ',' || text[at] != ' ') continue;
      if (depth <= best_depth || best + margin < kColumns / 2) {
        best = at;
        best_depth = depth;
      }
    }
    lines.append(margin, ' ').append(text.substr(0, best)) += '\n';
    if (best == std::string_view::npos) return lines;
    text.remove_prefix(best + 1);
  }
}

std::string escaped(std::string_view text) {
  std::string safe;
  for (const unsigned char c : text) {
    if (c >= ' ' && c < 0x7f && c != '"' && c != '\\' && c != '?') {
      safe += static_cast<char>(c);
    } else {
      safe += '\\';
      for (const int shift : {6, 3, 0}) safe += static_cast<char>('0' + ((c >> shift) & 7));
    }
  }
  return safe;
}

std::string inert(std::string_view text) {
  std::string safe(text);
  std::replace_if(
      safe.begin(), safe.end(),
      [](unsigned char c) {
        return c < ' ' || c >= 0x7f ||
               std::string_view("\\?|<").find(static_cast<char>(c)) != std::string_view::npos;
      },
      '.');
  return safe;
}

std::string upper_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

std::string identifier(std::string name) {
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

}  // namespace jagreduce::codegen
