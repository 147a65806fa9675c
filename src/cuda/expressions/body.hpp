// Writes the statements of one generated function. Each term is computed once, in the outermost
// scope that has all of its variables.
#pragma once

#include "cuda/expressions/program.hpp"

namespace jagreduce::detail::cuda::compiled {

class Body {
 public:
  // What a variable stands for.
  struct Binding {
    int number;
    int scope;
    std::string position;  // For tuples, this names an array with that of each member.
    bool may_be_missing;   // The position is then negative, and nothing may be read there.
    bool loops;            // The position is that of a loop, and was not chosen.
  };
  using Bindings = std::map<const Term*, Binding>;

  // A function that runs for the joint value number `position` of some variables. It computes its
  // `targets`, which are not looked up in their tables.
  Body(Program& program, const Term* product, const std::string& position, Terms targets = {});

  // These add statements, and return C++ for the result.
  std::string value(const Term* term) { return value(term, bindings_); }
  // The function returns `result` unless all conditions hold.
  void require(const Terms& conditions, const char* result = "false") {
    require(conditions, bindings_, result);
  }
  // The function reads one item of a fold into `item`.
  void read_item(const Term* reduction) { read_item(reduction, bindings_); }
  // The number of joint values that a list has, as a Ways.
  std::string ways(const Term* product);

  void add(const std::string& statement) { scopes_.back().text += "    " + statement + "\n"; }
  // Makes the statements so far a lambda between two others, and its result `is_present`.
  void enclose(const std::string& before, const std::string& after);
  [[nodiscard]] const std::string& text() const { return scopes_[0].text; }
  // The steps that one call takes, with all loops in it.
  [[nodiscard]] const std::string& work() const { return scopes_[0].work; }
  [[nodiscard]] const std::string& position_of(const Term* variable) const {
    return bindings_.at(variable).position;
  }

  // The statements read these tables, whose jobs must run first.
  Terms wanted_tables;
  std::vector<Program::Kept> wanted_kept;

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
  std::string kept_count(const Program::Kept& kept);
  std::string kept_position(const Program::Kept& kept, const std::string& rank,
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
  // These are the bindings that are made from others: for a member, a part or a chosen position.
  std::map<std::pair<std::string, int>, Binding> derived_;
  int names_ = 0;
};

}  // namespace jagreduce::detail::cuda::compiled
