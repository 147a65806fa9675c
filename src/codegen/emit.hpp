// Turns a project into the text of files.
#pragma once

#include "codegen/kernels.hpp"
#include "codegen/output.hpp"
#include "common/scalar.hpp"

namespace jagreduce::codegen {

// Returns the C++ structs of one operator, in the form that engine/operator.hpp describes.
std::string operator_text(const Compiled& compiled);

// Emits the operators, the CPU and CUDA kernels, the registry and the tests.
void emit_kernels(const Project& project, Files& files);

// Emits the typed C++ entry points, and for a user's project a C header.
void emit_headers(const Project& project, Files& files);

void emit_python(const Project& project, Files& files);

// These two are only for the built-in kernels: the lists that CMake reads, and the manual's table.
void emit_cmake(const Project& project, Files& files);
std::string kernel_table(const Project& project);

// Emits the symbols of Awkward Array's kernel library, and their table for the Python package.
void emit_awkward(const Project& project, const Node& mapping, Files& files);

// These spell values in C++, such as "JAGREDUCE_UINT8", "uint8_t" and "JAGREDUCE_ORDER_ANY".
std::string dtype_constant(int dtype);
using detail::cpp_type;
std::string order_constant(int order);
std::string method_constant(Method method);

}  // namespace jagreduce::codegen
