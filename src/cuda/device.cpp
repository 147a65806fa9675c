#include "cuda/device.hpp"

#include <sys/uio.h>
#include <unistd.h>

namespace jagreduce::detail::cuda {
namespace {

// Tests an address with a system call, which returns an error where a plain read would crash.
bool host_can_read(const void* address) {
  char byte = 0;
  const iovec local{&byte, 1};
  const iovec remote{const_cast<void*>(address), 1};
  return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == 1;
}

}  // namespace

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus capture{};
  check(cudaStreamIsCapturing(stream, &capture));
  return capture != cudaStreamCaptureStatusNone;
}

// The destructor restores the previous context, which may be null, and not the previous device. A
// thread that has never used CUDA counts as being on GPU 0, and cudaSetDevice(0) would create a
// context there, which takes hundreds of megabytes.
OnDevice::OnDevice(int device) {
  int current = 0;
  check(cudaGetDevice(&current));
  if (device == current) return;
  from_driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")(&previous_);
  check(cudaSetDevice(device));
  switched_ = true;
}

OnDevice::~OnDevice() {
  if (switched_) from_driver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent")(previous_);
}

void DeviceFinder::add(const Region& region) {
  if (region.bytes == 0) return;
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, region.data));
  // Memory that is allocated during a capture has an address, but CUDA does not know it as device
  // memory until the graph runs.
  if (attributes.type == cudaMemoryTypeUnregistered &&
      (host_can_read(region.data) || !is_capturing(stream_))) {
    bad_argument(std::string(region.name) +
                 " is host memory, but the call is for CUDA; copy it to the GPU or use the CPU");
  }
  // Managed and pinned memory can be reached from any device.
  if (attributes.type != cudaMemoryTypeDevice) return;
  if (first_ != nullptr && attributes.device != device_) {
    bad_argument(std::string(region.name) + " is on GPU " + std::to_string(attributes.device) +
                 ", but " + first_ + " is on GPU " + std::to_string(device_));
  }
  first_ = first_ == nullptr ? region.name : first_;
  device_ = attributes.device;
}

int DeviceFinder::device() const {
  int device = device_;
  if (first_ != nullptr) return device;
  check(cudaGetDevice(&device));
#if CUDART_VERSION >= 12080
  if (is_capturing(stream_)) return device;
  const cudaError_t error = cudaStreamGetDevice(stream_, &device);
  // Clear the error, or CUB would find it in a later call and report it as its own.
  if (error != cudaSuccess) cudaGetLastError();
  if (error != cudaErrorCallRequiresNewerDriver) check(error);
#endif
  return device;
}

}  // namespace jagreduce::detail::cuda
