#include "core/prepared.hpp"

#include "core/buffers.hpp"
#include "core/layout.hpp"
#include "core/moving.hpp"

namespace jagreduce::detail {
namespace {

// Returns a copy whose row i is row order[i] of `data`.
const char* sorted_copy(const void* data, int64_t row_bytes, int64_t stride_bytes, int64_t count,
                        const PositionArray& order, uint8_t fill, Mover& mover) {
  char* copy = mover.take(count * row_bytes);
  mover.copy(RowCopy{.from = static_cast<const char*>(data),
                     .to = copy,
                     .count = count,
                     .row_bytes = row_bytes,
                     .from_stride = stride_bytes,
                     .from_rows = count,
                     .sources = order,
                     .fill = fill});
  return copy;
}

Job in_sorted_order(const Job& job, const PositionArray& order, Mover& mover) {
  Job sorted = job;
  sorted.order = {};
  Args& args = sorted.args;
  const int64_t count = args.value_count;
  if (args.where.data != nullptr) {
    auto* bytes = reinterpret_cast<uint8_t*>(mover.take(count));
    mover.copy(MaskCopy{args.where, order, count, bytes});
    args.where = {bytes, 0, false};
  }
  if (args.gather.data != nullptr) {
    const int size = facts(args.gather.dtype).size;
    args.gather.data = sorted_copy(args.gather.data, size, size, count, order, 0xFF, mover);
  } else if (job.kernel->method != Method::kBroadcast) {
    args.gather.data = order.data;
    args.gather.dtype = order.dtype;
  }
  if (const int k = job.kernel->op->inputs - 1; job.is_per_sample(k)) {
    const int64_t size = job.input_size(k);
    const int64_t columns = args.columns / args.sample_span;
    args.inputs[k] =
        sorted_copy(args.inputs[k], columns * size, args.strides[k] * size, count, order, 0, mover);
    args.strides[k] = columns;
  }
  return sorted;
}

}  // namespace

void run_by_order(const Job& job, const PositionArray& order, Mover& mover) {
  const int64_t count = job.args.value_count;
  if (count == 0) return mover.run(job);
  Job sorted = in_sorted_order(job, order, mover);
  const bool is_per_value = gives_per_value(job.kernel->method);
  const auto row_bytes = [&](int k) { return job.output_size(k) * job.args.columns; };
  sorted.clears_outside = is_per_value;
  for (int k = 0; is_per_value && k <= kNullMask; ++k) {
    if (job.args.outputs[k] != nullptr) sorted.args.outputs[k] = mover.take(count * row_bytes(k));
  }
  mover.run(sorted);
  sorted.for_each_global_positions([&](int64_t* positions) {
    mover.copy(PositionLookup{positions, sorted.results(), order, sorted.index,
                              is_per_value ? job.args.columns : 0});
  });
  for (int k = 0; is_per_value && k <= kNullMask; ++k) {
    if (job.args.outputs[k] == nullptr) continue;
    mover.copy(RowCopy{.from = static_cast<const char*>(sorted.args.outputs[k]),
                       .to = static_cast<char*>(job.args.outputs[k]),
                       .count = count,
                       .row_bytes = row_bytes(k),
                       .from_stride = row_bytes(k),
                       .from_rows = count,
                       .targets = order});
  }
}

RowCopy broadcast_by_parents(const Job& job) {
  const Args& args = job.args;
  return {.from = static_cast<const char*>(args.inputs[0]),
          .to = static_cast<char*>(args.outputs[0]),
          .count = job.index.values,
          .row_bytes = args.columns * job.input_size(0),
          .from_stride = args.strides[0] * job.input_size(0),
          .from_rows = job.index.lists,
          .sources = {job.index.data, job.index.dtype},
          .where = args.where};
}

void check_preparation(const jagreduce_call& call, Job& job, Regions& regions) {
  if (call.index_kind != JAGREDUCE_PARENTS)
    bad_argument("only parents can be prepared, so index_kind must be JAGREDUCE_PARENTS");
  if (is_given(call.gather) || call.across != nullptr)
    bad_argument("pass a gather to the calls that use the prepared index, and not to prepare");
  if (call.threads < 0) bad_argument("threads is negative");
  if (call.allocator != nullptr && call.allocator->allocate == nullptr)
    bad_argument("allocator.allocate is a null pointer");
  job = only_positions_of({});
  job.args.gather.rows = call.index.length;
  check_lists(call, job, regions);
  const bool may_be_narrow = call.out.dtype == JAGREDUCE_INT32 && job.index.values <= INT32_MAX;
  job.order.dtype = may_be_narrow ? JAGREDUCE_INT32 : JAGREDUCE_INT64;
  const auto output = [&](const jagreduce_output& given, const Expected& expected) {
    regions.add_output(checked({given.data, given.length, given.dtype}, expected));
    return given.data;
  };
  job.args.outputs[0] = output(
      call.out, {"out", job.order.dtype, job.index.lists + 1, "one more than there are lists"});
  job.args.outputs[1] =
      output(call.second, {"second", job.order.dtype, job.index.values, "one per parent"});
}

}  // namespace jagreduce::detail
