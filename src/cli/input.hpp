// The lists that `jagreduce run` reads. docs/command-line.md describes the forms.
#pragma once

#include <jagreduce/jagreduce.h>

#include <optional>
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
  std::optional<std::vector<double>> centres;
};

// JAGREDUCE_NONE infers the dtype. Errors begin with `file`, the line and the column.
Lists read_lists(std::string_view text, const std::string& file, int dtype,
                 const std::optional<std::string>& column);

// A number, true, false, or {"real": 1, "imag": 2}.
detail::Literal read_number(std::string_view text, const std::string& what);

}  // namespace jagreduce::cli
