#include "common/suggest.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <numeric>

namespace jagreduce::detail {
namespace {

constexpr size_t kLongestShown = 60;

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view wrong, const std::vector<std::string>& known) {
  wrong = wrong.substr(0, kLongestShown);
  const auto closest = std::ranges::min_element(
      known, {}, [&](const std::string& name) { return edit_distance(wrong, name); });
  if (closest == known.end()) return "";
  if (edit_distance(wrong, *closest) <= std::min<size_t>(2, wrong.size() / 2)) {
    return "; did you mean " + in_quotes(*closest) + "?";
  }
  std::string text = "; expected one of:";
  for (const std::string& name : known) text += (&name == known.data() ? " " : ", ") + name;
  return text;
}

std::string in_quotes(std::string_view text) {
  std::string shown(text.substr(0, kLongestShown));
  std::ranges::replace_if(
      shown, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  return "'" + shown + (text.size() > kLongestShown ? "...'" : "'");
}

std::vector<std::string> dtype_names() {
  std::vector<std::string> names;
  for (int dtype = 1; is_computed(dtype); ++dtype) names.emplace_back(facts(dtype).name);
  return names;
}

}  // namespace jagreduce::detail
