// Finds the column of each input, checks it, and describes it for a backend to read.
#pragma once

#include <deque>
#include <map>

#include "arrow/inputs.hpp"
#include "expressions/lower.hpp"

namespace jagreduce::detail::expressions {

using columns::Column, columns::Space;

// How to read some consecutive lists of one input.
struct Reading {
  columns::ListReader lists{};   // An input with one value for each list does not use this.
  bool shares_lists = true;      // A field has the very lists of its variable.
  const void* values = nullptr;  // Value i is at values[i], for the positions that the lists have.
  int64_t values_end = 0;        // No value may be read from here on.
  columns::Mask present{};
  // If this is set, value i is values[places[i]], where that is from 0 to `values_end`. With
  // `has_null_places`, a negative place is a null, and not a mistake.
  const int64_t* places = nullptr;
  bool has_null_places = false;
};

// Consecutive lists that lie in one chunk of every input.
struct Stretch {
  int64_t first;
  int64_t count;
  std::vector<Reading> inputs;
};

struct Input {
  const Node* node;
  std::string name;
  int variable;  // This is the input that a field belongs to, and otherwise -1.
  std::vector<const Column*> chunks;
  int64_t row_width = 0;  // This is the length of every list, for rows of weights.

  [[nodiscard]] bool is_variable() const { return node->kind == Node::Kind::kEach; }
};

class Inputs {
 public:
  Inputs(Space& space, std::span<const jagreduce_binding> bindings);

  InputFacts open(const Node& node);
  // Call this once all inputs have been opened. It fills `stretches`.
  void prepare();

  // Throws the error for list `i` of a stretch, which a backend has found to be bad in some input.
  [[noreturn]] void report_list(const Stretch& stretch, int64_t i) const;

  std::vector<Input> all;
  std::vector<Stretch> stretches;
  int64_t lists = 0;
  int64_t values = 0;  // This is an estimate of the elements of all variables together.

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

// Throws the error for an entry of an index that is not that of one of the values.
[[noreturn]] void report_bad_place(const Input& input, int64_t position, int64_t entry,
                                   int64_t values);

// The dtype that expressions read a node's entries as, or JAGREDUCE_NONE if they cannot.
int dtype_of_numbers(const Column& leaf);

// Throws, with the nearest name, unless the node is records with this field.
const Column& field_in(const Column& records, const std::string& owner, const std::string& name);

// The name of an input in messages and plans, such as "jet.pt".
std::string name_of_input(const Node& node);

}  // namespace jagreduce::detail::expressions
