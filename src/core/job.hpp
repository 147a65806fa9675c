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

// The name under which a call gives weights that have an entry for each entry of its gather.
inline constexpr const char* kPerSample = "per_sample_weights";

struct Job {
  const jagreduce_kernel* kernel;
  Args args;
  Index index;
  // With a prepared index, `index` is offsets into this array, which has each value's position.
  Places order;
  bool skips_strays;  // A parent that is out of range is no error, and its value is in no list.
  bool any_order;     // float sums by unordered parents need not keep the one order
  bool clears_outside;
  bool defers_errors;  // see c_api/deferred.h
  Ordering ordering;   // of a kernel that does not order lists, only the width is set

  // Null unless the call reduces across lists. The next two mean something only if it does.
  jagreduce_across* across;
  Index groups;  // without data, all lists are one group
  struct {
    int64_t results;
    const char* name;
  } room;  // of the shortest array that has an element for each result

  // Whether one list gives several results, or one result takes from several lists.
  [[nodiscard]] bool has_columns() const { return args.row_inputs != 0 || across != nullptr; }
  // Whether the CUDA kernels that serve it take no parents.
  [[nodiscard]] bool needs_bounds() const {
    return has_columns() || kernel->method != Method::kReduce;
  }
  // Where parents are sorted, such a job has its positions sorted, and gathers by them.
  [[nodiscard]] bool is_flat() const { return !has_columns() && args.gather.data == nullptr; }

  // Whether the runs of equal parents should stand for the lists. A result per value does not
  // depend on the number of its list, so then time and memory need not grow with the empty ones.
  [[nodiscard]] bool skips_empty_lists() const {
    const auto is_per_list = [](const jagreduce_slot& s) { return s.kind == JAGREDUCE_PER_LIST; };
    return index.by_parents() && index.lists > index.values && gives_per_value(kernel->method) &&
           kernel->method != Method::kBroadcast &&
           std::ranges::none_of(parameters_of(kernel->info), is_per_list);
  }

  // Whether this is the job of jagreduce_prepare, which has yet to make its order.
  [[nodiscard]] bool only_prepares() const {
    return order.data == nullptr && order.dtype != JAGREDUCE_NONE;
  }
  [[nodiscard]] bool is_per_sample(int input) const {
    return args.sample_span > 0 && input == kernel->op->inputs - 1;
  }
  // Whether unordered parents have to be sorted as for a prepared index, because something with a
  // place for each value cannot move with the values.
  [[nodiscard]] bool keeps_input_order() const {
    return gives_per_value(kernel->method) || args.sample_span > 0;
  }

  // The elements of an output. Across lists, that is known once the call has run.
  [[nodiscard]] int64_t results() const {
    if (gives_per_value(kernel->method)) return index.values * args.columns;
    return (across != nullptr ? across->results : index.lists) * args.columns * ordering.width;
  }

  // Of an input as it is stored, and 0 for one that the operator does not read.
  [[nodiscard]] int input_size(int k) const {
    return k < kernel->op->inputs ? facts(args.input_dtypes[k]).size : 0;
  }

  // Of an element of output k, which may be one of the two masks.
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

// Those of a call that are not empty.
class Regions {
 public:
  void add(const Region& region) {
    if (region.bytes > 0) regions_[count_++] = region;
  }
  // Refuses one that overlaps an earlier region.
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

  // The index has up to two arrays, and so has `across`. Then there are the mask and the gather.
  std::array<Region, kMostInputs + 6 + kMostParameters + kNullMask + 1> regions_;
  int count_ = 0;
};

// Fills in the job and the regions, or throws a Failure that names the first wrong argument. Beside
// the call's own named arguments there may be `more`.
void check_call(const jagreduce_kernel& kernel, const jagreduce_call& call,
                std::span<const jagreduce_argument> more, Job& job, Regions& regions);

void check_kernel(const jagreduce_kernel* kernel);

// Throws the error of an index that is known to be bad. It must be in host memory.
[[noreturn]] void report_bad_index(const Index& index, const Where& where = {});

// Throws if a parent is out of range, unless the mask excludes its value. Both are in host memory.
void refuse_bad_parents(const Job& job);

// Tells the caller how many results there are across the lists, and throws if they do not fit.
void announce_results(const Job& job, int64_t results);

}  // namespace jagreduce::detail
