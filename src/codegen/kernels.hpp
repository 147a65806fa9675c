// Expands reductions into typed kernels and the operators that they share.
#pragma once

#include "codegen/spec.hpp"

namespace jagreduce::codegen {

// One C++ class template over the value and result types.
struct Operator {
  std::string name;
  std::string body;
};

struct Kernel {
  const Reduction* reduction;
  std::string name;  // "sum-float32-float64", "min-float32-propagate"
  std::string type;  // its operator, with template arguments
  int values_dtype;
  int result_dtype;
  int second_dtype;
  int nan;
  int order;
  uint32_t flags;
  bool is_default_result;
  bool vectorizable;
  bool same_bits;
};

// What is compiled together.
struct Unit {
  std::string name;
  std::vector<Operator> operators;
  std::vector<Kernel> kernels;
};

// The constant of jagreduce.h, by name.
std::string order_name(int order);

// Adds the kernels of `reduction`, which must outlive them.
void expand(const Reduction& reduction, Unit& unit);

}  // namespace jagreduce::codegen
