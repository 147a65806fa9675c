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

template <class Op>
__global__ __launch_bounds__(kBlockThreads) void update_cells(const Launch launch, Stage stage) {
  using Cell = Cells<Op>;
  const Args& args = launch.args;
  auto* cells = static_cast<typename Cell::Word*>(launch.partials);
  const auto context = context_of<Op, Narrow>(args);
  const int64_t count = stage == Stage::kScatter ? launch.index.values : launch.index.lists;
#pragma unroll 1
  for (int64_t i = grid_thread(); i < count; i += grid_threads()) {
    if (stage == Stage::kClearCells) {
      cells[i] = Cell::pack(Op::identity(context));
    } else if (stage == Stage::kFinishCells) {
      store_result<Op, Narrow>(args, i, 0, {Cell::unpack(cells[i]), 1}, context);
    } else {
      const int64_t list = launch.index.at(i);
      const auto value = read_value<Op>(values_at<Op>(args, 0), i);
      if (list < 0 || list >= launch.index.lists) {
        launch.header->bad = 1;
        continue;
      }
      if (!PresentFrom{args.where, 0}(i)) continue;
      const auto loaded = Op::load(value, static_cast<int32_t>(i), context);
      if constexpr (Op::kTraits.adds) {
        atomicAdd(cells + list, Cell::pack(loaded));
      } else {
        // Most values do not change a minimum or maximum, and then a read is enough.
        auto seen = __ldcg(cells + list);
        for (;;) {
          const auto next = Cell::pack(Op::combine(Cell::unpack(seen), loaded, context));
          if (next == seen) break;
          const auto found = atomicCAS(cells + list, seen, next);
          if (found == seen) break;
          seen = found;
        }
      }
    }
  }
}

}  // namespace jagreduce::detail::cuda
