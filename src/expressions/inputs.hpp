// Finds the column of each input, checks it, and describes it for a backend to read.
#pragma once

#include <deque>
#include <map>

#include "arrow/inputs.hpp"
#include "expressions/lower.hpp"

namespace jagreduce::detail::expressions {

using columns::Column, columns::Space;

// Describes how to read one input within one Stretch of lists.
struct Reading {
  columns::ListReader lists{};   // Unused if the input has one value for each list.
  bool shares_lists = true;      // For a field: its lists have the same bounds as its variable's.
  const void* values = nullptr;  // Indexed by the positions that the lists' bounds give.
  int64_t values_end = 0;        // Positions from this one on must not be read.
  columns::Mask present{};
  // An optional gather index. If it is set, value i is values[places[i]], and places[i] must be in
  // [0, values_end). With `has_null_places`, a negative entry means null, and is not an error.
  const int64_t* places = nullptr;
  bool has_null_places = false;
};

// A run of consecutive lists that crosses no boundary between the Arrow chunks of any input.
struct Stretch {
  int64_t first;
  int64_t count;
  std::vector<Reading> inputs;
};

struct Input {
  const Node* node;
  std::string name;
  int variable;  // For a field, the index of its variable in Inputs::all. Otherwise -1.
  std::vector<const Column*> chunks;
  int64_t row_width = 0;  // For rows of weights, the length that all rows share.

  [[nodiscard]] bool is_variable() const { return node->kind == Node::Kind::kEach; }
};

class Inputs {
 public:
  Inputs(Space& space, std::span<const jagreduce_binding> bindings);

  // Finds and checks the column that is bound to an input node, and appends the input to `all`.
  InputFacts open(const Node& node);
  // Fills `stretches`. Call it after all inputs have been opened.
  void prepare();

  // Throws the error for list `i` of a stretch, which a backend has found to be bad in some input.
  [[noreturn]] void report_list(const Stretch& stretch, int64_t i) const;

  std::vector<Input> all;
  std::vector<Stretch> stretches;
  int64_t lists = 0;
  int64_t values = 0;  // An estimate of the total number of elements of all variables.

 private:
  std::vector<const Column*> chunks_of(const jagreduce_binding& binding, const std::string& name);
  Reading read(const Input& input, const Column& column, const Stretch& stretch);
  void read_values(const Input& input, const columns::Cursor& cursor, Reading& reading);
  void measure_rows(size_t input);
  [[nodiscard]] columns::ListFacts described(const columns::ListReader& reader, int64_t i) const;

  Space& space_;
  arrow::Importer importer_;
  std::map<const Node*, const jagreduce_binding*> bindings_;
  std::deque<arrow::Source> sources_;
};

// Throws the error for a gather index whose `entry` at `position` is outside [0, values).
[[noreturn]] void report_bad_place(const Input& input, int64_t position, int64_t entry,
                                   int64_t values);

// Returns the dtype as which expressions read a leaf column, or JAGREDUCE_NONE if they cannot read
// it.
int dtype_of_numbers(const Column& leaf);

// Returns the field `name` of a column of records. Throws if the column holds no records, or if it
// has no such field, in which case the message suggests the nearest name.
const Column& field_in(const Column& records, const std::string& owner, const std::string& name);

// The name of an input in messages and plans, such as "jet.pt".
std::string name_of_input(const Node& node);

}  // namespace jagreduce::detail::expressions
