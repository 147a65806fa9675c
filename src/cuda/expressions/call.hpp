// What the host hands to the kernels of an expression, and what they report. Host and device.
//
// A *job* is one generated function that runs for each entry of a list: for each of its elements or
// tuples, or once. program.hpp says which jobs there are. A *light* list goes through all jobs on
// one warp, in batches.cuh. A *heavy* one is too long for that, and heavy.cuh spreads each of its
// jobs over the whole GPU.
#pragma once

#include "columns/readers.hpp"

namespace jagreduce::detail::cuda::compiled {

// A list may have this many tuples. expressions/node.hpp has the same limit for the CPU.
inline constexpr double kMostWork = 1e12;
// Status::bad_place holds an input's number in its low bits.
inline constexpr int kInputBits = 14;

enum class JobKind {
  kEach,  // It computes something for each entry, and stores or counts that.
  kOnce,  // The same, for a job with at most one entry in each list.
  kKeep,  // It notes the positions of the elements that pass a cut.
  kFold,  // It reduces the entries.
};

struct Status {
  // These two begin as Flag::kUnset, and get the lowest that is found.
  int64_t bad_list;
  int64_t bad_place;
  // The others begin as 0.
  // The first is the most work that was over its limit, as a double's bits so that atomicMax works.
  unsigned long long refused_work;
  unsigned long long is_stopped;  // The host sets this while a kernel runs.
  unsigned long long heavy_lists;
  unsigned long long room_bytes;  // The tables of all heavy lists take so much.
  unsigned long long next_task;
  double entries;  // All heavy lists together have so many in the current job.
};

// The kernel of heavy lists runs kOpen once, and then the other phases for each job. Only folds
// need kFinish.
enum class Phase { kOpen, kMeasure, kSplit, kRun, kFinish };

struct Heavy {
  Phase phase;
  int job;
  int pass;
  int64_t lists;
  double entries;  // This is Status::entries after kMeasure.
  void* states;    // This is the generated struct List, for each.
  char* room;
  int64_t* counts;  // Each list has so many entries in the job, and is cut into so many tasks.
  int64_t* tasks;
  int64_t* first_tasks;
  void* partials;  // There is one for each task.
  void* contexts;  // There is one for each list, in a fold of several passes.
};

struct Call {
  int64_t first_list;  // This is the index in the results of the first list here.
  int64_t lists;
  Status* status;
  int64_t* heavy_lists;  // These are the numbers of the lists that batches.cuh has passed over.
  int counters;          // A block has so many counters of histograms in shared memory.
  bool is_first_round;   // Later rounds only write more entries of weighted histograms.
  Heavy heavy;
};

// Constants, pointers and readers are passed as 8-byte words, so changing a threshold compiles
// nothing. Up to this many are a parameter of the kernel, and more are in global memory.
inline constexpr int kMostWordsByValue = (4096 - sizeof(Call)) / 8;

// ---- the structs that travel in words ----

// An input whose value i is values[places[i]].
struct Gathered {
  const void* values;
  const int64_t* places;
  int64_t length;
  int64_t has_null_places;
};

struct EvenBins {
  double low;
  double high;
  double count;
  double density;  // This is count / (high - low).
  int64_t includes_high;
};

struct UnevenBins {
  const double* edges;
  int64_t count;
  int64_t includes_high;
};

// A histogram without weights. Counts below 2^53 add up exactly as doubles, so in any order.
struct Counts {
  double* totals;
  int64_t bins;
  int64_t first_counter;  // This is negative if the bins have no counters in shared memory.
};

// The entries of a weighted histogram that this round writes. They are numbered through all lists.
struct Window {
  const int64_t* offsets;  // This is null if each list has one entry.
  int64_t first;
  int64_t count;

  // Where a list's first entry belongs, which is before the window if it is negative.
  JAGREDUCE_INLINE int64_t place_of(int64_t list) const {
    return (offsets != nullptr ? offsets[list] : list) - first;
  }
  JAGREDUCE_INLINE int64_t skipped_in(int64_t list) const {
    return greater<int64_t>(-place_of(list), 0);
  }
  JAGREDUCE_INLINE int64_t entries_in(int64_t list) const {
    return greater<int64_t>(lesser(place_of(list + 1), count) - greater<int64_t>(place_of(list), 0),
                            0);
  }
};

}  // namespace jagreduce::detail::cuda::compiled
