// The CUDA kernels that do not depend on the operator.
#pragma once

#include "core/job.hpp"
#include "cuda/kernels/launch.hpp"
#include "cuda/memory.hpp"

namespace jagreduce::detail::cuda {

struct Cutting {
  int tile_keys;  // the bytes of work from one cut to the next
  int item_size;
  int granule = kChunk;  // see cut_offsets
};

// Resets the scratch header and the long-list slots, and writes the extent of each tile.
void start_cutting(const Launch& launch, const Cutting& cutting, cudaStream_t stream);

// Cuts offsets into the tiles of per_value_tiles.cuh, and queues the lists that do not fit theirs.
// The header must have been cleared.
void start_cutting_between_lists(const Launch& launch, int row_bytes, cudaStream_t stream);

void start_clearing(ScratchHeader* header, cudaStream_t stream, bool uses_slots = false);

// If the header says that the index is bad, puts its first bad entry into the status.
void start_reporting(const Launch& launch, cudaStream_t stream);

// Sets to zero the results per value that lie outside every list of a job's offsets.
void start_clearing_outside(const Job& job, cudaStream_t stream);

// The device state of start_checking_gather. It must be zeroed before use.
struct GatherCheck {
  int met_bad;  // see Gather
  unsigned blocks_done;
  unsigned long long entries_from_bad;  // index.values minus the first bad position; 0 if none
};

// If a kernel has met a bad gather entry, writes the first bad entry that lies in a list to
// `status`.
void start_checking_gather(const Job& job, GatherCheck* state, IndexError* status,
                           cudaStream_t stream);

// Writes the `lengths.lists` + 1 prefix sums of the lengths, starting with 0. The sums saturate at
// `lengths.values` + 1, and a negative length saturates them at once.
void start_adding_up(const Index& lengths, int64_t* offsets, Arena& arena);

// Converts lengths to offsets. Bad lengths are reported in `status`, and give bad offsets too.
Index offsets_of_lengths(const Index& lengths, IndexError* status, Arena& arena);
// Converts ascending parents to offsets, which are valid even if the parents are not.
Index offsets_of_ascending(const Index& parents, Arena& arena);
// Converts ascending parents to offsets with one list per value. List k is the run of equal parents
// that begins at value k, or is empty. The size thus does not depend on `parents.lists`.
Index offsets_of_runs(const Index& parents, Arena& arena);
// Sets `header->bad` if `inspect` finds a bad parent.
void start_checking_parents(const Index& parents, ScratchHeader* header, cudaStream_t stream,
                            const Where& where = {});

// A job whose values have been sorted by parent, so that its index is ascending parents. Under a
// mask, the values that are in no list come last, and their parent is the number of lists.
struct Regrouped {
  Job job;
  const int64_t* sources;  // the original position of each value, for global positions
};

// Sorts a job's values stably by parent. For a bad index it sets `header->bad`, and returns a job
// that is safe to run but whose results mean nothing.
Regrouped sort_by_parents(const Job& job, ScratchHeader* header, Arena& arena);

}  // namespace jagreduce::detail::cuda
