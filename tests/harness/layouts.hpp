// Stores a problem's values in another layout, and compares it with the same lists as a flat
// column.
#pragma once

#include <gtest/gtest.h>

#include "harness/random.hpp"

namespace jagreduce::testing {

struct Layout {
  int64_t columns = 0;  // 0 for a flat column
  bool gathers = false;
  bool is_half = false;  // only for a kernel of float32
  bool is_across = false;
  bool has_groups = false;
  bool is_dense = false;  // every input has all the columns, and no gaps between its rows
  int64_t largest_group = 3500;

  [[nodiscard]] std::string text() const;
};

// Replaces the inputs and the parameters per list, and keeps the index and the mask. Strides, the
// gather's entries and the groups are random.
void add_layout(Random& random, Problem& problem, const Layout& layout, Flavour flavour);

// What the reference gives for a flat column of the kernel's type that has a list for each result.
Outcome outcome_of_flat_column(const Problem& problem);

// On every variant of the device.
::testing::AssertionResult equals_flat_column(const Problem& problem, int device,
                                              bool up_to_rounding = false);

}  // namespace jagreduce::testing
