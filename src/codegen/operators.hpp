// An operator: the arithmetic of a reduction for one choice of types, as typed trees.
#pragma once

#include "codegen/spec.hpp"
#include "language/tree.hpp"

namespace jagreduce::codegen {

// A field of an accumulator, or a member of the context.
struct Member {
  enum class Source { kField, kNumber, kPerList, kGiven, kCarried };

  std::string name;  // ends in _ if it comes from the spec, so that it is no keyword of C++
  Type type;
  Source source = Source::kField;
  int parameter = 0;

  bool operator==(const Member&) const = default;
};

struct TypedPass {
  int order;
  std::vector<Member> fields{};
  Terms identity{};
  Terms load{};
  Terms combine{};
  Terms step{};  // may be empty
  std::vector<std::pair<std::string, const Term*>> gives{};

  bool operator==(const TypedPass&) const = default;
};

struct Operator {
  int dtype;  // of its inputs
  int inputs;
  // Whether the spec has a `where`. Each pass then has a last field that counts the kept values.
  bool filters;
  std::string seeks;
  Method method = Method::kReduce;
  std::vector<Member> context{};
  std::vector<std::pair<int, const Term*>> defaults{};  // by parameter
  std::vector<TypedPass> passes{};
  Terms outputs{};
  const Term* is_empty = nullptr;
  const Term* is_null = nullptr;

  bool operator==(const Operator&) const = default;

  // Calls visit(term) for each expression, with a reference that it may change.
  void for_each_root(const std::function<void(const Term*&)>& visit);
  [[nodiscard]] Terms all_terms() const;
};

// The dtypes and the NaN rule that identify one kernel of a reduction.
struct Choice {
  int values_dtype;
  int result_dtype;
  int nan;
};

// Builds the typed operator of one kernel. Sets `sees_nan_rule` if the other NaN rule would give a
// different operator.
Operator type_operator(const Reduction& reduction, const Choice& choice, TermPool& pool,
                       bool& sees_nan_rule);

}  // namespace jagreduce::codegen
