// Detects GPU memory in a CPU call, which would otherwise crash. Such memory can exist only if the
// CUDA driver is loaded, so this queries a driver that is already loaded, and never loads one.
#include "cpu/host_memory.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>

#include "common/driver.hpp"
#include "core/failure.hpp"
#include "cpu/threads.hpp"

namespace jagreduce::detail::cpu {
namespace {

// The type and constants of cuPointerGetAttributes are repeated here, so that a build without CUDA
// can call it too.
using GetAttributes = int (*)(unsigned, const int*, void**, unsigned long long);
constexpr int kMemoryTypeAttribute = 2;
constexpr int kIsManagedAttribute = 8;
constexpr unsigned kDeviceMemory = 2;

unsigned long long libraries_ever_loaded() {
  unsigned long long count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* out) {
        *static_cast<unsigned long long*>(out) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

GetAttributes loaded_driver() {
  static std::atomic<GetAttributes> found{nullptr};
  static std::atomic<unsigned long long> looked_at{0};
  if (found.load() != nullptr) return found.load();
  // Searching for the driver is slow, so it is repeated only after another library has been loaded.
  if (const auto loaded = libraries_ever_loaded(); loaded != looked_at.load()) {
    if (void* driver = open_driver(RTLD_NOLOAD)) {
      found = reinterpret_cast<GetAttributes>(dlsym(driver, "cuPointerGetAttributes"));
    }
    looked_at = loaded;
  }
  return found.load();
}

}  // namespace

void check_host_memory(std::span<const Region> regions) {
  // A forked child skips the check. CUDA cannot be used after a fork, and the dynamic loader's lock
  // may have been held during the fork.
  const GetAttributes get_attributes = in_forked_child() ? nullptr : loaded_driver();
  if (get_attributes == nullptr) return;
  for (const Region& region : regions) {
    unsigned type = 0;
    unsigned managed = 0;
    const std::array<int, 2> attributes{kMemoryTypeAttribute, kIsManagedAttribute};
    std::array<void*, 2> answers{&type, &managed};
    const auto address = reinterpret_cast<uintptr_t>(region.data);
    if (get_attributes(2, attributes.data(), answers.data(), address) != 0) return;
    if (type == kDeviceMemory && managed == 0) {
      bad_argument(
          std::string(region.name) +
          " is GPU memory, but the call is for the CPU; ask for CUDA or copy it to the host");
    }
  }
}

}  // namespace jagreduce::detail::cpu
