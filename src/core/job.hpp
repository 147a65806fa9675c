// A call whose arguments have been checked. Its index has not been read yet.
#pragma once

#include <jagreduce/detail/dtype.hpp>

#include <array>
#include <span>

#include "engine/kernel.hpp"

namespace jagreduce::detail {

// Counts are kept below this, so that no sum of sizes in bytes can overflow.
inline constexpr int64_t kLargestCount = int64_t{1} << 56;

struct Job {
  const jagreduce_kernel* kernel;
  Args args;
  Index index;

  // Of an input as it is stored, and 0 for one that the operator does not read.
  [[nodiscard]] int input_size(int k) const {
    return k < kernel->op->inputs ? facts(args.input_dtypes[k]).size : 0;
  }

  // Calls visit(k, slot) for each of the kernel's parameters, or each of its outputs.
  template <class Visit>
  void for_each_parameter(Visit visit) const {
    for_each_slot(JAGREDUCE_NUMBER, JAGREDUCE_PER_LIST, visit);
  }
  template <class Visit>
  void for_each_output(Visit visit) const {
    for_each_slot(JAGREDUCE_OUTPUT, JAGREDUCE_OUTPUT, visit);
  }

  // Calls visit(positions) for each output of global positions.
  template <class Visit>
  void for_each_global_positions(Visit visit) const {
    for_each_output([&](int k, const jagreduce_slot& slot) {
      if (args.global_positions && (slot.flags & JAGREDUCE_IS_POSITION) != 0 && args.outputs[k]) {
        visit(static_cast<int64_t*>(args.outputs[k]));
      }
    });
  }

 private:
  template <class Visit>
  void for_each_slot(int kind, int other_kind, Visit visit) const {
    int k = 0;
    for (const jagreduce_slot& slot : std::span(kernel->info.slots, kernel->info.slot_count)) {
      if (slot.kind == kind || slot.kind == other_kind) visit(k++, slot);
    }
  }
};

// The memory of one argument.
struct Region {
  const char* name;
  const void* data;
  int64_t bytes;
};

// Those of a call that are not empty: the inputs, and then the outputs.
class Regions {
 public:
  void add(const Region& region) {
    if (region.bytes > 0) regions_[count_++] = region;
  }
  [[nodiscard]] const Region* begin() const { return regions_.data(); }
  [[nodiscard]] const Region* end() const { return begin() + count_; }

 private:
  // The index has up to two arrays, and then there is the mask.
  std::array<Region, kMostInputs + 3 + kMostParameters + kNullMask + 1> regions_;
  int count_ = 0;
};

// Fills in the job and the regions, or throws a Failure that names the first wrong argument. Beside
// the call's own named arguments there may be `more`.
void check_call(const jagreduce_kernel& kernel, const jagreduce_call& call,
                std::span<const jagreduce_argument> more, Job& job, Regions& regions);

void check_kernel(const jagreduce_kernel* kernel);

// Throws the error of an index that is known to be bad. It must be in host memory.
[[noreturn]] void report_bad_index(const Job& job);

}  // namespace jagreduce::detail
