// Runs one CUDA call: converts its index to a form that the kernels accept, and reports its errors.
#include "cuda/backend.hpp"

#include <optional>

#include "core/moving.hpp"
#include "cuda/deferred.hpp"
#include "cuda/device.hpp"
#include "cuda/moving.hpp"
#include "cuda/pinned.hpp"
#include "cuda/runtime/specs.hpp"
#include "cuda/strategies.hpp"

namespace jagreduce::detail::cuda {
namespace {

class Run final : Mover {
 public:
  Run(const Job& job, const jagreduce_call& call) : job_(job), call_(call), space_(job, call) {}

  void reduce() {
    refuse_to_wait_in_capture(job_.index.kind == JAGREDUCE_PARENTS && !has_to_keep_order());
    choose_status();
    const bool gathers = job_.args.gather.data != nullptr;
    if (gathers || job_.order.data != nullptr || has_to_keep_order())
      job_.args.gather.met_bad = &cleared(&space_.start()->gather)->met_bad;

    if (job_.index.kind == JAGREDUCE_LENGTHS)
      job_.index = offsets_of_lengths(job_.index, index_status_, space_.arena);
    if (job_.order.data != nullptr) {
      run_by_order(job_, job_.order, *this);
    } else if (job_.index.kind != JAGREDUCE_PARENTS) {
      reduce_in_order(job_);
    } else if (may_try_ascending() && reduce_if_ascending()) {
      if (job_.is_flat() && !has_to_keep_order()) return;
    } else if (has_to_keep_order()) {
      reduce_in_input_order();
    } else if (!reduce_atomically()) {
      reduce_sorted();
    }
    if (gathers && status_ != nullptr) {
      // Prepared offsets count entries of the order, so the whole gather has to be searched.
      Job checked = job_;
      if (job_.order.data != nullptr) checked.index.kind = JAGREDUCE_PARENTS;
      start_checking_gather(checked, &space_.start()->gather, status_, stream());
    }
    report(job_);
  }

  void prepare() {
    refuse_to_wait_in_capture(false);
    choose_status();
    const auto [sorted, order] = sort(only_positions_of(job_));
    const Index offsets = offsets_of_ascending(sorted.index, space_.arena);
    start_writing_prepared(job_, static_cast<const int64_t*>(offsets.data), order,
                           &space_.start()->header, stream());
    report(only_positions_of(job_));
  }

 private:
  [[nodiscard]] cudaStream_t stream() const { return space_.stream(); }

  [[nodiscard]] bool waits_for_status() const {
    return call_.status == nullptr && call_.discard_status == 0 && !job_.defers_errors;
  }

  [[nodiscard]] bool has_to_keep_order() const {
    return job_.index.kind == JAGREDUCE_PARENTS && job_.keeps_input_order();
  }

  // Whether to try unordered parents as ascending first. The trial waits for the stream, so a call
  // that keeps the input's order makes it only if the call waits for its status anyway.
  [[nodiscard]] bool may_try_ascending() const {
    return !has_to_keep_order() || waits_for_status();
  }

  void choose_status() {
    status_ = waits_for_status() ? host_status_.emplace(stream()).on_device()
                                 : reinterpret_cast<IndexError*>(call_.status);
    // Across lists a bad index ends the call, because the number of results depends on it.
    if (job_.defers_errors || job_.across != nullptr)
      index_status_ = &cleared(space_.start())->own_status;
    if (status_ == nullptr) status_ = index_status_;
    if (index_status_ == nullptr) index_status_ = status_;
  }

  // Defers the call's index error, or waits for it and throws, as the caller asked. A deferred
  // error overwrites the outputs of `spoiled` with NaN.
  void report(const Job& spoiled) {
    if (job_.defers_errors) start_deferring(spoiled, status_, stream());
    if (!host_status_) return;
    if (const IndexError error = host_status_->wait(); error.fault != Fault::kNone)
      throw Failure(error);
  }

  // Throws if the call has to wait for a stream that is being captured in a graph. The wait would
  // fail, and would invalidate the caller's capture too.
  void refuse_to_wait_in_capture(bool tries_ascending) const {
    const char* reason = nullptr;
    if (waits_for_status())
      reason = "to report an index error; pass check=False in Python, or a status in C and C++";
    if (tries_ascending) {
      reason =
          "to look at this index; use offsets, or declare the parents ascending (ascending=True in "
          "Python)";
    }
    if (orders_lists(job_.kernel->method))
      reason = "to learn which lists are too long for a block to sort";
    if (job_.across != nullptr) reason = "to learn how many results there are across the lists";
    if (reason == nullptr || !is_capturing(stream())) return;
    bad_argument(std::string("the stream is being captured in a graph, so the call cannot wait ") +
                 reason);
  }

  template <class T>
  T* cleared(T* on_device) {
    check(cudaMemsetAsync(on_device, 0, sizeof(T), stream()));
    return on_device;
  }

  Launch checking_launch(const Job& job) {
    start_clearing(&space_.start()->header, stream());
    return {job.args, job.index, index_status_, &space_.start()->header};
  }

  // Converts a job's ascending parents to offsets.
  Index bounds_of(const Job& job) {
    return job.skips_empty_lists() ? offsets_of_runs(job.index, space_.arena)
                                   : offsets_of_ascending(job.index, space_.arena);
  }

  // Runs a job in which each list's values are consecutive, so the index is anything but unordered
  // parents.
  void reduce_in_order(Job job) {
    if (job.needs_bounds() && job.index.by_parents()) {
      const Launch checking = checking_launch(job);
      start_checking_parents(job.index, checking.header, stream());
      start_reporting(checking, stream());
      job.index = bounds_of(job);
    }
    if (job.across != nullptr) return reduce_across_lists(job, space_);
    reduce_within_lists(job, index_status_, space_);
  }

  bool reduce_if_ascending() {
    Job trial = job_;
    trial.index.kind = JAGREDUCE_ASCENDING_PARENTS;
    if (!trial.needs_bounds()) {
      reduce_within_lists(trial, cleared(&space_.start()->trial), space_);
      return wait_for(&space_.start()->trial, stream()).fault == Fault::kNone;
    }
    ScratchHeader* header = checking_launch(trial).header;
    start_checking_parents(trial.index, header, stream());
    if (wait_for(&header->bad, stream()) != 0) return false;
    trial.index = bounds_of(trial);
    reduce_in_order(trial);
    return true;
  }

  bool reduce_atomically() {
    if (job_.kernel->method != Method::kReduce) return false;
    const OperatorShape& op = space_.kernels.shape();
    const Args& args = job_.args;
    const bool changes_bits = op.traits.order != JAGREDUCE_ORDER_ANY;
    // An atomic cell keeps no count, which the output masks need, and can hold only a global 32-bit
    // position.
    if (!space_.kernels.has(kVisitCells) || !job_.is_flat() || (changes_bits && !job_.any_order) ||
        args.outputs[kEmptyMask] != nullptr || args.outputs[kNullMask] != nullptr ||
        (op.traits.has_positions && (!args.global_positions || job_.index.values > INT32_MAX))) {
      return false;
    }
    space_.variant.confirm(Strategy::kOther);
    const int size = cell_size(op);
    Launch parameters = checking_launch(job_);
    // Where a cell is the size of a result, the output holds the cells and is finished in place.
    const bool in_place =
        size == job_.output_size(0) && reinterpret_cast<uintptr_t>(args.outputs[0]) % size == 0;
    parameters.partials =
        in_place ? args.outputs[0] : space_.arena.take<char>(job_.index.lists * size);
    space_.kernels.atomics(parameters);
    start_reporting(parameters, stream());
    return true;
  }

  Regrouped sort(const Job& job) {
    const Launch checking = checking_launch(job);
    const Regrouped regrouped = sort_by_parents(job, checking.header, space_.arena);
    start_reporting(checking, stream());
    return regrouped;
  }

  void reduce_sorted() {
    Regrouped regrouped = sort(job_);
    Job& job = regrouped.job;
    // Convert the sorted parents to offsets in two cases. Under a mask, excluded values may have an
    // out-of-range parent, which offsets leave outside every list. And the kernels for rows do not
    // accept parents.
    if (job.args.where.data != nullptr || job.has_columns()) job.index = bounds_of(job);
    reduce_in_order(job);
    job.for_each_global_positions([&](int64_t* positions) {
      copy(PositionLookup{
          positions, job.results(), {regrouped.sources, JAGREDUCE_INT64}, job.index});
    });
  }

  void reduce_in_input_order() {
    space_.variant.confirm(Strategy::kOther);
    if (job_.kernel->method == Method::kBroadcast) {
      if (index_status_ != nullptr) {
        const Launch checking = checking_launch(job_);
        start_checking_parents(job_.index, checking.header, stream(), job_.args.where);
        start_reporting(checking, stream());
      }
      return copy(broadcast_by_parents(job_));
    }
    const Regrouped regrouped = sort(only_positions_of(job_));
    Job sorted = job_;
    sorted.index = regrouped.job.index;
    sorted.index = bounds_of(sorted);
    run_by_order(sorted, {regrouped.sources, JAGREDUCE_INT64}, *this);
  }

  char* take(int64_t bytes) override { return space_.arena.take<char>(bytes); }
  void copy(const RowCopy& rows) override { start_copying(rows, stream()); }
  void copy(const MaskCopy& mask) override { start_copying(mask, stream()); }
  void copy(const PositionLookup& lookup) override { start_copying(lookup, stream()); }
  void run(const Job& job) override { reduce_in_order(job); }

  Job job_;
  const jagreduce_call& call_;
  Workspace space_;
  std::optional<HostStatus> host_status_;
  // The call's errors are reported through `status_`, and the kernels write index errors to
  // `index_status_`. The two differ only across lists and where errors are deferred. Both are null
  // if nobody will read them.
  IndexError* status_ = nullptr;
  IndexError* index_status_ = nullptr;
};

Region status_region(const jagreduce_status* status) {
  if (reinterpret_cast<uintptr_t>(status) % alignof(jagreduce_status) != 0) {
    bad_argument("status is not aligned to 8 bytes");
  }
  return {"status", status, status != nullptr ? int64_t{sizeof(*status)} : 0};
}

int device_of(const jagreduce_call& call, const Regions& regions) {
  DeviceFinder finder(static_cast<cudaStream_t>(call.stream));
  for (const Region& region : regions) finder.add(region);
  finder.add({"scratch", call.scratch, call.scratch != nullptr ? call.scratch_bytes : 0});
  finder.add(status_region(call.status));
  return finder.device();
}

}  // namespace

std::vector<const char*> variants() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess) cudaGetLastError();
  if (devices == 0) return {};
  return {"tiles", "direct", "warps"};
}

void run(const Job& job, const jagreduce_call& call, const Regions& regions) {
  const OnDevice on_device(device_of(call, regions));
  Run(job, call).reduce();
}

void prepare(const Job& job, const jagreduce_call& call, const Regions& regions) {
  const OnDevice on_device(device_of(call, regions));
  Run(job, call).prepare();
}

void multiply(const Products& products, void* stream) {
  DeviceFinder finder(static_cast<cudaStream_t>(stream));
  finder.add({"out", products.out, products.count * products.groups});
  const OnDevice on_device(finder.device());
  start_multiplying(products, static_cast<cudaStream_t>(stream));
}

int64_t scratch_bytes(const jagreduce_kernel& kernel, int64_t values, int64_t lists) {
  return most_scratch_bytes(kernel, values, lists);
}

void look_among_packages(const char* folder) { runtime::look_among_packages(folder); }

void compile_all(const jagreduce_kernel& kernel, int architecture) {
  for (int entry = 0; entry < kEntries && has_operator(kernel.method); ++entry) {
    if (has_entry(kernel.op->shape, entry))
      runtime::compiled(runtime::source_of(*kernel.op, entry),
                        {architecture, runtime::kNewestCuda});
  }
}

void read_status(jagreduce_status* status, void* stream) {
  auto* queue = static_cast<cudaStream_t>(stream);
  DeviceFinder finder(queue);
  finder.add(status_region(status));
  const OnDevice on_device(finder.device());
  if (is_capturing(queue)) {
    bad_argument("the stream is being captured in a graph; read the status after a replay");
  }
  const IndexError error = wait_for(reinterpret_cast<IndexError*>(status), queue);
  if (error.fault == Fault::kNone) return;
  check(cudaMemsetAsync(status, 0, sizeof(*status), queue));
  check(cudaStreamSynchronize(queue));
  throw Failure(error);
}

}  // namespace jagreduce::detail::cuda
