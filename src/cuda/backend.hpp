// The CUDA backend, as the C interface sees it. A build without CUDA links absent.cpp instead.
#pragma once

#include <string>
#include <vector>

#include "core/job.hpp"
#include "core/products.hpp"

namespace jagreduce::detail::cuda {

// Returns the names of the strategies that a call can ask for, or none if no GPU is usable.
std::vector<const char*> variants();

void run(const Job& job, const jagreduce_call& call, const Regions& regions);
// Builds a prepared index from unordered parents. See check_preparation.
void prepare(const Job& job, const jagreduce_call& call, const Regions& regions);
void multiply(const Products& products, void* stream);
// See c_api/deferred.h.
void throw_deferred_error(void* stream);
int64_t scratch_bytes(const jagreduce_kernel& kernel, int64_t values, int64_t lists);
void read_status(jagreduce_status* status, void* stream);

// See c_api/compiling.h.
void look_among_packages(const char* folder);
void compile_all(const jagreduce_kernel& kernel, int architecture);

// Appends lines about the build, the driver and each device to `report`. It repeats `call`, whose
// buffers are in host memory and hold the expected result, on each device. Throws if there is no
// device or if one of them fails.
void examine(std::string& report, const jagreduce_kernel& kernel, const jagreduce_call& call);

}  // namespace jagreduce::detail::cuda
