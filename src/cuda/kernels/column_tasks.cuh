// Finds the work of the kernels that read straight from global memory. Those serve starts and
// stops, rows, and reductions across lists. Nothing here knows the operator.
//
// A "segment" is the items that are reduced together: a list's values or rows, or across lists a
// group's lists. Each of its columns gives one result.
#pragma once

#include "cuda/kernels/report.cuh"

namespace jagreduce::detail::cuda {

__device__ __forceinline__ Span span_of_group(const Index& groups, int64_t group) {
  return groups.data == nullptr ? Span{0, 0, groups.values} : groups.span_of(group);
}

// The run that holds `value`, among `count` runs with these offsets.
__device__ __forceinline__ int64_t run_around(const int64_t* offsets, int64_t count,
                                              int64_t value) {
  return first_past(value, 1, count, offsets[count], [&](int64_t k) { return offsets[k]; }) - 1;
}

// One thread's columns of a whole segment.
struct OwnColumns {
  Span segment;
  int64_t column;
  int64_t result;  // of that column; -1 where the thread has nothing to do
};

__device__ __noinline__ inline OwnColumns find_own_result(const Launch& launch) {
  const AcrossLevel& across = launch.across;
  const int64_t columns = launch.args.columns;
  const int64_t result = grid_thread();
  if (result >= across.results[across.groups.lists] * columns) return {{}, 0, -1};
  const int64_t group = run_around(across.results, across.groups.lists, result / columns);
  return {span_of_group(across.groups, group), result - across.results[group] * columns, result};
}

// A thread has kWidth columns of a list, or one result of a group. Sets `bad` for a bad list.
template <int kWidth>
__device__ __forceinline__ OwnColumns find_own_columns(const Launch& launch, bool& bad) {
  if (kWidth == 1 && launch.is_across()) return find_own_result(launch);
  const auto threads_per_list = static_cast<uint64_t>(ceil_div(launch.args.columns, kWidth));
  const auto thread = static_cast<uint64_t>(grid_thread());
  const auto list =
      static_cast<int64_t>(threads_per_list == 1 ? thread : thread / threads_per_list);
  if (list >= launch.index.lists) return {{}, 0, -1};
  const Span span = launch.index.span_of(list);
  const auto column = static_cast<int64_t>(thread - list * threads_per_list) * kWidth;
  bad = !launch.index.is_list(span.start, span.stop);
  return {span, column, bad ? -1 : list * launch.args.columns + column};
}

// Leaves a list of over kLanes items for the next kernel.
__device__ __noinline__ inline void queue_list(const Launch& launch, const Span span) {
  const ListQueues& queues = launch.queues;
  ScratchHeader& header = *launch.header;
  const int64_t length = span.stop - span.start;
  if (length <= kChunk) {
    const auto slot = static_cast<int64_t>(atomicAdd(&header.middling_lists, 1));
    if (slot < queues.most_middling) {
      queues.middling[slot] = {span.start, span.list * kChunk + length - 1};
      return;
    }
  } else {
    // One addition keeps the long lists in the order of their chunks.
    const int64_t chunks = ceil_div(length, kChunk);
    const uint64_t before = atomicAdd(&header.long_lists_and_chunks, (uint64_t{1} << 32) + chunks);
    const int64_t first_chunk = before & UINT32_MAX;
    if (first_chunk + chunks <= queues.most_chunks &&
        static_cast<int64_t>(before >> 32) < queues.most_long) {
      launch.long_lists[before >> 32] = span;
      queues.first_chunks[before >> 32] = first_chunk;
      return;
    }
  }
  header.overflowed = 1;
}

// Some neighbouring columns of a chunk, or of a whole segment that is no longer than one.
struct ColumnTask {
  int64_t first;     // item
  int64_t position;  // of that item in its segment
  int64_t column;
  int64_t result;        // of that column
  int64_t context;       // where that column's is kept between passes
  int64_t partial;       // where its result goes, or -1 for a whole segment
  int64_t partial_step;  // from one column to the next
  int length;
  int results;           // how many of the columns have one; the others only pad a chunk's partials
  uint32_t live_rounds;  // bit r says whether any of items 32r to 32r + 31 reaches the column
};

template <int kWidth>
__device__ __forceinline__ int64_t count_tasks(const Launch& launch) {
  if (launch.is_across())
    return launch.across.places[launch.across.chunk_count] * launch.args.columns / kWidth;
  const ScratchHeader& header = *launch.header;
  if (header.bad != 0 || header.overflowed != 0) return 0;
  return static_cast<int64_t>(header.middling_lists + (header.long_lists_and_chunks & UINT32_MAX)) *
         ceil_div(launch.args.columns, kWidth);
}

__device__ __forceinline__ ColumnTask task_across(const Launch& launch, int64_t place, int width) {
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
  return {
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

// Chunks come first, because they take the longest.
__device__ __forceinline__ ColumnTask task_from_queues(const Launch& launch, int64_t number,
                                                       int width) {
  const ListQueues& queues = launch.queues;
  const int64_t columns = launch.args.columns;
  const int64_t tasks_per_piece = ceil_div(columns, width);
  const int64_t piece = tasks_per_piece == 1 ? number : number / tasks_per_piece;
  const int64_t column = (number - piece * tasks_per_piece) * width;
  const int results = static_cast<int>(lesser<int64_t>(columns - column, width));
  const uint64_t counts = launch.header->long_lists_and_chunks;
  const int64_t chunks = counts & UINT32_MAX;
  if (piece >= chunks) {
    const MiddlingList list = queues.middling[piece - chunks];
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
  const int64_t slot = first_past(piece, 1, static_cast<int64_t>(counts >> 32), chunks,
                                  [&](int64_t k) { return queues.first_chunks[k]; }) -
                       1;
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

// A number past the last gives a task with no items and no results.
template <int kWidth>
__device__ __noinline__ void find_task(const Launch& launch, int64_t number, int64_t count,
                                       ColumnTask& task) {
  if (number >= count) {
    task = {0, 0, 0, -1, 0, -1, 0, 0, 0, 0};
  } else {
    task = launch.is_across() ? task_across(launch, number * kWidth, kWidth)
                              : task_from_queues(launch, number, kWidth);
  }
}

}  // namespace jagreduce::detail::cuda
