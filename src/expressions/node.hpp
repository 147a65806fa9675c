// An expression as the user has written it. Each node is checked and typed when it is made, so that
// a mistake is reported at the line that makes it. lower.hpp turns nodes into terms.
#pragma once

#include <jagreduce/expressions.h>

#include <jagreduce/detail/dtype.hpp>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/job.hpp"

namespace jagreduce::detail::expressions {

// The limits that docs/expressions.md states.
inline constexpr int kDeepestNode = 2000;
inline constexpr int kMostNodes = 100'000;
inline constexpr int kMostColumns = 10'000;
inline constexpr int64_t kMostBins = 100'000'000;
inline constexpr int64_t kLongestList = 1'000'000'000;
inline constexpr int64_t kMostTuples = 1'000'000'000'000;
inline constexpr int kLargestTuple = 4;

struct Node;
using NodePointer = std::shared_ptr<const Node>;

// A variable that an expression depends on.
struct Dependency {
  const Node* variable;
  unsigned
      members;  // Bit j is set if member j of a tuple is used. Other variables have one member.
};
using Dependencies = std::vector<Dependency>;

// The bins along one axis of a histogram, without the underflow and the overflow.
struct Axis {
  int count = 0;
  double low = 0;
  double high = 0;
  bool includes_high = false;  // A value that equals `high` is in the last bin.
  std::vector<double> edges;   // This is empty if the bins have equal widths.

  bool operator==(const Axis&) const = default;
};

// A kernel, with the parameters that the user has given it.
struct Fold {
  const jagreduce_kernel* kernel = nullptr;
  Args args{};
  bool has_initial = false;
  std::string options{};  // The parameters as text, such as ", ddof=1".
};

struct Node {
  // The comments give each kind's operands.
  enum class Kind {
    kNumber,
    kEach,   // A variable. Its value is the element's position, as is a concatenation's.
    kField,  // the variable
    kPerList,
    kCall,           // the function's operands
    kCast,           // the value
    kLabel,          // the value, and the record that it is shown as a field of
    kCut,            // the value and the condition
    kBeside,         // the value, and another whose variables and missing entries it takes on
    kFillNone,       // the value and its replacement
    kIsNone,         // the value
    kConcatenation,  // each part
    kJoined,         // the concatenation, and then a value of each part
    kCombinations,   // the elements
    kMember,         // the combinations, and the value to take from member `index`
    kElement,        // the elements, the number of the wanted one, and the value to take from it
    kReduction,      // the values
    kWinner,         // the key, and then the values whose missing entries cannot win
    kChosen,         // the winner, and the value to take from it
    kBins,           // the value
    kHistogram,      // the bins of each axis
  };

  Kind kind = Kind::kNumber;
  std::string name;  // This is the name of the function, the variable, the column or the field.
  int dtype = JAGREDUCE_NONE;
  std::vector<NodePointer> operands;

  jagreduce_scalar number{};
  bool is_weak =
      false;  // A number takes its type from the other operands, as Python's do in NumPy.
  bool is_row =
      false;  // The variable ranges over a row of weights, which adds an axis to histograms.
  int operand_dtype = JAGREDUCE_NONE;  // A call converts its operands to this.
  int index = 0;                       // This is the size of a tuple, or the number of a member.
  int64_t lists = -1;                  // An input has so many lists, if that is known.

  // These belong to reductions, winners and histograms.
  NodePointer where;
  std::vector<NodePointer> weights;
  std::vector<NodePointer> over;
  std::vector<const Node*>
      reduced;  // These are the variables that it ranges over, the slowest first.
  std::unique_ptr<Fold> fold;
  std::unique_ptr<Axis> axis;

  // `finished` derives these.
  Dependencies variables;             // They are in order of creation.
  const Node* sized_input = nullptr;  // This is any input beneath the node whose `lists` is known.
  int depth = 1;
  int64_t serial = 0;

  template <class Visit>
  void for_each_child(Visit visit) const {
    for (const auto* children : {&operands, &weights, &over}) {
      for (const NodePointer& child : *children) visit(child);
    }
    if (where) visit(where);
  }
};

// Makes a node of any function of docs/expressions-cpp.md, or throws a Failure that names the
// mistake.
NodePointer build(std::string_view function, std::span<const jagreduce_operand> operands);

// The expression as a user would write it. Each long subexpression is named on a line above.
std::string text_of(const Node& node);

// The same on one line and cut short, for a message.
std::string brief_text_of(const Node& node);

}  // namespace jagreduce::detail::expressions

struct jagreduce_expression {
  jagreduce::detail::expressions::NodePointer node;
};
