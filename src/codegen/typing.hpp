// Types a spec's expressions for one kernel.
#pragma once

#include <set>

#include "codegen/spec.hpp"
#include "language/tree.hpp"

namespace jagreduce::codegen {

using Names = std::map<std::string, const Term*>;

// The types and the NaN rule of one kernel, which all of its expressions share.
struct Setting {
  TermPool& pool;
  std::string reduction;
  Type value;
  Type result;
  bool propagate;
  bool sees_nan_rule = false;  // set once an expression consults `propagate`
};

// Types the expressions of one step, such as combine.
class Scope {
 public:
  // `names` are what this step may refer to, beside constants and definitions. "given(p)" among
  // them says whether the caller has given parameter p.
  Scope(Setting& setting, const Definitions& definitions, Names names)
      : setting_(setting),
        pool_(setting.pool),
        definitions_(definitions),
        names_(std::move(names)) {}

  // Types the formula, and converts it to `target`.
  const Term* typed(const Formula& formula, const Type& target);
  // Types a formula that must be a number, of any dtype. With `may_be_position`, a position is
  // accepted too, and becomes an int64.
  const Term* number(const Formula& formula, bool may_be_position);

 private:
  using Hint = std::optional<Type>;

  [[noreturn]] void fail(const std::string& problem) const;
  const Term* typed(const Expression& expression, const Hint& hint);
  const Term* literal(const Expression& expression, const Hint& hint);
  const Term* named(const std::string& name, const Hint& hint);
  const Term* definition(const std::string& name, const Formula& formula);
  const Term* converted(const Term* term, const Type& target);
  const Term* condition(const Expression& expression);
  const Term* inverted(const Term* term);
  const Term* logical(const Expression& expression);
  const Term* conditional(const Expression& expression, const Hint& hint);
  const Term* call(const Expression& expression, const Hint& hint);
  const Term* apply(const Expression& expression, const Hint& hint);
  Terms alike(const std::vector<const Expression*>& operands, const Hint& hint,
              const std::string& user);

  Setting& setting_;
  TermPool& pool_;
  const Definitions& definitions_;
  Names names_;
  std::set<std::string> in_progress_;
  Place place_;
  int depth_ = 0;
};

}  // namespace jagreduce::codegen
