// Turns terms into instructions, and decides on which rows each term is computed.
//
// Take `sum(jet.pt, where=(jet.pt > 30) & all(delta_r(jet, muon) > 0.4, over=muon))`. The planner
// computes `jet.pt > 30` for all jets, keeps the jets that pass, and loops over the muons of those
// alone. Terms of the muon are computed once for each muon, and looked up in the loop.
//
// A *scope* is a domain together with what the variables stand for in its rows. Every scope but the
// first is derived from a parent scope, and has an index array that maps its rows to the parent's.
// A term is computed in the smallest scope that has its variables, and other scopes gather it from
// there through those index arrays.
//
// Scopes, domains and instructions are referred to by their indices. An instruction's index also
// stands for the array that it produces.
//
// scopes.cpp makes scopes, values.cpp computes terms, filters.cpp decides where to drop rows, and
// outputs.cpp writes the results.
#pragma once

#include <map>

#include "cpu/interpreter/program.hpp"

namespace jagreduce::detail::cpu::interpreter {

using expressions::contains, expressions::Result, expressions::Term, expressions::Terms;

class Planner {
 public:
  explicit Planner(expressions::TermBuilder& terms);

  // Emits the instructions that write a result to the output columns numbered `values` and `nulls`.
  // `nulls` may be kNone.
  void store(const Result& result, int values, int nulls);
  // Like `store`, but writes the lengths of a result's lists, and which of those lists are null.
  void store_lengths(const Result& result, int lengths, int nulls);
  void fill(const Result& result, int histogram);

  Program finish() &&;

 private:
  // What a variable stands for in a scope. rows[j] is an index array that maps each row of the
  // scope to the row of `source` that holds member j. A variable that is not a tuple has one
  // member.
  struct Binding {
    const Term* variable;
    int source;
    std::vector<int> rows;
  };

  struct Scope {
    enum class Kind {
      kLists,
      kFilter,    // the rows of the parent that pass some conditions
      kElements,  // all elements of one variable, in the lists of the parent
      kLoop,      // each row of the parent, with all joint values of some variables
      kPick,      // each row of the parent, with one chosen value of a variable
    };
    Kind kind;
    int parent;
    int domain;
    int parent_rows = kNone;  // The index array into the parent, or kNone if the rows are the same.
    int bounds = kNone;       // The offsets of a kElements scope, or the instruction of a kLoop.
    bool has_lists = false;   // True if the rows are lists: in kLists, and in filters of lists.
    const Term* variable = nullptr;
    std::vector<Binding> bindings{};
    Terms conditions{};
    std::vector<int> filters{};  // The filter scopes that have been derived from this one.
  };

  // Locates each list's elements: `starts` and `lengths` give a range of rows of `scope`. For a
  // variable over tuples, these are the elements that the tuples are drawn from.
  struct Extent {
    int scope;
    int starts;
    int lengths;
    int members = 1;
  };

  // A Path lists the scopes in which a term could be computed, beginning with the scope that needs
  // it. A Hop is one scope of a path. The scope that is chosen is the term's *home*.
  struct Hop {
    int scope;
    // True if this scope is expected to have fewer rows than the one before it. Otherwise it is
    // worth using only if the term has been computed there already.
    bool is_smaller;
  };
  using Path = std::vector<Hop>;

  // ---- scopes.cpp ----
  int emit(Instruction instruction);
  int call(std::string_view function, int domain, std::vector<int> operands);
  int cast(int values, int domain, int dtype);
  // Broadcasts a constant, which has no array, to an array of the domain. Returns any other
  // instruction unchanged.
  int dense(int values, int domain);
  int take(int source, int rows, int domain);
  int add_domain(std::string name, int loop);
  int add_scope(Scope scope);
  [[nodiscard]] int lists_of(int scope) const;
  int elements(int lists, const Term* variable);
  // Returns the extent of the variable's elements that pass a mask.
  Extent kept(int lists, const Term* variable, const Term* mask);
  // Returns the extent of any variable, with `starts` and `lengths` for each row of `scope`.
  Extent extent(int scope, const Term* variable);
  int count(int scope, std::span<const Term* const> variables);
  std::vector<int> parts(Instruction instruction, int count);
  // These bind a variable to the element or tuple at `position`, which may differ from row to row.
  // `located` returns the binding, and `picked` returns a new scope that has it.
  Binding located(int scope, const Term* variable, int position);
  int picked(int scope, const Term* variable, const Term* position);
  // Returns the scope with a row for each entry of `product`, within each row of `scope`.
  // Reductions of equal nesting depth share a loop.
  int scope_over(int scope, const Term* product, int depth);
  void bind_in_loop(int loop, const Terms& variables);

  // ---- values.cpp ----
  // Returns the path for a term with these variables. Its first entry is `scope` itself.
  [[nodiscard]] Path path_from(int scope, const Terms& variables) const;
  int rows_between(int from, int to, const Terms& variables);
  // Gathers `values` from the scope path[home] to the rows of the path's first scope.
  int gather_along(int values, const Path& path, size_t home, const Terms& variables);
  // Gives each row of `scope` its list's entry of `values`, which is an array of the scope `lists`.
  int from_lists(int values, int lists, int scope);
  [[nodiscard]] size_t home_of(const Term* term, const Path& path) const;
  int value(const Term* term, int scope);
  int compute(const Term* term, int scope);
  int length(const Term* product, int scope);
  int joined(const Term* term, int scope);
  int reduction(const Term* term, int scope);

  // ---- filters.cpp ----
  [[nodiscard]] bool is_costly_itself(const Term* term) const;
  [[nodiscard]] bool is_known(const Term* term, int scope) const;
  [[nodiscard]] bool is_costly(const Terms& terms, int scope) const;
  [[nodiscard]] Terms split(const Terms& conditions, int scope) const;
  int mask_of(const Terms& conditions, int scope);
  // Filters the scope by some of the conditions, removes those from `conditions`, and returns the
  // filtered scope. Unless `applies_all` is set, it stops as soon as neither the remaining
  // conditions nor the terms in `wanted` are costly.
  int apply_filters(int scope, Terms& conditions, const Terms& wanted, bool applies_all);
  int filtered(int scope, const Terms& conditions);
  // Scatters the values of a filter back to the rows of its ancestor `scope`. Dropped rows get 0.
  int scatter_back(int values, int filter, int scope);
  int conjunction(const Term* term, int scope);
  // Computes the term at least in the rows where the conditions hold. Other rows have arbitrary
  // values.
  int guarded(const Term* term, const Terms& conditions, int scope);

  // ---- outputs.cpp ----
  int rows_of(const Result& result, const Term* product);
  void store_column(const Term* term, const Terms& conditions, int scope, int values, int nulls);
  int bins_of(const Result& result, int scope);

  expressions::TermBuilder& terms_;
  Program program_;
  std::deque<Scope> scopes_;
  std::map<std::vector<int64_t>, int> emitted_;
  // Caches the scopes made so far. The key is a scope's kind, its parent, the id of its variable or
  // product, and then a pick's position or a loop's depth.
  std::map<std::tuple<Scope::Kind, int, int, int>, int> made_;
  // Maps a term and a scope in which it has been computed to the instruction that computes it.
  std::map<std::pair<const Term*, int>, int> values_;
  // For each computed term, the innermost filter of each scope that computed it, or 0 for no
  // filter.
  std::multimap<const Term*, int> known_under_;
  // Counts how often a costly term has been computed for only some rows of a scope.
  std::map<std::pair<const Term*, int>, int> partial_uses_;
};

}  // namespace jagreduce::detail::cpu::interpreter
