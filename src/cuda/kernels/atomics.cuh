// Reduces by unordered parents with atomics. Each list has a "cell", a word in global memory that
// holds its accumulator, and each value updates its list's cell. This serves operators whose
// accumulator fits in a word and whose result does not depend on the order, and float sums whose
// caller allows any order.
#pragma once

#include "cuda/kernels/order.cuh"
#include "cuda/kernels/report.cuh"

namespace jagreduce::detail::cuda {

using tuning::kBlockThreads;

// Converts between an accumulator and the word that holds it in a cell.
template <class Op>
struct Cells {
  using Acc = typename Op::template Acc<Positions32>;
  using Word = std::conditional_t<sizeof(Acc) <= 4, unsigned, unsigned long long>;

  __device__ __forceinline__ static Word pack(const Acc& acc) {
    // Packing field by field leaves the padding zero, so equal accumulators give equal words.
    Word word = 0;
    int used = 0;
    const auto put = [&](auto field) {
      Word bits = 0;
      std::memcpy(&bits, &field, sizeof(field));
      word |= bits << used;
      used += 8 * sizeof(field);
      return field;
    };
    Op::template map<Positions32>(acc, put, put);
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
    return Op::template map<Positions32>(Acc{}, take, take);
  }
};

// Sets every cell to the identity or, with `launch.finishes_cells`, turns every cell into a result.
template <class Op>
__global__ __launch_bounds__(kBlockThreads) void visit_cells(const Launch launch) {
  using Cell = Cells<Op>;
  auto* cells = static_cast<typename Cell::Word*>(launch.partials);
  const auto context = context_of<Op, Positions32>(launch.args, 0);
#pragma unroll 1
  for (int64_t list = grid_thread(); list < launch.index.lists; list += grid_threads()) {
    if (!launch.finishes_cells) {
      cells[list] = Cell::pack(Op::identity(context));
    } else {
      store_result<Op, Positions32>(launch.args, list, 0, {Cell::unpack(cells[list]), 1}, context);
    }
  }
}

template <class Op, class Word, class Acc, class Context>
__device__ __forceinline__ void compare_and_swap(Word* cell, const Acc& loaded,
                                                 const Context& context) {
  for (auto seen = __ldcg(cell);;) {
    const auto next = Cells<Op>::pack(Op::combine(Cells<Op>::unpack(seen), loaded, context));
    if (next == seen) break;
    const auto found = atomicCAS(cell, seen, next);
    if (found == seen) break;
    seen = found;
  }
}

// The overloads of `update` combine one loaded value into its cell atomically. This general one
// uses compare-and-swap, which works for any operator.
template <class Op, class Word, class Acc, class Context>
__device__ __forceinline__ void update(Word* cell, const Acc& loaded, const Context& context,
                                       const Index& /*index*/) {
  compare_and_swap<Op>(cell, loaded, context);
}

// Float sums use atomicAdd, which flushes float32 subnormals to zero. Flushing changes no sum when
// the addend's magnitude is 2^-100 or more, so only the rare smaller addends use compare-and-swap.
template <class Op, class Word, class Acc, class Context>
requires(Op::kTraits.adds_floats) __device__ __forceinline__
    void update(Word* cell, const Acc& loaded, const Context& context, const Index& /*index*/) {
  const auto [number] = loaded;
  if (sizeof(number) == 4 && scalar::absolute(number) < 0x1p-100F)
    return compare_and_swap<Op>(cell, loaded, context);
  atomicAdd(reinterpret_cast<std::remove_const_t<decltype(number)>*>(cell), number);
}

template <class Op, class Word, class Acc, class Context>
requires(Op::kTraits.adds) __device__ __forceinline__
    void update(Word* cell, const Acc& loaded, const Context& /*context*/, const Index& /*index*/) {
  atomicAdd(cell, Cells<Op>::pack(loaded));
}

// Minima and maxima use integer atomics. Floats with a clear sign bit are ordered like their bits
// read as signed integers. Negative floats are ordered in reverse of their bits read as unsigned.
template <class Op, class Word, class Acc, class Context>
requires(KeepsExtreme<Op> && sizeof(Acc) >= 4) __device__ __forceinline__
    void update(Word* cell, const Acc& loaded, const Context& /*context*/, const Index& index) {
  using Value = typename Op::Value;
  // With more values than lists, most values do not beat the cell, so a plain read saves the
  // atomic.
  if (index.values > index.lists ? !beats<Op>(loaded.value_, Cells<Op>::unpack(__ldcg(cell)).value_)
                                 : scalar::is_nan(loaded.value_)) {
    return;
  }
  const Word bits = Cells<Op>::pack(loaded);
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
  const Args& args = launch.args;
  const int64_t i = grid_thread();
  if (i >= launch.index.values) return;
  const auto context = context_of<Op, Positions32>(args, 0);
  const auto x = args.converts ? read_item<Op>(args, i) : InputsOf<Op>::of(args)[i];
  const auto list = static_cast<uint64_t>(launch.index.at(i));
  const auto loaded = Op::load(x, static_cast<int32_t>(i), context);
  if (args.where.excludes(i)) return;
  if (list >= static_cast<uint64_t>(launch.index.lists)) {
    launch.header->bad = 1;
    return;
  }
  update<Op>(static_cast<typename Cells<Op>::Word*>(launch.partials) + list, loaded, context,
             launch.index);
}

}  // namespace jagreduce::detail::cuda
