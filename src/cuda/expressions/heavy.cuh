// The kernel of an expression's heavy lists, whose tables are in global memory. The host launches
// it once for each Phase of each job. A list's entries are cut into *tasks*, and one warp runs each
// task. A fold's task is a whole subtree of the one order, of 1024^k entries, so the way that a
// list is cut changes no result.
#pragma once

#include "cuda/expressions/folds.cuh"
#include "cuda/expressions/tuning.hpp"

namespace jagreduce::detail::cuda::compiled {

template <class Job>
constexpr bool takes_one_task() {
  if constexpr (Job::kKind == JobKind::kFold) return Job::Op::kTraits.has_sequential_pass;
  return Job::kKind == JobKind::kKeep;
}

// Returns the number of entries in each task of a list that has `count`. A list is allowed its
// proportional share of kMostHeavyTasks, or 32 tasks if that is more.
template <class Job>
__device__ __forceinline__ int64_t task_length(const Heavy& heavy, int64_t count) {
  if (takes_one_task<Job>()) return greater<int64_t>(count, 1);
  const double most_tasks =
      greater<double>(kWarp, tuning::kMostHeavyTasks * (count / greater(heavy.entries, 1.0)));
  int64_t length = Job::kKind == JobKind::kFold ? kChunk : kWarp;
  while (count > most_tasks * length) length *= Job::kKind == JobKind::kFold ? kChunk : 2;
  return length;
}

template <class Job, class Frame>
class HeavyJob {
 public:
  __device__ __forceinline__ explicit HeavyJob(const Frame& any)
      : any_(any), heavy_(any.call.heavy), status_(*any.call.status) {}

  __device__ __forceinline__ void run() const {
    if (heavy_.phase == Phase::kMeasure || heavy_.phase == Phase::kSplit) {
      for (int64_t list = grid_thread(); list < heavy_.lists; list += grid_threads())
        heavy_.phase == Phase::kMeasure ? measure(list) : split(list);
    } else if constexpr (Job::kKind == JobKind::kFold) {
      run_pass<typename Job::Op>();
    } else {
      take_tasks(
          [](int64_t /*task*/, int64_t /*list*/, const Frame& f, int64_t first, int64_t count) {
#pragma unroll 1
            for (int64_t done = 0; done < count; done += kWarp) {
              if (done % kChunk == kChunk - kWarp && __any_sync(kWholeWarp, f.is_stopped())) return;
              const int64_t own = done + lane_in_warp();
              if constexpr (Job::kKind == JobKind::kKeep) {
                keep_elements<Job>(f, own < count, own, count);
              } else {
                if (own < count) Job::entry(f, first + own);
              }
            }
          });
    }
  }

 private:
  __device__ __forceinline__ Frame frame_of(int64_t list) const {
    return any_.of(static_cast<typename Frame::List*>(heavy_.states)[list]);
  }

  // Stores a list's number of entries in this job, and adds it to the total. `room` is -1 for a
  // list that is bad, or that has no entries in this round.
  __device__ __forceinline__ void measure(int64_t list) const {
    const Frame f = frame_of(list);
    const Size size = f.list.room >= 0 ? Job::size(f) : Size{};
    heavy_.counts[list] = f.allows(size.work) ? size.count : 0;
    atomicAdd(&status_.entries, static_cast<double>(heavy_.counts[list]));
    if constexpr (Job::kKind == JobKind::kKeep) Job::kept_count(f) = 0;
  }

  __device__ __forceinline__ void split(int64_t list) const {
    const int64_t count = heavy_.counts[list];
    heavy_.tasks[list] = ceil_div(count, task_length<Job>(heavy_, count));
  }

  // Takes tasks from a global counter until none are left. For each, the whole warp calls
  // visit(task, list, frame, first entry, number of entries).
  template <class Visit>
  __device__ __forceinline__ void take_tasks(Visit visit) const {
    const int64_t* first_tasks = heavy_.first_tasks;
#pragma unroll 1
    while (true) {
      long long task = 0;
      if (lane_in_warp() == 0)
        task = any_.is_stopped() ? INT64_MAX : atomicAdd(&status_.next_task, 1ULL);
      task = __shfl_sync(kWholeWarp, task, 0);
      if (task >= first_tasks[heavy_.lists]) return;
      const int64_t list =
          first_true(0, heavy_.lists, [&](int64_t k) { return first_tasks[k + 1] > task; });
      const int64_t length = task_length<Job>(heavy_, heavy_.counts[list]);
      const int64_t first = (task - first_tasks[list]) * length;
      visit(task, list, frame_of(list), first, lesser(length, heavy_.counts[list] - first));
    }
  }

  template <class Pass>
  __device__ __forceinline__ void run_pass() const {
    if constexpr (Pass::kTraits.pass > 0) {
      if (heavy_.pass < Pass::kTraits.pass) return run_pass<typename Pass::Earlier>();
    }
    auto* contexts = static_cast<ContextOf<Pass, Positions64>*>(heavy_.contexts);
    auto* partials = static_cast<Partial<Pass>*>(heavy_.partials);
    const auto context_of = [&](int64_t list) {
      return Pass::kTraits.pass > 0 ? contexts[list]
                                    : first_context<Pass, int64_t>(any_, Job::kWord);
    };
    if (heavy_.phase == Phase::kRun) {
      return take_tasks([&](int64_t task, int64_t list, const Frame& f, int64_t first,
                            int64_t count) {
        const auto fold = expression_fold<Pass, int64_t>(context_of(list), f, reader_of<Job>(f));
        if constexpr (takes_one_task<Job>()) {
          if (lane_in_warp() == 0)
            partials[task] = fold_all_by_thread<kMostLevels>(fold, first, count);
        } else {
          const Partial<Pass> folded = fold_all_by_warp<kMostLevels>(fold, first, count);
          if (lane_in_warp() == 0) partials[task] = folded;
        }
      });
    }
#pragma unroll 1
    for (int64_t list = grid_thread() / kWarp; list < heavy_.lists;
         list += grid_threads() / kWarp) {
      const PartialFold<Pass> fold{context_of(list), partials + heavy_.first_tasks[list], 1};
      const Partial<Pass> folded = fold_all_by_warp<2>(fold, int64_t{0}, heavy_.tasks[list]);
      if (lane_in_warp() != 0) continue;
      if constexpr (kIsLastPass<Pass>) {
        Job::finish(frame_of(list), outputs_of(folded, fold.context));
      } else {
        contexts[list] = Pass::carry(folded.acc, folded.count, fold.context);
      }
    }
  }

  const Frame& any_;
  const Heavy& heavy_;
  Status& status_;
};

template <class Program>
__global__ __launch_bounds__(tuning::kExpressionThreads) void run_heavy_lists(
    const JAGREDUCE_GRID_CONSTANT Call call,
    const JAGREDUCE_GRID_CONSTANT typename Program::Frame::Arguments words) {
  using Frame = typename Program::Frame;
  const Heavy& heavy = call.heavy;
  auto* lists = static_cast<typename Frame::List*>(heavy.states);
  // Each of these two counters is reset in the phases that do not use it, ready for the one that
  // does.
  if (grid_thread() == 0 && heavy.phase != Phase::kRun) call.status->next_task = 0;
  if (grid_thread() == 0 && heavy.phase != Phase::kMeasure) call.status->entries = 0;
  with_counters<Program>(call, words, lists[0], heavy.room, [&](const Frame& any) {
    if (heavy.phase == Phase::kOpen) {
      for (int64_t k = grid_thread(); k < heavy.lists; k += grid_threads()) {
        lists[k].number = call.heavy_lists[k];
        const int64_t bytes = Program::open(any.of(lists[k]));
        lists[k].room = bytes < 0 ? -1 : atomicAdd(&call.status->room_bytes, 0ULL + bytes);
      }
      return;
    }
    int number = 0;
    const auto run_if_asked = [&]<class Job>(Job /*job*/) {
      if (number++ == heavy.job) HeavyJob<Job, Frame>(any).run();
    };
    Program::Tables::for_each(run_if_asked);
    Program::Outputs::for_each(run_if_asked);
  });
}

}  // namespace jagreduce::detail::cuda::compiled
