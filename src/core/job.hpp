// A call whose arguments have been checked. Its index has not been read yet.
#pragma once

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <array>
#include <span>

#include "core/ordering.hpp"
#include "engine/kernel.hpp"
#include "engine/slots.hpp"

namespace jagreduce::detail {

// Counts are kept below this, so that no sum of sizes in bytes can overflow.
inline constexpr int64_t kLargestCount = int64_t{1} << 56;

// The name of the argument that gives a weight for each gather entry, and not for each stored row.
inline constexpr const char* kPerSample = "per_sample_weights";

struct Job {
  const jagreduce_kernel* kernel;
  Args args;
  Index index;
  // For a prepared index, the position of each value in list order. `index` is then offsets into
  // this array.
  PositionArray order;
  bool skips_strays;  // A parent that is out of range is no error, and its value is in no list.
  bool any_order;     // Float sums by unordered parents may be added in any order.
  bool clears_outside;
  bool defers_errors;  // See Check in c_api/deferred.h.
  Ordering ordering;   // For a kernel that does not sort or select, only `width` is set.

  // Null unless the call reduces across lists. `groups` and `room` are used only if it does.
  jagreduce_across* across;
  Index groups;  // without data, all lists are one group
  // The capacity and the name of the shortest array that needs an element for each result.
  struct {
    int64_t results;
    const char* name;
  } room;

  // Whether one list gives several results, or one result takes from several lists.
  [[nodiscard]] bool has_columns() const { return args.row_inputs != 0 || across != nullptr; }
  // Whether the CUDA kernels for this job need the bounds of the lists, and cannot read parents.
  [[nodiscard]] bool needs_bounds() const {
    return has_columns() || kernel->method != Method::kReduce;
  }
  // Whether the inputs are plain columns, without rows or a gather. Sorting by parents copies the
  // values of a flat job. For any other job it sorts the positions, and gathers by them.
  [[nodiscard]] bool is_flat() const { return !has_columns() && args.gather.data == nullptr; }

  // Whether to treat each run of equal parents as a list, and so skip the empty lists. A result per
  // value does not depend on its list's number, so time and memory need not grow with the number of
  // empty lists.
  [[nodiscard]] bool skips_empty_lists() const {
    const auto is_per_list = [](const jagreduce_slot& s) { return s.kind == JAGREDUCE_PER_LIST; };
    return index.by_parents() && index.lists > index.values && gives_per_value(kernel->method) &&
           kernel->method != Method::kBroadcast &&
           std::ranges::none_of(parameters_of(kernel->info), is_per_list);
  }

  // Whether this is the job of jagreduce_prepare, which computes the order and runs no kernel.
  [[nodiscard]] bool only_prepares() const {
    return order.data == nullptr && order.dtype != JAGREDUCE_NONE;
  }
  [[nodiscard]] bool is_per_sample(int input) const {
    return args.sample_span > 0 && input == kernel->op->inputs - 1;
  }
  // Whether unordered parents must be handled like a prepared index, which leaves the values in
  // place. That is needed when results per value or weights per sample are tied to the input's
  // order.
  [[nodiscard]] bool keeps_input_order() const {
    return gives_per_value(kernel->method) || args.sample_span > 0;
  }

  // Returns the number of elements in each output. Across lists, it is known only after the call
  // has run.
  [[nodiscard]] int64_t results() const {
    if (gives_per_value(kernel->method)) return index.values * args.columns;
    return (across != nullptr ? across->results : index.lists) * args.columns * ordering.width;
  }

  // Returns the size of a stored element of input k, or 0 if the operator does not read that input.
  [[nodiscard]] int input_size(int k) const {
    return k < kernel->op->inputs ? facts(args.input_dtypes[k]).size : 0;
  }

  // Returns the size of an element of output k, which may be kEmptyMask or kNullMask.
  [[nodiscard]] int output_size(int k) const {
    if (k >= kMostOutputs) return 1;
    const auto slots = outputs_of(kernel->info);
    if (k >= std::ssize(slots)) return 0;
    return facts((args.rounded_outputs >> k & 1) != 0 ? args.half_dtype : slots[k].dtype).size;
  }

  // Calls visit(positions) for each output of global positions.
  template <class Visit>
  void for_each_global_positions(Visit visit) const {
    if (!args.global_positions) return;
    for (int k = 0; const jagreduce_slot& slot : outputs_of(kernel->info)) {
      void* output = args.outputs[k++];
      if ((slot.flags & JAGREDUCE_IS_POSITION) != 0 && output != nullptr)
        visit(static_cast<int64_t*>(output));
    }
  }
};

// The memory of one argument.
struct Region {
  const char* name;
  const void* data;
  int64_t bytes;
};

// The memory regions of a call's arguments. Empty regions are left out.
class Regions {
 public:
  void add(const Region& region) {
    if (region.bytes > 0) regions_[count_++] = region;
  }
  // Adds the region of an output, and throws if it overlaps a region that was added earlier.
  void add_output(const Region& written) {
    for (const Region& other : *this) {
      const auto gap = static_cast<int64_t>(reinterpret_cast<uintptr_t>(other.data) -
                                            reinterpret_cast<uintptr_t>(written.data));
      if (written.bytes > 0 && gap < written.bytes && gap > -other.bytes)
        refuse_overlap(written, other);
    }
    add(written);
  }
  [[nodiscard]] const Region* begin() const { return regions_.data(); }
  [[nodiscard]] const Region* end() const { return begin() + count_; }

 private:
  [[noreturn]] static void refuse_overlap(const Region& written, const Region& other);

  // The 6 is for two arrays of the index, two of `across`, the mask and the gather.
  std::array<Region, kMostInputs + 6 + kMostParameters + kNullMask + 1> regions_;
  int count_ = 0;
};

// Fills in the job and the regions, or throws a Failure that names the first wrong argument. `more`
// holds named arguments in addition to those of `call`.
void check_call(const jagreduce_kernel& kernel, const jagreduce_call& call,
                std::span<const jagreduce_argument> more, Job& job, Regions& regions);

void check_kernel(const jagreduce_kernel* kernel);

// Finds the first bad entry of an index that is known to be bad, and throws its error. The index
// must be in host memory.
[[noreturn]] void report_bad_index(const Index& index, const Where& where = {});

// Throws if a parent is out of range, unless the mask excludes its value. The parents and the mask
// must be in host memory.
void refuse_bad_parents(const Job& job);

// Tells the caller how many results there are across the lists, and throws if they do not fit.
void announce_results(const Job& job, int64_t results);

}  // namespace jagreduce::detail
