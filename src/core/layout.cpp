#include "core/layout.hpp"

#include "core/buffers.hpp"

namespace jagreduce::detail {
namespace {

JAGREDUCE_INLINE Region checked_entries(const char* name, const jagreduce_input& entries,
                                        bool may_be_unsigned, int64_t length = kAnyLength) {
  if (entries.dtype != JAGREDUCE_INT64 && entries.dtype != JAGREDUCE_INT32 &&
      (entries.dtype != JAGREDUCE_UINT32 || !may_be_unsigned)) {
    bad_argument(std::string(name) + " has dtype " + facts(entries.dtype).name +
                 ", but must be int32" + (may_be_unsigned ? ", uint32" : "") + " or int64");
  }
  return checked(entries, {name, entries.dtype, length, "one per value"});
}

Index check_index(const jagreduce_call& call, int64_t values, Regions& regions) {
  const int kind = call.index_kind == JAGREDUCE_PREPARED ? JAGREDUCE_OFFSETS : call.index_kind;
  if (kind < JAGREDUCE_OFFSETS || kind > JAGREDUCE_LENGTHS) {
    bad_argument("index_kind is " + std::to_string(kind) + ", which is no kind of index");
  }
  Index index{call.index.data, nullptr, call.index.length, values, kind, call.index.dtype};
  regions.add(checked_entries(index_name(kind), call.index, !index.by_parents(),
                              index.by_parents() ? values : kAnyLength));
  if (kind == JAGREDUCE_OFFSETS) {
    if (--index.lists < 0) bad_argument("offsets is empty, but even zero lists need one offset");
  } else if (kind == JAGREDUCE_STARTS_STOPS) {
    index.stops = call.stops.data;
    regions.add(checked(call.stops, {"stops", index.dtype, index.lists, "one per start"}));
  } else if (index.by_parents()) {
    index.lists = call.length;
    if (call.length < 0 || call.length > kLargestCount) {
      bad_argument("length is " + std::to_string(call.length) + ", which is no number of lists");
    }
  }
  return index;
}

Region check_where(const jagreduce_call& call, int64_t values) {
  const int dtype = byte_dtype(call.where.dtype);
  if (call.where_is_bitmap == 0) {
    if (call.where_bit_offset != 0) bad_argument("where_bit_offset is set, but where is no bitmap");
    return checked(call.where,
                   {"where", dtype, values,
                    is_given(call.gather) ? "one per entry of gather" : "one per value"});
  }
  if (call.where_bit_offset < 0 || call.where_bit_offset > kLargestCount) {
    bad_argument("where_bit_offset is " + std::to_string(call.where_bit_offset));
  }
  const int64_t needed = values == 0 ? 0 : ceil_div(call.where_bit_offset + values, 8);
  return checked(call.where, {"where", dtype, call.where.length < needed ? needed : kAnyLength,
                              "for one bit per value from its bit offset"});
}

void check_across(const jagreduce_across& across, Job& job, Regions& regions) {
  job.groups = {nullptr, nullptr, 1, job.index.lists, kGroups, JAGREDUCE_INT64};
  if (is_given(across.groups)) {
    regions.add(checked_entries("groups", across.groups, true));
    if (across.groups.length == 0)
      bad_argument("groups is empty, but even zero groups need one offset");
    job.groups.data = across.groups.data;
    job.groups.lists = across.groups.length - 1;
    job.groups.dtype = across.groups.dtype;
  }
}

// Checks weights per sample for a reduction across lists. Its samples are whole lists, so there
// must be one weight for each list.
void check_weights_of_lists(const jagreduce_call& call, const jagreduce_input& weights,
                            bool is_matrix, Args& args) {
  const bool by_offsets = call.index_kind == JAGREDUCE_OFFSETS;
  if (is_matrix || (!by_offsets && call.index_kind != JAGREDUCE_STARTS_STOPS)) {
    bad_argument(std::string(kPerSample) +
                 " across lists must be flat, and needs offsets, or starts and stops");
  }
  if (const int64_t lists = call.index.length - (by_offsets ? 1 : 0);
      lists >= 0 && weights.length != lists) {
    bad_argument(std::string(kPerSample) + " has length " + std::to_string(weights.length) +
                 ", but needs " + std::to_string(lists) + ", one per list");
  }
  args.sample_span = args.columns = greater<int64_t>(args.columns, 1);
}

// Throws if a kernel that is not a plain reduction is given a layout that its method cannot take.
void check_layout_of_method(const jagreduce_call& call, Job& job) {
  const Method method = job.kernel->method;
  const auto refuse = [&](const char* what) {
    bad_argument(std::string(job.kernel->info.reduction) + what);
  };
  if (call.across != nullptr) refuse(" works within each list, not across lists");
  if (orders_lists(method) && job.args.row_inputs != 0) refuse(" takes a flat column, not rows");
  if (method == Method::kBroadcast && is_given(call.gather)) refuse(" takes no gather");
  if (!gives_per_value(method)) return;
  if (job.index.kind == JAGREDUCE_STARTS_STOPS) {
    refuse(
        " gives a result for each value, so it takes offsets, lengths or parents, "
        "and not starts and stops");
  }
}

}  // namespace

int64_t check_rows(const char* name, const jagreduce_input& input, const jagreduce_rows& rows,
                   int k, Args& args) {
  const int64_t columns = rows.columns;
  const int64_t stride = rows.stride == 0 ? columns : rows.stride;
  if (columns <= 0 || stride < 0 || greater(columns, stride) > kLargestCount) {
    bad_argument(std::string(name) + " cannot have " + std::to_string(columns) +
                 " columns with a stride of " + std::to_string(rows.stride));
  }
  if (args.columns != 0 && columns != args.columns) {
    bad_argument(std::string(name) + " has " + std::to_string(columns) +
                 " columns, but an earlier input has " + std::to_string(args.columns));
  }
  if (rows.stride == 0 && input.length % columns != 0) {
    bad_argument(std::string(name) + " has length " + std::to_string(input.length) +
                 ", which is no whole number of rows of " + std::to_string(columns));
  }
  args.strides[k] = stride;
  // A matrix of one column whose rows lie end to end is a flat column.
  if (columns > 1 || stride > 1) args.row_inputs |= 1U << k;
  args.columns = columns;
  return input.length < columns ? 0 : (input.length - columns) / stride + 1;
}

void check_per_sample(const jagreduce_call& call, const jagreduce_input& input,
                      const jagreduce_rows& rows, int k, Args& args) {
  const std::string name = kPerSample;
  Args own{};
  const bool is_matrix = (rows.columns | rows.stride) != 0;
  if (call.across != nullptr) return check_weights_of_lists(call, input, is_matrix, args);
  const int64_t count = is_matrix ? check_rows(kPerSample, input, rows, k, own) : input.length;
  const bool gathers = is_given(call.gather);
  if (const int64_t needed = gathers ? call.gather.length : args.gather.rows; count != needed) {
    bad_argument(name + " has length " + std::to_string(count) + ", but needs " +
                 std::to_string(needed) +
                 (gathers ? ", one per entry of gather" : ", one per value"));
  }
  args.columns = greater<int64_t>(args.columns, 1);
  const int64_t columns = greater<int64_t>(own.columns, 1);
  if (args.columns % columns != 0) {
    bad_argument(name + " has " + std::to_string(columns) + " columns, which do not divide the " +
                 std::to_string(args.columns) + " of the values");
  }
  if (is_matrix) args.strides[k] = own.strides[k];
  args.row_inputs |= own.row_inputs;
  // Without a gather, weights for each row or for each element are an ordinary input.
  if (!gathers && (columns == args.columns || !is_matrix)) return;
  args.sample_span = args.columns / columns;
  // On a GPU the tiles cannot read weights per sample, so a flat column goes to the general kernels
  // of columns.cuh, as rows of width 1.
  if (args.columns == 1 && call.device == JAGREDUCE_CUDA) args.row_inputs |= 1U;
}

void check_lists(const jagreduce_call& call, Job& job, Regions& regions) {
  Args& args = job.args;
  if (args.columns == 0) args.columns = 1;
  const bool broadcasts = job.kernel->method == Method::kBroadcast;
  args.value_count = broadcasts ? call.out.length / args.columns : args.gather.rows;
  args.gather.data = nullptr;
  if (is_given(call.gather)) {
    regions.add(checked_entries("gather", call.gather, true));
    args.value_count = call.gather.length;
    if (args.value_count > 0)
      args.gather = {call.gather.data, args.gather.rows, nullptr, call.gather.dtype};
  }
  job.index = check_index(call, args.value_count, regions);
  job.order = {};
  if (call.index_kind == JAGREDUCE_PREPARED) {
    regions.add(checked_entries("order", call.stops, false));
    if (call.stops.length != args.value_count) {
      bad_argument(std::string(is_given(call.gather) ? "gather"
                               : broadcasts          ? "out"
                                                     : "values") +
                   " has length " + std::to_string(args.value_count) +
                   ", but the index was prepared for " + std::to_string(call.stops.length));
    }
    if (args.value_count > 0) job.order = {call.stops.data, call.stops.dtype};
  }
  if (job.kernel->method != Method::kReduce) check_layout_of_method(call, job);
  if (broadcasts && args.gather.rows != job.index.lists) {
    bad_argument("values has length " + std::to_string(args.gather.rows) + ", but needs " +
                 std::to_string(job.index.lists) + ", one per list");
  }
  args.where = {};
  if (is_given(call.where)) {
    const Region where = check_where(call, args.value_count);
    regions.add(where);
    if (where.bytes > 0) {
      args.where = {static_cast<const uint8_t*>(where.data), call.where_bit_offset,
                    call.where_is_bitmap != 0};
    }
  }
  if (args.columns > 1 &&
      greater(job.index.lists, args.value_count) > kLargestCount / args.columns) {
    bad_argument("the call has too many columns for its lists and values");
  }
  job.across = call.across;
  if (call.across != nullptr) check_across(*call.across, job, regions);
}

}  // namespace jagreduce::detail
