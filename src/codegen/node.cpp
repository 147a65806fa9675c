#include <algorithm>

#include "codegen/document.hpp"
#include "common/suggest.hpp"

namespace jagreduce::codegen {

using detail::in_quotes, detail::suggestion;

std::string Place::text() const {
  return file + ":" + std::to_string(line) + ":" + std::to_string(column);
}

const std::string& Node::text() const {
  if (kind != Kind::kText) throw SpecError(place, "expected a single value here");
  return scalar;
}

const std::vector<Node::Entry>& Node::map() const {
  if (kind != Kind::kMap) throw SpecError(place, "expected keys and values here");
  return entries;
}

std::vector<const Node*> Node::list() const {
  if (kind == Kind::kText) return {this};
  if (kind != Kind::kList || items.empty()) {
    throw SpecError(place, "expected a list of at least one item here");
  }
  std::vector<const Node*> nodes;
  nodes.reserve(items.size());
  for (const NodePointer& item : items) nodes.push_back(item.get());
  return nodes;
}

bool Node::flag() const {
  return choice({"true", "false", "True", "False", "TRUE", "FALSE", "yes", "no"}, "truth value") %
             2 ==
         0;
}

const Node* Node::find(std::string_view key) const {
  for (const Entry& entry : map()) {
    if (entry.key->scalar == key) return entry.value.get();
  }
  return nullptr;
}

const Node& Node::at(std::string_view key) const {
  const Node* found = find(key);
  if (found == nullptr) throw SpecError(place, "the key " + in_quotes(key) + " is missing");
  return *found;
}

size_t Node::choice(const std::vector<std::string>& known, const char* what) const {
  const auto found = std::find(known.begin(), known.end(), text());
  if (found == known.end()) {
    throw SpecError(place, std::string("unknown ") + what + " " + in_quotes(scalar) +
                               suggestion(scalar, known));
  }
  return found - known.begin();
}

void Node::allow_only(const std::vector<std::string>& keys) const {
  for (const Entry& entry : map()) static_cast<void>(entry.key->choice(keys, "key"));
}

}  // namespace jagreduce::codegen
