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
    kConstant,  // name: the number, or "highest" or "lowest"
    kTruth,     // index: a condition that is known, as 0 or 1
    kInput,     // index: which
    kPosition,
    kCount,
    kField,    // name: the field; index: 0 for accumulator a, and 1 for b
    kContext,  // name: a parameter, or the result of an earlier pass
    kCast,
    kCall,  // name: an operator or function of functions.hpp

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
  int id = 0;           // in order of creation
  std::string label{};  // the name under which a spec first defined it, to show in generated code

  [[nodiscard]] bool calls(std::string_view function) const {
    return kind == Kind::kCall && name == function;
  }
};

// Owns the terms. It gives the ways to write one thing a single form: it orders the operands of
// commutative functions, and drops casts that change nothing.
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

// Each distinct term that the roots contain, with operands before their users.
Terms terms_under(const Terms& roots);

}  // namespace jagreduce::language
