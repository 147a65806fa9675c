// Builds the nodes of operators and elementary functions, with the types that NumPy 2 gives them.
#include "common/scalar.hpp"
#include "common/suggest.hpp"
#include "expressions/operands.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::expressions {
namespace {

using Kind = Node::Kind;
using language::Function, language::Gives;

// Functions that are not in language/functions.hpp, each paired with the function whose typing rule
// it uses. lower_calls.cpp expands them into functions that are in the table.
constexpr std::pair<std::string_view, std::string_view> kDerived[] = {
    {">", "<"},         {">=", "<="},    {"!=", "=="},   {"minimum", "min"},
    {"maximum", "max"}, {"fmin", "min"}, {"fmax", "max"}};

// Returns whether expressions may call the function. They take only real numbers, and promise the
// same bits on every device, which a maths library does not give. In expressions, "min" and "max"
// name the reductions.
bool is_offered(const Function& function) {
  return (function.takes & language::kReals) != 0 && function.gives != Gives::kComplex &&
         (function.properties & language::kFromLibrary) == 0 && function.name != "min" &&
         function.name != "max";
}

const Function* function_for(std::string_view name, size_t operands) {
  for (const auto& [derived, base] : kDerived) {
    if (name == derived) return language::function_named(base, 2);
  }
  const Function* found = nullptr;
  for (const Function& function : language::kFunctions) {
    const bool is_better = found == nullptr || function.operands == operands;
    if (function.name == name && is_offered(function) && is_better) found = &function;
  }
  return found;
}

// Returns the dtype that the operands promote to. A weak number (see Node::is_weak) changes it only
// if it is of a higher kind: an integer beside bools, or a float beside integers.
int common_dtype(std::span<const NodePointer> operands) {
  const bool are_all_weak = std::ranges::all_of(operands, &Node::is_weak);
  int common = JAGREDUCE_BOOL;
  for (const NodePointer& operand : operands) {
    if (are_all_weak || !operand->is_weak) common = promote(common, operand->dtype);
  }
  for (const NodePointer& operand : operands) {
    if (!operand->is_weak || is_float(common)) continue;
    if (is_float(operand->dtype) || common == JAGREDUCE_BOOL) common = operand->dtype;
  }
  return common;
}

bool fits(const Node& operand, int dtype) {
  uint64_t room = 0;
  return !operand.is_weak || store_scalar(operand.number, dtype, &room);
}

void require_fit(std::span<const NodePointer> operands, int dtype) {
  for (const NodePointer& operand : operands) {
    if (!fits(*operand, dtype))
      columns::overflow(to_string(operand->number) + " is out of bounds for " + facts(dtype).name +
                        "; convert the other operand with astype");
  }
}

// Returns the dtype in which two operands are compared. Integers are compared exactly, as in NumPy.
// No dtype holds both a signed integer and a uint64, so that pair gives JAGREDUCE_NONE.
int compared_dtype(const std::vector<NodePointer>& operands, int common) {
  if (is_float(operands[0]->dtype) || is_float(operands[1]->dtype)) return common;
  if (!fits(*operands[0], common) || !fits(*operands[1], common))
    common = promote(operands[0]->dtype, operands[1]->dtype);
  return is_float(common) ? JAGREDUCE_NONE : common;
}

int computed_dtype(const std::string& name, const Function& function,
                   const std::vector<NodePointer>& operands) {
  const int common = common_dtype(operands);
  if (function.gives == Gives::kCondition)
    return operands.size() == 2 ? compared_dtype(operands, common) : common;
  if (is_float(common)) {
    if ((function.takes & language::kFloats) != 0) return common;
    const Node& wrong = *operands[is_float(operands[0]->dtype) ? 0 : 1];
    wrong_type(in_quotes(name) + " takes conditions and integers, but " + brief_text_of(wrong) +
               " is " + facts(wrong.dtype).name +
               "; put comparisons in brackets, as in (x > 1) & (y > 2)");
  }
  if (name == "/") return JAGREDUCE_FLOAT64;
  if (name == "floor" || name == "ceil" || name == "trunc") return common;
  if (function.takes == language::kFloats) {
    // NumPy looks for a float type that holds each operand, and not one that holds their common
    // type.
    int holding = JAGREDUCE_FLOAT32;
    for (const NodePointer& operand : operands)
      holding = promote(holding, operand->is_weak ? common : operand->dtype);
    return holding;
  }
  if (common != JAGREDUCE_BOOL) return common;
  if (name == "-")
    wrong_type(
        "conditions cannot be subtracted or negated; use ^ or ~, or convert them with astype");
  const bool needs_integers =
      name == "//" || name == "%" || name == "pow" || name == "<<" || name == ">>";
  return needs_integers ? JAGREDUCE_INT8 : common;
}

NodePointer build_call(Operands& operands, const Function& function) {
  const std::string& name = operands.function();
  Node node = node_with(Kind::kCall, JAGREDUCE_BOOL,
                        operands.positional(function.operands, function.operands), name);
  node.operand_dtype = computed_dtype(name, function, node.operands);
  if (node.operand_dtype != JAGREDUCE_NONE) require_fit(node.operands, node.operand_dtype);
  if (function.gives != Gives::kCondition) node.dtype = node.operand_dtype;
  const Node& last = *node.operands.back();
  if (name == "pow" && !is_float(node.dtype) && last.kind == Kind::kNumber && last.number.int64 < 0)
    bad_argument("integers cannot be raised to a negative power; convert them with astype");
  return finished(std::move(node));
}

// Builds `where` or `fill_none`. The result is one of the last two operands, so only those two
// decide its dtype.
NodePointer build_choice(Operands& operands, Kind kind, size_t count) {
  Node node =
      node_with(kind, JAGREDUCE_NONE, operands.positional(count, count), operands.function());
  const auto choices = std::span(node.operands).last(2);
  node.dtype = node.operand_dtype = common_dtype(choices);
  require_fit(choices, node.dtype);
  return finished(std::move(node));
}

NodePointer build_cast(Operands& operands) {
  Node node = node_with(Kind::kCast, operands.dtype(), operands.positional(1, 1));
  if (is_float(node.operands[0]->dtype) && is_integer(node.dtype))
    wrong_type(
        "floats do not convert to integers, because processors disagree about those out of range");
  return finished(std::move(node));
}

}  // namespace

NodePointer build_arithmetic(Operands& operands) {
  const std::string& name = operands.function();
  if (name == "where") return build_choice(operands, Kind::kCall, 3);
  if (name == "fill_none") return build_choice(operands, Kind::kFillNone, 2);
  if (name == "astype") return build_cast(operands);
  const Function* function = function_for(name, operands.positional_count());
  return function != nullptr ? build_call(operands, *function) : nullptr;
}

std::vector<std::string> arithmetic_names() {
  std::vector<std::string> names{"where", "fill_none", "astype"};
  for (const auto& derived : kDerived) names.emplace_back(derived.first);
  for (const Function& function : language::kFunctions) {
    if (is_offered(function)) names.emplace_back(function.name);
  }
  return names;
}

}  // namespace jagreduce::detail::expressions
