// Chooses and starts the kernels for a job in which each list's values are consecutive.
#pragma once

#include "cuda/launcher.hpp"
#include "cuda/passes.hpp"

namespace jagreduce::detail::cuda {

// The largest row stride, in elements, for the specialized row kernels. They hold a chunk's size in
// bytes in 32 bits.
inline constexpr int64_t kWidestStride = 1 << 18;

// The first part of a call's scratch.
struct ScratchStart {
  ScratchHeader header;
  IndexError own_status;  // used if the caller gives no status
  IndexError trial;       // the status of trying unordered parents as ascending
  GatherCheck gather;
  int64_t totals[2];         // across lists, the numbers of results and of partials
  int64_t most_group_lists;  // across lists, the most lists in a group that has chunks
};

// Waits for the work on the stream, and returns a copy of a value in device memory.
template <class T>
T wait_for(const T* on_device, cudaStream_t stream) {
  T copy{};
  check(cudaMemcpyAsync(&copy, on_device, sizeof(copy), cudaMemcpyDefault, stream));
  check(cudaStreamSynchronize(stream));
  return copy;
}

// The stream and the device memory of one call.
class Workspace {
 public:
  // Throws if the caller's scratch is too small for the job.
  Workspace(const Job& job, const jagreduce_call& call);

  [[nodiscard]] cudaStream_t stream() const { return arena.stream(); }

  // Returns the scratch buffer. It is allocated on first use, so a single-launch call needs none.
  ScratchStart* start();
  [[nodiscard]] bool is_trial(const IndexError* status) const {
    return scratch_ != nullptr && status == &reinterpret_cast<ScratchStart*>(scratch_)->trial;
  }

  Arena arena;
  const Variant variant;
  const Launcher kernels;

 private:
  int64_t bytes_;
  char* scratch_ = nullptr;
};

int64_t most_scratch_bytes(const jagreduce_kernel& kernel, int64_t values, int64_t lists);

// These return a job's kernel arguments, and the kernels of columns.cuh that suit the job.
Launch launch_of(const Job& job, IndexError* status);
ColumnKernels column_kernels_for(const Job& job, const Launcher& kernels);

// Allocates the launch's ListQueues, in one block of memory. They have room for `most_medium`
// lists of up to kChunk items, and for all longer lists if none overlap. Starts and stops get extra
// room for some overlap.
void add_queues(const Job& job, int64_t most_medium, Launch& launch, Arena& arena);

// Runs a job within each list. The index is offsets, starts and stops, or, unless
// job.needs_bounds(), ascending parents. Only the methods that sort wait for the stream.
void reduce_within_lists(const Job& job, IndexError* status, Workspace& space);

// Reduces across lists that are given by offsets, or by starts and stops. It waits for the stream
// to learn the number of results. It throws for a bad index, or for any error that is in
// ScratchStart::own_status by then.
void reduce_across_lists(const Job& job, Workspace& space);

}  // namespace jagreduce::detail::cuda
