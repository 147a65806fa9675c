#include "cuda/pinned.hpp"

#include <sys/mman.h>

#include <mutex>
#include <new>
#include <vector>

namespace jagreduce::detail::cuda {
namespace {

constexpr size_t kPageBytes = 4096;

// The pages that no call is using.
struct SparePages {
  std::mutex mutex;
  std::vector<PinnedPage> pages;
};

// The pool of spare pages is leaked on purpose, because other threads may still make calls while
// the process runs its static destructors.
SparePages& spare_pages() {
  static auto* const kSpare = new SparePages;
  return *kSpare;
}

PinnedPage take_page() {
  auto& [mutex, pages] = spare_pages();
  const std::scoped_lock held(mutex);
  if (pages.empty()) {
    pages.reserve(pages.capacity() + 1);  // So giving the page back cannot throw.
    return {};
  }
  const PinnedPage page = pages.back();
  pages.pop_back();
  return page;
}

}  // namespace

// The mapping is shared, because after a fork the first write would replace a private page by a
// copy, while the GPU kept the original.
PinnedPage::PinnedPage()
    : page_(mmap(nullptr, kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {
  if (page_ == MAP_FAILED) throw std::bad_alloc();
}

void* PinnedPage::on_device() const {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, page_));
  if (attributes.type == cudaMemoryTypeUnregistered) {
    // A graph capture may be under way, which by default forbids this.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    check(cudaThreadExchangeStreamCaptureMode(&mode));
    const cudaError_t error =
        cudaHostRegister(page_, kPageBytes, cudaHostRegisterPortable | cudaHostRegisterMapped);
    check(cudaThreadExchangeStreamCaptureMode(&mode));
    check(error);
  }
  void* address = nullptr;
  check(cudaHostGetDevicePointer(&address, page_, 0));
  return address;
}

HostStatus::HostStatus(cudaStream_t stream) : stream_(stream), page_(take_page()) {
  *static_cast<IndexError*>(page_.on_host()) = {};
}

HostStatus::~HostStatus() {
  // A call that failed half way may have kernels running, which must not write the next call's
  // status.
  if (!has_waited_ && cudaStreamSynchronize(stream_) != cudaSuccess) cudaGetLastError();
  auto& [mutex, pages] = spare_pages();
  const std::scoped_lock held(mutex);
  pages.push_back(page_);
}

IndexError HostStatus::wait() {
  has_waited_ = true;
  check(cudaStreamSynchronize(stream_));
  return *static_cast<const IndexError*>(page_.on_host());
}

}  // namespace jagreduce::detail::cuda
