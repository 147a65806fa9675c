// Turns expanded kernels into the text of files.
#pragma once

#include "codegen/kernels.hpp"
#include "codegen/output.hpp"

namespace jagreduce::codegen {

struct Project {
  std::string name;  // the namespace of the typed entry points
  bool built_in;     // jagreduce's own kernels, with vector code and a unit for each reduction
  std::vector<Unit> units;
};

// `reductions` must outlive the project.
Project make_project(const std::string& name, bool built_in,
                     const std::vector<Reduction>& reductions);

// Operators, CPU and CUDA kernels, the registry and the tests.
void emit_kernels(const Project& project, Files& files);

// The typed C++ entry points.
void emit_header(const Project& project, Files& files);

// For jagreduce itself: the Python functions, the lists that CMake reads, and the manual's table.
void emit_python(const Project& project, Files& files);
void emit_cmake(const Project& project, Files& files);
std::string kernel_table(const Project& project);

// The symbols of Awkward Array's kernel library, and the table of the Python adapter.
void emit_awkward(const Project& project, const Node& mapping, Files& files);

// "JAGREDUCE_UINT8"
std::string dtype_constant(int dtype);

// The listed reductions, in order, each with its kernels.
std::vector<std::vector<const Kernel*>> listed_reductions(const Project& project);

}  // namespace jagreduce::codegen
