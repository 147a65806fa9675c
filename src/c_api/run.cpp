// The C functions that run kernels.
#include <algorithm>
#include <cstddef>
#include <cstring>

#include "c_api/boundary.hpp"
#include "c_api/deferred.h"
#include "core/run.hpp"
#include "cpu/run.hpp"
#include "cuda/backend.hpp"

namespace jagreduce::detail {
namespace {

// The size of jagreduce_call in each earlier release.
constexpr std::array<uint64_t, 1> kReleasedCallSizes{offsetof(jagreduce_call, allocator)};

// Copies a call from a program that may have been built against another header, whose struct has
// another size. Fields that the caller lacks become zero. Fields that this library lacks must be
// zero.
jagreduce_call in_current_layout(const jagreduce_call* given) {
  constexpr uint64_t kLargestPlausible = 4096;
  const auto* bytes = reinterpret_cast<const char*>(given);
  uint64_t size = 0;
  std::memcpy(&size, bytes, sizeof(size));
  jagreduce_call call{};
  if (size < sizeof(call) ? std::ranges::count(kReleasedCallSizes, size) == 0
                          : size > kLargestPlausible) {
    bad_argument("call.struct_size is " + std::to_string(size) +
                 "; set it to sizeof(jagreduce_call)");
  }
  const size_t shared = std::min(size, sizeof(call));
  if (std::any_of(bytes + shared, bytes + size, [](char c) { return c != 0; })) {
    bad_argument("call uses an option that is newer than this jagreduce; upgrade the library");
  }
  std::memcpy(&call, bytes, shared);
  return call;
}

}  // namespace
}  // namespace jagreduce::detail

namespace detail = jagreduce::detail;

int32_t jagreduce_run(const jagreduce_kernel* kernel, const jagreduce_call* call,
                      jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(call, "call");
    if (call->struct_size == sizeof(*call))
      return detail::run(kernel, *call, detail::Check::kOwnNow);
    detail::run(kernel, detail::in_current_layout(call), detail::Check::kOwnNow);
  });
}

int32_t jagreduce_detail_run_checked(const jagreduce_kernel* kernel, jagreduce_call* call,
                                     jagreduce::detail::Check check, jagreduce_error* error) {
  call->discard_status = check == detail::Check::kNever ? 1 : 0;
  return detail::guarded(error, [&] { detail::run(kernel, *call, check); });
}

int32_t jagreduce_prepare(const jagreduce_call* call, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    detail::require(call, "call");
    detail::prepare(detail::in_current_layout(call), detail::Check::kOwnNow, false);
  });
}

int32_t jagreduce_detail_prepare_checked(jagreduce_call* call, jagreduce::detail::Check check,
                                         bool skips_strays, jagreduce_error* error) {
  call->discard_status = check == detail::Check::kNever ? 1 : 0;
  return detail::guarded(error, [&] { detail::prepare(*call, check, skips_strays); });
}

int32_t jagreduce_detail_multiply(const jagreduce::detail::Products* products, int32_t device,
                                  int32_t threads, void* stream, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    if (device == JAGREDUCE_CUDA) return detail::cuda::multiply(*products, stream);
    [[maybe_unused]] const detail::cpu::StandardFloats floats;
    detail::cpu::multiply(*products, threads);
  });
}

int32_t jagreduce_detail_deferred_error(void* stream, jagreduce_error* error) {
  return detail::guarded(error, [&] { detail::cuda::throw_deferred_error(stream); });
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
