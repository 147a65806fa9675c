// A reduction as its spec file states it, before it is expanded over dtypes.
#pragma once

#include <map>
#include <optional>

#include "codegen/expression.hpp"

namespace jagreduce::codegen {

inline constexpr int kFormatVersion = 1;
inline constexpr size_t kMostReductions = 256;
inline constexpr size_t kMostFields = 8;
inline constexpr size_t kMostDefinitions = 64;
inline constexpr size_t kLongestName = 64;
inline constexpr size_t kLongestDescription = 1000;

// How a type follows from the values' dtype.
struct TypeRule {
  enum class Kind { kValue, kResult, kWide, kNarrow, kPosition, kFixed };
  Kind kind = Kind::kValue;
  int dtype = JAGREDUCE_NONE;  // for kFixed
};

struct Field {
  std::string name;  // empty for the single field of a spec without `accumulator`
  TypeRule type;
};

// One formula for each field, in the fields' order.
using Step = std::vector<Formula>;

struct SecondResult {
  TypeRule type;
  Formula finish;
  bool always = false;
};

struct Reduction {
  Place place;
  std::string name;
  std::string description;  // on one line
  bool listed = true;
  bool empty_is_null = false;
  std::vector<int> value_dtypes;
  TypeRule result;
  std::vector<TypeRule> other_results;
  int order = JAGREDUCE_ORDER_ANY;
  int integer_order = JAGREDUCE_ORDER_ANY;
  std::vector<Field> fields;
  std::map<std::string, Formula> definitions;
  std::optional<Formula> initial;
  Step identity;
  Step load;
  Step combine;
  Step step;  // may be empty
  Formula finish;
  std::optional<SecondResult> second;
  std::string centre_from;
  std::string seeks;  // "least", "greatest" or empty
};

// Appends the document's reductions, whose names must differ from those already there.
void read_spec(const Node& document, std::vector<Reduction>& reductions);

void check_format(const Node& document);

// Expands dtype names and groups such as `integer`, in the order of their codes.
std::vector<int> read_dtypes(const Node& node);

TypeRule read_type_rule(const Node& node, const std::vector<std::string>& rules);

// JAGREDUCE_NONE where the rule has no meaning for these values. A position is an int64.
int resolve(const TypeRule& rule, int values_dtype, int result_dtype = JAGREDUCE_NONE);

}  // namespace jagreduce::codegen
