// Folds one column straight from global memory, for any layout and any dtype.
//
// take<kBatch, kHeld>(lanes, at, stride, length) folds a batch of items at, at + stride, ...,
// skipping those at or past `length`. The k-th item of the batch goes into lanes[k % kHeld]. All
// loads are issued before the first is used.
#pragma once

#include "cuda/kernels/column_tasks.cuh"
#include "cuda/kernels/order.cuh"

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

// Identifies the column that a fold reads. Across lists, a segment's column number stands for both
// a position in the lists and a column of the row there: it is reach * args.columns + column.
struct ColumnOfItems {
  int64_t first;  // the number of the first item
  int64_t reach;  // across lists, the position that is read in each list
  int64_t column;

  __device__ __forceinline__ ColumnOfItems(const Launch& launch, int64_t first_item,
                                           int64_t of_segment)
      : first(first_item), reach(0), column(of_segment) {
    if (!launch.is_across()) return;
    reach = launch.args.columns == 1 ? of_segment : of_segment / launch.args.columns;
    column -= reach * launch.args.columns;
  }
};

template <class Pass, class M = Positions32>
struct OneColumn {
  using Op = Pass;
  using State = Counted<Op, M>;
  using Item = Of<M, Position>;
  static constexpr int kRoundsInFlight = 1;

  const Launch& launch;
  ContextOf<Op, M> context;
  ColumnOfItems items;
  Item position = 0;  // the position of the first item in its segment
  // Neighbouring columns can share a per-sample weight. This is the column of that weight.
  int64_t sample_column = Op::kTraits.inputs > 1 && launch.args.sample_span > 0
                              ? items.column / launch.args.sample_span
                              : 0;

  __device__ __forceinline__ State identity() const { return {Op::identity(context), 0}; }

  __device__ __forceinline__ void prefetch_rows(int /*byte*/, int /*length*/) const {}

  template <int kBatch, int kHeld>
  __device__ __forceinline__ void take(State* lanes, int at, int stride, int length) const {
    using Value = typename Op::Value;
    const Args& args = launch.args;
    auto rows = items_from<kBatch>(items.first, at, stride, length);
    if (!launch.items_are_rows) rows = locate_items<kBatch>(launch, rows, items.reach);
    ItemOf<Op> x[kBatch] = {};
#pragma unroll
    for (int input = 0; input < Op::kTraits.inputs; ++input) {
      int64_t column = items.column;
      if (input > 0 && input == Op::kTraits.inputs - 1 && args.sample_span > 0) {
        column = sample_column;
#pragma unroll
        for (int k = 0; k < kBatch; ++k)
          rows.at[k] = rows.at[k] >= 0 ? items.first + (at + k * stride) : -1;
      }
      if constexpr (Op::kTraits.converts) {
        if (args.input_dtypes[input] != kDtypeOfValue<Value>) {
          const auto values = read_rows_converted<Value, kBatch>(args, input, rows, column);
#pragma unroll
          for (int k = 0; k < kBatch; ++k) x[k].at[input] = values.at[k];
          continue;
        }
      }
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (rows.at[k] >= 0)
          x[k].at[input] =
              read_as<Value, Value>(args.inputs[input], args.element_of(input, rows.at[k], column));
      }
    }
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (rows.at[k] < 0) continue;
      lanes[k % kHeld].acc =
          Op::step(lanes[k % kHeld].acc, x[k], position + at + k * stride, context);
      ++lanes[0].count;
    }
  }

  __device__ __forceinline__ State combine(const State& a, const State& b) const {
    return {Op::combine(a.acc, b.acc, context), a.count + b.count};
  }
  template <class Move>
  __device__ __forceinline__ static State moved(const State& state, Move move) {
    return {Op::template map<M>(state.acc, move, move), move(state.count)};
  }
};

}  // namespace jagreduce::detail::cuda
