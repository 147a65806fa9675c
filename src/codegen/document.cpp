// Parses YAML and JSON into Nodes. Both parsers send events to one builder, which enforces the size
// limits before a large tree exists.
#include "codegen/document.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "common/suggest.hpp"

namespace jagreduce::codegen {
namespace {

using detail::in_quotes;
using Kind = Node::Kind;

class Builder {
 public:
  void leaf(Kind kind, const Place& place, const std::string& text, size_t anchor = 0) {
    count(1, place);
    add({std::make_shared<Node>(Node{kind, place, text, {}, {}}), 1, 0}, anchor);
  }

  void open(Kind kind, const Place& place, size_t anchor = 0) {
    check_depth(1, place);
    open_.push_back({Node{kind, place, {}, {}, {}}, anchor, nodes_, 1});
    count(1, place);
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    if (done.node.kind == Kind::kMap) pair_up(done.node);
    add({std::make_shared<Node>(std::move(done.node)), nodes_ - done.nodes_before, done.depth},
        done.anchor);
  }

  void alias(const Place& place, size_t anchor) {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw SpecError(place, "an alias cannot refer to what holds it");
    count(found->second.nodes, place);
    check_depth(found->second.depth, place);
    add(found->second, 0);
  }

  [[nodiscard]] NodePointer root() const { return root_; }

 private:
  struct Done {
    NodePointer node;
    size_t nodes;  // with aliases expanded
    size_t depth;
  };
  struct Open {
    Node node;
    size_t anchor;
    size_t nodes_before;
    size_t depth;
  };

  void count(size_t nodes, const Place& place) {
    nodes_ += nodes;
    if (nodes_ > kMostExpandedNodes) {
      throw SpecError(place, "with its aliases expanded, the file has over " +
                                 std::to_string(kMostExpandedNodes) + " nodes");
    }
  }

  void check_depth(size_t added, const Place& place) const {
    if (open_.size() + added > kDeepestNesting) {
      throw SpecError(place, "nested over " + std::to_string(kDeepestNesting) + " levels deep");
    }
  }

  void add(const Done& done, size_t anchor) {
    if (anchor != 0) anchors_[anchor] = done;
    if (!open_.empty()) {
      open_.back().node.items.push_back(done.node);
      open_.back().depth = std::max(open_.back().depth, done.depth + 1);
    } else if (root_ == nullptr) {
      root_ = done.node;
    } else if (done.node->kind != Kind::kNull) {
      throw SpecError(done.node->place, "a second document; put all reductions in the first");
    } else {
      // yaml-cpp reports endless empty documents for some stray characters.
      if (++empty_documents_ > 1) throw SpecError(done.node->place, "unexpected text");
    }
  }

  // Turns a map's alternating keys and values into entries, and applies YAML's `<<` merges. The
  // map's own keys win over merged ones, and an earlier merge wins over a later one.
  static void pair_up(Node& map) {
    std::set<std::string> seen;
    std::vector<const Node*> merged;
    for (size_t at = 0; at + 1 < map.items.size(); at += 2) {
      const NodePointer& key = map.items[at];
      const NodePointer& value = map.items[at + 1];
      if (!seen.insert(key->text()).second) {
        throw SpecError(key->place, "the key " + in_quotes(key->scalar) + " appears twice");
      }
      if (key->scalar != "<<") {
        map.entries.push_back({key, value});
      } else {
        merged = value->kind == Kind::kList ? value->list() : std::vector{value.get()};
      }
    }
    for (const Node* source : merged) {
      for (const Node::Entry& entry : source->map()) {
        if (seen.insert(entry.key->scalar).second) map.entries.push_back(entry);
      }
    }
    map.items.clear();
  }

  std::vector<Open> open_;
  std::map<size_t, Done> anchors_;
  NodePointer root_;
  size_t nodes_ = 0;
  int empty_documents_ = 0;
};

class YamlEvents : public YAML::EventHandler {
 public:
  YamlEvents(Builder& builder, std::string file) : builder_(builder), file_(std::move(file)) {}

  [[nodiscard]] Place place(const YAML::Mark& mark) const {
    return {file_, mark.line + 1, mark.column + 1};
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    builder_.leaf(Kind::kNull, place(mark), "", anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    builder_.alias(place(mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (tag != "?" && tag != "!" && !tag.starts_with("tag:yaml.org")) {
      throw SpecError(place(mark), "YAML reads " + in_quotes(tag) +
                                       " as a tag; put an expression that starts with ! in quotes");
    }
    builder_.leaf(Kind::kText, place(mark), value, anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    builder_.open(Kind::kList, place(mark), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    builder_.open(Kind::kMap, place(mark), anchor);
  }
  void OnSequenceEnd() override { builder_.close(); }
  void OnMapEnd() override { builder_.close(); }

 private:
  Builder& builder_;
  std::string file_;
};

void parse_yaml(std::istream& stream, const std::string& file, Builder& builder) {
  YamlEvents events(builder, file);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(events)) {
    }
  } catch (const YAML::Exception& error) {
    std::string hint;
    if (error.msg == YAML::ErrorMsg::MAP_VALUE) hint = "; put text that contains ': ' in quotes";
    if (error.msg == YAML::ErrorMsg::BLOCK_ENTRY) hint = "; indent with spaces, not tabs";
    throw SpecError(events.place(error.mark), error.msg + hint);
  }
}

// Passes JSON events to the builder. nlohmann's parser reports no line or column, so they are
// computed from how far it has read.
class JsonEvents : public nlohmann::json_sax<nlohmann::json> {
 public:
  JsonEvents(Builder& builder, std::string_view text, std::istream& stream, const std::string& file)
      : builder_(builder), text_(text), stream_(stream), place_{file, 1, 1} {}

  bool null() override { return leaf("", Kind::kNull); }
  bool boolean(bool value) override { return leaf(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return leaf(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return leaf(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return leaf(text); }
  bool string(string_t& text) override { return leaf(text); }
  bool key(string_t& text) override { return leaf(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Kind::kMap); }
  bool start_array(size_t /*size*/) override { return open(Kind::kList); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    builder_.close();
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& token,
                   const nlohmann::json::exception& /*error*/) override {
    throw SpecError(here(), "not valid JSON near " + in_quotes(token));
  }

 private:
  // The place of the last character that was read.
  const Place& here() {
    const auto read =
        static_cast<size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < std::min(read, text_.size()); ++counted_) {
      place_.line += text_[counted_] == '\n' ? 1 : 0;
      place_.column = text_[counted_] == '\n' ? 1 : place_.column + 1;
    }
    return place_;
  }
  bool leaf(const std::string& text, Kind kind = Kind::kText) {
    builder_.leaf(kind, here(), text);
    return true;
  }
  bool open(Kind kind) {
    builder_.open(kind, here());
    return true;
  }

  Builder& builder_;
  std::string_view text_;
  std::istream& stream_;
  Place place_;
  size_t counted_ = 0;
};

}  // namespace

NodePointer parse_document(std::string_view text, const std::string& file) {
  if (text.size() > kMostFileBytes) {
    throw SpecError({file}, "the file has over " + std::to_string(kMostFileBytes) + " bytes");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  // YAML counts a lone carriage return as a line's end, and yaml-cpp does not.
  std::string lines(text);
  if (lines.find('\n') == std::string::npos) std::replace(lines.begin(), lines.end(), '\r', '\n');
  std::istringstream stream(lines);
  Builder builder;
  if (file.ends_with(".json") || file.ends_with(".JSON")) {
    JsonEvents events(builder, lines, stream, file);
    nlohmann::json::sax_parse(stream, &events, nlohmann::json::input_format_t::json, true, true);
  } else {
    parse_yaml(stream, file, builder);
  }
  if (builder.root() == nullptr) throw SpecError({file}, "the file is empty");
  return builder.root();
}

NodePointer read_document(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMostFileBytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) throw std::runtime_error("cannot read " + path.string());
  text.resize(file.gcount());
  return parse_document(text, path.string());
}

}  // namespace jagreduce::codegen
