// Tells which form of input a text has. docs/command-line.md states the rules.
#pragma once

#include <optional>

#include "cli/scanner.hpp"

namespace jagreduce::cli {

enum class Form {
  kFlat,     // one object, with values and an index
  kLists,    // each row is a list
  kRecords,  // each row is an object, with a list under the column's name
};

struct Shape {
  Form form;
  bool is_array;  // the rows are in one array, and not on lines of their own
};

Shape shape_of(Scanner scanner, bool column_is_named);

// Calls `row` at the start of each row.
template <class Row>
void each_row(Scanner& scanner, const Shape& shape, Row row) {
  if (shape.is_array) return scanner.each('[', ']', row);
  do {
    row();
  } while (!scanner.at_end());
}

// Returns the name of the column to read: `wanted` if it is given, and otherwise the only column
// that holds lists. Throws if there is no such column.
std::string choose_column(Scanner scanner, const Shape& shape,
                          const std::optional<std::string>& wanted);

}  // namespace jagreduce::cli
