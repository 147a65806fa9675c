// Faster versions of the kernels of columns.cuh for the commonest case: starts and stops into an
// unmasked flat column of the operator's own type. Selecting some lists of an array gives this
// case.
#pragma once

#include "cuda/kernels/columns.cuh"
#include "cuda/kernels/warps.cuh"

namespace jagreduce::detail::cuda {

// Runs all passes over each list of up to kLongestForGroup values, with one thread for up to kLanes
// values and with a few threads above that. Longer lists are queued.
template <class Op>
__global__ __launch_bounds__(
    kColumnThreads,
    resident_blocks(kColumnThreads,
                    tuning::resident_span_threads(
                        sizeof(Partial<Op>) *
                        Op::kTraits.inputs))) void reduce_spans(const JAGREDUCE_GRID_CONSTANT Launch
                                                                    launch) {
  constexpr int kGroup = 8;
  const Args& args = launch.args;
  constexpr int kRounds = Op::kTraits.passes * Op::kTraits.inputs == 1 ? 2 : 1;
  const auto reduce = [&](const Span& span, bool stores, auto in_order) {
    reduce_list<Op, Positions32>(
        args, span.list, span.start, stores, [&](auto pass, const auto& c) {
          return in_order(unmasked_fold<decltype(pass)>(c, inputs_at<Op>(args, span.start)),
                          static_cast<int>(span.stop - span.start));
        });
  };
  const auto reduce_short = [&](const OwnColumns& own, int /*length*/) {
    reduce(own.segment, true,
           [](const auto& fold, int items) { return fold_by_thread<4>(fold, items); });
  };
  const auto reduce_by_group = [&](const OwnColumns& its, bool is_wanted) {
    reduce(its.segment, is_wanted && threadIdx.x % kGroup == 0, [&](const auto& fold, int items) {
      return for_next_pass<kGroup>(fold_by_group<kGroup, kRounds>(fold, items));
    });
  };
  with_thread_per_list<0>(launch, false, reduce_short, [&](const OwnColumns& own) {
    for_each_medium(own, static_cast<int>(threadIdx.x % kWarp / kGroup), reduce_by_group);
  });
}

// Folds each queued list, or each chunk of a long one, with one warp.
template <class Pass>
__global__ __launch_bounds__(kColumnThreads, kResidentWarpBlocks<Pass>) void fold_span_chunks(
    const JAGREDUCE_GRID_CONSTANT Launch launch) {
  for_each_task<Tasks::kQueued, 1, 1>(launch, [&](const ColumnTask& task, bool leads) {
    const auto context = context_of_task<Pass>(launch, task);
    const auto folded = fold_by_warp<tuning::rounds_in_flight(Pass::kTraits.inputs)>(
        unmasked_fold<Pass>(context_in<Pass, Positions32>(context),
                            inputs_at<Pass>(launch.args, task.first)),
        task.length);
    if (leads) complete_task<Pass>(launch, task, as_partial<Pass>(folded, task.position), context);
  });
}

}  // namespace jagreduce::detail::cuda
