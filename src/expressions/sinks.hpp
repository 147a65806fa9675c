// Where a backend writes the results of a computation.
#pragma once

#include <algorithm>
#include <bit>
#include <chrono>

#include "expressions/inputs.hpp"

namespace jagreduce::detail::expressions {

// The output of one histogram.
//
// Weights are summed in *sections*: runs of consecutive lists, whose length depends only on the
// number of bins. Each section's sums start at zero and take its entries in order. The sections'
// sums are then added to the total in order. That gives the same bits on every backend, and with
// any number of threads.
struct Histogram {
  bool is_weighted = false;
  bool has_rows = false;
  int64_t bins = 1;   // The number of bins over all axes, including underflow and overflow.
  int64_t width = 1;  // The number of weights of each entry.
  double* values = nullptr;
  double* variances = nullptr;

  // Returns the number of lists in a section. The formula is part of the definition of the result
  // (docs/expressions.md), so it must not be tuned. The CPU adds all bins after each section, which
  // favours long sections. A GPU may have to add all entries of a section one after another, which
  // favours short ones.
  [[nodiscard]] int64_t section_lists() const {
    return std::bit_ceil<uint64_t>(
        std::max({int64_t{4096}, std::min(32 * bins, int64_t{1} << 20), bins}));
  }
};

struct Sink {
  enum class Kind {
    kValues,
    kLengths,  // Receives the length of each list of a result that has lists, as an int64.
    kHistogram,
  };
  Kind kind;
  const Result* result;
  void* values = nullptr;
  void* nulls = nullptr;  // Receives a byte for each value, 1 for null, if values can be missing.
  // The position of each list's first entry in `values`, or null if each list has one entry.
  const int64_t* offsets = nullptr;
  Histogram histogram{};
};

// How often a backend calls the caller's `should_stop` callback.
inline constexpr std::chrono::milliseconds kBetweenPolls{50};

// The description of a computation, as the CPU and GPU backends receive it.
struct Work {
  Space& space;
  TermBuilder& terms;
  const Inputs& inputs;
  const jagreduce_computation& how;
  std::vector<Sink> sinks{};
};

// Splits a histogram's weight into `row * factor`, where the row depends on no variable but
// `row_variable`, and the factor does not depend on that variable. The factor is null if the weight
// is just the row. Both are null if there is no such split.
std::pair<const Term*, const Term*> row_and_factor(const Result& result, const TermBuilder& terms);

// Throws the error for a list that has more than kMostTuples tuples.
[[noreturn]] void refuse_tuples(double count);

}  // namespace jagreduce::detail::expressions
