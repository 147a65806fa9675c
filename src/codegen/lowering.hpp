// Types a spec's expressions for one kernel, and turns them into calls of the functions in
// jagreduce/detail/scalar.hpp. No text of the spec reaches the result but checked names.
#pragma once

#include <set>

#include "codegen/spec.hpp"

namespace jagreduce::codegen {

struct Type {
  enum class Kind { kNumber, kCondition, kPosition };
  Kind kind = Kind::kNumber;
  int dtype = JAGREDUCE_NONE;
  std::string spelling;  // in C++, as "Value" or "double", so that dtypes can share one text

  [[nodiscard]] std::string name() const;
};

std::string cpp_type(int dtype);
Type number_type(int dtype);

struct Code {
  Type type;
  std::string text;
  std::optional<bool> known{};  // a condition that the generator could decide
};

// What lowering learns about a kernel.
struct Findings {
  bool vectorizable = true;
  bool same_bits = true;       // no function whose rounding differs between backends
  bool sees_nan_rule = false;  // `propagate` was consulted
};

bool is_built_in_name(const std::string& name);

// Whether C++ text uses the identifier, or the member path such as "c.power".
bool mentions(std::string_view text, std::string_view name);

// The body of one generated function.
class Lowering {
 public:
  struct Setting {
    const Reduction& reduction;
    Type value;
    Type result;
    bool propagate;
    Findings& findings;
  };

  // `names` are what this step may refer to, beside constants and definitions.
  Lowering(const Setting& setting, std::map<std::string, Code> names)
      : setting_(setting), names_(std::move(names)) {}

  // The formula, converted to `target`.
  std::string lower(const Formula& formula, const Type& target);

  // Declarations of the definitions that `text` needs, in an order that compiles.
  [[nodiscard]] std::vector<std::string> declarations(std::string text) const;

 private:
  using Hint = std::optional<Type>;

  [[noreturn]] void fail(const std::string& problem) const;
  Code lower(const Expression& expression, const Hint& hint);
  Code literal(const Expression& expression, const Hint& hint) const;
  Code named(const std::string& name, const Hint& hint);
  Code definition(const std::string& name, const Formula& formula);
  Code converted(const Code& code, const Type& target);
  Code condition(const Expression& expression);
  Code logical(const Expression& expression);
  Code conditional(const Expression& expression, const Hint& hint);
  Code call(const Expression& expression, const Hint& hint);
  Code apply(const Expression& expression, const Hint& hint);
  std::vector<Code> alike(const std::vector<const Expression*>& operands, const Hint& hint,
                          const std::string& user);

  Setting setting_;
  std::map<std::string, Code> names_;
  std::vector<std::pair<std::string, std::string>> declared_;
  std::set<std::string> in_progress_;
  Place place_;
  int depth_ = 0;
};

}  // namespace jagreduce::codegen
