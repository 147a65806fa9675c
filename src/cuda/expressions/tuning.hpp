// The tuning constants of expressions on the GPU, with their reasons. None of them changes a
// result.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail::tuning {

// A block lasts as long as its slowest warp, so blocks are small.
inline constexpr int kExpressionThreads = 128;
// A few times as many blocks as are resident balance the load. More would cost time, because each
// block adds its counters to the histograms with atomics.
inline constexpr int kMostExpressionBlocks = 4096;

// Together, these three keep a block within the 48 KiB of shared memory that any card gives it.
inline constexpr int kListBytesPerWarp = 4096;
inline constexpr int kMostSharedCounters = 2816;
// The room for a warp's tables holds a batch of lists that have eight elements each, if it can.
JAGREDUCE_INLINE constexpr int room_of_warp(int row_bytes) {
  return row_bytes == 0 ? 16 : lesser(5120, 512 + 256 * row_bytes);
}

// One warp needs about a millisecond for this many steps. A list with more takes the kernel of
// heavy lists, which costs a second compilation and some launches for each job.
inline constexpr double kMostLightWork = 1 << 17;
// Past this many tasks, those of a fold become 1024 times as long, which still leaves about 1024.
inline constexpr int kMostHeavyTasks = 1 << 20;

// A term that takes at least this many instructions is put in a table, if it would else be computed
// again for each tuple.
inline constexpr int kCostOfTable = 8;

// In one round, the entries of weighted histograms may take the larger of this and 32 bytes for
// each list and value.
inline constexpr int64_t kLeastEntryBytes = int64_t{1} << 28;

// A thread adds up a run of this many weights itself. A warp is many times as quick at a longer
// one, so it takes those in turn unless its threads have more than this many of them.
inline constexpr int kLongestRunOfThread = 128;
inline constexpr int kMostRunsOfWarp = 16;

}  // namespace jagreduce::detail::tuning
