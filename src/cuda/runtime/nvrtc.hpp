// Finds NVRTC, and compiles kernels with it. Nothing here needs a GPU.
#pragma once

#include <string>

namespace jagreduce::detail::cuda::runtime {

// The source of one kernel. `text` is C++ that may include the embedded headers, and `kernel` is a
// constant expression for the kernel's address. Both can use the names in jagreduce::detail
// unqualified.
struct Source {
  std::string text;
  std::string kernel;
};

// What a card and its driver can run.
struct Target {
  int architecture;  // This is 90 for compute capability 9.0.
  int cuda_major;    // This is the newest major release of CUDA that the driver supports.
};

// The Target::cuda_major to use when there is no driver, which allows any NVRTC up to this release.
inline constexpr int kNewestCuda = 14;

struct Compiled {
  std::string symbol;
  std::string image;  // This is a cubin, or PTX for a card that NVRTC does not know.
};

// Takes the kernel from the cache on disk, or else opens NVRTC and compiles it.
Compiled compiled(const Source& source, const Target& target);

// Adds a folder of Python packages to those in which NVRTC is looked for.
void look_among_packages(const std::string& folder);

// Returns a line that gives NVRTC's release and path or, if it is not found, how to install it.
std::string describe_nvrtc(int cuda_major);

}  // namespace jagreduce::detail::cuda::runtime
