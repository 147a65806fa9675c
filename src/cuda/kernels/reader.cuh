// The one interface through which reductions, scans, sorts and expressions get their items, and
// the fold that works on any of them.
//
// A reader stands at some item, and offers:
//
// - read<kSize>(at, step, length), which returns the items at, at + step, ... It issues all
//   loads before it uses the first, and loads nothing at or past `length`.
// - from(i), which returns the reader that stands i items later.
//
// ColumnReader serves any layout and dtype. The others are the runs of runs.cuh, the KeyReader of
// order/keys.cuh, and the ExpressionReader of expressions/folds.cuh.
#pragma once

#include "engine/folds.hpp"

namespace jagreduce::detail::cuda {

// What `read` returns. The entries for items at or past the length mean nothing.
template <class Item, int kSize>
struct ItemBatch {
  Item items[kSize];
  uint32_t missing;  // Bit k is set if item k is missing.
};

template <class Source>
concept Reader = requires(const Source& source) {
  source.from(1).template read<1>(0, 1, 1).items[0];
  source.from(1).template read<1>(0, 1, 1).missing;
};

__device__ __forceinline__ bool is_among(int item, int length) {
  return static_cast<uint32_t>(item) < static_cast<uint32_t>(length);
}

// Reads a batch, and calls visit(k, i, is_present, item) for each i = at + k * step from 0 to below
// `length`.
template <int kSize, Reader Source, class Visit>
__device__ __forceinline__ void visit_batch(const Source& source, int at, int step, int length,
                                            Visit visit) {
  const auto batch = source.template read<kSize>(at, step, length);
#pragma unroll
  for (int k = 0; k < kSize; ++k) {
    if (is_among(at + k * step, length))
      visit(k, at + k * step, (batch.missing >> k & 1) == 0, batch.items[k]);
  }
}

// A fold, as engine/folds.hpp describes it, over the items of a reader.
template <class Pass, class M, Reader Source>
struct ReaderFold {
  using Op = Pass;
  using State = Counted<Op, M>;
  using Item = Of<M, Position>;
  static constexpr int kLongest = kChunk;
  static constexpr bool kTakesVectors = false;
  static constexpr int kRoundsInFlight = 1;

  ContextOf<Op, M> context;
  Source reader;
  Item position = 0;  // The position of the reader's first item in its list.

  __device__ __forceinline__ ReaderFold from(Item i) const {
    return {context, reader.from(i), position + i};
  }

  __device__ __forceinline__ State identity() const { return {Op::identity(context), 0}; }

  // Folds a batch of items, the k-th of them into lanes[k % kHeld]. The count of all present items
  // is kept in lanes[0].
  template <int kSize, int kHeld>
  __device__ __forceinline__ void take(State* lanes, int at, int stride, int length) const {
    visit_batch<kSize>(reader, at, stride, length,
                       [&](int k, int i, bool is_present, const auto& item) {
                         if (!is_present) return;
                         auto& acc = lanes[k % kHeld].acc;
                         acc = Op::step(acc, item, position + i, context);
                         ++lanes[0].count;
                       });
  }

  __device__ __forceinline__ State step(State state, Item i) const {
    from(i).template take<1, 1>(&state, 0, 1, 1);
    return state;
  }

  __device__ __forceinline__ State combine(const State& a, const State& b) const {
    return {Op::combine(a.acc, b.acc, context), a.count + b.count};
  }
  template <class Move>
  __device__ __forceinline__ static State moved(const State& state, Move move) {
    return {Op::template map<M>(state.acc, move, move), move(state.count)};
  }
  __device__ __forceinline__ static State finished(const State& state, Item /*length*/) {
    return state;
  }
};

}  // namespace jagreduce::detail::cuda
