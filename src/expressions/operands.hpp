// Helpers for the files that build nodes: they read the arguments of a call, and complete a new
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
  // Returns the positional arguments, and throws unless there are `least` to `most` of them.
  // Numbers are wrapped in nodes.
  std::vector<NodePointer> positional(size_t least, size_t most);
  // Returns all arguments with this name, as nodes.
  std::vector<NodePointer> named(std::string_view name);
  // Returns the first argument with this name, or null.
  const jagreduce_operand* find(std::string_view name);
  int64_t integer(std::string_view name, int64_t otherwise);
  double real(std::string_view name);
  std::string text(std::string_view name, const char* otherwise);
  // Returns the "dtype" argument, which must be real or bool. The half types become float32.
  int dtype();

  // Throws if the call has an argument that none of the functions above has read.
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

// Completes a new node, and checks its depth and that its inputs have equally many lists. The node
// depends on the variables of its children, unless `variables` is given.
NodePointer finished(Node node);
NodePointer finished(Node node, Dependencies variables);

// Returns the node without the cuts and labels that wrap it.
const Node& subject_of(const Node& node);

// The variables' names, as in "jet and muon".
std::string names_of(const Dependencies& variables);

void require_condition(const Node& node, const std::string& role);

// These builders return null if the called function is not one that they handle.
NodePointer build_arithmetic(Operands& operands);
NodePointer build_reduction(Operands& operands);
std::vector<std::string> arithmetic_names();

}  // namespace jagreduce::detail::expressions
