// The CUDA backend, as the C interface sees it. A build without CUDA links absent.cpp instead.
#pragma once

#include <string>
#include <vector>

#include "core/job.hpp"
#include "core/products.hpp"

namespace jagreduce::detail::cuda {

// Empty where no device can be used.
std::vector<const char*> variants();

void run(const Job& job, const jagreduce_call& call, const Regions& regions);
// See check_preparation.
void prepare(const Job& job, const jagreduce_call& call, const Regions& regions);
void multiply(const Products& products, void* stream);
// See c_api/deferred.h.
void throw_deferred_error(void* stream);
int64_t scratch_bytes(const jagreduce_kernel& kernel, int64_t values, int64_t lists);
void read_status(jagreduce_status* status, void* stream);

// See c_api/compiling.h.
void look_among_packages(const char* folder);
void compile_all(const jagreduce_kernel& kernel, int architecture);

// Appends lines about the build, the driver and each device, and runs `job`, whose memory is the
// host's, on each. Throws the reason if there is no device or one of them fails.
void examine(std::string& report, const jagreduce_kernel& kernel, const jagreduce_call& call);

}  // namespace jagreduce::detail::cuda
