// Writes the CUDA part of the diagnostic report that `doctor` prints.
#include <algorithm>
#include <optional>

#include "cuda/backend.hpp"
#include "cuda/device.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime/nvrtc.hpp"

namespace jagreduce::detail::cuda {
namespace {

// Runs a call by offsets on device copies of its buffers, and compares with the host's output.
bool agrees_with_host(const jagreduce_kernel& kernel, jagreduce_call call) {
  Arena arena(nullptr);
  const auto on_device = [&](const jagreduce_input& buffer) {
    const int64_t bytes = buffer.length * facts(buffer.dtype).size;
    char* copy = arena.take<char>(bytes);
    check(cudaMemcpyAsync(copy, buffer.data, bytes, cudaMemcpyDefault, nullptr));
    return copy;
  };
  const auto* expected = static_cast<const char*>(call.out.data);
  std::vector<char> got(call.out.length * facts(call.out.dtype).size);
  call.values.data = on_device(call.values);
  call.index.data = on_device(call.index);
  call.out.data = on_device({got.data(), call.out.length, call.out.dtype});
  call.variant = "tiles";
  Job job;
  Regions regions;
  check_call(kernel, call, {}, job, regions);
  run(job, call, regions);
  check(cudaMemcpy(got.data(), call.out.data, got.size(), cudaMemcpyDefault));
  return std::equal(got.begin(), got.end(), expected);
}

}  // namespace

void examine(std::string& report, const jagreduce_kernel& kernel, const jagreduce_call& call) {
  const Stack stack = current_stack();
  report += "CUDA build: " + version_text(stack.runtime) + ", for architectures " +
            stack.architectures + "; needs " + oldest_driver(stack) + "\nCUDA driver: " +
            (stack.driver == 0 ? "none" : "up to CUDA " + version_text(stack.driver)) + "\n";
  report +=
      runtime::describe_nvrtc((stack.driver != 0 ? stack.driver : stack.runtime) / 1000) + "\n";
  int devices = 0;
  check(cudaGetDeviceCount(&devices));
  std::optional<Failure> first_failure;
  for (int device = 0; device < devices; ++device) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device));
    report += "GPU " + std::to_string(device) + ": " + properties.name + ", architecture " +
              std::to_string(10 * properties.major + properties.minor) + ", " +
              std::to_string(properties.totalGlobalMem >> 20) + " MiB: ";
    try {
      const OnDevice on_device(device);
      if (!agrees_with_host(kernel, call)) {
        throw Failure(JAGREDUCE_CUDA_FAILED,
                      "a test kernel gave a wrong result; please report this");
      }
      report += "ok\n";
    } catch (const Failure& failure) {
      report += "failed\n";
      if (!first_failure) first_failure = failure;
    }
  }
  if (first_failure) throw Failure(*first_failure);
}

}  // namespace jagreduce::detail::cuda
