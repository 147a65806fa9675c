// Folds, formulas and scans in which a team of threads works on one run (see runs.cuh).
//
// A warp works on kHeld runs at a time, and thread t is in the team of run t % kHeld, so that
// neighbouring threads read neighbouring columns. Unless each team is a single thread (kHeld is
// kWarp), the whole warp must call these functions.
#pragma once

#include "cuda/kernels/runs.cuh"

namespace jagreduce::detail::cuda {

template <int kHeld, class Run>
inline constexpr int kBatchOf = kHeld == kWarp ? Run::kThreadBatch : Run::kTeamBatch;

template <int kHeld>
__device__ __forceinline__ int member_of_team() {
  return static_cast<int>(threadIdx.x % kWarp / kHeld);
}

// Returns the `state` that another member of this thread's team holds.
template <int kHeld, bool kCounts, class Pass, class M>
__device__ __forceinline__ Counted<Pass, M> state_of(int member, const Counted<Pass, M>& state) {
  const int lane = member * kHeld + static_cast<int>(threadIdx.x % kHeld);
  const auto move = [lane](auto part) {
    return shuffled(part, [lane](auto word) { return __shfl_sync(kWholeWarp, word, lane); });
  };
  return {Pass::template map<M>(state.acc, move, move), kCounts ? move(state.count) : 0};
}

// Folds items [from, to), at most a chunk, in the one order. Every member gets the result. A team
// of one takes at most kLanes items.
template <class Pass, int kHeld, class Run>
__device__ __forceinline__ Counted<Pass, Positions32> fold_chunk_of(
    const Run& run, const ContextOf<Pass, Positions32>& c, int from, int to) {
  constexpr int kTeam = kWarp / kHeld;
  constexpr int kSize = kBatchOf<kHeld, Run>;
  constexpr bool kHasLanes = kTeam > 1 && Pass::kTraits.order != JAGREDUCE_ORDER_ANY;
  constexpr int kOwn = kHasLanes ? kHeld : 1;
  static_assert(kSize % kOwn == 0);
  AccOf<Pass, Positions32> lanes[kOwn];
#pragma unroll
  for (auto& lane : lanes) lane = Pass::identity(c);
  int count = 0;
  const int member = member_of_team<kHeld>();
  // A chunk of up to kLanes items must be folded left to right, so the first member takes them all,
  // one item per batch.
  const bool is_short = kHasLanes && to - from <= kLanes;
#pragma unroll 1
  for (int at = is_short && member > 0 ? to : from + member; at < to;
       at += is_short ? 1 : kSize * kTeam) {
    visit_batch<kSize>(run, at, is_short ? kLanes : kTeam, to,
                       [&](int k, int i, bool is_present, const auto& x) {
                         if (!is_present) return;
                         lanes[k % kOwn] = Pass::step(lanes[k % kOwn], x, i, c);
                         ++count;
                       });
  }
  combine_lanes<kOwn>(lanes, [&](const auto& a, const auto& b) { return Pass::combine(a, b, c); });
  Counted<Pass, Positions32> state{lanes[0], count};
  if constexpr (kTeam > 1) {
    // A run in shared memory has no missing values, so its counts need not be shuffled.
    using Present = std::conditional_t<Run::kIsShared, AllPresent, PresentFrom>;
    state = combine_threads(ValueFold<Pass, Positions32, Present>{c}, state, kWarp, kHeld);
    state = state_of<kHeld, !Run::kIsShared>(0, state);
  }
  if (Run::kIsShared) state.count = to - from;
  return state;
}

// Runs the passes that precede the formula over a whole list of up to kLanes chunks, and returns
// the context for the formula.
template <class Op, int kHeld, class Run>
__device__ __forceinline__ ContextOf<Op, Positions64> after_passes_over(
    const Run& run, const ContextOf<Op, Positions64>& context, int length) {
  const auto fold_list = [&]<class Pass>(Pass /*pass*/, const auto& c) {
    Counted<Pass, Positions32> total{Pass::identity(c), 0};
    int from = 0;
#pragma unroll 1
    do {
      const auto chunk = fold_chunk_of<Pass, kHeld>(run, c, from, lesser(from + kChunk, length));
      if (kHeld == kWarp) return chunk;
      if (from < length) {
        total = {length <= kChunk ? chunk.acc : Pass::combine(total.acc, chunk.acc, c),
                 total.count + chunk.count};
      }
      from += kChunk;
    } while (__any_sync(kWholeWarp, from < length));
    return total;
  };
  return context_in<Op, Positions64>(
      after_earlier_passes<Op>(context_in<Op, Positions32>(context), fold_list));
}

template <class Op, int kHeld, class Run>
__device__ __forceinline__ void apply_formula(const Run& run, const ContextOf<Op, Positions64>& c,
                                              int length) {
  constexpr int kTeam = kWarp / kHeld;
  constexpr int kSize = lesser(kBatchOf<kHeld, Run>, Run::kIsShared ? 4 : 8);
  if (kTeam > 1) __syncwarp();
#pragma unroll 1
  for (int at = member_of_team<kHeld>(); at < length; at += kSize * kTeam) {
    visit_batch<kSize>(
        run, at, kTeam, length, [&](int /*k*/, int i, bool is_present, const auto& x) {
          run.put(i, {is_present ? Op::load(x, run.position + i, c) : Op::identity(c), 1}, c);
        });
  }
}

// Folds the items from left to right on one thread, and calls visit(i, state) after each. The loop
// begins with `delay` idle steps.
template <class Op, class Run, class Visit>
__device__ __forceinline__ Partial<Op> step_along(const Run& run,
                                                  const ContextOf<Op, Positions64>& c,
                                                  Partial<Op> state, int delay, int length,
                                                  Visit visit) {
  constexpr int kSize = Run::kThreadBatch;
#pragma unroll 1
  for (int at = -delay; at < length; at += kSize) {
    visit_batch<kSize>(run, at, 1, length, [&](int /*k*/, int i, bool is_present, const auto& x) {
      if (is_present)
        state = {Op::step(state.acc, x, run.position + i, c), Run::kCounts ? state.count + 1 : 0};
      visit(i, state);
    });
  }
  return state;
}

// Writes the results of a scan over a run. `left` is the number of values from the start of the run
// to the end of its list.
template <class Op, class Run>
struct ScanResults {
  Run run;
  PartialFold<Op> fold;
  bool is_exclusive;
  int64_t left;

  __device__ __forceinline__ ScanResults from(int i) const {
    return {run.from(i), fold, is_exclusive, left - i};
  }

  // Writes result(state) for each of the first `length` items, and returns the last state.
  template <class Result>
  __device__ __forceinline__ Partial<Op> write(const Partial<Op>& first, int delay, int length,
                                               Result result) const {
    if (is_exclusive && run.position == 0 && length > 0) run.put(0, fold.identity(), fold.context);
    return step_along<Op>(run, fold.context, first, delay, length, [&](int i, const auto& state) {
      if (!is_exclusive || i + 1 < left)
        run.put(is_exclusive ? i + 1 : i, result(state), fold.context);
    });
  }
  __device__ __forceinline__ Partial<Op> write(const Partial<Op>& first, int length) const {
    return write(first, 0, length, [](const Partial<Op>& state) { return state; });
  }
};

// Scans one chunk with a team, whose members take blocks of kLanes values in turn. `before` is the
// total of everything before the chunk. Returns the chunk's total, if the chunk is full. With
// `totals_only`, it writes no results.
template <int kHeld, class Op, class Run>
__device__ __forceinline__ Partial<Op> scan_chunk(const ScanResults<Op, Run>& chunk,
                                                  const Partial<Op>& before, int length,
                                                  bool totals_only) {
  constexpr int kTeam = kWarp / kHeld;
  const PartialFold<Op>& fold = chunk.fold;
  const int member = member_of_team<kHeld>();
  // All blocks begin in the same bank of shared memory. To avoid bank conflicts, each member starts
  // one step later than the previous one.
  const int delay = Run::kIsShared ? member : 0;
  auto total = fold.identity();
#pragma unroll 1
  for (int first = 0; __any_sync(kWholeWarp, first < length); first += kTeam * kLanes) {
    const int from = first + member * kLanes;
    const int count = greater(lesser(length - from, int{kLanes}), 0);
    const auto block = chunk.from(from);
    const auto own = step_along<Op>(block.run, fold.context, fold.identity(), delay, count,
                                    [](int /*i*/, const auto& /*state*/) {});
    auto earlier = total;
#pragma unroll 4
    for (int other = 0; other < kTeam; ++other) {
      if (other == member) earlier = total;
      total = fold.combine(total, state_of<kHeld, Run::kCounts>(other, own));
    }
    if (totals_only) continue;
    earlier = fold.combine(before, earlier);
    const bool is_first = block.run.position == 0;
    block.write(fold.identity(), delay, count, [&](const Partial<Op>& state) {
      const auto joined = fold.combine(earlier, state);
      return Partial<Op>{Op::choose(is_first, state.acc, joined.acc), joined.count};
    });
  }
  return total;
}

// Writes all results of a list of up to kLanes chunks. For a team of one thread, the list may have
// at most kLanes values.
template <class Op, int kHeld, class Run>
__device__ __forceinline__ void run_whole_list(const Run& run,
                                               const ContextOf<Op, Positions64>& context,
                                               int length, bool is_exclusive) {
  if constexpr (Op::kTraits.method == Method::kEach) {
    apply_formula<Op, kHeld>(run, after_passes_over<Op, kHeld>(run, context, length), length);
  } else {
    const ScanResults<Op, Run> list{run, {context, nullptr, 0}, is_exclusive, length};
    auto before = list.fold.identity();
    if constexpr (kHeld == kWarp) {
      list.write(before, length);
    } else {
#pragma unroll 1
      for (int from = 0; __any_sync(kWholeWarp, from < length); from += kChunk) {
        before = list.fold.combine(
            before,
            scan_chunk<kHeld>(list.from(from), before, lesser(length - from, int{kChunk}), false));
      }
    }
  }
}

}  // namespace jagreduce::detail::cuda
