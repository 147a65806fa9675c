// Folds of one column, or of four neighbouring ones, that read from global memory in any layout.
//
// take<kBatch, kHeld>(lanes, at, stride, length) steps items at, at + stride, ... that lie below
// `length`, item k into lanes[k % kHeld]. It requests all of them before it uses the first.
#pragma once

#include "cuda/kernels/column_tasks.cuh"
#include "cuda/kernels/order.cuh"

namespace jagreduce::detail::cuda {

// The stored rows of a batch of items; negative for a missing one. Across lists, an item's value
// is its number `reach`.
template <int kBatch>
__device__ __noinline__ Array<int64_t, kBatch> locate_rows(const Launch& launch,
                                                           Array<int64_t, kBatch> rows,
                                                           int64_t reach) {
  const Args& args = launch.args;
  if (launch.is_across()) {
    Span spans[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k)
      spans[k] = rows.at[k] >= 0 ? launch.index.span_of(rows.at[k]) : Span{};
#pragma unroll
    for (int k = 0; k < kBatch; ++k)
      rows.at[k] = reach < spans[k].stop - spans[k].start ? spans[k].start + reach : -1;
  }
  if (args.where.data != nullptr) {
#pragma unroll
    for (int64_t& row : rows.at) row = row >= 0 && args.where.present(row) ? row : -1;
  }
  if (args.gather.data != nullptr) {
#pragma unroll
    for (int64_t& row : rows.at) row = row >= 0 ? args.gather.at(row) : -1;
#pragma unroll
    for (int64_t& row : rows.at) row = args.gather.row_of(row);
  }
  return rows;
}

template <int kBatch>
__device__ __forceinline__ Array<int64_t, kBatch> rows_of_items(const Launch& launch, int64_t first,
                                                                int at, int stride, int length,
                                                                int64_t reach) {
  Array<int64_t, kBatch> rows;
#pragma unroll
  for (int k = 0; k < kBatch; ++k)
    rows.at[k] = at + k * stride < length ? first + (at + k * stride) : -1;
  return launch.items_are_rows ? rows : locate_rows<kBatch>(launch, rows, reach);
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

// What a fold knows of its columns. Across lists of rows, the segment's column counts both the
// values of a list and the columns of each.
struct ColumnOfItems {
  int64_t first;  // item
  int64_t reach;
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
  static constexpr int kWidth = 1;

  const Launch& launch;
  ContextOf<Op, M> context;
  ColumnOfItems items;
  Item position = 0;  // of the first item

  __device__ __forceinline__ State identity() const { return {Op::identity(context), 0}; }

  template <int kBatch, int kHeld>
  __device__ __forceinline__ void take(State* lanes, int at, int stride, int length) const {
    using Value = typename Op::Value;
    const Args& args = launch.args;
    const auto rows = rows_of_items<kBatch>(launch, items.first, at, stride, length, items.reach);
    ItemOf<Op> x[kBatch] = {};
#pragma unroll
    for (int input = 0; input < Op::kTraits.inputs; ++input) {
      if constexpr (Op::kTraits.converts) {
        if (args.input_dtypes[input] != kDtypeOfValue<Value>) {
          const auto values = read_rows_converted<Value, kBatch>(args, input, rows, items.column);
#pragma unroll
          for (int k = 0; k < kBatch; ++k) x[k].at[input] = values.at[k];
          continue;
        }
      }
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (rows.at[k] >= 0)
          x[k].at[input] = read_as<Value, Value>(args.inputs[input],
                                                 args.element_of(input, rows.at[k], items.column));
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
  __device__ __forceinline__ static State column(const State& state, int /*c*/) { return state; }
};

// Rows of floats are what neural networks pool, so small operators on them get a wider fold.
template <class Op>
inline constexpr bool kFoldsFourColumns =
    Op::kTraits.is_tuned&& std::is_same_v<typename Op::Value, float>&& Op::kTraits.inputs == 1 &&
    Op::kTraits.passes == 1 && !Op::kTraits.has_sequential_pass && !Op::kTraits.has_per_list &&
    sizeof(AccOf<Op, Positions32>) <= 8;

// Across lists it takes only a flat column that has neither a mask nor a gather.
template <class Operator>
struct FourColumns {
  using Op = Operator;
  static constexpr int kWidth = 4;
  struct State {
    AccOf<Op, Positions32> accs[kWidth];
    uint32_t counts[kWidth / 2];  // of 16 bits each
  };

  const Launch& launch;
  ContextOf<Op, Positions32> context;
  ColumnOfItems items;

  __device__ __forceinline__ State identity() const {
    const auto acc = Op::identity(context);
    return {{acc, acc, acc, acc}, {}};
  }

  // Where each item's first column is, and how many of the four it has.
  template <int kBatch>
  __device__ __forceinline__ void locate(int at, int stride, int length, int64_t* elements,
                                         int* widths) const {
    const Args& args = launch.args;
    if (launch.is_across()) {
      Span spans[kBatch];
#pragma unroll
      for (int k = 0; k < kBatch; ++k)
        spans[k] = launch.index.span_of(items.first + lesser(at + k * stride, length - 1));
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        elements[k] = spans[k].start + items.reach;
        const int64_t left = spans[k].stop - spans[k].start - items.reach;
        widths[k] = at + k * stride < length && left > 0
                        ? static_cast<int>(lesser<int64_t>(left, kWidth))
                        : 0;
      }
      return;
    }
    const auto rows = rows_of_items<kBatch>(launch, items.first, at, stride, length, 0);
    const int width = static_cast<int>(lesser<int64_t>(args.columns - items.column, kWidth));
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      elements[k] = rows.at[k] * args.strides[0] + items.column;
      widths[k] = rows.at[k] >= 0 ? width : 0;
    }
  }

  template <class Element, int kBatch>
  __device__ __forceinline__ void load(const int64_t* elements, const int* widths,
                                       Array<Element, kWidth>* loaded) const {
    using Vector = std::conditional_t<sizeof(Element) == 4, uint4, uint2>;
    const auto* values = static_cast<const Element*>(launch.args.inputs[0]);
    if (launch.has_aligned_rows) {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        Vector vector{};
        if (widths[k] > 0) vector = __ldg(reinterpret_cast<const Vector*>(values + elements[k]));
        loaded[k] = with_bits_of<Array<Element, kWidth>>(vector);
      }
      return;
    }
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
#pragma unroll
      for (int c = 0; c < kWidth; ++c)
        loaded[k].at[c] = c < widths[k] ? __ldg(values + elements[k] + c) : Element{};
    }
  }

  template <int kBatch, int kHeld>
  __device__ __forceinline__ void take(State* lanes, int at, int stride, int length) const {
    int64_t elements[kBatch];
    int widths[kBatch];
    locate<kBatch>(at, stride, length, elements, widths);
    Array<float, kWidth> x[kBatch];
    if (const int dtype = launch.args.input_dtypes[0]; dtype == JAGREDUCE_FLOAT32) {
      load<float, kBatch>(elements, widths, x);
    } else {
      Array<uint16_t, kWidth> halves[kBatch];
      load<uint16_t, kBatch>(elements, widths, halves);
      const auto widen = [&](auto to_float) {
#pragma unroll
        for (int i = 0; i < kBatch * kWidth; ++i)
          x[i / kWidth].at[i % kWidth] = to_float(halves[i / kWidth].at[i % kWidth]);
      };
      if (dtype == JAGREDUCE_BFLOAT16) {
        widen([](uint16_t half) { return from_bfloat16(half); });
      } else {
        widen([](uint16_t half) { return from_float16(half); });
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch * kWidth; ++i) {
      const int k = i / kWidth;
      auto& acc = lanes[k % kHeld].accs[i % kWidth];
      if (i % kWidth < widths[k])
        acc = Op::step(acc, {x[k].at[i % kWidth]}, at + k * stride, context);
    }
    if (!Op::kTraits.uses_count && launch.wants_first_output_alone) return;
#pragma unroll
    for (int i = 0; i < kBatch * kWidth; ++i) {
      if (i % kWidth < widths[i / kWidth]) lanes[0].counts[i % kWidth / 2] += 1U << i % 2 * 16;
    }
  }

  __device__ __forceinline__ State combine(State a, const State& b) const {
#pragma unroll
    for (int c = 0; c < kWidth; ++c) a.accs[c] = Op::combine(a.accs[c], b.accs[c], context);
    a.counts[0] += b.counts[0];
    a.counts[1] += b.counts[1];
    return a;
  }
  template <class Move>
  __device__ __forceinline__ static State moved(State state, Move move) {
#pragma unroll
    for (auto& acc : state.accs) acc = Op::template map<Positions32>(acc, move, move);
#pragma unroll
    for (uint32_t& count : state.counts) count = move(count);
    return state;
  }
  __device__ __forceinline__ static Counted<Op, Positions32> column(const State& state, int c) {
    return {state.accs[c], static_cast<int32_t>(state.counts[c / 2] >> c % 2 * 16 & 0xFFFF)};
  }

  // Writes the results of a whole segment's first `count` columns.
  __device__ __forceinline__ void store(const State& state, int64_t result, int count,
                                        int64_t start) const {
    const Args& args = launch.args;
    if constexpr (std::is_same_v<typename Op::Result, float>) {
      if (launch.has_aligned_rows && launch.wants_first_output_alone) {
        Array<float, kWidth> numbers;
#pragma unroll
        for (int c = 0; c < kWidth; ++c)
          numbers.at[c] = Op::finish(state.accs[c], column(state, c).count, context);
        if (args.has_plain_output) {
          static_cast<uint4*>(args.outputs[0])[result / kWidth] = with_bits_of<uint4>(numbers);
          return;
        }
        Array<uint16_t, kWidth> halves;
#pragma unroll
        for (int c = 0; c < kWidth; ++c) halves.at[c] = to_half(numbers.at[c], args.half_dtype);
        static_cast<uint2*>(args.outputs[0])[result / kWidth] = with_bits_of<uint2>(halves);
        return;
      }
    }
#pragma unroll
    for (int c = 0; c < kWidth; ++c) {
      if (c < count) store_result<Op>(args, result + c, start, column(state, c), context);
    }
  }
};

}  // namespace jagreduce::detail::cuda
