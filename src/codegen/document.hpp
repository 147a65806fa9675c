// The tree of a YAML or JSON file. Each node knows its file, line and column.
#pragma once

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace jagreduce::codegen {

// The limits on a file, which docs/spec-format.md lists.
inline constexpr size_t kMostFileBytes = size_t{1} << 20;
inline constexpr size_t kDeepestNesting = 32;
inline constexpr size_t kMostExpandedNodes = 100'000;

struct Place {
  std::string file;
  int line = 1;
  int column = 1;

  [[nodiscard]] std::string text() const;
};

class SpecError : public std::runtime_error {
 public:
  SpecError(const Place& place, const std::string& message)
      : std::runtime_error(place.text() + ": " + message) {}
};

struct Node;
using NodePointer = std::shared_ptr<const Node>;

struct Node {
  enum class Kind { kNull, kText, kList, kMap };
  struct Entry {
    NodePointer key;
    NodePointer value;
  };

  Kind kind = Kind::kNull;
  Place place;
  std::string scalar;  // numbers and booleans stay as they were written
  std::vector<NodePointer> items;
  std::vector<Entry> entries;  // in the file's order, with YAML's `<<` merged in

  // Each of these throws a SpecError if the node is of another kind.
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const std::vector<Entry>& map() const;
  [[nodiscard]] std::vector<const Node*> list() const;  // a lone text is a list of one
  [[nodiscard]] bool flag() const;
  [[nodiscard]] const Node* find(std::string_view key) const;
  [[nodiscard]] const Node& at(std::string_view key) const;
  [[nodiscard]] size_t choice(const std::vector<std::string>& known, const char* what) const;
  void allow_only(const std::vector<std::string>& keys) const;
};

// Parses the text as JSON if `file` ends in .json, and otherwise as YAML.
NodePointer parse_document(std::string_view text, const std::string& file);
NodePointer read_document(const std::filesystem::path& path);

}  // namespace jagreduce::codegen
