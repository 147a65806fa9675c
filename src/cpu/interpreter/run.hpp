// Plans a computation, and runs its program over all lists, on as many threads as the amount of
// work justifies.
#pragma once

#include "cpu/interpreter/histograms.hpp"
#include "cpu/interpreter/program.hpp"

namespace jagreduce::detail::cpu::interpreter {

// The memory that a kStore writes to.
struct OutputColumn {
  void* data;
  const int64_t* offsets;  // Where each list's entries begin, or null if each list has one entry.
};

struct Task {
  const expressions::Inputs& inputs;
  const jagreduce_computation& how;
  std::vector<OutputColumn> columns{};
  std::vector<Histogram> histograms{};
};

void compute(const expressions::Work& work);

}  // namespace jagreduce::detail::cpu::interpreter
