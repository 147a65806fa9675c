// The C functions that run kernels.
#include <algorithm>

#include "c_api/boundary.hpp"
#include "cpu/backend.hpp"
#include "cpu/threads.hpp"
#include "cuda/backend.hpp"

namespace jagreduce::detail {
namespace {

// A program built against a later header may pass a longer struct; its new fields must be unused.
void check_struct_size(const jagreduce_call& call) {
  constexpr uint64_t kLargestPlausible = 4096;
  if (call.struct_size == sizeof(call)) return;
  if (call.struct_size < sizeof(call) || call.struct_size > kLargestPlausible) {
    bad_argument("call.struct_size is " + std::to_string(call.struct_size) +
                 "; set it to sizeof(jagreduce_call)");
  }
  const auto* bytes = reinterpret_cast<const char*>(&call);
  if (std::any_of(bytes + sizeof(call), bytes + call.struct_size, [](char c) { return c != 0; })) {
    bad_argument("call uses an option that is newer than this jagreduce; upgrade the library");
  }
}

}  // namespace
}  // namespace jagreduce::detail

namespace detail = jagreduce::detail;

int32_t jagreduce_run(const jagreduce_kernel* kernel, const jagreduce_call* call,
                      jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(call, "call");
    detail::check_struct_size(*call);
    detail::check_device(call->device);
    [[maybe_unused]] const detail::cpu::StandardFloats floats;
    detail::Regions regions;
    const detail::Job job = detail::check_call(kernel, *call, regions);
    if (call->device == JAGREDUCE_CUDA) {
      detail::cuda::run(job, *call, regions);
    } else {
      detail::cpu::check_host_memory(regions);
      detail::cpu::run(job, call->variant, call->threads);
    }
  });
}

int32_t jagreduce_scratch_bytes(const jagreduce_kernel* kernel, int64_t values, int64_t lists,
                                int64_t* bytes, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::check_kernel(kernel);
    detail::require(bytes, "bytes");
    if (std::min(values, lists) < 0 || std::max(values, lists) > detail::kLargestCount) {
      detail::bad_argument("values and lists must be counts");
    }
    *bytes = detail::cuda::scratch_bytes(*kernel, values, lists);
  });
}

int32_t jagreduce_read_status(jagreduce_status* status, void* stream, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(status, "status");
    detail::cuda::read_status(status, stream);
  });
}

const char* jagreduce_variant(int32_t device, int32_t position) {
  const char* name = nullptr;
  detail::guarded(nullptr, [&] {
    detail::check_device(device);
    const auto names = device == JAGREDUCE_CPU ? detail::cpu::variants() : detail::cuda::variants();
    if (position >= 0 && position < std::ssize(names)) name = names[position];
  });
  return name;
}
