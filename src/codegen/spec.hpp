// A reduction as its spec file states it, before it is expanded over dtypes.
#pragma once

#include <map>
#include <optional>

#include "codegen/expression.hpp"
#include "engine/base.hpp"
#include "language/tree.hpp"

namespace jagreduce::codegen {

using namespace language;  // NOLINT(google-build-using-namespace)
using detail::Method;

inline constexpr int kFormatVersion = 2;
inline constexpr size_t kMostReductions = 256;
inline constexpr size_t kMostFields = 8;
inline constexpr size_t kMostCarried = 8;  // results of earlier passes
inline constexpr size_t kMostDefinitions = 64;
inline constexpr size_t kLongestName = 64;
inline constexpr size_t kLongestDescription = 1000;

// How a type follows from the values' dtype.
struct TypeRule {
  enum class Kind { kValue, kResult, kWide, kNarrow, kInexact, kPosition, kFixed };
  Kind kind = Kind::kValue;
  int dtype = JAGREDUCE_NONE;  // for kFixed
};

struct Field {
  std::string name;  // empty for the single field of a spec without `accumulator`
  TypeRule type;
};

struct Parameter {
  std::string name;
  // The parameter's name in expressions. It differs from `name` only for format 1's `centres` and a
  // scan's `exclusive`.
  std::string symbol;
  TypeRule type;
  std::optional<Formula> fallback{};
  bool per_list = false;
  uint32_t flags = 0;  // for its jagreduce_slot
  std::string description{};
};

struct Output {
  std::string name;
  TypeRule type;
  Formula finish;
  bool always = true;
};

// One formula for each field, in the fields' order.
using Step = std::vector<Formula>;
using Definitions = std::map<std::string, Formula>;

struct Pass {
  int order = JAGREDUCE_ORDER_ANY;
  int integer_order = JAGREDUCE_ORDER_ANY;
  std::vector<Field> fields;
  Definitions definitions;
  Step identity;
  Step load;
  Step combine;
  Step step;                                           // may be empty
  std::vector<std::pair<std::string, Formula>> gives;  // results for later passes
};

struct Reduction {
  Place place;
  std::string name;
  std::string description;  // on one line
  std::string extends;      // the reduction whose functions also serve this one
  bool listed = true;
  Method method = Method::kReduce;
  std::vector<std::string> nan_rules{"skip", "propagate"};  // an algorithm may have only one
  std::vector<int> value_dtypes;
  std::vector<int> tuned_dtypes;
  std::vector<std::string> inputs{"x"};
  std::map<std::string, int> own_dtypes;  // These inputs do not have the values' type.
  std::vector<Parameter> parameters;
  std::optional<Formula> where;
  std::vector<Pass> passes;     // the last gives the outputs; an algorithm has none
  std::vector<Output> outputs;  // the first is the result
  std::vector<TypeRule> other_results;
  std::optional<Formula> null_if;
  std::string seeks;  // "least", "greatest" or empty
};

// Reads the reductions of all these documents, and converts older formats to the current one.
std::vector<Reduction> read_specs(const std::vector<NodePointer>& documents,
                                  bool is_built_in = false);

// Checks the document's `format` key, and returns that version.
int check_format(const Node& document);

// Expands dtype names and groups such as `integer`, in the order of their codes.
std::vector<int> read_dtypes(const Node& node);

TypeRule read_type_rule(const Node& node, const std::vector<std::string>& rules);

// Returns the dtype that a rule gives for these values, or JAGREDUCE_NONE if the rule does not
// apply to them. A position is an int64.
int resolve(const TypeRule& rule, int values_dtype, int result_dtype = JAGREDUCE_NONE);

}  // namespace jagreduce::codegen
