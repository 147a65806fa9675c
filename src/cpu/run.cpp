// Converts a call's index to a form that the CPU loops accept, and chooses the path that runs it.
#include "cpu/run.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "core/failure.hpp"
#include "cpu/columns.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/prepared.hpp"
#include "cpu/reference.hpp"
#include "cpu/shares.hpp"
#include "cpu/transposed.hpp"
#include "cpu/unordered.hpp"

namespace jagreduce::detail::cpu {
namespace {

constexpr const char* kReference = "reference";

// Owns offsets that are computed from lengths or parents. They are int32 if that is wide enough.
class Offsets {
 public:
  explicit Offsets(const Index& other)
      : dtype_(other.values <= INT32_MAX ? JAGREDUCE_INT32 : JAGREDUCE_INT64),
        other_(other),
        bytes_((other.lists + 1) * facts(dtype_).size) {}

  [[nodiscard]] Index index() const {
    return {bytes_.get(), nullptr, other_.lists, other_.values, JAGREDUCE_OFFSETS, dtype_};
  }

  void add_up_lengths() const {
    with_entries([lengths = other_](auto* offsets) {
      int64_t total = offsets[0] = 0;
      for (int64_t list = 0; list < lengths.lists; ++list) {
        const int64_t length = lengths.at(list);
        const int64_t left = lengths.values - total;
        if (static_cast<uint64_t>(length) > static_cast<uint64_t>(left)) {
          throw Failure(IndexError{Fault::kOutOfRange, JAGREDUCE_LENGTHS, list, length, left});
        }
        total += length;
        offsets[list + 1] = total;
      }
    });
  }

  // Computes the offsets from parents. Returns false unless the parents ascend and are in range.
  [[nodiscard]] bool follow_parents() const {
    bool ascend = true;
    with_entries([parents = other_, &ascend](auto* offsets) {
      int64_t open = -1;  // the last list whose start is known
      for (int64_t i = 0; i < parents.values && ascend; ++i) {
        const int64_t list = parents.at(i);
        ascend = list >= greater<int64_t>(open, 0) && list < parents.lists;
        while (ascend && open < list) offsets[++open] = i;
      }
      if (ascend) std::fill(offsets + open + 1, offsets + parents.lists + 1, parents.values);
    });
    return ascend;
  }

  // Makes a list of each run of equal parents.
  void follow_runs(const Index& parents) {
    with_entries([&](auto* offsets) {
      other_.lists = 0;
      for (int64_t i = 0; i < parents.values; ++i) {
        if (i == 0 || parents.at(i) != parents.at(i - 1)) offsets[other_.lists++] = i;
      }
      offsets[other_.lists] = parents.values;
    });
  }

 private:
  template <class Fill>
  void with_entries(Fill fill) const {
    if (dtype_ == JAGREDUCE_INT32) return fill(reinterpret_cast<int32_t*>(bytes_.get()));
    fill(reinterpret_cast<int64_t*>(bytes_.get()));
  }

  int dtype_;
  Index other_;
  Temporary<std::byte> bytes_;
};

// Runs a job whose lists are contiguous. Returns false if the index turns out to be invalid, or its
// parents do not ascend.
bool reduce_if_in_order(const Job& job, const Target& target, int threads) {
  if (!job.has_columns() || job.kernel->method == Method::kBroadcast)
    return reduce_in_order(job, target, threads);
  const auto by_columns = job.kernel->method == Method::kReduce ? reduce_columns : run_transposed;
  if (!job.index.by_parents()) return by_columns(job, target, threads);
  const Offsets offsets(job.index);
  Job by_offsets = job;
  by_offsets.index = offsets.index();
  return offsets.follow_parents() && by_columns(by_offsets, target, threads);
}

bool ascend_in_range(const Index& parents) {
  for (int64_t i = 0, before = 0; i < parents.values; before = parents.at(i++)) {
    if (parents.at(i) < before || parents.at(i) >= parents.lists) return false;
  }
  return true;
}

// Throws for the first invalid entry of the gather that belongs to a list, if there is one.
void check_gather(const Job& job) {
  const Index& index = job.index;
  IndexError lowest{Fault::kNone, kGather, index.values, 0, 0};
  const auto search = [&](int64_t start, int64_t stop) {
    for (int64_t i = start; i < lesser(stop, lowest.position); ++i) {
      if (const IndexError error = inspect_gather(job.args, i); error.fault != Fault::kNone)
        lowest = error;
    }
  };
  const bool has_all = index.by_parents() || job.order.data != nullptr;
  if (has_all) search(0, index.values);
  for (int64_t list = 0; !has_all && list < index.lists; ++list) {
    const Span span = index.span_of(list);
    if (index.is_list(span.start, span.stop)) search(span.start, span.stop);
  }
  if (lowest.fault != Fault::kNone) throw Failure(lowest);
}

// Zeroes the per-value results of the values before the first list and after the last, if the job
// asks for that. The offsets have been validated, so they can be out of range only if all are
// equal.
void clear_outside(const Job& job) {
  if (!job.clears_outside || job.index.by_parents()) return;
  const Index& index = job.index;
  const bool is_empty = index.at(0) == index.at(index.lists);
  const int64_t first = is_empty ? 0 : index.at(0);
  const int64_t last = is_empty ? 0 : index.at(index.lists);
  for (int k = 0; k <= kNullMask; ++k) {
    auto* output = static_cast<char*>(job.args.outputs[k]);
    if (output == nullptr) continue;
    const int64_t size = job.output_size(k) * job.args.columns;
    std::memset(output, 0, first * size);
    std::memset(output + last * size, 0, (index.values - last) * size);
  }
}

// Runs the job on the path that suits its index. Parents are first assumed to ascend, which costs
// little because unordered ones are usually detected at once.
void reduce(const Job& job, const Target& target, int threads) {
  const auto in_order = [&](const Job& sorted) {
    if (!reduce_if_in_order(sorted, target, threads)) report_bad_index(sorted.index);
    clear_outside(sorted);
  };
  if (job.order.data != nullptr) return run_in_input_order(job, threads, in_order);
  // If the job still skips empty lists, its parents do not ascend, or `run` would have replaced
  // them with offsets.
  if (!job.skips_empty_lists() && reduce_if_in_order(job, target, threads))
    return clear_outside(job);
  if (job.index.kind != JAGREDUCE_PARENTS) report_bad_index(job.index);
  if (job.kernel->method == Method::kBroadcast) return broadcast_unordered(job, threads);
  if (job.keeps_input_order()) return run_in_input_order(job, threads, in_order);
  reduce_unordered(job, target, threads);
}

}  // namespace

std::vector<const char*> variants() {
  std::vector<const char*> names;
  for (const Target& target : supported_targets()) names.push_back(target.name);
  names.push_back(kReference);
  return names;
}

void run(Job& job, const char* variant, int threads) {
  int met_bad = 0;
  job.args.gather.met_bad = &met_bad;
  std::optional<Offsets> offsets;
  if (job.index.kind == JAGREDUCE_LENGTHS) {
    offsets.emplace(job.index).add_up_lengths();
    job.index = offsets->index();
  } else if (job.skips_empty_lists() && ascend_in_range(job.index)) {
    Index most = job.index;
    most.lists = most.values;
    offsets.emplace(most).follow_runs(job.index);
    job.index = offsets->index();
  }
  if (variant != nullptr && std::strcmp(variant, kReference) == 0) {
    run_reference(job);
    return clear_outside(job);
  }
  reduce(job, target_named(variant), threads);
  if (met_bad != 0 && job.args.gather.data != nullptr) check_gather(job);
}

}  // namespace jagreduce::detail::cpu
