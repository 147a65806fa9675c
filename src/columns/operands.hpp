// Turns the last entries of a call's columns into the flat arrays that a kernel takes.
#pragma once

#include "columns/entries.hpp"
#include "columns/request.hpp"

namespace jagreduce::detail::columns {

// The sizes of the regular dimensions within one row, from the outermost.
using RowShape = Few<int64_t, 32>;

struct Operand {
  const char* name;
  Buffer values;
  jagreduce_rows rows;
  const Column* leaf;  // which says whether the values are times or decimals
};

struct Operands {
  Few<Operand, kMostInputs> inputs;
  RowShape row;
  Buffer gather{};
  bool last_is_per_sample = false;
  int64_t count = 0;  // of the values that the index counts
  Mask where{};       // which of those take part, unless their entry of the gather is negative
  // Whether the inputs can be null. A gather of the caller's may be negative, so it counts as
  // kStored.
  Nulls nulls = Nulls::kNever;

  int index_kind = JAGREDUCE_OFFSETS;
  Buffer index{};
  Buffer stops{};  // or the order of a prepared index
  int64_t lists = 0;
  Mask listed{};  // which lists are not null
  bool is_across = false;
  Buffer groups{};
};

// As Python writes a tuple.
std::string shape_text(const RowShape& shape);

// The shape of a node's entries if a kernel can read them as rows, and else nothing.
RowShape shape_of_rows(const Column& node);

// Reads the inputs at these cursors, whose entries are numbers or rows of them. With `may_gather`,
// inputs that are chosen by the same index are left where they are, and that index becomes the
// gather.
void read_inputs(Space& space, const Options& options, std::span<const Cursor> cursors,
                 bool may_gather, Operands& operands);

// One column of numbers or rows, and which of its entries are present.
std::pair<Operand, Mask> read_array(Space& space, const Cursor& cursor);

// The entries whose condition is true, and not null.
Mask read_condition(Space& space, const Cursor& cursor);

// The values that take part, by `where` and by the gather.
Mask taking_part(Space& space, const Operands& operands);

}  // namespace jagreduce::detail::columns
