// The reader for one column in global memory, in any layout and of any dtype.
#pragma once

#include "cuda/kernels/column_tasks.cuh"
#include "cuda/kernels/reader.cuh"

namespace jagreduce::detail::cuda {

// Returns the item numbers first + at, first + at + stride, ..., with -1 for those at or past first
// + length.
template <int kBatch>
__device__ __forceinline__ Array<int64_t, kBatch> items_from(int64_t first, int at, int stride,
                                                             int length) {
  Array<int64_t, kBatch> items;
#pragma unroll
  for (int k = 0; k < kBatch; ++k)
    items.at[k] = at + k * stride < length ? first + (at + k * stride) : -1;
  return items;
}

// Replaces each value number by the row that stores it, or by a negative number if the value is
// missing. This is Args::row_of, batched so that the loads are in flight together.
template <int kBatch>
__device__ __forceinline__ void locate_values(const Args& args, Array<int64_t, kBatch>& rows) {
  if (args.where.data != nullptr) {
#pragma unroll
    for (int64_t& row : rows.at) row = row >= 0 && args.where.present(row) ? row : -1;
  }
  if (args.gather.data == nullptr) return;
  if (args.gather.dtype == JAGREDUCE_INT64) {
#pragma unroll
    for (int64_t& row : rows.at)
      row = row >= 0 ? static_cast<const int64_t*>(args.gather.data)[row] : -1;
  } else {
#pragma unroll
    for (int64_t& row : rows.at) row = row >= 0 ? args.gather.at(row) : -1;
  }
#pragma unroll
  for (int64_t& row : rows.at) row = args.gather.row_of(row);
}

// Like locate_values, but also for reductions across lists. There each item is a list, and the row
// returned is that of the list's value at position `reach`, or -1 if the list is too short.
template <int kBatch>
__device__ __noinline__ Array<int64_t, kBatch> locate_items(const Launch& launch,
                                                            Array<int64_t, kBatch> rows,
                                                            int64_t reach) {
  if (launch.is_across()) {
    with_bounds(launch.index, 0, [&](const auto* starts, const auto* stops) {
#pragma unroll
      for (int64_t& row : rows.at) {
        const int64_t start = row >= 0 ? starts[row] : 0;
        const int64_t stop = row >= 0 ? stops[row] : 0;
        row = reach < stop - start ? start + reach : -1;
      }
    });
  }
  locate_values(launch.args, rows);
  return rows;
}

template <class To, int kBatch>
__device__ __noinline__ Array<To, kBatch> read_rows_converted(const Args& args, int input,
                                                              Array<int64_t, kBatch> rows,
                                                              int64_t column) {
  Array<To, kBatch> values{};
#pragma unroll
  for (int64_t& row : rows.at) row = row >= 0 ? args.element_of(input, row, column) : -1;
  with_source_type<To>(args.input_dtypes[input], [&](auto from) {
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (rows.at[k] >= 0)
        values.at[k] = read_as<To, decltype(from)>(args.inputs[input], rows.at[k]);
    }
  });
  return values;
}

template <class Op>
JAGREDUCE_INLINE constexpr bool uses_input(int input) {
  return input < Op::kTraits.inputs && (Op::kTraits.unused_inputs >> input & 1) == 0;
}

template <class Op>
struct ColumnReader {
  const Launch& launch;
  int64_t first;  // The number of the first item.
  int64_t reach;  // Across lists, the position that is read in each list.
  int64_t column;
  // Neighbouring columns can share a per-sample weight. This is the column of that weight.
  int64_t sample_column = 0;

  __device__ __forceinline__ ColumnReader from(int64_t i) const {
    return {launch, first + i, reach, column, sample_column};
  }

  template <int kSize>
  __device__ __forceinline__ ItemBatch<ItemOf<Op>, kSize> read(int at, int step, int length) const {
    using Value = typename Op::Value;
    const Args& args = launch.args;
    auto rows = items_from<kSize>(first, at, step, length);
    if (!launch.items_are_rows) rows = locate_items<kSize>(launch, rows, reach);
    ItemBatch<ItemOf<Op>, kSize> batch{};
#pragma unroll
    for (int k = 0; k < kSize; ++k) batch.missing |= rows.at[k] < 0 ? 1U << k : 0;
#pragma unroll
    for (int input = 0; input < Op::kTraits.inputs; ++input) {
      if (!uses_input<Op>(input)) continue;
      int64_t own_column = column;
      if (Op::kTraits.method == Method::kReduce && input > 0 && input == Op::kTraits.inputs - 1 &&
          args.sample_span > 0) {
        // Weights per sample are not gathered, so their rows are the item numbers. They are the
        // last input, so the stored rows are not needed again.
        own_column = sample_column;
#pragma unroll
        for (int k = 0; k < kSize; ++k) rows.at[k] = rows.at[k] >= 0 ? first + (at + k * step) : -1;
      }
      // Scans and formulas seldom use this reader. To save code, they read even their own type
      // through read_rows_converted, which is not inlined.
      if (Op::kTraits.method != Method::kReduce ||
          (Op::kTraits.converts && args.input_dtypes[input] != kDtypeOfValue<Value>)) {
        if constexpr (Op::kTraits.method != Method::kReduce || Op::kTraits.converts) {
          const auto values = read_rows_converted<Value, kSize>(args, input, rows, own_column);
#pragma unroll
          for (int k = 0; k < kSize; ++k) batch.items[k].at[input] = values.at[k];
        }
      } else {
#pragma unroll
        for (int k = 0; k < kSize; ++k) {
          if (rows.at[k] >= 0)
            batch.items[k].at[input] = read_as<Value, Value>(
                args.inputs[input], args.element_of(input, rows.at[k], own_column));
        }
      }
    }
    return batch;
  }
};

// Returns the fold of one column of a segment, from item `first` on. Across lists, the segment's
// `column` stands for both a position in the lists and a column of the row there: it is
// reach * args.columns + that column.
template <class Pass, class M = Positions32>
__device__ __forceinline__ ReaderFold<Pass, M, ColumnReader<Pass>> column_fold(
    const Launch& launch, const ContextOf<Pass, M>& context, int64_t first, int64_t column) {
  const Args& args = launch.args;
  int64_t reach = 0;
  if (launch.is_across()) {
    reach = args.columns == 1 ? column : column / args.columns;
    column -= reach * args.columns;
  }
  const bool is_per_sample = Pass::kTraits.inputs > 1 && args.sample_span > 0;
  return {context, {launch, first, reach, column, is_per_sample ? column / args.sample_span : 0}};
}

}  // namespace jagreduce::detail::cuda
