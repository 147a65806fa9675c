// Reduces across a single group of lists that are probably all short. A warp measures the lists of
// a chunk while it folds them, so the index is read from memory once instead of twice. Each chunk
// has room for kWidestNarrowList partials. If a list is longer than that, or the index is bad, the
// kernel reports a greater length in `launch.longest`, and the host falls back to the general plan.
#pragma once

#include "cuda/kernels/rows.cuh"

namespace jagreduce::detail::cuda {

template <class Fold>
__global__ __launch_bounds__(
    kColumnThreads,
    resident_blocks(kColumnThreads,
                    tuning::resident_row_threads(
                        sizeof(Fold::State::accs),
                        false))) void fold_narrow_across(const JAGREDUCE_GRID_CONSTANT Launch
                                                             launch) {
  using Op = typename Fold::Op;
  constexpr int kPlaces = tuning::kWidestNarrowList;
  const int64_t number = grid_thread() / kWarp;
  const int64_t first = number * kChunk;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  wait_for_earlier_kernel();
  if (first >= launch.index.lists) return;
  const int length = static_cast<int>(lesser<int64_t>(kChunk, launch.index.lists - first));
  // The last chunk may have kLanes lists or fewer, which must be folded left to right. Lane 0 then
  // takes them all, one list per round.
  const bool is_short = length <= kLanes;
  const int step = is_short ? 1 : kLanes;
  uint32_t live_rounds = UINT32_MAX >> (kLanes - (length + step - 1) / step);
  int longest = 0;
#pragma unroll 1
  for (int column = 0; column < kPlaces; column += Fold::kWidth) {
    const Fold fold(launch, context_of<Op, Positions32>(launch.args, 0), first, column);
    auto state = fold.identity();
#pragma unroll 1
    for (uint32_t left = live_rounds; left != 0; left &= left - 1) {
      const int round = __ffs(static_cast<int>(left)) - 1;
      const int at = round * step + lane;
      Span span{};
      if (at < length && (!is_short || lane == 0)) {
        with_bounds(launch.index, first + at, [&](const auto* starts, const auto* stops) {
          span = {0, __ldg(starts), __ldg(stops)};
          prefetch(starts, tuning::kBytesAhead);
        });
      }
      const bool fits =
          launch.index.is_list(span.start, span.stop) && span.stop - span.start <= kPlaces;
      const int own = fits ? static_cast<int>(span.stop - span.start) : 0;
      longest = greater(longest, fits ? own : kPlaces + 1);
      const auto* row = fold.values + span.start;
      const int width = own - column;
      if (column == 0) prefetch(row, tuning::kBytesAhead);
      fold.template take_located<1, 1>(&state, &row, &width, at, 0);
      if (__all_sync(kWholeWarp, width <= Fold::kWidth)) live_rounds &= ~(1U << round);
    }
    if (__any_sync(kWholeWarp, longest > column))
      state = combine_threads<false>(fold, state, kWarp);
    if (lane != 0) continue;
#pragma unroll
    for (int c = 0; c < Fold::kWidth; ++c) {
      static_cast<Partial<Op>*>(launch.partials)[number * kPlaces + column + c] =
          as_partial<Op>(Fold::folded(state, c, length), first);
    }
  }
  raise_to(launch.longest, longest);
}

}  // namespace jagreduce::detail::cuda
