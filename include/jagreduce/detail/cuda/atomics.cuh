// Parents in any order, for operators whose result cannot depend on order and whose accumulator
// fits a word: each value updates its list's cell atomically.
#pragma once

#include <jagreduce/detail/cuda/order.cuh>
#include <jagreduce/detail/cuda/report.cuh>

namespace jagreduce::detail::cuda {

using tuning::kBlockThreads;

template <class Op>
struct Cells {
  using Acc = typename Op::template Acc<Narrow>;
  using Word = std::conditional_t<sizeof(Acc) <= 4, unsigned, unsigned long long>;

  static constexpr bool kPossible = Op::kTraits.order == JAGREDUCE_ORDER_ANY && sizeof(Acc) <= 8 &&
                                    !Op::kTraits.uses_count && !Op::kTraits.uses_centre;
  static constexpr bool kAreResults = Op::kTraits.acc_is_result && sizeof(Acc) == sizeof(Word) &&
                                      std::is_void_v<typename Op::Second>;

  __device__ __forceinline__ static Word pack(const Acc& acc) {
    // Field by field, so that padding is zero and equal accumulators are equal words.
    Word word = 0;
    int used = 0;
    const auto put = [&](auto field) {
      Word bits = 0;
      std::memcpy(&bits, &field, sizeof(field));
      word |= bits << used;
      used += 8 * sizeof(field);
      return field;
    };
    Op::template map<Narrow>(acc, put, put);
    return word;
  }

  __device__ __forceinline__ static Acc unpack(Word word) {
    int used = 0;
    const auto take = [&](auto field) {
      const Word bits = word >> used;
      std::memcpy(&field, &bits, sizeof(field));
      used += 8 * sizeof(field);
      return field;
    };
    return Op::template map<Narrow>(Acc{}, take, take);
  }
};

// Clears the cells, or turns them into results.
template <class Op>
__global__ __launch_bounds__(kBlockThreads) void visit_cells(const Launch launch, Stage stage) {
  using Cell = Cells<Op>;
  auto* cells = static_cast<typename Cell::Word*>(launch.partials);
  const auto context = context_of<Op, Narrow>(launch.args);
#pragma unroll 1
  for (int64_t list = grid_thread(); list < launch.index.lists; list += grid_threads()) {
    if (stage == Stage::kClearCells) {
      cells[list] = Cell::pack(Op::identity(context));
    } else {
      store_result<Op, Narrow>(launch.args, list, 0, {Cell::unpack(cells[list]), 1}, context);
    }
  }
}

// Floats order like their bits as signed integers from zero up, and backwards as unsigned below.
template <class Op, class Word>
__device__ __forceinline__ void keep_extreme(Word* cell, typename Op::Value x) {
  using Value = typename Op::Value;
  if (scalar::is_nan(x)) return;
  const Word bits = Cells<Op>::pack({x});
  const auto signed_bits = static_cast<std::make_signed_t<Word>>(bits);
  auto* signed_cell = reinterpret_cast<std::make_signed_t<Word>*>(cell);
  if constexpr (std::is_unsigned_v<Value>) {
    kWantsLeast<Op> ? atomicMin(cell, bits) : atomicMax(cell, bits);
  } else if (std::is_integral_v<Value> || signed_bits >= 0) {
    kWantsLeast<Op> ? atomicMin(signed_cell, signed_bits) : atomicMax(signed_cell, signed_bits);
  } else {
    kWantsLeast<Op> ? atomicMax(cell, bits) : atomicMin(cell, bits);
  }
}

template <class Op>
__global__ __launch_bounds__(kBlockThreads) void scatter_to_cells(const Launch launch) {
  using Cell = Cells<Op>;
  const int64_t i = grid_thread();
  if (i >= launch.index.values) return;
  const auto context = context_of<Op, Narrow>(launch.args);
  const auto value = read_value<Op>(values_at<Op>(launch.args, 0), i);
  const auto list = static_cast<uint64_t>(launch.index.at(i));
  const auto loaded = Op::load(value, static_cast<int32_t>(i), context);
  if (launch.args.where.excludes(i)) return;
  if (list >= static_cast<uint64_t>(launch.index.lists)) {
    launch.header->bad = 1;
    return;
  }
  auto* cell = static_cast<typename Cell::Word*>(launch.partials) + list;
  if constexpr (Op::kTraits.adds) {
    atomicAdd(cell, Cell::pack(loaded));
  } else if constexpr (kIsQuick<Op> && !kSeeks<Op> && sizeof(value) >= 4) {
    // In longer lists most values change nothing, and then a read is enough.
    if (launch.index.values <= launch.index.lists ||
        beats<Op>(value, Cell::unpack(__ldcg(cell)).value_)) {
      keep_extreme<Op>(cell, value);
    }
  } else {
    for (auto seen = __ldcg(cell);;) {
      const auto next = Cell::pack(Op::combine(Cell::unpack(seen), loaded, context));
      if (next == seen) break;
      const auto found = atomicCAS(cell, seen, next);
      if (found == seen) break;
      seen = found;
    }
  }
}

}  // namespace jagreduce::detail::cuda
