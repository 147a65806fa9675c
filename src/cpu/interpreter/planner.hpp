// Turns terms into instructions, and decides on which rows each term is computed.
//
// Take `sum(jet.pt, where=(jet.pt > 30) & all(delta_r(jet, muon) > 0.4, over=muon))`. The planner
// computes `jet.pt > 30` for all jets, keeps the jets that pass, and loops over the muons of those
// alone. Terms of the muon are computed once for each muon, and looked up in the loop.
//
// A *scope* is a domain together with what the variables stand for in its rows. Each scope but the
// first is made from another, and has an array that gives the row of that one for each of its own.
// A term is computed in the smallest scope that has its variables, and taken from there by those
// arrays.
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

  // These write a result into the columns with the given numbers. `nulls` may be kNone.
  void store(const Result& result, int values, int nulls);
  // For a result with lists, this writes their lengths and which of them are null.
  void store_lengths(const Result& result, int lengths, int nulls);
  void fill(const Result& result, int histogram);

  Program finish() &&;

 private:
  // For each member of a variable, `rows` has the row of the `source` scope that it stands for.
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
    int parent_rows = kNone;  // This is kNone if the rows are those of the parent.
    int bounds = kNone;       // These are the offsets of the elements, or the kLoop.
    bool has_lists = false;   // Its rows are lists: it is kLists, or a filter of those.
    const Term* variable = nullptr;
    std::vector<Binding> bindings{};
    Terms conditions{};
    std::vector<int> filters{};  // These filters have been made from this scope.
  };

  // The rows of a scope that each list has. For tuples, these are the elements that they are made
  // of.
  struct Extent {
    int scope;
    int starts;
    int lengths;
    int members = 1;
  };

  // A path lists the scopes in which a term could be computed, beginning with the one that needs
  // it. The scope that is chosen is the term's *home*.
  struct Hop {
    int scope;
    // A scope with more rows than the last is used only if the term has been computed there
    // already.
    bool is_smaller;
  };
  using Path = std::vector<Hop>;

  // ---- scopes.cpp ----
  int emit(Instruction instruction);
  int call(std::string_view function, int domain, std::vector<int> operands);
  int cast(int values, int domain, int dtype);
  // A number has no array, so this makes one. Any other instruction is returned as it is.
  int dense(int values, int domain);
  int take(int source, int rows, int domain);
  int add_domain(std::string name, int loop);
  int add_scope(Scope scope);
  [[nodiscard]] int lists_of(int scope) const;
  int elements(int lists, const Term* variable);
  // The elements of a variable that pass a mask.
  Extent kept(int lists, const Term* variable, const Term* mask);
  // The same for any variable, with `starts` and `lengths` for each row of `scope`.
  Extent extent(int scope, const Term* variable);
  int count(int scope, std::span<const Term* const> variables);
  std::vector<int> parts(Instruction instruction, int count);
  // These two let a variable stand for its value at a position, which is given for each row.
  Binding located(int scope, const Term* variable, int position);
  int picked(int scope, const Term* variable, const Term* position);
  // The scope of all joint values of the variables. Reductions of equal depth share a loop.
  int ranged(int scope, const Term* product, int depth);
  void bind_in_loop(int loop, const Terms& variables);

  // ---- values.cpp ----
  // The first entry is the scope itself.
  [[nodiscard]] Path path_from(int scope, const Terms& variables) const;
  int rows_between(int from, int to, const Terms& variables);
  // Brings values from the scope path[home] to the rows of the path's first scope.
  int fetched(int values, const Path& path, size_t home, const Terms& variables);
  // An array of the scope `lists`, for each row of `scope`.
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
  // Drops rows by some of the conditions, and removes those from the list. It stops once neither
  // the other conditions nor `wanted` are costly, unless `applies_all`.
  int narrowed(int scope, Terms& conditions, const Terms& wanted, bool applies_all);
  int filtered(int scope, const Terms& conditions);
  // The values of a filter, at their rows of the scope that it was made from, and 0 at the others.
  int widened(int values, int filter, int scope);
  int conjunction(const Term* term, int scope);
  // The term where the conditions hold. Other rows may have anything.
  int guarded(const Term* term, const Terms& conditions, int scope);

  // ---- outputs.cpp ----
  int rows_of(const Result& result, const Term* product);
  void store_column(const Term* term, const Terms& conditions, int scope, int values, int nulls);
  int bins_of(const Result& result, int scope);

  expressions::TermBuilder& terms_;
  Program program_;
  std::deque<Scope> scopes_;
  std::map<std::vector<int64_t>, int> emitted_;
  // The key of a scope is its kind, its parent, and the numbers of what defines it.
  std::map<std::tuple<Scope::Kind, int, int, int>, int> made_;
  // This has the instruction for each term and scope in which it has been computed.
  std::map<std::pair<const Term*, int>, int> values_;
  // These are the filters under which each term has been computed, with 0 for no filter.
  std::multimap<const Term*, int> known_under_;
  // This counts how often a costly term has been computed for only some rows of a scope.
  std::map<std::pair<const Term*, int>, int> partial_uses_;
};

}  // namespace jagreduce::detail::cpu::interpreter
