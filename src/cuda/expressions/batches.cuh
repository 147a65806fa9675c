// The kernel of an expression's light lists. A warp takes a *batch* of up to 32 lists through all
// jobs, and keeps their tables in shared memory. So the inputs are read once, and nothing but the
// results is written to global memory.
#pragma once

#include "cuda/expressions/folds.cuh"
#include "cuda/expressions/tuning.hpp"

namespace jagreduce::detail::cuda::compiled {

// One thread's view of a batch. Thread t of the warp owns list t.
template <class Frame>
struct Batch {
  Frame own;
  typename Frame::List* lists;
  bool is_active;  // True if this thread has a valid list that this round needs, and it is light.
  bool is_heavy;

  __device__ __forceinline__ Frame frame_of(int owner) const { return own.of(lists[owner]); }

  // Returns the job's number of entries in this thread's list. If they are too much work, marks the
  // list as heavy and returns 0.
  template <class Job>
  __device__ __forceinline__ int entries_of() {
    if (!is_active) return 0;
    const Size size = Job::size(own);
    if (size.work <= tuning::kMostLightWork) return static_cast<int>(size.count);
    is_active = false;
    is_heavy = true;
    return 0;
  }

  // Distributes the entries of all lists round-robin over the warp's threads, to balance the load.
  // `count` is the number of entries in this thread's list. All threads call visit(frame, exists,
  // position, count) together; `exists` is false for those past the last entry.
  template <class Visit>
  __device__ __forceinline__ void deal(int count, Visit visit) const {
    const int end = running_sum(count);
    const int total = __shfl_sync(kWholeWarp, end, kWarp - 1);
#pragma unroll 1
    for (int first = 0; first < total; first += kWarp) {
      const int entry = lesser(first + lane_in_warp(), total - 1);
      int owner = 0;
#pragma unroll
      for (int step = kWarp / 2; step > 0; step /= 2)
        owner += __shfl_sync(kWholeWarp, end, owner + step - 1) <= entry ? step : 0;
      visit(frame_of(owner), first + lane_in_warp() < total,
            entry - __shfl_sync(kWholeWarp, end - count, owner),
            __shfl_sync(kWholeWarp, count, owner));
    }
  }

  // Runs a kFold job. The one order folds up to kLanes entries from left to right, so the list's
  // own thread does that. A longer list takes the whole warp, unless the operator is sequential.
  template <class Job>
  __device__ __forceinline__ void fold(int count) const {
    using Op = typename Job::Op;
    const bool needs_warp = count > kLanes && !Op::kTraits.has_sequential_pass;
    if (is_active && !needs_warp) {
      const auto by_thread = [&]<class Pass>(Pass /*pass*/, const auto& context) {
        const auto fold = expression_fold<Pass, int>(context, own, reader_of<Job>(own));
        auto state = fold.identity();
#pragma unroll 1
        for (int i = 0; i < count; ++i) state = fold.step(state, i);
        return state;
      };
      const auto context =
          after_earlier_passes<Op>(first_context<Op, int>(own, Job::kWord), by_thread);
      Job::finish(own, outputs_of(by_thread(Op{}, context), context));
    }
#pragma unroll 1
    for (unsigned left = __ballot_sync(kWholeWarp, needs_warp); left != 0; left &= left - 1) {
      const int owner = __ffs(static_cast<int>(left)) - 1;
      const Frame f = frame_of(owner);
      const auto outputs =
          reduce<Op, true>(f, Job::kWord, __shfl_sync(kWholeWarp, count, owner), reader_of<Job>(f));
      if (lane_in_warp() == 0) Job::finish(f, outputs);
    }
  }

  template <class Job>
  __device__ __forceinline__ void run() {
    const int count = entries_of<Job>();
    if constexpr (Job::kKind == JobKind::kOnce) {
      if (count > 0) Job::entry(own, 0);
    } else if constexpr (Job::kKind == JobKind::kEach) {
      deal(count, [](const Frame& f, bool exists, int position, int /*count*/) {
        if (exists) Job::entry(f, position);
      });
    } else if constexpr (Job::kKind == JobKind::kKeep) {
      if (is_active) Job::kept_count(own) = 0;
      __syncwarp();
      deal(count, [](const Frame& f, bool exists, int position, int length) {
        keep_elements<Job>(f, exists, position, length);
      });
    } else {
      fold<Job>(count);
    }
    __syncwarp();
  }
};

__device__ __forceinline__ void leave_to_heavy_kernel(const Call& call, int64_t list) {
  call.heavy_lists[atomicAdd(&call.status->heavy_lists, 1ULL)] = list;
}

// Runs one batch: as many lists from `first` on as have tables that fit in kRoom bytes together.
// Returns the number of those lists.
template <class Program, int kRoom, class Frame>
__device__ __forceinline__ int run_batch(const Frame& own, typename Frame::List* lists,
                                         int64_t first, int available) {
  const bool has_list = lane_in_warp() < available;
  if (has_list) own.list.number = first + lane_in_warp();
  const int64_t bytes = has_list ? Program::open(own) : -1;
  const int needed = bytes > 0 && bytes <= kRoom ? static_cast<int>(bytes) : 0;
  const int end = Program::kRowBytes > 0 ? running_sum(needed) : 0;
  const bool is_taken = has_list && end <= kRoom;
  if (is_taken) own.list.room = end - needed;
  Batch<Frame> batch{own, lists, is_taken && bytes >= 0 && bytes <= kRoom,
                     is_taken && bytes > kRoom};
  __syncwarp();
  Program::Tables::for_each([&]<class Job>(Job /*job*/) { batch.template run<Job>(); });
  // Find the sizes of all outputs before running any. If a list turned out to be heavy after it had
  // filled one histogram, the kernel of heavy lists would count it again.
  Program::Outputs::for_each([&]<class Job>(Job /*job*/) { batch.template entries_of<Job>(); });
  Program::Outputs::for_each([&]<class Job>(Job /*job*/) { batch.template run<Job>(); });
  if (batch.is_heavy) leave_to_heavy_kernel(own.call, first + lane_in_warp());
  return __popc(__ballot_sync(kWholeWarp, is_taken));
}

template <class Program>
__global__ __launch_bounds__(tuning::kExpressionThreads) void run_light_lists(
    const JAGREDUCE_GRID_CONSTANT Call call,
    const JAGREDUCE_GRID_CONSTANT typename Program::Frame::Arguments words) {
  using List = typename Program::Frame::List;
  constexpr int kWarps = tuning::kExpressionThreads / kWarp;
  constexpr int kLists = lesser<int>(kWarp, tuning::kListBytesPerWarp / sizeof(List));
  if constexpr (kLists == 0) {
    for (int64_t list = grid_thread(); list < call.lists; list += grid_threads())
      leave_to_heavy_kernel(call, list);
  } else {
    constexpr int kRoom = tuning::table_bytes_per_warp(Program::kRowBytes);
    __shared__ List all_lists[kWarps][kLists];
    __shared__ uint4 rooms[kWarps][kRoom / kVectorBytes];
    List* lists = all_lists[threadIdx.x / kWarp];
    const int64_t share = ceil_div(call.lists, grid_threads()) * kWarp;
    const int64_t begin = grid_thread() / kWarp * share;
    const int64_t end = lesser(begin + share, call.lists);
    with_counters<Program>(
        call, words, lists[lesser(lane_in_warp(), kLists - 1)],
        reinterpret_cast<char*>(rooms[threadIdx.x / kWarp]), [&](const auto& own) {
#pragma unroll 1
          for (int64_t first = begin; first < end;) {
            const bool is_stopped = own.is_stopped();
            first += run_batch<Program, kRoom>(
                own, lists, first, static_cast<int>(lesser<int64_t>(kLists, end - first)));
            if (__any_sync(kWholeWarp, is_stopped)) break;
          }
        });
  }
}

}  // namespace jagreduce::detail::cuda::compiled
