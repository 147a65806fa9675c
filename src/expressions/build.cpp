// Builds the nodes that make and select variables, and hands other functions to their own files.
#include <bit>

#include "common/scalar.hpp"
#include "common/suggest.hpp"
#include "expressions/inputs.hpp"
#include "expressions/operands.hpp"

namespace jagreduce::detail::expressions {
namespace {

using Kind = Node::Kind;

// Returns the one variable that `elements` depends on. Throws if there are none or several, or if
// the variable ranges over tuples.
const Node& variable_of(const Node& elements, const std::string& function) {
  const Dependencies& variables = elements.variables;
  if (variables.size() == 1 && variables[0].variable->kind != Kind::kCombinations)
    return *variables[0].variable;
  wrong_type(function + " needs the elements of one list, but " + brief_text_of(elements) +
             (variables.empty()       ? " has one value for each list"
              : variables.size() == 1 ? " has one value for each tuple"
                                      : " depends on " + names_of(variables)));
}

void require_only(const Node& variable, const Node& value, const std::string& function) {
  const auto is_other = [&](const Dependency& own) { return own.variable != &variable; };
  if (std::ranges::none_of(value.variables, is_other)) return;
  wrong_type(function + " takes values that depend on " + in_quotes(variable.name) +
             " alone, but " + brief_text_of(value) + " depends on " + names_of(value.variables));
}

void require_kind(const Node& node, Kind kind, const Operands& operands, const char* maker) {
  if (node.kind != kind)
    wrong_type("the first operand of " + in_quotes(operands.function()) + " must be made by " +
               maker);
}

NodePointer build_number(Operands& operands) {
  const NodePointer weak = operands.positional(1, 1)[0];
  Node node = node_with(Kind::kNumber, operands.dtype(), {}, operands.text("name", ""));
  node.number = weak->number;
  if (uint64_t room = 0; !weak->is_weak || !store_scalar(node.number, node.dtype, &room))
    wrong_type(brief_text_of(*weak) + " is not a number of type " + facts(node.dtype).name);
  return finished(std::move(node));
}

// Returns the dtype of an input: that of the "column" argument or of its field, or the "dtype"
// argument if no column is given.
int dtype_of_input(Operands& operands, const Node& input) {
  const jagreduce_operand* given = operands.find("column");
  if (given == nullptr) return operands.dtype();
  const Column* values = given->column;
  if (input.kind == Kind::kField && input.index != 0)
    values = &field_in(columns::leaf_of(*values), input.operands[0]->name, input.name);
  const int dtype = dtype_of_numbers(columns::leaf_of(*values));
  if (dtype == JAGREDUCE_NONE)
    wrong_type(in_quotes(name_of_input(input)) + " holds " +
               columns::type_name(columns::leaf_of(*values)) +
               ", but expressions take only real numbers and bools");
  return dtype;
}

void check_column_of(Operands& operands) {
  const jagreduce_operand* given = operands.find("column");
  if (given == nullptr) return;
  require(given->column, "column");
  Space space(jagreduce_request{});
  columns::check_column(given->column, "column", space);
}

NodePointer build_input(Operands& operands) {
  check_column_of(operands);
  const bool is_variable = operands.function() == "each";
  Node node = node_with(is_variable ? Kind::kEach : Kind::kPerList, JAGREDUCE_INT64, {},
                        operands.text("name", is_variable ? "x" : "column"));
  if (!is_variable) node.dtype = dtype_of_input(operands, node);
  const jagreduce_operand* column = operands.find("column");
  node.lists = column != nullptr ? column->column->length : operands.integer("lists", -1);
  node.is_row = is_variable && operands.integer("rows", 0) != 0;
  return finished(std::move(node));
}

// Builds a field of a variable. Without a "name" argument, the node stands for the element itself,
// and its `index` is 0. A named field has `index` 1.
NodePointer build_field(Operands& operands) {
  check_column_of(operands);
  Node node =
      node_with(Kind::kField, JAGREDUCE_NONE, operands.positional(1, 1), operands.text("name", ""));
  require_kind(*node.operands[0], Kind::kEach, operands, "each");
  node.index = operands.find("name") != nullptr ? 1 : 0;
  node.dtype = dtype_of_input(operands, node);
  return finished(std::move(node));
}

NodePointer build_label(Operands& operands) {
  const auto given = operands.positional(2, 2);
  return finished(node_with(Kind::kLabel, given[0]->dtype, given, operands.text("name", "")),
                  given[0]->variables);
}

NodePointer cut(const NodePointer& value, const NodePointer& condition) {
  require_condition(*condition, "a cut");
  return finished(node_with(Kind::kCut, value->dtype, {value, condition}));
}

NodePointer build_cut(Operands& operands) {
  const auto given = operands.positional(2, 2);
  return cut(given[0], given[1]);
}

NodePointer beside(const NodePointer& value, const NodePointer& other) {
  return finished(node_with(Kind::kBeside, value->dtype, {value, other}));
}

NodePointer build_beside(Operands& operands) {
  const auto given = operands.positional(2, 2);
  return beside(given[0], given[1]);
}

NodePointer build_is_none(Operands& operands) {
  return finished(node_with(Kind::kIsNone, JAGREDUCE_BOOL, operands.positional(1, 1)));
}

NodePointer build_concatenation(Operands& operands) {
  Node node =
      node_with(Kind::kConcatenation, JAGREDUCE_INT64, operands.positional(1, kMostColumns));
  for (const NodePointer& part : node.operands)
    node.name += (node.name.empty() ? "" : "_") + variable_of(*part, "concatenate").name;
  if (node.name.size() > 40) node.name = "joined";
  return finished(std::move(node));
}

NodePointer build_joined(Operands& operands) {
  Node node = node_with(Kind::kJoined, JAGREDUCE_BOOL, operands.positional(2, kMostColumns + 1));
  const Node& concatenation = *node.operands[0];
  require_kind(concatenation, Kind::kConcatenation, operands, "concatenate");
  if (node.operands.size() != concatenation.operands.size() + 1)
    wrong_type("'joined' needs one value for each part of the concatenation");
  for (size_t k = 1; const NodePointer& part : concatenation.operands) {
    const Node& value = *node.operands[k++];
    require_only(*part->variables[0].variable, value, "concatenate");
    node.dtype = promote(node.dtype, value.dtype);
  }
  return finished(std::move(node), concatenation.variables);
}

NodePointer build_combinations(Operands& operands) {
  Node node = node_with(Kind::kCombinations, JAGREDUCE_INT64, operands.positional(1, 1));
  const int64_t size = operands.integer("k", 2);
  if (size < 2 || size > kLargestTuple)
    bad_argument("combinations takes k from 2 to 4, not " + std::to_string(size));
  node.index = static_cast<int>(size);
  node.name = std::array{"pairs", "triples", "quadruples"}[size - 2] + std::string(" of ") +
              variable_of(*node.operands[0], "combinations").name;
  return finished(std::move(node));
}

NodePointer member(const NodePointer& tuples, int index, const NodePointer& value) {
  require_only(*tuples->operands[0]->variables[0].variable, *value, "combinations");
  Node node = node_with(Kind::kMember, value->dtype, {tuples, value});
  node.index = index;
  return finished(std::move(node), {{tuples.get(), 1U << index}});
}

NodePointer build_member(Operands& operands) {
  const auto given = operands.positional(2, 2);
  require_kind(*given[0], Kind::kCombinations, operands, "combinations");
  const int64_t index = operands.integer("index", -1);
  if (index < 0 || index >= given[0]->index)
    bad_argument("index is not that of a member of the tuple");
  return member(given[0], static_cast<int>(index), given[1]);
}

NodePointer element(const NodePointer& elements, const NodePointer& at, const NodePointer& value) {
  require_only(variable_of(*elements, "element"), *value, "element");
  if (!is_integer(at->dtype))
    wrong_type("element needs an integer position, but " + brief_text_of(*at) + " is " +
               facts(at->dtype).name);
  return finished(node_with(Kind::kElement, value->dtype, {elements, at, value}), at->variables);
}

NodePointer build_element(Operands& operands) {
  const auto given = operands.positional(2, 3);
  return element(given[0], given[1], given[given.size() == 3 ? 2 : 0]);
}

NodePointer chosen(const NodePointer& winner, const NodePointer& value) {
  Dependencies variables = value->variables;
  std::erase_if(variables, [&](const Dependency& own) {
    return std::ranges::count(winner->reduced, own.variable) > 0;
  });
  merge(variables, winner->variables);
  return finished(node_with(Kind::kChosen, value->dtype, {winner, value}), variables);
}

NodePointer build_chosen(Operands& operands) {
  const auto given = operands.positional(2, 2);
  require_kind(*given[0], Kind::kWinner, operands, "least or greatest");
  return chosen(given[0], given[1]);
}

// Returns the position, within its list, of the element that `node` is computed from. The position
// is missing wherever `node` is.
NodePointer local_index(const NodePointer& node) {
  const auto& operands = node->operands;
  if (node->kind == Kind::kEach || node->kind == Kind::kConcatenation) return node;
  if (node->kind == Kind::kLabel) return local_index(operands[0]);
  if (node->kind == Kind::kCut) return cut(local_index(operands[0]), operands[1]);
  if (node->kind == Kind::kMember)
    return member(operands[0], node->index, local_index(operands[1]));
  if (node->kind == Kind::kElement)
    return element(operands[0], operands[1], local_index(operands[2]));
  if (node->kind == Kind::kChosen) return chosen(operands[0], local_index(operands[1]));
  if (node->variables.size() != 1 || std::popcount(node->variables[0].members) != 1)
    wrong_type("local_index needs one element of a list, which " + brief_text_of(*node) +
               " is not");
  const auto [variable, members] = node->variables[0];
  // `node` keeps the variable alive, so this aliasing pointer shares the ownership of `node`.
  NodePointer position(node, variable);
  if (variable->kind == Kind::kCombinations)
    position = member(position, std::countr_zero(members), local_index(variable->operands[0]));
  return beside(position, node);
}

NodePointer build_local_index(Operands& operands) {
  return local_index(operands.positional(1, 1)[0]);
}

constexpr std::pair<std::string_view, NodePointer (*)(Operands&)> kBuilders[] = {
    {"number", build_number},
    {"each", build_input},
    {"per_list", build_input},
    {"field", build_field},
    {"label", build_label},
    {"cut", build_cut},
    {"beside", build_beside},
    {"is_none", build_is_none},
    {"concatenate", build_concatenation},
    {"joined", build_joined},
    {"combinations", build_combinations},
    {"member", build_member},
    {"element", build_element},
    {"chosen", build_chosen},
    {"local_index", build_local_index},
};

}  // namespace

NodePointer build(std::string_view function, std::span<const jagreduce_operand> given) {
  Operands operands(function, given);
  NodePointer node;
  for (const auto& [name, builder] : kBuilders) {
    if (name == function) node = builder(operands);
  }
  if (!node) node = build_arithmetic(operands);
  if (!node) node = build_reduction(operands);
  if (!node) {
    std::vector<std::string> known = arithmetic_names();
    for (const auto& builder : kBuilders) known.emplace_back(builder.first);
    throw Failure(JAGREDUCE_NO_SUCH_KERNEL, "expressions have no function " + in_quotes(function) +
                                                suggestion(function, known));
  }
  operands.refuse_unread();
  return node;
}

}  // namespace jagreduce::detail::expressions
