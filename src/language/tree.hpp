// The typed tree of specs and expressions. Equal terms are one object, so comparing two pointers
// compares two trees, and a definition that is used many times is stored once.
#pragma once

#include <jagreduce/jagreduce.h>

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace jagreduce::language {

struct Type {
  enum class Kind { kNumber, kCondition, kPosition };
  Kind kind = Kind::kNumber;
  int dtype = JAGREDUCE_NONE;

  [[nodiscard]] std::string name() const;
  bool operator==(const Type&) const = default;
};

inline constexpr Type kConditionType{Type::Kind::kCondition};
inline constexpr Type kPositionType{Type::Kind::kPosition};
constexpr Type number_type(int dtype) { return {Type::Kind::kNumber, dtype}; }

struct Term;
using Terms = std::vector<const Term*>;

struct Term {
  enum class Kind {
    kConstant,  // `name` is the number as text, or "highest" or "lowest".
    kTruth,     // A constant condition. `index` is 0 for false and 1 for true.
    kInput,     // `index` is the number of the input.
    kPosition,
    kCount,
    kField,    // Field `name` of an accumulator. `index` is 0 for accumulator a, and 1 for b.
    kContext,  // `name` is a parameter, or the result of an earlier pass.
    kCast,
    kCall,  // `name` is an operator or function of functions.hpp.

    // The kinds below occur only in expressions; expressions/terms.hpp explains them.
    kNumber,
    kColumn,
    kEach,
    kConcatenation,
    kCombinations,
    kProduct,
    kLength,
    kIsListed,
    kJoined,
    kMember,
    kAt,
    kNthKept,
    kReduction,
    kOutput,
  };

  Kind kind;
  Type type;
  std::string name{};
  int index = 0;
  Terms operands{};
  int id = 0;           // Terms are numbered in order of creation.
  std::string label{};  // The first name that a spec gave the term. Generated code shows it.

  [[nodiscard]] bool calls(std::string_view function) const {
    return kind == Kind::kCall && name == function;
  }
};

// Owns the terms, and stores each distinct term once. Equivalent ways to write a term get one
// canonical form: the operands of commutative functions are sorted, and casts that change nothing
// are dropped.
class TermPool {
 public:
  const Term* intern(Term term);
  const Term* constant(const Type& type, std::string text);
  const Term* truth(bool value);
  const Term* cast(const Term* operand, const Type& target);
  const Term* call(std::string function, const Type& type, Terms operands);
  const Term* select(const Term* condition, const Term* yes, const Term* no);
  void label(const Term* term, const std::string& name);

 private:
  std::deque<Term> terms_;
  std::map<std::pair<std::vector<int>, std::string>, const Term*> known_;
};

// Returns the roots and all their subterms, each once, with operands before their users.
Terms terms_under(const Terms& roots);

}  // namespace jagreduce::language
