// Checks one call of a kernel, and hands it to the engine of its device.
#pragma once

#include "c_api/deferred.h"
#include "core/failure.hpp"
#include "core/released.hpp"
#include "cpu/host_memory.hpp"
#include "cpu/prepared.hpp"
#include "cpu/run.hpp"
#include "cpu/threads.hpp"
#include "cuda/backend.hpp"

namespace jagreduce::detail {

// Checks a call and runs it. On a GPU, the call's `status` and `discard_status` decide whether it
// waits for the result, unless `check` defers errors.
inline void run(const jagreduce_kernel* kernel, const jagreduce_call& call, Check check) {
  check_device(call.device);
  check_kernel(kernel);
  if (call.device == JAGREDUCE_CUDA && (check == Check::kLater || check == Check::kNow))
    cuda::throw_deferred_error(call.stream);
  [[maybe_unused]] const cpu::StandardFloats floats;
  const ReleasedFields fields(kernel->info, call);
  Job job;
  Regions regions;
  check_call(*kernel, call, fields.arguments(), job, regions);
  job.defers_errors = check == Check::kRecord || check == Check::kLater;
  if (call.device == JAGREDUCE_CUDA) return cuda::run(job, call, regions);
  cpu::check_host_memory(regions);
  cpu::run(job, call.variant, call.threads);
}

// As `run`, for jagreduce_prepare.
inline void prepare(const jagreduce_call& call, Check check, bool skips_strays) {
  check_device(call.device);
  if (call.device == JAGREDUCE_CUDA && (check == Check::kLater || check == Check::kNow))
    cuda::throw_deferred_error(call.stream);
  Job job;
  Regions regions;
  check_preparation(call, job, regions);
  job.defers_errors = check == Check::kRecord || check == Check::kLater;
  job.skips_strays = skips_strays;
  if (call.device == JAGREDUCE_CUDA) return cuda::prepare(job, call, regions);
  cpu::check_host_memory(regions);
  cpu::prepare(job, call.threads);
}

}  // namespace jagreduce::detail
