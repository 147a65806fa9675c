// A call whose arguments have been checked. Its index has not been read yet.
#pragma once

#include <jagreduce/detail/dtype.hpp>
#include <jagreduce/detail/kernel.hpp>

#include <array>

namespace jagreduce::detail {

// Counts are kept below this, so that no sum of sizes in bytes can overflow.
inline constexpr int64_t kLargestCount = int64_t{1} << 56;

struct Job {
  const jagreduce_kernel* kernel;
  Args args;
  Index index;

  [[nodiscard]] int value_size() const { return facts(kernel->info.values_dtype).size; }

  // Calls run(kernel, args) for each pass over the lists. Where there are two, the first leaves
  // each list's centre in the output for the second.
  template <class Run>
  void for_each_pass(Run run) const {
    if (kernel->centre_from == nullptr) {
      run(*kernel, args);
      return;
    }
    Args pass = args;
    pass.second = nullptr;
    pass.empty = nullptr;
    run(*kernel->centre_from, pass);
    pass = args;
    pass.centres = static_cast<const double*>(args.out);
    run(*kernel, pass);
  }
};

// The memory of one argument.
struct Region {
  const char* name;
  const void* data;
  int64_t bytes;  // 0 for an argument that is absent or empty
};

inline constexpr int kInputRegions = 5;
using Regions = std::array<Region, kInputRegions + 3>;  // the inputs, then the outputs

// Sets every region, or throws a Failure that names the first wrong argument.
Job check_call(const jagreduce_kernel* kernel, const jagreduce_call& call, Regions& regions);

void check_kernel(const jagreduce_kernel* kernel);

}  // namespace jagreduce::detail
