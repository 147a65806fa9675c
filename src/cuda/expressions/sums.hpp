// Adds up the entries of a weighted histogram, in the order that expressions/sinks.hpp states.
#pragma once

#include "cuda/expressions/call.hpp"
#include "cuda/radix_sort.hpp"

namespace jagreduce::detail::cuda::compiled {

// A sum of weights, and the sum of their squares.
struct WeightSums {
  double values;
  double variances;
};

// The sums of each section of a histogram, laid out as sums[section][bin][column of the weights].
struct Sections {
  WeightSums* sums;
  int64_t count;
  int64_t lists;          // The number of lists in all sections together.
  int64_t section_lists;  // The number of lists in each section but the last.
  int64_t bins;
  int64_t width;
};

// The entries of one window. Entry k has bins[k], order[k] = k, and `stored_weights` weights.
struct Entries {
  Window window;
  uint32_t* bins;
  uint32_t* order;
  double* weights;
  int stored_weights;
  // If the weights are a factor times a row that can be read in place, `weights` holds each entry's
  // factor, and `row_starts` its row's position in `rows`. Otherwise each weight of a row is an
  // entry of its own.
  const void* rows = nullptr;
  int rows_dtype = JAGREDUCE_NONE;
  int64_t* row_starts = nullptr;
};

// A queue of the cells of Sections::sums that have many entries in the current window.
struct LongRuns {
  int64_t* cells;
  unsigned* count;
};

class Adder {
 public:
  Adder(int64_t most_entries, void* stream, const jagreduce_allocator* scratch);

  // Sorts the entries by bin, and adds them to the sums of their sections.
  void add_window(const Entries& entries, const Sections& sections) const;
  void add_sections(const Sections& sections, double* values, double* variances) const;

 private:
  Arena arena_;
  RadixSort<uint32_t, uint32_t> sort_;
  Pairs<uint32_t, uint32_t> sorted_;
  LongRuns long_runs_;
};

}  // namespace jagreduce::detail::cuda::compiled
