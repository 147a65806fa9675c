// What the library needs of one typed kernel. Everything about indexes, threads, streams and errors
// is on the library's side of these function pointers, so it is compiled once.
#pragma once

#include <jagreduce/detail/index.hpp>

#ifdef JAGREDUCE_WITH_CUDA
#define JAGREDUCE_IF_CUDA(kernel) kernel
#else
#define JAGREDUCE_IF_CUDA(kernel) nullptr
#endif

namespace jagreduce::detail {

// Users' kernels are compiled against these headers; raise this with any change to what they share
// with the library, so that a stale build is refused.
inline constexpr int kEngineVersion = 2;

// Consecutive lists, with checked bounds that count from value `base`.
struct Batch {
  int64_t first_list;
  int64_t base;
  const int32_t* starts;
  const int32_t* stops;
  int count;
  bool contiguous;  // each list starts where the one before stops
};

// The loops that exist once per instruction set.
struct CpuLoops {
  // Finishes the lists of up to tuning::kLongestInBatch values, and leaves the longer ones.
  void (*lists)(const Args&, const Batch&);
  // Folds chunks [first, last) of a longer list into partials[first], ...
  void (*chunks)(const Args&, const Span&, int64_t first, int64_t last, void* partials);
};

// The lists [first_list, last_list) of parents in any order.
struct Scatter {
  Index parents;
  int64_t first_list;
  int64_t last_list;
};

// tuning::kStretchValues values of the lists [first_list, last_list), by parents that should
// ascend.
struct Stretch {
  int64_t first_list;
  int64_t last_list;
  int64_t first_value;
  const int64_t* parents;  // of the values from first_value on
};

struct CpuKernel {
  CpuLoops portable;
  CpuLoops avx2;  // null functions where the operator has no vector form
  CpuLoops avx512;
  // Takes no mask and gives only the first output. Null for operators that it would not speed up.
  // Returns false if a parent is bad.
  bool (*stretch)(const Args&, const Stretch&);
  int fewest_stretch_lists;
  void (*finish)(const Args&, const Span&, void* partials);
  // Returns how many values belonged to its lists, or -1 if they have to be grouped first.
  int64_t (*scatter)(const Args&, const Scatter&);
  void (*reference)(const Args&, int64_t list, const int64_t* members, int64_t length);
  int partial_size;
};

enum class Stage { kDirect, kTiles, kWarps, kFinish, kClearCells, kScatter, kFinishCells };
struct Launch;

struct CudaKernel {
  int (*launch)(Stage, const Launch&, void* stream);  // returns a cudaError_t
  int partial_size;
  int cell_size;  // of an accumulator that atomics can update; 0 if the operator has none
  bool cell_is_result;
  bool cell_has_positions;  // of 32 bits
};

}  // namespace jagreduce::detail

struct jagreduce_kernel {
  int engine_version;
  jagreduce_kernel_info info;
  bool is_default_result;
  bool listed;
  const jagreduce_kernel* centre_from;  // runs first, and gives each list's centre
  const jagreduce::detail::CpuKernel* cpu;
  const jagreduce::detail::CudaKernel* cuda;
};
