// Finds, queues and hands out the work of the kernels that read straight from global memory, which
// serve starts and stops, rows, and reductions across lists. Nothing here depends on the operator.
//
// A "segment" is the items that are reduced together: a list's values or rows, or across lists a
// group's lists. Each of its columns gives one result.
#pragma once

#include "cuda/kernels/order.cuh"
#include "cuda/kernels/report.cuh"

namespace jagreduce::detail::cuda {

// Atomically raises `*greatest` to `number`. Most calls change nothing, so it reads first to save
// the atomic.
__device__ __forceinline__ void raise_to(int64_t* greatest, int64_t number) {
  if (number > __ldcg(greatest)) atomicMax(reinterpret_cast<unsigned long long*>(greatest), number);
}

__device__ __forceinline__ Span span_of_group(const Index& groups, int64_t group) {
  return groups.data == nullptr ? Span{0, 0, groups.values} : groups.span_of(group);
}

// Returns the k for which offsets[k] <= value < offsets[k + 1], among `count` ranges.
__device__ __forceinline__ int64_t run_around(const int64_t* offsets, int64_t count,
                                              int64_t value) {
  return first_past(value, 1, count, offsets[count], [&](int64_t k) { return offsets[k]; }) - 1;
}

// The segment that one thread reduces, and the first of the columns that the thread takes.
struct OwnColumns {
  Span segment;
  int64_t column;
  int64_t result;  // the index of that column's result, or -1 if the thread has nothing to do
};

// Finds this thread's group and column in a reduction across lists, which has a thread per result.
__device__ __noinline__ inline OwnColumns find_own_result(const Launch& launch) {
  const AcrossLevel& across = launch.across;
  const int64_t columns = launch.args.columns;
  const int64_t result = grid_thread();
  if (result >= across.results[across.groups.lists] * columns) return {{}, 0, -1};
  const int64_t row = columns == 1 ? result : result / columns;
  int64_t group = 0;
  if (across.marked_groups != nullptr) {
    const int64_t* marks = across.marked_groups + row / kWarp;
    group = first_true(marks[0], marks[1], [&](int64_t k) { return across.results[k + 1] > row; });
  }
  return {span_of_group(across.groups, group), result - across.results[group] * columns, result};
}

// Finds this thread's list and the first of its kWidth columns. kWidth is 0 for flat values. If the
// list's bounds are invalid, it sets `bad` and returns an empty segment with no result.
template <int kWidth>
__device__ __forceinline__ OwnColumns find_own_columns(const Launch& launch, bool& bad) {
  const auto thread = static_cast<uint64_t>(grid_thread());
  auto list = static_cast<int64_t>(thread);
  int64_t column = 0;
  if (kWidth > 0 && launch.args.columns > kWidth) {
    const auto threads_per_list =
        static_cast<uint64_t>(launch.args.columns + kWidth - 1) / greater(kWidth, 1);
    list = static_cast<int64_t>(thread / threads_per_list);
    column = static_cast<int64_t>(thread - list * threads_per_list) * kWidth;
  }
  if (list >= launch.index.lists) return {{}, 0, -1};
  Span span{};
  with_bounds(launch.index, list, [&](const auto* starts, const auto* stops) {
    span = {list, *starts, *stops};
    if (kWidth > 0) prefetch(starts + launch.lists_ahead, 0);
  });
  bad = !launch.index.is_list(span.start, span.stop);
  if (bad) return {{}, 0, -1};
  return {span, column, kWidth > 0 ? list * launch.args.columns + column : list};
}

template <int kWidth>
__device__ __forceinline__ OwnColumns find_own_columns(const Launch& launch) {
  bool bad = false;
  const OwnColumns own = find_own_columns<kWidth>(launch, bad);
  if (bad) launch.header->bad = 1;
  return own;
}

// Calls run(columns, is_wanted) for the warp's medium lists (over kLanes and up to kLongestForGroup
// items), four lists at a time. `which`, from 0 to 3, selects the one that this thread works on,
// and `is_wanted` is false if fewer lists are left. The whole warp must call it.
template <class Run>
__device__ __forceinline__ void for_each_medium(const OwnColumns& own, int which, Run run) {
  __shared__ OwnColumns all[tuning::kColumnThreads];
  const int64_t length = own.segment.stop - own.segment.start;
  const bool is_medium = length > kLanes && length <= tuning::kLongestForGroup;
  const unsigned owners = __ballot_sync(kWholeWarp, is_medium);
  if (owners == 0) return;
  OwnColumns* queue = all + threadIdx.x / kWarp * kWarp;
  if (is_medium) queue[__popc(owners & ((1U << threadIdx.x % kWarp) - 1))] = own;
  __syncwarp();
#pragma unroll 1
  for (int first = 0, count = __popc(owners); first < count; first += 4)
    run(queue[lesser(first + which, count - 1)], first + which < count);
}

// Adds every thread's `amount` to `*total` with one atomic per warp, because all warps contend for
// that address. Returns the total as it was just before this thread's amount.
__device__ __forceinline__ uint64_t add_by_warp(unsigned long long* total, uint64_t amount) {
  const uint64_t sum = running_sum(amount);
  const uint64_t earlier = threadIdx.x % kWarp == kWarp - 1 ? atomicAdd(total, sum) : 0;
  return __shfl_sync(kWholeWarp, earlier, kWarp - 1) + sum - amount;
}

__device__ __noinline__ inline void queue_some_lists(const Launch& launch, const Span span,
                                                     bool is_wanted) {
  const ListQueues& queues = launch.queues;
  ScratchHeader& header = *launch.header;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int64_t length = span.stop - span.start;
  const bool is_whole = is_wanted && length <= kChunk;
  if (const unsigned owners = __ballot_sync(kWholeWarp, is_whole); owners != 0) {
    const uint64_t earlier = lane == 0 ? atomicAdd(&header.medium_lists, __popc(owners)) : 0;
    const auto slot = static_cast<int64_t>(__shfl_sync(kWholeWarp, earlier, 0) +
                                           __popc(owners & ((1U << lane) - 1)));
    if (is_whole && slot < queues.most_medium)
      queues.medium[slot] = {span.start, span.list * kChunk + length - 1};
    if (is_whole && slot >= queues.most_medium) header.overflowed = 1;
  }
  const int64_t chunks = is_wanted && !is_whole ? ceil_div(length, kChunk) : 0;
  if (__ballot_sync(kWholeWarp, chunks > 0) == 0) return;
  const uint64_t before =
      add_by_warp(&header.long_lists_and_chunks, chunks > 0 ? (uint64_t{1} << 32) + chunks : 0);
  const auto first_chunk = static_cast<uint32_t>(before);
  const auto slot = static_cast<uint32_t>(before >> 32);
  const bool fits =
      chunks > 0 && first_chunk + chunks <= queues.most_chunks && slot < queues.most_long;
  if (chunks > 0 && !fits) header.overflowed = 1;
  if (fits) {
    launch.long_lists[slot] = span;
    queues.first_chunks[slot] = first_chunk;
  }
#pragma unroll 1
  for (unsigned left = __ballot_sync(kWholeWarp, fits); left != 0; left &= left - 1) {
    const int owner = __ffs(static_cast<int>(left)) - 1;
    uint32_t* slots = queues.slots_of_chunks + __shfl_sync(kWholeWarp, first_chunk, owner);
    const uint32_t its_slot = __shfl_sync(kWholeWarp, slot, owner);
    const uint32_t count = __shfl_sync(kWholeWarp, static_cast<uint32_t>(chunks), owner);
#pragma unroll 4
    for (uint32_t k = lane; k < count; k += kWarp) slots[k] = its_slot;
  }
}

// Queues `span` for the next kernel in each thread where `is_wanted` is true. The whole warp must
// call it.
__device__ __forceinline__ void queue_lists(const Launch& launch, const Span& span,
                                            bool is_wanted) {
  if (__any_sync(kWholeWarp, is_wanted)) queue_some_lists(launch, span, is_wanted);
}

// Stands for the `reduce_medium` of a kernel that queues its medium lists.
struct QueuesMediumLists {};

// The body of every kernel that gives a thread to kWidth columns of each list, or across lists to
// each result. It calls reduce_short(own, length) for a segment of up to kLanes items, and queues
// longer lists for the next kernel. Given reduce_medium(own), which the whole warp calls, it queues
// only those of over kLongestForGroup items. kWidth is 0 for flat values. Across lists nothing is
// queued, because across.cu has planned the longer segments.
template <int kWidth, class Short, class Medium = QueuesMediumLists>
__device__ __forceinline__ void with_thread_per_list(const Launch& launch, bool is_across,
                                                     Short reduce_short,
                                                     Medium reduce_medium = {}) {
  constexpr bool kTakesMedium = !std::is_same_v<Medium, QueuesMediumLists>;
  let_next_kernel_start();
  wait_for_earlier_kernel();
  const OwnColumns own = is_across ? find_own_result(launch) : find_own_columns<kWidth>(launch);
  const int64_t length = own.segment.stop - own.segment.start;
  const bool is_longer = length > (kTakesMedium ? tuning::kLongestForGroup : kLanes);
  if (!is_across) queue_lists(launch, own.segment, own.column == 0 && is_longer);
  if (own.result >= 0 && length <= kLanes) reduce_short(own, static_cast<int>(length));
  if constexpr (kTakesMedium) reduce_medium(own);
}

// The source of a kernel's tasks. kQueued is everything in the ListQueues, and kChunks is only
// their chunks of long lists. kAcross is an AcrossLevel. kEither picks kQueued or kAcross at run
// time.
enum class Tasks { kQueued, kChunks, kAcross, kEither };

// One unit of work: a few neighbouring columns of a chunk, or of a whole segment of up to kChunk
// items.
struct ColumnTask {
  int64_t first;         // the number of the first item
  int64_t position;      // the position of that item in its segment
  int64_t column;        // the first column
  int64_t result;        // the index of that column's result
  int64_t context;       // the index at which that column's context is kept between passes
  int64_t partial;       // the index of that column's partial, or -1 for a whole segment
  int64_t partial_step;  // the distance between the partials of neighbouring columns
  int length;
  int results;           // how many columns have a result; the others only pad a chunk's partials
  uint32_t live_rounds;  // bit r says whether any of items 32r to 32r + 31 reaches the column
};

template <Tasks kTasks, int kWidth>
__device__ __forceinline__ int64_t count_tasks(const Launch& launch, bool is_across) {
  if (is_across)
    return launch.across.places[launch.across.chunk_count] * launch.args.columns / kWidth;
  const ScratchHeader& header = *launch.header;
  if (header.bad != 0 || header.overflowed != 0) return 0;
  const uint64_t medium = kTasks == Tasks::kChunks ? 0 : header.medium_lists;
  return static_cast<int64_t>(medium + (header.long_lists_and_chunks & UINT32_MAX)) *
         ceil_div(launch.args.columns, kWidth);
}

__device__ __noinline__ inline void find_task_across(const Launch& launch, int64_t place, int width,
                                                     ColumnTask& task) {
  const AcrossLevel& across = launch.across;
  const int64_t columns = launch.args.columns;
  const int64_t number = run_around(across.places, across.chunk_count, place / columns);
  const AcrossChunk& chunk = across.chunks[number];
  const int64_t column = place - across.places[number] * columns;
  const int64_t result = across.results[chunk.group] * columns + column;
  const auto reach = static_cast<uint32_t>(lesser<int64_t>(column / columns, UINT32_MAX - 1));
  uint32_t live_rounds = 0;
#pragma unroll 8
  for (int round = 0; round < kLanes; ++round)
    live_rounds |= uint32_t{chunk.longest[round] > reach} << round;
  task = {
      chunk.first,
      chunk.position,
      column,
      result,
      result,
      chunk.is_whole ? -1 : place,
      1,
      chunk.length,
      static_cast<int>(lesser<int64_t>(across.results[chunk.group + 1] * columns - result, width)),
      live_rounds};
}

// Returns task `number` of the queues. The chunks of long lists come first, because they take the
// longest.
__device__ __forceinline__ ColumnTask task_from_queues(const Launch& launch, int64_t number,
                                                       int width, int64_t chunks) {
  const ListQueues& queues = launch.queues;
  const int64_t columns = launch.args.columns;
  const int64_t tasks_per_piece = ceil_div(columns, width);
  const int64_t piece = tasks_per_piece == 1 ? number : number / tasks_per_piece;
  const int64_t column = (number - piece * tasks_per_piece) * width;
  const int results = static_cast<int>(lesser<int64_t>(columns - column, width));
  if (piece >= chunks) {
    const MediumList list = queues.medium[piece - chunks];
    const auto packed = static_cast<uint64_t>(list.number_and_length);
    return {list.start,
            0,
            column,
            static_cast<int64_t>(packed / kChunk) * columns + column,
            (queues.most_long + piece - chunks) * columns + column,
            -1,
            0,
            static_cast<int>(packed % kChunk) + 1,
            results,
            UINT32_MAX};
  }
  const int64_t slot = queues.slots_of_chunks[piece];
  const Span span = launch.long_lists[slot];
  const int64_t chunk = piece - queues.first_chunks[slot];
  const int64_t first = span.start + chunk * kChunk;
  return {first,
          chunk * kChunk,
          column,
          span.list * columns + column,
          slot * columns + column,
          first_partial_of_column(launch, slot, column) + chunk,
          ceil_div(span.stop - span.start, kChunk),
          static_cast<int>(lesser<int64_t>(kChunk, span.stop - first)),
          results,
          UINT32_MAX};
}

// Calls run(task, leads) for every task, with each warp working on kHeld tasks at a time. `leads`
// is true in one thread per task. The tasks are kept in shared memory, to leave the registers to
// the folds. A warp's last batch is padded with tasks that have no items and no results.
template <Tasks kTasks, int kWidth, int kHeld, class Run>
__device__ __forceinline__ void for_each_task(const Launch& launch, Run run) {
  __shared__ ColumnTask tasks[tuning::kColumnThreads / kWarp * kHeld];
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  ColumnTask& task = tasks[threadIdx.x / kWarp * kHeld + lane % kHeld];
  const bool is_across =
      kTasks == Tasks::kAcross || (kTasks == Tasks::kEither && launch.is_across());
  let_next_kernel_start();
  wait_for_earlier_kernel();
  const int64_t count = count_tasks<kTasks, kWidth>(launch, is_across);
  const auto chunks = static_cast<uint32_t>(is_across ? 0 : launch.header->long_lists_and_chunks);
#pragma unroll 1
  for (int64_t first = grid_thread() / kWarp * kHeld; first < count;
       first += grid_threads() / kWarp * kHeld) {
    if (lane < kHeld) {
      if (first + lane >= count) {
        task = {0, 0, 0, -1, 0, -1, 0, 0, 0, 0};
      } else if (is_across) {
        find_task_across(launch, (first + lane) * kWidth, kWidth, task);
      } else {
        task = task_from_queues(launch, first + lane, kWidth, chunks);
      }
    }
    __syncwarp();
    run(task, lane < kHeld);
    __syncwarp();
  }
}

}  // namespace jagreduce::detail::cuda
