// Where a backend writes the results of a computation.
#pragma once

#include <algorithm>
#include <bit>
#include <chrono>

#include "expressions/inputs.hpp"

namespace jagreduce::detail::expressions {

// Weights are summed in *sections*: runs of lists whose length depends only on the number of bins.
// A section's entries are added to zeros in their order, and the sections' sums are added to the
// total in their order. That gives the same bits on every backend, and with any number of threads.
struct Histogram {
  bool is_weighted = false;
  bool has_rows = false;
  int64_t bins = 1;   // This counts all axes together, with their flow bins.
  int64_t width = 1;  // This is the number of weights of each entry.
  double* values = nullptr;
  double* variances = nullptr;

  // This is part of the definition of the result (docs/expressions.md), so it is not for tuning.
  // The CPU adds all bins after each section, which favours long ones. A GPU may have to add all
  // entries of a section one after another, which favours short ones.
  [[nodiscard]] int64_t section_lists() const {
    return std::bit_ceil<uint64_t>(
        std::max({int64_t{4096}, std::min(32 * bins, int64_t{1} << 20), bins}));
  }
};

struct Sink {
  enum class Kind {
    kValues,
    kLengths,  // It takes the length of each list of a result that has lists, as an int64.
    kHistogram,
  };
  Kind kind;
  const Result* result;
  void* values = nullptr;
  void* nulls = nullptr;  // If a value can be missing, this takes a byte for each.
  // This says where each list's entries begin. It is null if each list has one.
  const int64_t* offsets = nullptr;
  Histogram histogram{};
};

// A backend asks the caller this often whether to stop.
inline constexpr std::chrono::milliseconds kBetweenPolls{50};

// What both backends are given.
struct Work {
  Space& space;
  TermBuilder& terms;
  const Inputs& inputs;
  const jagreduce_computation& how;
  std::vector<Sink> sinks{};
};

// Splits a result's weight into a row that depends only on the list, and a factor or null that is
// the same along the row. If there is no such split, the row is null.
std::pair<const Term*, const Term*> row_and_factor(const Result& result, const TermBuilder& terms);

[[noreturn]] void refuse_tuples(double count);

}  // namespace jagreduce::detail::expressions
