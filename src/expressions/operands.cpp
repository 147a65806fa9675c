#include "expressions/operands.hpp"

#include <atomic>

#include "common/scalar.hpp"
#include "common/suggest.hpp"

namespace jagreduce::detail::expressions {

NodePointer Operands::node_of(size_t k) {
  is_read_[k] = true;
  const jagreduce_operand& operand = given_[k];
  if (operand.expression != nullptr) {
    const Node& node = *operand.expression->node;
    const bool is_misplaced = node.kind == Node::Kind::kHistogram ||
                              (node.kind == Node::Kind::kBins && function_ != "histogram");
    if (is_misplaced)
      wrong_type(in_quotes(function_) + " cannot take a histogram; compute that first");
    return operand.expression->node;
  }
  const int dtype = operand.number.dtype;
  if (dtype != JAGREDUCE_INT64 && dtype != JAGREDUCE_UINT64 && dtype != JAGREDUCE_FLOAT64)
    wrong_type(in_quotes(function_) + " takes expressions and real numbers");
  Node number = node_with(Node::Kind::kNumber, dtype, {});
  number.number = operand.number;
  if (dtype == JAGREDUCE_UINT64 && operand.number.uint64 <= INT64_MAX) {
    number.dtype = JAGREDUCE_INT64;
    number.number = {static_cast<int64_t>(operand.number.uint64), 0, 0, 0, JAGREDUCE_INT64};
  }
  number.is_weak = true;
  return finished(std::move(number));
}

std::vector<NodePointer> Operands::positional(size_t least, size_t most) {
  std::vector<NodePointer> nodes;
  for (size_t k = 0; k < given_.size(); ++k) {
    if (given_[k].name == nullptr) nodes.push_back(node_of(k));
  }
  if (nodes.size() >= least && nodes.size() <= most) return nodes;
  wrong_type(in_quotes(function_) + " takes " + std::to_string(least) +
             (most > least ? " to " + std::to_string(most) : "") + " operand(s), not " +
             std::to_string(nodes.size()));
}

std::vector<NodePointer> Operands::named(std::string_view name) {
  std::vector<NodePointer> nodes;
  for (size_t k = 0; k < given_.size(); ++k) {
    if (given_[k].name != nullptr && given_[k].name == name) nodes.push_back(node_of(k));
  }
  return nodes;
}

const jagreduce_operand* Operands::find(std::string_view name) {
  for (size_t k = 0; k < given_.size(); ++k) {
    if (given_[k].name == nullptr || given_[k].name != name) continue;
    is_read_[k] = true;
    return &given_[k];
  }
  return nullptr;
}

int64_t Operands::integer(std::string_view name, int64_t otherwise) {
  const jagreduce_operand* operand = find(name);
  if (operand == nullptr) return otherwise;
  if (operand->number.dtype == JAGREDUCE_UINT64)
    return lesser<uint64_t>(operand->number.uint64, INT64_MAX);
  if (operand->number.dtype != JAGREDUCE_INT64)
    wrong_type(std::string(name) + " must be an integer");
  return operand->number.int64;
}

double Operands::real(std::string_view name) {
  const jagreduce_operand* operand = find(name);
  double number = 0;
  if (operand == nullptr || operand->number.dtype == JAGREDUCE_NONE ||
      !store_scalar(operand->number, JAGREDUCE_FLOAT64, &number))
    wrong_type(in_quotes(function_) + " needs " + std::string(name) + " as a real number");
  return number;
}

std::string Operands::text(std::string_view name, const char* otherwise) {
  const jagreduce_operand* operand = find(name);
  if (operand == nullptr) return otherwise;
  if (operand->text == nullptr) wrong_type(std::string(name) + " must be a text");
  return operand->text;
}

int Operands::dtype() {
  const int64_t code = integer("dtype", JAGREDUCE_NONE);
  if (code != static_cast<int>(code) || !is_dtype(code) || is_complex(code))
    wrong_type(in_quotes(function_) + " needs a dtype of real numbers or bools");
  return computed_as(code);
}

void Operands::refuse_unread() const {
  for (size_t k = 0; k < given_.size(); ++k) {
    if (is_read_[k]) continue;
    wrong_type(in_quotes(function_) + " of an expression takes no " +
               (given_[k].name != nullptr ? in_quotes(given_[k].name) : "positional operand"));
  }
}

Node node_with(Node::Kind kind, int dtype, std::vector<NodePointer> operands, std::string name) {
  Node node;
  node.kind = kind;
  node.dtype = dtype;
  node.operands = std::move(operands);
  node.name = std::move(name);
  return node;
}

void merge(Dependencies& variables, const Dependencies& more) {
  for (const Dependency& own : more) {
    const auto place =
        std::ranges::lower_bound(variables, own.variable->serial, {},
                                 [](const Dependency& d) { return d.variable->serial; });
    if (place != variables.end() && place->variable == own.variable) {
      place->members |= own.members;
    } else {
      variables.insert(place, own);
    }
  }
}

NodePointer finished(Node node) {
  Dependencies variables;
  node.for_each_child([&](const NodePointer& child) { merge(variables, child->variables); });
  return finished(std::move(node), std::move(variables));
}

NodePointer finished(Node node, Dependencies variables) {
  static std::atomic<int64_t> created{0};
  const auto own = std::make_shared<Node>(std::move(node));
  own->serial = ++created;
  own->variables = std::move(variables);
  if (own->kind == Node::Kind::kEach || own->kind == Node::Kind::kConcatenation ||
      own->kind == Node::Kind::kCombinations)
    own->variables = {{own.get(), (1U << greater(own->index, 1)) - 1}};
  if (own->lists >= 0) own->sized_input = own.get();
  own->for_each_child([&](const NodePointer& child) {
    own->depth = greater(own->depth, child->depth + 1);
    const Node* first = own->sized_input;
    const Node* other = child->sized_input;
    if (first == nullptr) own->sized_input = other;
    if (first == nullptr || other == nullptr || first->lists == other->lists) return;
    throw Failure(JAGREDUCE_UNEQUAL_LISTS,
                  "the columns must have equally many lists, but " + in_quotes(first->name) +
                      " has " + std::to_string(first->lists) + " and " + in_quotes(other->name) +
                      " has " + std::to_string(other->lists));
  });
  if (own->depth > kDeepestNode)
    bad_argument("the expression is over " + std::to_string(kDeepestNode) + " operations deep");
  return own;
}

const Node& subject_of(const Node& node) {
  const bool wraps = node.kind == Node::Kind::kCut || node.kind == Node::Kind::kLabel;
  return wraps ? subject_of(*node.operands[0]) : node;
}

std::string names_of(const Dependencies& variables) {
  std::string names;
  for (const Dependency& own : variables) {
    const std::string name = in_quotes(own.variable->name);
    const bool is_repeated = names.find(name) != std::string::npos;
    names += (names.empty() ? "" : is_repeated ? " and another " : " and ") + name;
  }
  return names;
}

void require_condition(const Node& node, const std::string& role) {
  if (node.dtype == JAGREDUCE_BOOL) return;
  const bool may_be_position = role == "a cut" && is_integer(node.dtype);
  wrong_type(role + " must be a condition, but " + brief_text_of(node) + " is " +
             facts(node.dtype).name + "; compare it, as in x != 0" +
             (may_be_position ? ". To index by position, use element(x, i)" : ""));
}

}  // namespace jagreduce::detail::expressions
