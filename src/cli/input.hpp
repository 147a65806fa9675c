// The lists that `jagreduce run` reads. docs/command-line.md describes the forms.
#pragma once

#include <jagreduce/jagreduce.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/scalar.hpp"

namespace jagreduce::cli {

struct Lists {
  int dtype = JAGREDUCE_NONE;
  std::vector<char> values;
  std::vector<uint8_t> present;  // one per value
  int index_kind = JAGREDUCE_OFFSETS;
  std::vector<int64_t> index;
  std::vector<int64_t> stops;
  int64_t count = 0;
  std::vector<int64_t> null_lists;
  bool is_from_records = false;
  // The flat form's other keys: its per-list parameters, and the names of its further inputs.
  std::map<std::string, std::vector<double>> per_list;
  std::set<std::string> other_inputs;
};

// Parses the input text. The values are read from `column` in records, and from `key` in the flat
// form. A `dtype` of JAGREDUCE_NONE is inferred from the numbers. Error messages begin with `file`,
// the line and the column.
Lists read_lists(std::string_view text, const std::string& file, int dtype,
                 const std::optional<std::string>& column, const std::string& key = "values");

// Parses a number, true, false, or {"real": 1, "imag": 2}. Error messages begin with `what`.
detail::Literal read_number(std::string_view text, const std::string& what);

}  // namespace jagreduce::cli
