// What the library needs of one typed kernel. Everything about indexes, threads, streams and errors
// is on the library's side of these function pointers, so it is compiled once.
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
  int dtype;      // that it computes on; inputs of any other are converted
  int inputs;     // that it reads
  int item_size;  // see kItemSize
  // Gives the parameters that the caller has left out their defaults.
  void (*set_defaults)(Args&);
  OperatorShape shape{};
  // NVRTC compiles the operator from these: the name of its struct, and C++ that defines that.
  const char* name = nullptr;
  const char* source = nullptr;
};

// An algorithm reads one input as it is.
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
  const jagreduce::detail::CpuKernel* cpu;    // This is null without an operator.
  const jagreduce::detail::CudaKernel* cuda;  // So is this, and also if nvcc has not compiled it.
};
