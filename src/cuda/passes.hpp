// The CUDA kernels that do not depend on the operator.
#pragma once

#include "core/job.hpp"
#include "cuda/kernels/launch.hpp"
#include "cuda/memory.hpp"

namespace jagreduce::detail::cuda {

struct Cutting {
  int tile_keys;  // from one cut to the next
  int item_size;
  int granule = kChunk;  // see cut_offsets
};

// Resets the header and the long lists, and cuts the tiles.
void start_cutting(const Launch& launch, const Cutting& cutting, cudaStream_t stream);

// Cuts offsets into the tiles of per_value_tiles.cuh, and queues the lists that do not fit theirs.
// The header must have been cleared.
void start_cutting_between_lists(const Launch& launch, int row_bytes, cudaStream_t stream);

void start_clearing(ScratchHeader* header, cudaStream_t stream, bool uses_slots = false);

// If the header says that the index is bad, puts its first bad entry into the status.
void start_reporting(const Launch& launch, cudaStream_t stream);

// Sets to zero the results per value that lie outside every list of a job's offsets.
void start_clearing_outside(const Job& job, cudaStream_t stream);

// It starts as zeros.
struct GatherCheck {
  int met_bad;  // see Gather
  unsigned blocks_done;
  unsigned long long entries_from_bad;
};

// If the kernels have met a bad entry of the gather, puts the lowest that is in a list into the
// status.
void start_checking_gather(const Job& job, GatherCheck* state, IndexError* status,
                           cudaStream_t stream);

// Writes the `lists` + 1 running sums of some lengths. A sum stops at one past `lengths.values`,
// and a negative length takes it there.
void start_adding_up(const Index& lengths, int64_t* offsets, Arena& arena);

// Offsets for the same lists. Bad lengths are reported, and give offsets that are bad too.
Index offsets_of_lengths(const Index& lengths, IndexError* status, Arena& arena);
// Whatever the parents hold, the offsets are valid.
Index offsets_of_ascending(const Index& parents, Arena& arena);
// As many lists as there are values, among which are those of the parents that are not empty.
Index offsets_of_runs(const Index& parents, Arena& arena);
// Sets `header->bad` if a parent is bad, as `inspect` judges that.
void start_checking_parents(const Index& parents, ScratchHeader* header, cudaStream_t stream,
                            const Where& where = {});

// A job by ascending parents. Under a mask, values that are in no list come last, and their parent
// is the number of lists.
struct Regrouped {
  Job job;
  const int64_t* sources;  // for global positions: where each value came from
};

// For a bad index it sets `header->bad`, and gives a job that is safe but means nothing.
Regrouped sort_by_parents(const Job& job, ScratchHeader* header, Arena& arena);

}  // namespace jagreduce::detail::cuda
