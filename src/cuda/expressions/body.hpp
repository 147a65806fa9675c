// Writes the statements of one generated function. Each term is computed once, in the outermost
// scope that has all of its variables.
#pragma once

#include "cuda/expressions/program.hpp"

namespace jagreduce::detail::cuda::compiled {

class Body {
 public:
  // The generated C++ variable that holds an expression variable's position.
  struct Binding {
    int number;
    int scope;
    std::string position;  // For tuples, this names an array with the position of each member.
    bool may_be_missing;   // If true, the position may be negative, and reads must check that.
    bool loops;            // True if the position is a loop's counter, and not a picked one.
  };
  using Bindings = std::map<const Term*, Binding>;

  // Starts a function that handles one entry of `product`; `position` is C++ for the entry's
  // number. The function computes `targets` itself, instead of reading them from their tables.
  Body(Program& program, const Term* product, const std::string& position, Terms targets = {});

  // Adds the statements that compute a term, and returns C++ for its value.
  std::string value(const Term* term) { return value(term, bindings_); }
  // Adds statements that return `result` unless all conditions hold.
  void require(const Terms& conditions, const char* result = "false") {
    require(conditions, bindings_, result);
  }
  // Adds statements that store a reduction's inputs in `item` and return true, or return false if
  // the entry is masked out.
  void read_item(const Term* reduction) { read_item(reduction, bindings_); }
  // Returns C++ for the number of entries that `product` has in a list, as a TupleCount.
  std::string ways(const Term* product);

  void add(const std::string& statement) { scopes_.back().text += "    " + statement + "\n"; }
  // Wraps the statements so far in a lambda, and puts the code `before` and `after` around it.
  // `after` can read `is_present`, which is false if a required condition has failed.
  void enclose(const std::string& before, const std::string& after);
  [[nodiscard]] const std::string& text() const { return scopes_[0].text; }
  // Returns C++ that estimates the steps of one call of the function, including its inner loops.
  [[nodiscard]] const std::string& work() const { return scopes_[0].work; }
  [[nodiscard]] const std::string& position_of(const Term* variable) const {
    return bindings_.at(variable).position;
  }

  // The tables that the statements read. The jobs that fill them must run first.
  Terms wanted_tables;
  std::vector<Program::MaskedVariable> wanted_kept;

 private:
  struct Scope {
    std::string text;
    std::string work = "1.0";
  };

  std::string define(int scope, const std::string& type, const std::string& value);
  [[nodiscard]] int scope_of(const Term* term, const Bindings& bindings) const;
  [[nodiscard]] std::vector<int> key_of(const Term* term, const Bindings& bindings) const;
  std::string value(const Term* term, const Bindings& bindings);
  bool takes_table(const Term* term, const Bindings& bindings);
  std::string looked_up(const Term* term, const Bindings& bindings);
  std::string computed(const Term* term, const Bindings& bindings);
  std::string called(const Term* term, const Bindings& bindings);
  std::string column(const Term* term, const Bindings& bindings);
  std::string member(const Term* term, const Bindings& bindings);
  std::string at(const Term* term, const Bindings& bindings);
  std::string from_parts(const Term* term, const Bindings& bindings);
  std::string reduced(const Term* reduction, const Bindings& bindings);
  void require(const Terms& conditions, const Bindings& bindings, const char* result);
  void read_item(const Term* reduction, const Bindings& bindings);

  std::string length_of(const Term* variable);
  std::string ways_of(const Term* variable);
  std::string kept_count(const Program::MaskedVariable& kept);
  std::string kept_position(const Program::MaskedVariable& kept, const std::string& rank,
                            bool may_be_missing);
  Binding bind(const Term* variable, int scope, const std::string& position, bool loops);
  void bind_all(const Term* product, const std::string& position, Bindings& bindings);

  Program& program_;
  expressions::TermBuilder& terms_;
  Terms targets_;
  std::vector<Scope> scopes_{1};
  Bindings bindings_;
  std::map<std::vector<int>, std::string> values_;
  std::map<std::vector<int>, std::string> reductions_;
  // Caches the bindings that are derived from others: for a member of a tuple, a part of a
  // concatenation, or a picked position.
  std::map<std::pair<std::string, int>, Binding> derived_;
  int names_ = 0;
};

}  // namespace jagreduce::detail::cuda::compiled
