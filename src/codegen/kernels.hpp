// Expands reductions into typed kernels, and finds the fewest operators that serve them.
#pragma once

#include <memory>

#include "codegen/operators.hpp"

namespace jagreduce::codegen {

// An operator as it is compiled.
struct Compiled {
  Operator op;
  std::string name;  // taken from the first kernel that uses it
  std::string unit;  // the file that it is compiled in
  bool is_tuned = false;
  bool converts = false;
  std::vector<Operator> stages{};  // see in_two_stages
};

struct Kernel {
  const Reduction* reduction;
  std::string name;  // "sum-float32-float64", "min-float32-propagate"
  Choice choice;
  bool is_default_result;
  const Compiled* compiled = nullptr;  // null for an algorithm
  bool is_converted = false;           // the values are converted for its operator

  [[nodiscard]] uint32_t flags() const;
  [[nodiscard]] int order() const;
  [[nodiscard]] int output_dtype(size_t k) const;  // JAGREDUCE_NONE past the last
  // Whether the output is float32 only because the values are, so that half values make it half.
  [[nodiscard]] bool follows_values(size_t k) const;
};

using Kernels = std::vector<const Kernel*>;

struct Project {
  // `reductions` must outlive the project.
  Project(std::string space, bool is_built_in, const std::vector<Reduction>& reductions);
  Project(const Project&) = delete;
  Project& operator=(const Project&) = delete;

  // Returns the kernels of each listed reduction, in order.
  [[nodiscard]] std::vector<Kernels> listed() const;
  // Returns the translation unit of a reduction. Each built-in spec file has its own, so that a
  // build can use many cores. A user's project has only one.
  [[nodiscard]] std::string unit_of(const Reduction& reduction) const;
  [[nodiscard]] std::vector<std::string> units() const;

  std::string name;  // the namespace of the typed entry points
  bool built_in;
  TermPool pool;
  std::deque<Compiled> operators;
  std::vector<Kernel> kernels;  // the listed ones first
};

}  // namespace jagreduce::codegen
