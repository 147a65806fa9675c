#include "cuda/runtime/kernels.hpp"

#include <map>
#include <mutex>

#include "cuda/device.hpp"

namespace jagreduce::detail::cuda::runtime {
namespace {

// Calls a function of the driver API and checks its result. The driver's error codes have the same
// numbers as the runtime's.
#define JAGREDUCE_DRIVER(function, ...)                                        \
  do {                                                                         \
    static auto* const kFunction = from_driver<decltype(function)>(#function); \
    check(static_cast<cudaError_t>(kFunction(__VA_ARGS__)));                   \
  } while (false)

int current_architecture() {
  int device = 0;
  int major = 0;
  int minor = 0;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  return 10 * major + minor;
}

// Returns the cached kernel for `key`, and calls `make` if there is none. The lock is released
// while `make` compiles, so that other threads need not wait for their own kernels.
template <class Key, class Make>
Kernel remembered(const Key& key, Make make) {
  static std::mutex mutex;
  // The map is never destroyed, because a call may come while the process exits.
  static auto& known = *new std::map<Key, Kernel>;
  std::unique_lock lock(mutex);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  lock.unlock();
  const Kernel made = make();
  lock.lock();
  return known.try_emplace(key, made).first->second;
}

Kernel loaded(const Source& source, int architecture) {
  int driver = 0;
  check(cudaDriverGetVersion(&driver));
  const Compiled code = compiled(source, {architecture, driver / 1000});
  CUlibrary library = nullptr;
  Kernel kernel{nullptr, architecture};
  JAGREDUCE_DRIVER(cuLibraryLoadData, &library, code.image.c_str(), nullptr, nullptr, 0, nullptr,
                   nullptr, 0);
  JAGREDUCE_DRIVER(cuLibraryGetKernel, &kernel.handle, library, code.symbol.c_str());
  return kernel;
}

}  // namespace

Kernel kernel_of(const Source& source) {
  const int architecture = current_architecture();
  return remembered(std::tuple(architecture, source.kernel, source.text),
                    [&] { return loaded(source, architecture); });
}

// This runs for every launch, so the cache key is the operator's address, which is quicker to look
// up than its source. jagreduce.load never unloads a library, so the address is never reused.
Kernel kernel_of(const OperatorFacts& op, int entry) {
  const int architecture = current_architecture();
  return remembered(std::tuple(architecture, entry, &op),
                    [&] { return loaded(source_of(op, entry), architecture); });
}

void start(const Kernel& kernel, const Grid& grid, std::initializer_list<const void*> arguments) {
  // The driver, unlike the runtime, does not give a new thread a context by itself.
  CUcontext context = nullptr;
  JAGREDUCE_DRIVER(cuCtxGetCurrent, &context);
  if (context == nullptr) check(cudaFree(nullptr));
  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  CUlaunchConfig config{};
  config.gridDimX = static_cast<unsigned>(grid.blocks);
  config.blockDimX = grid.threads;
  config.gridDimY = grid.layers;
  config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.sharedMemBytes = grid.shared_bytes;
  config.hStream = static_cast<CUstream>(grid.stream);
  config.attrs = &overlap;
  config.numAttrs = grid.kernel_waits && kernel.architecture >= 90 ? 1 : 0;
  JAGREDUCE_DRIVER(cuLaunchKernelEx, &config, reinterpret_cast<CUfunction>(kernel.handle),
                   const_cast<void**>(arguments.begin()), nullptr);
}

}  // namespace jagreduce::detail::cuda::runtime
