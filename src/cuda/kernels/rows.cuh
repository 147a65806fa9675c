// Faster kernels for rows of floats, in which a thread folds several neighbouring columns at once.
// They are compiled once for each Reading in table.hpp.
#pragma once

#include "cuda/kernels/columns.cuh"

namespace jagreduce::detail::cuda {

// A fold of kColumns neighbouring columns. `Element` is float, or uint16_t for both half types.
template <class Operator, class Element, Reading kReading, int kColumns>
struct SeveralColumns {
  using Op = Operator;
  static constexpr int kWidth = kColumns;
  static constexpr bool kIsAcross = kReading == Reading::kAcross;
  static constexpr bool kLoadsVectors =
      kReading == Reading::kVectors || kReading == Reading::kLocatedVectors;
  static constexpr bool kFoldsMediumLists = kReading == Reading::kElements;
  static constexpr int kRoundsInFlight =
      sizeof(Element) == 2 && kReading == Reading::kVectors ? 2 : 1;
  // The number of words of State::counts in use. Across lists, each column has a 16-bit count.
  // Under a mask or a gather, all columns share one count. Otherwise the count is simply the
  // length.
  static constexpr int kCountWords =
      kIsAcross ? kWidth / 2 : (kReading == Reading::kLocatedVectors ? 1 : 0);

  struct State {
    AccOf<Op, Positions32> accs[kWidth];
    uint32_t counts[greater(kCountWords, 2)];
  };
  // One row's columns as they are loaded: packed in a vector, or each in a word of its own.
  using Loaded = Array<uint32_t, kLoadsVectors ? kWidth * sizeof(Element) / 4 : kWidth>;

  const Launch& launch;
  ContextOf<Op, Positions32> context;
  int64_t first;  // the number of the first item
  // Points to the fold's first column: in the first item, or in row 0 if items have to be located
  // through a mask, a gather or the bounds of lists.
  const Element* values;
  int64_t column;
  int stride;
  int width;
  // In a weighted sum, all of this fold's columns take the same weight. This is its column among
  // the weights per sample.
  int weight_column = 0;

  __device__ __forceinline__ SeveralColumns(const Launch& given,
                                            const ContextOf<Op, Positions32>& c, int64_t first_item,
                                            int64_t first_column)
      : launch(given),
        context(c),
        first(first_item),
        values(static_cast<const Element*>(given.args.inputs[0]) + first_column),
        column(first_column),
        stride(static_cast<int>(given.args.strides[0])),
        width(static_cast<int>(lesser<int64_t>(given.args.columns - first_column, kWidth))) {
    if (kCountWords == 0) values += first_item * stride;
    if constexpr (Op::kTraits.inputs > 1)
      weight_column = static_cast<int>(first_column) / static_cast<int>(given.args.sample_span);
  }

  __device__ __forceinline__ State identity() const {
    State state{};
#pragma unroll
    for (auto& acc : state.accs) acc = Op::identity(context);
    return state;
  }

  // Prefetches narrow rows into the L2 cache, because their loads alone would keep too few bytes in
  // flight. `byte` is an offset from `values`.
  __device__ __forceinline__ void prefetch_rows(int byte, int length) const {
    if (kReading != Reading::kElements || stride > kWidth ||
        byte >= length * stride * static_cast<int>(sizeof(Element)))
      return;
    prefetch(values, byte);
  }

  // For a batch of items, sets rows[k] to the address of the first column, and widths[k] to the
  // number of columns present, which is 0 for a missing item.
  template <int kBatch>
  __device__ __forceinline__ void locate(int at, int step, int length, const Element** rows,
                                         int* widths) const {
    if constexpr (kIsAcross) {
      with_bounds(launch.index, first, [&](const auto* starts, const auto* stops) {
        prefetch(starts + at, tuning::kBytesAhead);
#pragma unroll
        for (int k = 0; k < kBatch; ++k) {
          const int item = lesser(at + k * step, length - 1);
          const int64_t start = __ldg(starts + item);
          const int64_t left = __ldg(stops + item) - start - column;
          rows[k] = values + start;
          widths[k] = at + k * step < length && left > 0
                          ? static_cast<int>(lesser<int64_t>(left, kWidth))
                          : 0;
        }
      });
      prefetch(rows[0], tuning::kBytesAhead);
    } else if constexpr (kReading == Reading::kLocatedVectors) {
      auto located = items_from<kBatch>(first, at, step, length);
      locate_values(launch.args, located);
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        rows[k] = values + located.at[k] * stride;
        widths[k] = located.at[k] >= 0 ? kWidth : 0;
      }
    } else {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        rows[k] = values + (at + k * step) * stride;
        widths[k] = at + k * step < length ? kWidth : 0;
      }
    }
  }

  __device__ __forceinline__ Loaded load(const Element* row, int present) const {
    Loaded loaded{};
    if constexpr (kLoadsVectors) {
      using Vector = std::conditional_t<sizeof(Loaded) == 16, uint4, uint2>;
      if (present > 0) loaded = with_bits_of<Loaded>(__ldg(reinterpret_cast<const Vector*>(row)));
    } else {
      using Bits = std::conditional_t<sizeof(Element) == 2, uint16_t, uint32_t>;
#pragma unroll
      for (int c = 0; c < kWidth; ++c) {
        if (kIsAcross ? c < present : present > 0 && (c == 0 || c < width))
          loaded.at[c] = __ldg(reinterpret_cast<const Bits*>(row) + c);
      }
    }
    return loaded;
  }

  template <int kDtype>
  __device__ __forceinline__ static float number_at(const Loaded& loaded, int c) {
    if (kDtype == JAGREDUCE_FLOAT32) return with_bits_of<float>(loaded.at[c]);
    const uint32_t word = loaded.at[kLoadsVectors ? c / 2 : c];
    const bool is_upper = kLoadsVectors && c % 2 == 1;
    if (kDtype == JAGREDUCE_BFLOAT16)
      return with_bits_of<float>(is_upper ? word & 0xFFFF0000 : word << 16);
    return from_float16(static_cast<uint16_t>(is_upper ? word >> 16 : word));
  }

  template <int kBatch, int kHeld>
  __device__ __forceinline__ void take(State* lanes, int at, int step, int length) const {
    const Element* rows[kBatch];
    int widths[kBatch];
    locate<kBatch>(at, step, length, rows, widths);
    take_located<kBatch, kHeld>(lanes, rows, widths, at, step);
  }

  template <int kBatch, int kHeld>
  __device__ __forceinline__ void take_located(State* lanes, const Element* const* rows,
                                               const int* widths, int at, int step) const {
    Loaded loaded[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) loaded[k] = load(rows[k], widths[k]);
    ItemOf<Op> items[kBatch] = {};
    if constexpr (Op::kTraits.inputs > 1) {
      const Args& args = launch.args;
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (widths[k] == 0) continue;
        items[k].at[1] = __ldg(static_cast<const float*>(args.inputs[1]) +
                               args.element_of(1, first + (at + k * step), weight_column));
      }
    }
    const auto step_all = [&]<int kDtype>() {
#pragma unroll
      for (int i = 0; i < kBatch * kWidth; ++i) {
        const int k = i / kWidth;
        const int c = i % kWidth;
        auto& acc = lanes[k % kHeld].accs[c];
        items[k].at[0] = number_at<kDtype>(loaded[k], c);
        if ((kIsAcross ? c : 0) < widths[k]) acc = Op::step(acc, items[k], at + k * step, context);
      }
    };
    if constexpr (sizeof(Element) == 4) {
      step_all.template operator()<JAGREDUCE_FLOAT32>();
    } else if (launch.args.input_dtypes[0] == JAGREDUCE_BFLOAT16) {
      step_all.template operator()<JAGREDUCE_BFLOAT16>();
    } else {
      step_all.template operator()<JAGREDUCE_FLOAT16>();
    }
    if constexpr (kCountWords > 0) {
      if (kIsAcross && !Op::kTraits.uses_count && launch.wants_first_output_alone) return;
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
#pragma unroll
        for (int c = 0; c < (kIsAcross ? kWidth : 1); ++c)
          lanes[0].counts[c / 2] += c < widths[k] ? 1U << c % 2 * 16 : 0;
      }
    }
  }

  __device__ __forceinline__ State combine(State a, const State& b) const {
#pragma unroll
    for (int c = 0; c < kWidth; ++c) a.accs[c] = Op::combine(a.accs[c], b.accs[c], context);
#pragma unroll
    for (int k = 0; k < kCountWords; ++k) a.counts[k] += b.counts[k];
    return a;
  }
  template <class Move>
  __device__ __forceinline__ static State moved(State state, Move move) {
#pragma unroll
    for (auto& acc : state.accs) acc = Op::template map<Positions32>(acc, move, move);
#pragma unroll
    for (int k = 0; k < kCountWords; ++k) state.counts[k] = move(state.counts[k]);
    return state;
  }
  __device__ __forceinline__ static Counted<Op, Positions32> folded(const State& state, int c,
                                                                    int length) {
    if (kIsAcross)
      return {state.accs[c], static_cast<int32_t>(state.counts[c / 2] >> c % 2 * 16 & 0xFFFF)};
    return {state.accs[c], kCountWords > 0 ? static_cast<int32_t>(state.counts[0]) : length};
  }

  // Writes kWidth numbers with vector stores, so the destination must be aligned to a vector.
  template <class T>
  __device__ __forceinline__ static void store_vectors(const Array<T, kWidth>& numbers,
                                                       void* output, int64_t result) {
    using Vector = std::conditional_t<sizeof(numbers) >= 16, uint4, uint2>;
    const auto vectors = with_bits_of<Array<Vector, sizeof(numbers) / sizeof(Vector)>>(numbers);
    auto* next = reinterpret_cast<Vector*>(static_cast<T*>(output) + result);
#pragma unroll
    for (const Vector& vector : vectors.at) *next++ = vector;
  }

  // Writes the results of the first `count` columns of a whole segment.
  __device__ __forceinline__ void store(const State& state, int length, int64_t result,
                                        int count) const {
    const Args& args = launch.args;
    if constexpr (std::is_same_v<typename Op::Result, float> && !kIsAcross) {
      if (launch.wants_first_output_alone && args.has_plain_output == (sizeof(Element) == 4)) {
        Array<Element, kWidth> numbers;
#pragma unroll
        for (int c = 0; c < kWidth; ++c) {
          const float number = Op::finish(state.accs[c], folded(state, c, length).count, context);
          if constexpr (sizeof(Element) == 4) {
            numbers.at[c] = number;
          } else {
            numbers.at[c] = to_half(number, args.half_dtype);
          }
          if (!kLoadsVectors && c < count)
            static_cast<Element*>(args.outputs[0])[result + c] = numbers.at[c];
        }
        if constexpr (kLoadsVectors) store_vectors(numbers, args.outputs[0], result);
        return;
      }
    }
    // Each iteration stores accs[0] and shifts the other columns down. The state is thus indexed
    // only by constants, and this loop need not be unrolled.
    State rest = state;
#pragma unroll 1
    for (int c = 0; c < count; ++c) {
      store_result<Op>(args, result + c, first, folded(rest, 0, length), context);
#pragma unroll
      for (int k = 1; k < kWidth; ++k) rest.accs[k - 1] = rest.accs[k];
      if (!kIsAcross) continue;
      rest.counts[0] = __funnelshift_r(rest.counts[0], rest.counts[1], 16);
      rest.counts[1] >>= 16;
    }
  }
};

template <class Fold>
constexpr int kResidentRowBlocks =
    resident_blocks(kColumnThreads, tuning::resident_row_threads(sizeof(Fold::State::accs),
                                                                 Fold::kFoldsMediumLists));

// Replaces reduce_short_segments for rows of floats. Rows that are read element by element are
// usually narrow, and share memory sectors with other lists, so this kernel also folds their lists
// of up to kLongestForGroup items.
template <class Fold>
__global__ __launch_bounds__(kColumnThreads, kResidentRowBlocks<Fold>) void reduce_short_rows(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  using Op = typename Fold::Op;
  const auto fold_of = [&](const OwnColumns& own) {
    return Fold(launch, context_of<Op, Positions32>(launch.args, 0), own.segment.start, own.column);
  };
  const auto reduce_short = [&](const OwnColumns& own, int length) {
    const Fold fold = fold_of(own);
    fold.prefetch_rows(128, length);
    fold.prefetch_rows(256, length);
    fold.store(fold_columns_by_thread(fold, fold.identity(), length), length, own.result,
               fold.width);
  };
  if constexpr (Fold::kFoldsMediumLists) {
    with_thread_per_list<Fold::kWidth>(launch, false, reduce_short, [&](const OwnColumns& own) {
      const int lane = static_cast<int>(threadIdx.x % kWarp);
      for_each_medium(own, lane % 4, [&](const OwnColumns& its, bool is_wanted) {
        const Fold fold = fold_of(its);
        const int items = is_wanted ? static_cast<int>(its.segment.stop - its.segment.start) : 0;
        const auto state = fold_columns_by_group<4>(fold, items, UINT32_MAX);
        if (is_wanted && lane < 4) fold.store(state, items, its.result, fold.width);
      });
    });
  } else {
    with_thread_per_list<Fold::kWidth>(launch, false, reduce_short);
  }
}

// Replaces fold_column_chunks for rows of floats.
template <class Fold>
__global__ __launch_bounds__(
    kColumnThreads,
    resident_blocks(kColumnThreads,
                    tuning::resident_row_threads(
                        sizeof(Fold::State::accs),
                        true))) void fold_row_chunks(const JAGREDUCE_GRID_CONSTANT Launch launch) {
  using Op = typename Fold::Op;
  constexpr Tasks kTasks = Fold::kIsAcross ? Tasks::kAcross : Tasks::kQueued;
  for_each_task<kTasks, Fold::kWidth, 4>(launch, [&](const ColumnTask& task, bool leads) {
    const Fold fold(launch, context_of<Op, Positions32>(launch.args, 0), task.first, task.column);
    const auto state = fold_columns_by_group<4>(fold, task.length,
                                                Fold::kIsAcross ? task.live_rounds : UINT32_MAX);
    if (!leads) return;
    if (task.partial < 0) {
      if (task.results > 0) fold.store(state, task.length, task.result, task.results);
      return;
    }
#pragma unroll
    for (int c = 0; c < Fold::kWidth; ++c) {
      if (!Fold::kIsAcross && c >= task.results) break;
      static_cast<Partial<Op>*>(launch.partials)[task.partial + c * task.partial_step] =
          as_partial<Op>(Fold::folded(state, c, task.length), task.position);
    }
  });
}

}  // namespace jagreduce::detail::cuda
