// The Frame, through which generated code reads the kernel's arguments and the current list's data.
#pragma once

#include "cuda/expressions/call.hpp"
#include "cuda/expressions/tuples.cuh"
#include "cuda/kernels/start.cuh"

namespace jagreduce::detail::cuda::compiled {

using columns::ListReader, columns::Mask;

template <int kCount>
struct Words {
  std::conditional_t<(kCount <= kMostWordsByValue), uint64_t[kCount], const uint64_t*> at;
};

// The state of one list. The generated struct Members extends it with the bounds of each variable,
// and the per-list results so far.
struct ListBase {
  int64_t number;
  int64_t room;  // The byte offset of this list's tables within Frame::room.
};

// Pads a list's state to an odd number of 8-byte words, so that the lists of a warp lie in
// different banks of shared memory.
template <class Members>
struct WithSpareWord : Members {
  int64_t spare;
};
template <class Members>
using Padded = std::conditional_t<sizeof(Members) % 16 == 0, WithSpareWord<Members>, Members>;

// The size of a job in one list: its number of entries, and an estimate of their steps including
// all inner loops.
struct Size {
  int64_t count;
  double work;
};

__device__ __noinline__ inline int exact_bin_of(double x, double low, double high, double count,
                                                bool includes_high) {
  return static_cast<int>(scalar::even_bin<double>(x, low, high, count, includes_high));
}

// Both overloads return the bin of x. The underflow is bin 0.
__device__ __forceinline__ int bin_of(double x, const EvenBins& axis) {
  // A multiplication finds the bin of nearly every value. Only a NaN, or a value within the
  // rounding error of an edge, needs the exact rule, which divides.
  const double place = (x - axis.low) * axis.density;
  const double bin = floor(place);
  if (fabs(place - bin - 0.5) < 0.5 - 0x1p-20)
    return 1 + static_cast<int>(lesser(greater(bin, -1.0), axis.count));
  return 1 + exact_bin_of(x, axis.low, axis.high, axis.count, axis.includes_high != 0);
}

__device__ __forceinline__ int bin_of(double x, const UnevenBins& axis) {
  if (axis.includes_high != 0 && x == axis.edges[axis.count]) return static_cast<int>(axis.count);
  return static_cast<int>(
      first_true(0, axis.count + 1, [&](int64_t k) { return x < axis.edges[k]; }));
}

template <class OwnList, int kWordCount>
struct Frame {
  using List = OwnList;
  using Arguments = Words<kWordCount>;

  const Call& call;
  const Arguments& words;
  List& list;
  char* room;
  uint32_t* counters;

  __device__ __forceinline__ Frame of(List& other) const {
    return {call, words, other, room, counters};
  }

  template <class T>
  __device__ __forceinline__ T argument(int word) const {
    T value;
    std::memcpy(&value, &words.at[word], sizeof(value));
    return value;
  }

  __device__ __forceinline__ int64_t result_index() const { return call.first_list + list.number; }

  // Returns the table entries of one element. `start` is the byte offset of its variable's rows
  // within the list's tables.
  template <class Row>
  __device__ __forceinline__ Row& row(int64_t start, int position) const {
    return reinterpret_cast<Row*>(room + list.room + start)[position];
  }

  template <class T>
  __device__ __forceinline__ T load(int word, int64_t i) const {
    return static_cast<T>(__ldg(argument<const Stored<T>*>(word) + i));
  }

  // Without this, each job would wait for memory when it first reads a column.
  template <class T>
  __device__ __forceinline__ void prefetch_value(int word, int64_t i) const {
    prefetch(argument<const T*>(word) + i, 0);
  }

  template <class T>
  __device__ __forceinline__ T gather(int word, int input, int64_t i) const {
    const auto [values, places, length, has_null_places] = argument<Gathered>(word);
    const int64_t place = __ldg(places + i);
    if (static_cast<uint64_t>(place) < static_cast<uint64_t>(length))
      return static_cast<T>(__ldg(static_cast<const Stored<T>*>(values) + place));
    if (place >= 0 || has_null_places == 0)
      columns::Flag{&call.status->bad_place}.set(i << kInputBits | input);
    return T{};
  }

  __device__ __forceinline__ bool is_listed(int word) const {
    const auto lists = argument<ListReader>(word);
    return lists.present.present(list.number) && lists.part.at(list.number) != columns::Part::kNull;
  }

  // Returns the current list's bounds in one input. A bad list is reported, and counts as empty.
  __device__ __forceinline__ Span bounds(int word) const {
    const auto lists = argument<ListReader>(word);
    // Prefetch the bounds of the list that this thread will have in the warp's next batch.
    const int64_t next = lists.part.first + list.number + kWarp;
    const int size = lists.starts.dtype == JAGREDUCE_INT64 ? 8 : 4;
    if (lists.starts.data != nullptr)
      prefetch(static_cast<const char*>(lists.starts.data) + next * size, 0);
    return lists.at(list.number, {&call.status->bad_list});
  }

  // Reports the current list as bad if `holds` is false. Returns `holds`.
  __device__ __forceinline__ bool require(bool holds) const {
    if (!holds) columns::Flag{&call.status->bad_list}.set(list.number);
    return holds;
  }

  // Returns whether the work is within the limit. If not, records it for the host to report.
  __device__ __forceinline__ bool allows(double work, double most = kMostWork) const {
    if (work > most) atomicMax(&call.status->refused_work, with_bits_of<unsigned long long>(work));
    return work <= most;
  }

  // Returns a number of tuples for use as a value in an expression. The limit here is the range of
  // int64, and not kMostWork.
  __device__ __forceinline__ int64_t counted(TupleCount ways) const {
    return allows(ways.rough, 0x1p63 - 1024) ? ways.exact : 0;
  }

  __device__ __forceinline__ bool is_stopped() const {
    return *static_cast<volatile unsigned long long*>(&call.status->is_stopped) != 0;
  }

  __device__ __forceinline__ void count(int word, int bin) const {
    const auto [totals, bins, first_counter] = argument<Counts>(word);
    if (first_counter < 0) {
      atomicAdd(totals + bin, 1.0);
    } else if (atomicAdd(counters + static_cast<int>(first_counter) + bin, 1U) == UINT32_MAX) {
      atomicAdd(totals + bin, 0x1p32);
    }
  }

  // Adds the block's counters in shared memory to a histogram's totals. All threads of the block
  // must call this function, after they have finished counting.
  __device__ __forceinline__ void add_counters(int word) const {
    const auto [totals, bins, first_counter] = argument<Counts>(word);
#pragma unroll 1
    for (int bin = threadIdx.x; first_counter >= 0 && bin < bins; bin += blockDim.x) {
      if (const uint32_t count = counters[first_counter + bin]; count != 0)
        atomicAdd(totals + bin, static_cast<double>(count));
    }
  }
};

// Returns the bytes that a table of this many rows takes, rounded up to a multiple of kVectorBytes.
template <class Row>
__device__ __forceinline__ int64_t table_bytes(int64_t rows) {
  return (rows * sizeof(Row) + kVectorBytes - 1) & -kVectorBytes;
}

template <class... All>
struct Jobs {
  template <class Visit>
  __device__ __forceinline__ static void for_each(Visit visit) {
    (visit(All{}), ...);
  }
};

__device__ __forceinline__ int lane_in_warp() { return static_cast<int>(threadIdx.x % kWarp); }

// Tests one element on each thread for a kKeep job, and appends the positions of those that pass to
// their lists' tables. Consecutive threads have consecutive elements, which may belong to several
// lists. The whole warp must call this function.
template <class Job, class Frame, class Int>
__device__ __forceinline__ void keep_elements(const Frame& f, bool exists, Int position,
                                              Int count) {
  const int lane = lane_in_warp();
  const bool is_kept = exists && Job::entry(f, position);
  const unsigned kept_below = __ballot_sync(kWholeWarp, is_kept) & ((1U << lane) - 1);
  const int first_lane = position < lane ? lane - static_cast<int>(position) : 0;
  const int rank = exists ? Job::kept_count(f) + __popc(kept_below >> first_lane) : 0;
  __syncwarp();
  if (is_kept) Job::kept_position(f, rank) = static_cast<int>(position);
  if (exists && (position == count - 1 || lane == kWarp - 1))
    Job::kept_count(f) = rank + (is_kept ? 1 : 0);
  __syncwarp();
}

// Runs `work` between clearing the block's counters and adding them to the histograms.
template <class Program, class Work>
__device__ __forceinline__ void with_counters(const Call& call,
                                              const typename Program::Frame::Arguments& words,
                                              typename Program::Frame::List& list, char* room,
                                              Work work) {
  extern __shared__ uint32_t counters[];
  for (int k = threadIdx.x; k < call.counters; k += blockDim.x) counters[k] = 0;
  __syncthreads();
  const typename Program::Frame f{call, words, list, room, counters};
  work(f);
  __syncthreads();
  Program::add_counters(f);
}

}  // namespace jagreduce::detail::cuda::compiled
