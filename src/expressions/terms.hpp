// Expressions as terms of the tree that specs use. Terms have no nulls and no records: whether a
// value is present is a term of its own, of type bool. Equal terms are one object, and are computed
// once.
//
// A variable is a term too. The kinds that only expressions have are:
//
//   kNumber()                          a number, whose bits are in `name`
//   kColumn([variable])                input `index`, or its mask if `name` is "present"
//   kIsListed()                        whether the list of input `index` is not null
//   kEach()                            a variable over input `index`, whose value is the position
//   kConcatenation(variable, mask...)  a variable over the kept elements of each part in turn
//   kCombinations(variable, mask)      a variable over tuples of `index` kept elements
//   kProduct(variables...)             all their joint values, with the last varying fastest
//   kLength(product)                   how many of those a list has
//   kJoined(concatenation, values...)  the value of the part that an element comes from
//   kMember(combinations, value)       the value for member `index` of a tuple
//   kAt(value, variable, position)     the value with the variable at this position
//   kNthKept(variable, mask, n)        the position of kept element number n
//   kReduction(product, mask, inputs)  the result of fold number `index`
//   kOutput(reduction)                 further output `index` of that fold, such as its null mask
//
// A position outside its list gives an arbitrary value. Lowering adds a condition that marks such a
// value as missing.
#pragma once

#include "expressions/node.hpp"
#include "language/tree.hpp"

namespace jagreduce::detail::expressions {

using language::Term, language::Terms;

// Adds the terms of `more` to a set, which is kept in order of creation.
void insert(Terms& set, const Terms& more);

inline bool contains(const Terms& terms, const Term* term) {
  return std::ranges::count(terms, term) > 0;
}

class TermBuilder {
 public:
  const Term* make(Term::Kind kind, int dtype, Terms operands, int index = 0,
                   std::string name = {});
  const Term* number(int dtype, const jagreduce_scalar& number);
  const Term* integer(int dtype, int64_t number);
  const Term* truth(bool value) { return integer(JAGREDUCE_BOOL, value ? 1 : 0); }

  // Returns a call of a function of language/functions.hpp. The operands must have one type, apart
  // from the condition of "?:".
  const Term* call(const std::string& function, Terms operands);
  const Term* cast(const Term* value, int dtype);
  const Term* negated(const Term* condition) { return call("^", {condition, truth(true)}); }
  const Term* all_of(const Terms& conditions);

  const Term* product(Terms variables) {
    return make(Term::Kind::kProduct, JAGREDUCE_NONE, std::move(variables));
  }
  const Term* member(const Term* tuples, int index, const Term* value);
  const Term* at(const Term* value, const Term* variable, const Term* position);
  const Term* reduction(const Fold& fold, const Term* product, const Term* mask,
                        const Terms& inputs);
  const Term* output(const Term* reduction, int index);
  // Returns an int64 term that counts the entries of `product` that pass the mask.
  const Term* count(const Term* product, const Term* mask);

  // The variables that the term's value depends on.
  [[nodiscard]] const Terms& variables(const Term* term) const {
    return facts_[term->id].variables;
  }
  // Returns how deeply reductions are nested in the term.
  [[nodiscard]] int depth(const Term* term) const { return facts_[term->id].depth; }
  [[nodiscard]] const Fold& fold_of(const Term* reduction) const {
    return folds_[reduction->index];
  }
  [[nodiscard]] static bool is_nan(const Term* number);
  [[nodiscard]] static uint64_t bits_of(const Term* number) { return std::stoull(number->name); }

 private:
  struct Facts {
    Terms variables;
    int depth = 0;
  };

  [[nodiscard]] Terms free_variables(const Term* term) const;
  const Term* within_member(Term::Kind kind, int dtype, const Terms& operands,
                            const std::string& name);

  language::TermPool pool_;
  std::deque<Facts> facts_;
  std::deque<Fold> folds_;
};

}  // namespace jagreduce::detail::expressions
