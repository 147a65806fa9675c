// What the files that build nodes share: the arguments of one call, and the steps that end every
// node.
#pragma once

#include "columns/space.hpp"
#include "expressions/node.hpp"

namespace jagreduce::detail::expressions {

using columns::wrong_type;

// Reads the arguments of one call, and notes which have been read.
class Operands {
 public:
  Operands(std::string_view function, std::span<const jagreduce_operand> given)
      : function_(function), given_(given), is_read_(given.size()) {}

  [[nodiscard]] const std::string& function() const { return function_; }

  [[nodiscard]] size_t positional_count() const {
    return std::ranges::count(given_, nullptr, &jagreduce_operand::name);
  }
  // All positional arguments, of which there must be from `least` to `most`. Numbers become nodes.
  std::vector<NodePointer> positional(size_t least, size_t most);
  // All arguments of this name, as nodes.
  std::vector<NodePointer> named(std::string_view name);
  // The argument of this name, or null.
  const jagreduce_operand* find(std::string_view name);
  int64_t integer(std::string_view name, int64_t otherwise);
  double real(std::string_view name);
  std::string text(std::string_view name, const char* otherwise);
  // A dtype that expressions can hold. The half types count as float32.
  int dtype();

  void refuse_unread() const;

 private:
  NodePointer node_of(size_t k);

  std::string function_;
  std::span<const jagreduce_operand> given_;
  std::vector<bool> is_read_;
};

Node node_with(Node::Kind kind, int dtype, std::vector<NodePointer> operands,
               std::string name = {});

// Adds the variables of `more` to `variables`.
void merge(Dependencies& variables, const Dependencies& more);

// Checks the limits and the numbers of lists. A node depends on the variables of its operands,
// unless it is given others.
NodePointer finished(Node node);
NodePointer finished(Node node, Dependencies variables);

// The value beneath any cuts and labels.
const Node& subject_of(const Node& node);

// The variables' names, as in "jet and muon".
std::string names_of(const Dependencies& variables);

void require_condition(const Node& node, const std::string& role);

// Each of these returns null if the function is not one of its own.
NodePointer build_arithmetic(Operands& operands);
NodePointer build_reduction(Operands& operands);
std::vector<std::string> arithmetic_names();

}  // namespace jagreduce::detail::expressions
