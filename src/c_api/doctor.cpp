// jagreduce_doctor: reports the build and the machine, and runs a test kernel on each backend.
#include <vector>

#include "c_api/boundary.hpp"
#include "cpu/threads.hpp"
#include "cuda/backend.hpp"

namespace jagreduce::detail {
namespace {

void examine(int device, std::string& report) {
  // Enough short lists for the vector loops, and one list of several chunks.
  constexpr int kLists = 64;
  std::vector<int64_t> offsets{0};
  std::vector<float> values;
  std::vector<float> expected;
  for (int list = 0; list < kLists; ++list) {
    const int length = list == kLists / 2 ? 3 * kChunk : list;
    values.insert(values.end(), length, static_cast<float>(list));
    offsets.push_back(std::ssize(values));
    expected.push_back(static_cast<float>(list * length));
  }
  std::vector<float> sums(kLists, -1);
  jagreduce_call call{};
  call.struct_size = sizeof(call);
  call.values = {values.data(), std::ssize(values), JAGREDUCE_FLOAT32};
  call.index = {offsets.data(), kLists + 1, JAGREDUCE_INT64};
  call.out = {sums.data(), kLists, JAGREDUCE_FLOAT32};
  const jagreduce_kernel* sum = nullptr;
  jagreduce_find_kernel("sum", JAGREDUCE_FLOAT32, JAGREDUCE_NONE, JAGREDUCE_NAN_SKIP, &sum,
                        nullptr);

  const bool cpu_works = jagreduce_run(sum, &call, nullptr) == JAGREDUCE_OK && sums == expected;
  report += "jagreduce " JAGREDUCE_VERSION "\nCPU: SIMD target " +
            std::string(jagreduce_variant(JAGREDUCE_CPU, 0)) + ", " +
            std::to_string(cpu::default_threads()) +
            " threads: " + (cpu_works ? "ok\n" : "failed\n");
  if (!cpu_works) {
    throw Failure(JAGREDUCE_INTERNAL_ERROR,
                  "a test kernel gave a wrong result; please report this");
  }
  try {
    cuda::examine(report, *sum, call);
  } catch (const Failure& failure) {
    report += std::string("CUDA cannot be used: ") + failure.what() + "\n";
    if (device == JAGREDUCE_CUDA) throw;
  }
}

}  // namespace
}  // namespace jagreduce::detail

int32_t jagreduce_doctor(int32_t device, char* report, int64_t capacity, jagreduce_error* error) {
  std::string text;
  const int32_t code = jagreduce::detail::guarded(error, [&] {
    jagreduce::detail::check_device(device);
    jagreduce::detail::examine(device, text);
  });
  if (report != nullptr && capacity > 0) report[text.copy(report, capacity - 1)] = '\0';
  return code;
}
