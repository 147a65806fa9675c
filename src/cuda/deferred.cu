#include "cuda/deferred.hpp"

#include <atomic>
#include <mutex>
#include <utility>

#include "cuda/backend.hpp"
#include "cuda/device.hpp"
#include "cuda/pinned.hpp"
#include "cuda/plain_kernels.cuh"

namespace jagreduce::detail::cuda {
namespace {

// Carries a deferred error to the host. The process has one Mailbox, in pinned memory, which every
// GPU can write and the host can read.
struct Mailbox {
  int is_claimed;  // set by the one thread that will write the rest
  int is_full;     // set once that thread has finished writing
  int device;
  IndexError error;
};

std::atomic<Mailbox*> the_mailbox;
std::mutex mailbox_mutex;

// Returns the mailbox's address for the current device.
Mailbox* mailbox() {
  const std::scoped_lock held(mailbox_mutex);
  static const PinnedPage kPage;
  the_mailbox = static_cast<Mailbox*>(kPage.on_host());
  return static_cast<Mailbox*>(kPage.on_device());
}

struct Outputs {
  void* data[kNullMask + 1];
  int64_t bytes[kNullMask + 1];
};

// If `status` holds an error, overwrites the outputs and posts the error to the mailbox. All output
// bits are set, which makes floats NaN. The masks are cleared, so that they do not hide the NaNs.
__global__ void defer_if_bad(const IndexError* status, const Outputs outputs, Mailbox* box,
                             int device) {
  if (status->fault == Fault::kNone) return;
  for (int k = 0; k <= kNullMask; ++k) {
    for (int64_t i = grid_thread(); i < outputs.bytes[k]; i += grid_threads())
      static_cast<uint8_t*>(outputs.data[k])[i] = k < kMostOutputs ? 0xFF : 0;
  }
  if (grid_thread() != 0 || atomicCAS(&box->is_claimed, 0, 1) != 0) return;
  box->device = device;
  box->error = *status;
  __threadfence_system();
  box->is_full = 1;
}

}  // namespace

void start_deferring(const Job& job, const IndexError* status, cudaStream_t stream) {
  // The grid is small, because nearly every launch finds no error.
  constexpr int kThreads = 16 * tuning::kBlockThreads;
  Outputs outputs{};
  for (int k = 0; k <= kNullMask; ++k) {
    outputs.data[k] = job.args.outputs[k];
    outputs.bytes[k] = outputs.data[k] != nullptr ? job.results() * job.output_size(k) : 0;
  }
  int device = 0;
  check(cudaGetDevice(&device));
  for_each(defer_if_bad, kThreads, stream, status, outputs, mailbox(), device);
}

void throw_deferred_error(void* stream) {
  Mailbox* box = the_mailbox;
  if (box == nullptr || std::atomic_ref(box->is_full) == 0) return;
  if (stream != nullptr && is_capturing(static_cast<cudaStream_t>(stream))) return;
  const std::scoped_lock held(mailbox_mutex);
  if (box->is_full == 0) return;
  // Wait for the queued calls before emptying the mailbox. They may use the same bad index, which
  // should be reported only once.
  const OnDevice on_device(box->device);
  check(cudaDeviceSynchronize());
  throw Failure(std::exchange(*box, {}).error,
                " (in an earlier call on the GPU, which did not wait to check its index)");
}

}  // namespace jagreduce::detail::cuda
