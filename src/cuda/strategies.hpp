// Chooses and starts the kernels for a job whose lists are runs of values.
#pragma once

#include "cuda/launcher.hpp"
#include "cuda/passes.hpp"

namespace jagreduce::detail::cuda {

// The kernels for rows of floats count the bytes of a chunk in 32 bits.
inline constexpr int64_t kWidestStride = 1 << 18;

// The first part of a call's scratch.
struct ScratchStart {
  ScratchHeader header;
  IndexError own_status;  // stands in where the caller gives none
  IndexError trial;       // of parents that were not declared ascending
  GatherCheck gather;
  int64_t totals[2];  // of the results and the partials across lists
};

// Copies from the device, once the work before it has run.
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

  // Scratch is taken on first use, so that a single launch needs none.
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

// The launch of a job, and the kernels of columns.cuh that suit it.
Launch launch_of(const Job& job, IndexError* status);
ColumnKernels column_kernels_for(const Job& job, const Launcher& kernels);

// Gives the launch queues, in one block of memory. They hold `most_middling` lists of up to a
// chunk, all longer lists that do not overlap, and some more that do.
void add_queues(const Job& job, int64_t most_middling, Launch& launch, Arena& arena);

// By offsets, by starts and stops, or by ascending parents if the job does not need bounds. Only
// the methods that order lists synchronise.
void reduce_within_lists(const Job& job, IndexError* status, Workspace& space);

// By offsets, or by starts and stops. It waits to learn the number of results, and throws for a bad
// index, or for any error that is in the scratch's own status by then.
void reduce_across_lists(const Job& job, Workspace& space);

}  // namespace jagreduce::detail::cuda
