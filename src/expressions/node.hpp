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
  // Bit j is set if member j of a tuple is used. A variable that is not a tuple has only bit 0.
  unsigned members;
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
  // The comment beside each kind lists its operands.
  enum class Kind {
    kNumber,
    kEach,   // (no operands) A variable. Like a concatenation, it yields element positions.
    kField,  // the variable
    kPerList,
    kCall,           // the function's operands
    kCast,           // the value
    kLabel,          // the value, and the record that text_of prints it as a field of
    kCut,            // the value and the condition
    kBeside,         // the value, and a second one whose variables and missing entries it inherits
    kFillNone,       // the value and its replacement
    kIsNone,         // the value
    kConcatenation,  // each part
    kJoined,         // the concatenation, and then a value of each part
    kCombinations,   // the elements
    kMember,         // the combinations, and the value to take from member `index`
    kElement,        // the elements, the wanted element's position, and the value to take from it
    kReduction,      // the values
    kWinner,         // the key of min_by or max_by, then values that must be present in the winner
    kChosen,         // the winner, and the value to take from it
    kBins,           // the value
    kHistogram,      // the bins of each axis
  };

  Kind kind = Kind::kNumber;
  std::string name;  // The name of the function, variable, column or field.
  int dtype = JAGREDUCE_NONE;
  std::vector<NodePointer> operands;

  jagreduce_scalar number{};
  // True for a number that takes its type from the other operands, as Python's numbers do in NumPy.
  bool is_weak = false;
  // True for a variable that ranges over a row of weights, which adds an axis to a histogram.
  bool is_row = false;
  int operand_dtype = JAGREDUCE_NONE;  // The dtype to which a call converts its operands.
  int index = 0;                       // The size of a tuple, or the number of one of its members.
  int64_t lists = -1;                  // The number of lists of an input, or -1 if it is unknown.

  // Only reductions, winners and histograms use the members of this group.
  NodePointer where;
  std::vector<NodePointer> weights;
  std::vector<NodePointer> over;
  // The variables that the node reduces over. The first one varies slowest.
  std::vector<const Node*> reduced;
  std::unique_ptr<Fold> fold;
  std::unique_ptr<Axis> axis;

  // finished() computes the members of this group.
  Dependencies variables;  // The variables that the node depends on, in order of creation.
  const Node* sized_input = nullptr;  // Any input beneath the node whose `lists` is known, or null.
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

// Returns the node for a call of any function of docs/expressions-cpp.md, or throws a Failure that
// names the mistake.
NodePointer build(std::string_view function, std::span<const jagreduce_operand> operands);

// Returns the expression as a user would write it. Each long subexpression is assigned to a name on
// an earlier line.
std::string text_of(const Node& node);

// Returns the expression on one line, shortened to fit an error message.
std::string brief_text_of(const Node& node);

}  // namespace jagreduce::detail::expressions

struct jagreduce_expression {
  jagreduce::detail::expressions::NodePointer node;
};
