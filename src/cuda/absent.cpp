// The CUDA backend of a build without CUDA. Every request throws an error that says how to get CUDA
// support.
#include "core/failure.hpp"
#include "cuda/backend.hpp"
#include "cuda/expressions/compute.hpp"
#include "cuda/queue.hpp"

namespace jagreduce::detail::cuda {
namespace {

[[noreturn]] void refuse() {
  throw Failure(
      JAGREDUCE_CUDA_UNAVAILABLE,
      "this jagreduce was built without CUDA; put the CUDA toolkit's nvcc on PATH and "
      "build it again (the cuda preset, or pip install --no-cache-dir --force-reinstall)");
}

}  // namespace

std::vector<const char*> variants() { return {}; }

void run(const Job& /*job*/, const jagreduce_call& /*call*/, const Regions& /*regions*/) {
  refuse();
}

void prepare(const Job& /*job*/, const jagreduce_call& /*call*/, const Regions& /*regions*/) {
  refuse();
}

void multiply(const Products& /*products*/, void* /*stream*/) { refuse(); }

std::unique_ptr<Queue> Queue::open(void* /*stream*/, std::span<const Region> /*regions*/) {
  refuse();
}

void free_block(void* /*block*/, void* /*stream*/) {}

void throw_deferred_error(void* /*stream*/) {}

int64_t scratch_bytes(const jagreduce_kernel& /*kernel*/, int64_t /*values*/, int64_t /*lists*/) {
  refuse();
}

void look_among_packages(const char* /*folder*/) {}

void compile_all(const jagreduce_kernel& /*kernel*/, int /*architecture*/) { refuse(); }

void compiled::compute(const expressions::Work& /*work*/) { refuse(); }

void compiled::compile(const expressions::Work& /*work*/, int /*architecture*/) { refuse(); }

void read_status(jagreduce_status* /*status*/, void* /*stream*/) { refuse(); }

void examine(std::string& report, const jagreduce_kernel& /*kernel*/,
             const jagreduce_call& /*call*/) {
  report += "CUDA build: none\n";
  refuse();
}

}  // namespace jagreduce::detail::cuda
