// Host memory that kernels can write, through which they report index errors.
#pragma once

#include "cuda/errors.hpp"
#include "engine/index.hpp"

namespace jagreduce::detail::cuda {

// One page of zeros that is never freed, because a kernel may still write it at exit. The page is
// mapped here and only registered with CUDA, so that the host can still read it after the program
// has destroyed its CUDA context.
class PinnedPage {
 public:
  PinnedPage();

  [[nodiscard]] void* on_host() const { return page_; }
  // Returns the page's address for the current device. It registers the page if necessary, so only
  // one thread may call it at a time.
  [[nodiscard]] void* on_device() const;

 private:
  void* page_;
};

// The status of a call that waits for its index error. A status in device memory would have to be
// allocated, cleared and copied back, which is a third of the time of a small call.
class HostStatus {
 public:
  explicit HostStatus(cudaStream_t stream);
  ~HostStatus();
  HostStatus(const HostStatus&) = delete;
  HostStatus& operator=(const HostStatus&) = delete;

  [[nodiscard]] IndexError* on_device() const {
    return static_cast<IndexError*>(page_.on_device());
  }

  // Waits for the work on the stream, and returns what it has reported.
  IndexError wait();

 private:
  cudaStream_t stream_;
  PinnedPage page_;
  bool has_waited_ = false;
};

}  // namespace jagreduce::detail::cuda
