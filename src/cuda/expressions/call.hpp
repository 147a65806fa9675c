// The arguments that the host passes to an expression's kernels, and the status that they report
// back. This header compiles for both host and device.
//
// A *job* is one generated function that runs for each entry of a list: for each of its elements or
// tuples, or once. program.hpp says which jobs there are. A *light* list goes through all jobs on
// one warp, in batches.cuh. A *heavy* one is too long for that, and heavy.cuh spreads each of its
// jobs over the whole GPU.
#pragma once

#include "columns/readers.hpp"

namespace jagreduce::detail::cuda::compiled {

// The most tuples that a list may have. expressions/node.hpp has the same limit for the CPU.
inline constexpr double kMostWork = 1e12;
// Status::bad_place is `position << kInputBits | input`, where `input` is the input's number.
inline constexpr int kInputBits = 14;

enum class JobKind {
  kEach,  // Computes something for each entry, and stores or counts it.
  kOnce,  // Like kEach, but with at most one entry in each list.
  kKeep,  // Records the positions of the elements that pass a cut.
  kFold,  // Reduces the entries.
};

struct Status {
  // These two start as Flag::kUnset. Kernels lower them to the first bad list, and the first bad
  // entry of a gather index.
  int64_t bad_list;
  int64_t bad_place;
  // The members from here on start as 0. `refused_work` is the largest amount of work that was over
  // its limit, stored as a double's bits so that atomicMax works.
  unsigned long long refused_work;
  unsigned long long is_stopped;  // The host sets this while a kernel runs.
  unsigned long long heavy_lists;
  unsigned long long room_bytes;  // The total size of the tables of all heavy lists.
  unsigned long long next_task;
  double entries;  // The current job's total number of entries in all heavy lists.
};

// The kernel of heavy lists runs kOpen once, and then the other phases for each job. Only folds
// need kFinish.
enum class Phase { kOpen, kMeasure, kSplit, kRun, kFinish };

struct Heavy {
  Phase phase;
  int job;
  int pass;
  int64_t lists;
  double entries;  // A copy of Status::entries, taken after kMeasure.
  void* states;    // An array of the generated struct List, one for each heavy list.
  // The scratch buffer that holds the tables of all heavy lists.
  char* room;
  // For each heavy list: its number of entries in the current job, the number of tasks that they
  // are cut into, and the index of its first task.
  int64_t* counts;
  int64_t* tasks;
  int64_t* first_tasks;
  void* partials;  // A fold's partial result for each task.
  void* contexts;  // The context of each list, in a fold of several passes.
};

struct Call {
  int64_t first_list;  // The index in the results of this launch's first list.
  int64_t lists;
  Status* status;
  int64_t* heavy_lists;  // The numbers of the lists that batches.cuh leaves to heavy.cuh.
  int counters;          // The number of histogram counters in each block's shared memory.
  bool is_first_round;   // Later rounds only write more entries of weighted histograms.
  Heavy heavy;
};

// Constants, pointers and readers are passed as an array of 8-byte *words*, so changing a constant
// in an expression needs no new compilation. An array of up to this many words is passed as a
// kernel parameter, and a longer one in global memory.
inline constexpr int kMostWordsByValue = (4096 - sizeof(Call)) / 8;

// ---- structs that are passed in the array of words ----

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
  double density;  // count / (high - low)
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
  int64_t first_counter;  // The first bin's counter in shared memory, or -1 if there is none.
};

// The range of a weighted histogram's entries that the current round writes. Entries are numbered
// consecutively across all lists.
struct Window {
  const int64_t* offsets;  // The number of each list's first entry, or null if each list has one.
  int64_t first;
  int64_t count;

  // Returns the position of a list's first entry relative to the window. It is negative if the list
  // begins before the window.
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
