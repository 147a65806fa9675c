// The readers of scans and per-value formulas. A "run" is one column of some consecutive values of
// a list, together with the outputs for their results. Beside the interface of reader.cuh, it
// offers put(i, state, context), which writes the result of item i.
#pragma once

#include "cuda/kernels/columns.cuh"

namespace jagreduce::detail::cuda {

// Returns the ItemBatch::missing bits of values first, first + step, ... The mask is not read at or
// past first + left.
template <int kSize>
__device__ __noinline__ uint32_t missing_among(const Where where, int64_t first, int step,
                                               int left) {
  uint32_t missing = 0;
#pragma unroll
  for (int k = 0; k < kSize; ++k)
    missing |= where.present(first + lesser(k * step, left - 1)) ? 0 : 1U << k;
  return missing;
}

// The general run: it reads any layout and dtype, and writes every output that the call asks for.
template <class Operator>
struct AnyRun {
  using Op = Operator;
  static constexpr int kThreadBatch = 1;
  static constexpr int kTeamBatch = kItemsInFlight<Op>;
  static constexpr bool kIsShared = false;
  static constexpr bool kCounts = true;  // a scan counts its values, which the output masks need

  const Launch& launch;
  int64_t first;
  int64_t position;  // the position of the first value in its list
  int64_t column;

  __device__ __forceinline__ AnyRun from(int i) const {
    return {launch, first + i, position + i, column};
  }

  template <int kSize>
  __device__ __forceinline__ ItemBatch<ItemOf<Op>, kSize> read(int at, int step, int length) const {
    return ColumnReader<Op>{launch, first, 0, column}.template read<kSize>(at, step, length);
  }

  __device__ __forceinline__ void put(int i, const Partial<Op>& state,
                                      const ContextOf<Op, Positions64>& context) const {
    store_result<Op>(launch.args, (first + i) * launch.args.columns + column, first - position,
                     state, context);
  }
};

// The faster run for a plain call, as defined at RunForm in table.hpp. It supports a validity mask.
template <class Operator>
struct PlainRun {
  using Op = Operator;
  using Value = typename Op::Value;
  static constexpr int kThreadBatch = 4;
  static constexpr int kTeamBatch = 8;
  static constexpr bool kIsShared = false;
  static constexpr bool kCounts = Op::kTraits.uses_count;
  static constexpr bool kTakesHalves = std::is_same_v<Value, float>;

  const Launch& launch;
  int64_t first;
  int64_t position;
  int64_t column;

  __device__ __forceinline__ PlainRun from(int i) const {
    return {launch, first + i, position + i, column};
  }

  template <class Element, int kSize, class Convert>
  __device__ __forceinline__ ItemBatch<ItemOf<Op>, kSize> load(int at, int step, int length,
                                                               Convert convert) const {
    const int stride = static_cast<int>(launch.args.columns);
    Element loaded[Op::kTraits.inputs][kSize] = {};
#pragma unroll
    for (int input = 0; input < Op::kTraits.inputs; ++input) {
      const auto* elements =
          static_cast<const Element*>(launch.args.inputs[input]) + (first * stride + column);
#pragma unroll
      for (int k = 0; k < kSize; ++k) {
        if (k * step < length - at) loaded[input][k] = elements[(at + k * step) * stride];
      }
    }
    ItemBatch<ItemOf<Op>, kSize> batch{};
#pragma unroll
    for (int k = 0; k < kSize * Op::kTraits.inputs; ++k)
      batch.items[k % kSize].at[k / kSize] = convert(loaded[k / kSize][k % kSize]);
    return batch;
  }

  template <int kSize>
  __device__ __forceinline__ ItemBatch<ItemOf<Op>, kSize> read(int at, int step, int length) const {
    const Args& args = launch.args;
    const auto read_values = [&] {
      if constexpr (kTakesHalves) {
        if (args.converts) {
          return load<uint16_t, kSize>(at, step, length, [&](uint16_t half) {
            return from_half(half, args.input_dtypes[0]);
          });
        }
      }
      return load<Value, kSize>(at, step, length, [](Value value) { return value; });
    };
    auto batch = read_values();
    if (args.where.data != nullptr)
      batch.missing = missing_among<kSize>(args.where, first + at, step, length - at);
    return batch;
  }

  __device__ __forceinline__ void put(int i, Value result) const {
    const Args& args = launch.args;
    const int stride = static_cast<int>(args.columns);
    if constexpr (kTakesHalves) {
      if (args.rounded_outputs != 0) {
        (static_cast<uint16_t*>(args.outputs[0]) + (first * stride + column))[i * stride] =
            to_half(result, args.half_dtype);
        return;
      }
    }
    (static_cast<Value*>(args.outputs[0]) + (first * stride + column))[i * stride] = result;
  }
  __device__ __forceinline__ void put(int i, const Partial<Op>& state,
                                      const ContextOf<Op, Positions64>& context) const {
    put(i, Op::finish(state.acc, state.count, context));
  }
};

template <class Op>
JAGREDUCE_INLINE constexpr int first_used_input() {
  int input = 0;
  while (!uses_input<Op>(input)) ++input;
  return input;
}

// A run that has been copied to shared memory and has no missing values. Each result overwrites the
// corresponding value of the first input that the operator uses.
template <class Op>
struct InShared {
  using Value = typename Op::Value;
  static constexpr int kThreadBatch = 4;
  static constexpr int kTeamBatch = 8;
  static constexpr bool kIsShared = true;
  static constexpr bool kCounts = Op::kTraits.uses_count;

  // The offsets and the stride count bytes, which saves a multiplication at each access.
  char* memory;
  int offsets[Op::kTraits.inputs];
  int stride;
  int64_t position;

  // Softmax is split into two operators, its stages, that run in turn on the same values. This
  // returns a view of those values for one stage. Only operators of one input are split.
  template <class Stage>
  __device__ __forceinline__ InShared<Stage> for_stage() const {
    return {memory, {offsets[0]}, stride, position};
  }

  __device__ __forceinline__ InShared after_bytes(int bytes) const {
    InShared later = *this;
#pragma unroll
    for (int& offset : later.offsets) offset += bytes;
    return later;
  }
  __device__ __forceinline__ InShared from(int i) const {
    InShared later = after_bytes(i * stride);
    later.position += i;
    return later;
  }

  __device__ __forceinline__ Value& cell(int input, int i) const {
    return *reinterpret_cast<Value*>(memory + (offsets[input] + i * stride));
  }
  __device__ __forceinline__ Value& result(int i) const {
    constexpr int kInput = first_used_input<Op>();
    return cell(kInput, i);
  }

  template <int kSize>
  __device__ __forceinline__ ItemBatch<ItemOf<Op>, kSize> read(int at, int step, int length) const {
    ItemBatch<ItemOf<Op>, kSize> batch{};
#pragma unroll
    for (int k = 0; k < kSize * Op::kTraits.inputs; ++k) {
      const int i = at + k % kSize * step;
      if (uses_input<Op>(k / kSize) && is_among(i, length))
        batch.items[k % kSize].at[k / kSize] = cell(k / kSize, i);
    }
    return batch;
  }

  __device__ __forceinline__ void put(int i, const Partial<Op>& state,
                                      const ContextOf<Op, Positions64>& context) const {
    result(i) = Op::finish(state.acc, state.count, context);
  }
};

}  // namespace jagreduce::detail::cuda
