// Turns the innermost entries of a call's columns into the flat arrays that a kernel takes.
#pragma once

#include "columns/entries.hpp"
#include "columns/request.hpp"

namespace jagreduce::detail::columns {

// The sizes of the regular dimensions within one row, from the outermost.
using RowShape = InlineVector<int64_t, 32>;

struct Operand {
  const char* name;
  Buffer values;
  jagreduce_rows rows;
  const Column* leaf;  // The node of the values, which says whether they are times or decimals.
};

struct Operands {
  InlineVector<Operand, kMostInputs> inputs;
  RowShape row;
  Buffer gather{};
  bool last_is_per_sample = false;
  int64_t count = 0;  // the number of values that the index refers to
  // The validity mask of those values. A negative gather entry also excludes its value.
  Mask where{};
  // Whether the inputs can be null. A caller's gather may have negative entries, so it counts as
  // kStored.
  Nulls nulls = Nulls::kNever;

  int index_kind = JAGREDUCE_OFFSETS;
  Buffer index{};
  Buffer stops{};  // the stops, or the order of a prepared index
  int64_t lists = 0;
  Mask listed{};  // which lists are not null
  bool is_across = false;
  Buffer groups{};
};

// Formats a shape as a Python tuple, such as "(3,)" or "(2, 4)".
std::string shape_text(const RowShape& shape);

// Returns the shape of a node's entries if a kernel can read them as rows, and else an empty shape.
RowShape shape_of_rows(const Column& node);

// Reads the inputs at these cursors, whose entries are numbers or rows of numbers. If `may_gather`
// is set and all inputs are selected by the same index, they are not copied, and that index becomes
// the gather.
void read_inputs(Space& space, const Options& options, std::span<const Cursor> cursors,
                 bool may_gather, Operands& operands);

// Reads one column of numbers or rows, and returns it with its validity mask.
std::pair<Operand, Mask> read_array(Space& space, const Cursor& cursor);

// Reads a column of bools, and returns the mask of the entries that are true and not null.
Mask read_condition(Space& space, const Cursor& cursor);

// Returns the mask of the values that neither `where` nor a negative gather entry excludes.
Mask taking_part(Space& space, const Operands& operands);

}  // namespace jagreduce::detail::columns
