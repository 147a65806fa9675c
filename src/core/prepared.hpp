// Runs a job through an array of sorted positions, without moving its values. This serves a
// prepared index, and the calls by unordered parents for which Job::keeps_input_order is true.
#pragma once

#include "core/job.hpp"

namespace jagreduce::detail {

// Copies `count` rows of bytes. Row i is read from row sources[i], and written to row targets[i].
// Either array may be absent, and then that row is i.
struct RowCopy {
  const char* from;
  char* to;
  int64_t count;
  int64_t row_bytes;
  int64_t from_stride;  // in bytes
  int64_t from_rows;
  PositionArray sources{};
  PositionArray targets{};
  Where where{};     // Row i has no source if this excludes i.
  uint8_t fill = 0;  // A row without a source, or with one out of range, is filled with this byte.

  // These return the source and the target of row i, or a negative number if it has none.
  JAGREDUCE_INLINE int64_t source_of(int64_t i) const {
    const int64_t source = sources.data != nullptr ? sources.at(i) : i;
    return source < from_rows && !where.excludes(i) ? source : -1;
  }
  JAGREDUCE_INLINE int64_t target_of(int64_t i) const {
    const int64_t target = targets.data != nullptr ? targets.at(i) : i;
    return target < count ? target : -1;
  }
};

// Sets to[i] to whether value order[i] is present.
struct MaskCopy {
  Where where;
  PositionArray order;
  int64_t count;
  uint8_t* to;

  JAGREDUCE_INLINE void operator()(int64_t i) const {
    const int64_t value = order.at(i);
    to[i] = value >= 0 && value < count && where.present(value) ? 1 : 0;
  }
};

// Turns global positions among the sorted values into positions among the original ones.
struct PositionLookup {
  int64_t* positions;
  int64_t count;
  PositionArray order;
  Index lists;  // the offsets of the lists among the sorted values
  // For scans and argsort, this is the number of columns, and for reductions it is 0. The results
  // of a value that is in no list stay 0.
  int64_t results_per_value = 0;

  JAGREDUCE_INLINE void operator()(int64_t k) const {
    if (results_per_value > 0) {
      const int64_t value = k / results_per_value;
      if (value < lists.at(0) || value >= lists.at(lists.lists)) return;
    }
    const int64_t position = positions[k];
    if (position >= 0 && position < lists.values) positions[k] = order.at(position);
  }
};

// The operations that run_by_order needs of a device. The CPU and CUDA engines each implement them.
class Mover {
 public:
  // Allocates scratch memory, which lasts until the call's work has run.
  virtual char* take(int64_t bytes) = 0;
  virtual void copy(const RowCopy& copy) = 0;
  virtual void copy(const MaskCopy& copy) = 0;
  virtual void copy(const PositionLookup& lookup) = 0;
  // Runs a job in which the values of each list are consecutive.
  virtual void run(const Job& job) = 0;

 protected:
  ~Mover() = default;
};

// Runs a job whose offsets point into `order`, which holds the position of every value. All other
// arrays of the job are in the input's order.
void run_by_order(const Job& job, const PositionArray& order, Mover& mover);

// Returns the copy that performs a broadcast by parents, which needs no sort. A value whose parent
// is out of range gets zeros.
RowCopy broadcast_by_parents(const Job& job);

// Checks a call of jagreduce_prepare, and fills in its job. The job's first two outputs are the
// offsets and the order, and both have the dtype `order.dtype`.
void check_preparation(const jagreduce_call& call, Job& job, Regions& regions);

}  // namespace jagreduce::detail
