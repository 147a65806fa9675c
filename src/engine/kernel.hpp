// The descriptor of one typed kernel. The library handles indexes, threads, streams and errors, and
// reaches the kernel only through function pointers, so that code is compiled only once.
#pragma once

#include "engine/index.hpp"
#include "engine/shape.hpp"

#ifdef JAGREDUCE_WITH_CUDA
#define JAGREDUCE_IF_CUDA(kernel) kernel
#else
#define JAGREDUCE_IF_CUDA(kernel) nullptr
#endif

namespace jagreduce::detail {

struct CpuKernel;   // see cpu/loops/kernel.hpp
struct CudaKernel;  // see cuda/kernels/table.hpp

// What both engines need to know of an operator. Kernels of several dtypes may share one.
struct OperatorFacts {
  int dtype;      // The type that the operator computes on. Inputs of any other type are converted.
  int inputs;     // the number of inputs that it reads
  int item_size;  // see kItemSize
  // Fills in the default of each parameter that the caller has left out.
  void (*set_defaults)(Args&);
  OperatorShape shape{};
  // For compiling with NVRTC: the name of the operator's struct, and the C++ source that defines
  // it.
  const char* name = nullptr;
  const char* source = nullptr;
};

// The facts of a kernel without an operator, such as a sort. It has one input and no defaults.
template <int kDtype, int kSize>
inline constexpr OperatorFacts kFactsOfAlgorithm{kDtype, 1, kSize, nullptr};

}  // namespace jagreduce::detail

struct jagreduce_kernel {
  int engine_version;  // see engine/version.hpp
  jagreduce_kernel_info info;
  bool is_default_result;
  bool listed;
  jagreduce::detail::Method method;
  const jagreduce::detail::OperatorFacts* op;
  const jagreduce::detail::CpuKernel* cpu;  // null for a kernel without an operator
  // Null for a kernel without an operator, and for one that nvcc has not compiled.
  const jagreduce::detail::CudaKernel* cuda;
};
