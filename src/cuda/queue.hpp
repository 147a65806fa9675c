// What the walker of nested columns needs of CUDA. A build without CUDA links absent.cpp instead.
#pragma once

#include <memory>
#include <span>

#include "core/job.hpp"

namespace jagreduce::detail::cuda {

// A stream. The device that holds some buffers is the current one while this lives.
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
  // Copies between any two places, and waits for the stream.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  virtual void wait() = 0;
  // Makes the stream wait for a cudaEvent_t, given its address.
  virtual void follow(void* event) = 0;
  virtual void* allocate(int64_t bytes) = 0;
  [[nodiscard]] virtual int device() const = 0;
};

// Frees what a Queue has allocated, after the work that is on `stream`.
void free_block(void* block, void* stream);

}  // namespace jagreduce::detail::cuda
