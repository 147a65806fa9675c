// Turns a project into the text of files.
#pragma once

#include "codegen/kernels.hpp"
#include "codegen/output.hpp"
#include "common/scalar.hpp"

namespace jagreduce::codegen {

// The C++ structs of one operator, which engine/operator.hpp describes.
std::string operator_text(const Compiled& compiled);

// Operators, CPU and CUDA kernels, the registry and the tests.
void emit_kernels(const Project& project, Files& files);

// The typed C++ entry points, and for a user's project a C header.
void emit_headers(const Project& project, Files& files);

void emit_python(const Project& project, Files& files);

// For jagreduce itself: the lists that CMake reads, and the manual's table.
void emit_cmake(const Project& project, Files& files);
std::string kernel_table(const Project& project);

// The symbols of Awkward Array's kernel library, and the table of the Python adapter.
void emit_awkward(const Project& project, const Node& mapping, Files& files);

// "JAGREDUCE_UINT8", "uint8_t" and "JAGREDUCE_ORDER_ANY"
std::string dtype_constant(int dtype);
using detail::cpp_type;
std::string order_constant(int order);
std::string method_constant(Method method);

}  // namespace jagreduce::codegen
