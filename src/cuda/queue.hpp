// The CUDA operations that the walker of nested columns and the expressions need. A build without
// CUDA links absent.cpp instead.
#pragma once

#include <memory>
#include <span>

#include "core/job.hpp"
#include "cuda/kernels/grid.hpp"
#include "cuda/runtime/nvrtc.hpp"

namespace jagreduce::detail::cuda {

// A CUDA stream. While a Queue exists, the device that holds the buffers given to `open` is the
// current device.
class Queue {
 public:
  // Throws unless all `regions` can be reached from one GPU.
  static std::unique_ptr<Queue> open(void* stream, std::span<const Region> regions);
  virtual ~Queue() = default;

  // Starts one of columns::AllSteps, by its number, for each i below `count`.
  virtual void start_step(int number, const void* step, int64_t count) = 0;
  // Writes the `count` + 1 running sums of some sizes.
  virtual void start_adding_up(const int64_t* sizes, int64_t count, int64_t* offsets,
                               const jagreduce_allocator* scratch) = 0;
  // Starts a kernel, which is compiled if need be. `arguments` has the address of each parameter.
  virtual void start_compiled(const runtime::Source& source, const Grid& grid,
                              std::initializer_list<const void*> arguments) = 0;

  // Copies between any two host or device addresses, and waits for the stream.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  virtual void wait() = 0;
  virtual bool is_idle() = 0;
  // Sets a flag that the running kernels read, and waits until they have ended.
  virtual void interrupt(unsigned long long* flag) = 0;
  // Makes the stream wait for a cudaEvent_t, given its address.
  virtual void follow(void* event) = 0;
  virtual void* allocate(int64_t bytes) = 0;
  [[nodiscard]] virtual int device() const = 0;
};

// Frees a block from Queue::allocate, once the work now queued on `stream` has run.
void free_block(void* block, void* stream);

}  // namespace jagreduce::detail::cuda
