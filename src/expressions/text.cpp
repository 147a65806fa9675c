// Writes nodes as the Python that would build them.
#include <map>
#include <unordered_map>

#include "common/scalar.hpp"
#include "common/suggest.hpp"
#include "expressions/node.hpp"

namespace jagreduce::detail::expressions {
namespace {

using Kind = Node::Kind;

// A subexpression whose text is longer than this is assigned to a name on a line of its own. That
// also keeps the text of shared nodes from growing exponentially.
constexpr size_t kLongestInline = 72;
constexpr size_t kLongestInMessage = 80;

struct Text {
  std::string text;
  bool needs_brackets = false;  // True if the text must be bracketed as an operator's operand.
};

class Writer {
 public:
  explicit Writer(bool names_parts) : names_parts_(names_parts) {}

  std::string whole(const Node& node) {
    const std::string last = written(node).text;
    return names_parts_ ? lines_ + last : last;
  }

 private:
  const Text& part(const NodePointer& node) {
    if (const auto known = texts_.find(node.get()); known != texts_.end()) return known->second;
    Text own = written(*node);
    if (own.text.size() > kLongestInline)
      own = {names_parts_ ? defined(fresh("part"), own.text) : "..."};
    return texts_[node.get()] = std::move(own);
  }

  std::string operand(const NodePointer& node) {
    const Text& own = part(node);
    return own.needs_brackets ? "(" + own.text + ")" : own.text;
  }

  std::string list(std::span<const NodePointer> nodes) {
    std::string text;
    for (const NodePointer& node : nodes) text += (text.empty() ? "" : ", ") + part(node).text;
    return text;
  }

  std::string one_or_tuple(std::span<const NodePointer> nodes) {
    return nodes.size() == 1 ? list(nodes) : "(" + list(nodes) + ")";
  }

  // Returns a unique name by numbering the repeats: "x", then "x2", "x3" and so on.
  std::string fresh(const std::string& name) {
    const int uses = ++names_[name];
    return uses == 1 ? name : name + std::to_string(uses);
  }

  std::string defined(const std::string& name, const std::string& text) {
    lines_ += name + " = " + text + "\n";
    return name;
  }

  const std::vector<std::string>& members_of(const Node& tuples) {
    if (const auto known = members_.find(&tuples); known != members_.end()) return known->second;
    const std::string elements = part(tuples.operands[0]).text;
    std::vector<std::string>& members = members_[&tuples];
    std::string all;
    for (int k = 0; k < tuples.index; ++k)
      all += (k > 0 ? ", " : "") +
             members.emplace_back(fresh(std::string(1, static_cast<char>('a' + k))));
    defined(all, "combinations(" + elements + ", " + std::to_string(tuples.index) + ")");
    return members;
  }

  std::string keywords(const Node& node) {
    std::string text = node.fold ? node.fold->options : "";
    if (!node.weights.empty()) text += ", weights=" + one_or_tuple(node.weights);
    if (node.where) text += ", where=" + part(node.where).text;
    if (!node.over.empty()) text += ", over=" + one_or_tuple(node.over);
    return text;
  }

  Text call(const Node& node) {
    const auto& operands = node.operands;
    const std::string symbol = node.name == "pow" ? "**" : node.name;
    if (std::isalpha(symbol[0]) != 0) return {symbol + "(" + list(operands) + ")"};
    const std::string first = operand(operands[0]);
    return {
        operands.size() == 1 ? symbol + first : first + " " + symbol + " " + operand(operands[1]),
        true};
  }

  static std::string bins(const Axis& axis) {
    return std::to_string(axis.count) + (axis.edges.empty() ? " bins" : " uneven bins") + " from " +
           shortest(axis.low) + " to " + shortest(axis.high);
  }

  Text written(const Node& node) {
    const std::span<const NodePointer> operands = node.operands;
    switch (node.kind) {
      case Kind::kNumber:
        if (!node.name.empty()) return {node.name};
        if (node.dtype == JAGREDUCE_BOOL) return {node.number.int64 != 0 ? "True" : "False"};
        return {to_string(node.number)};
      case Kind::kEach:
      case Kind::kPerList:
        return {fresh(node.name)};
      case Kind::kField:
        return {operand(operands[0]) + (node.index != 0 ? "." + node.name : "")};
      case Kind::kLabel:
        return {operand(operands[1]) + "." + node.name};
      case Kind::kCall:
      case Kind::kFillNone:
        return call(node);
      case Kind::kCast:
        return {operand(operands[0]) + ".astype(" + facts(node.dtype).name + ")"};
      case Kind::kCut: {
        const std::string value = operand(operands[0]);
        return {value + "[" + part(operands[1]).text + "]"};
      }
      case Kind::kBeside:
        return part(operands[0]);
      case Kind::kIsNone:
        return {"is_none(" + list(operands) + ")"};
      case Kind::kConcatenation:
        return {defined(fresh(node.name), "concatenate([" + list(operands) + "])")};
      case Kind::kJoined:
        return {"concatenate([" + list(operands.subspan(1)) + "])"};
      case Kind::kCombinations:
        return {node.name};
      case Kind::kMember: {
        const std::string member = members_of(*operands[0])[node.index];
        return {operands[1] == operands[0]->operands[0]
                    ? member
                    : member + "(" + part(operands[1]).text + ")"};
      }
      case Kind::kElement:
        return {"element(" + list(std::array{operands[2], operands[1]}) + ")"};
      case Kind::kChosen: {
        const Node& winner = *operands[0];
        return {winner.name + "(" + list(std::array{operands[1], winner.operands[0]}) +
                keywords(winner) + ")"};
      }
      case Kind::kBins:
        return {part(operands[0]).text + " in " + bins(*node.axis)};
      default: {
        const std::string values = list(operands);
        return {node.name + "(" + values + keywords(node) + ")"};
      }
    }
  }

  bool names_parts_;
  std::string lines_;
  std::unordered_map<const Node*, Text> texts_;
  std::map<const Node*, std::vector<std::string>> members_;
  std::map<std::string, int> names_;
};

}  // namespace

std::string text_of(const Node& node) { return Writer(true).whole(node); }

std::string brief_text_of(const Node& node) {
  const std::string text = Writer(false).whole(node);
  return "`" +
         (text.size() <= kLongestInMessage ? text : text.substr(0, kLongestInMessage) + "...") +
         "`";
}

}  // namespace jagreduce::detail::expressions
