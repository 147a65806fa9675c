// The tuning constants of expressions on the GPU, with their reasons. None of them changes a
// result.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail::tuning {

// Blocks are small, because a block holds its resources until its slowest warp has finished.
inline constexpr int kExpressionThreads = 128;
// A grid of a few times the resident blocks balances the load. More blocks would cost time, because
// each adds its counters to the histograms with atomics.
inline constexpr int kMostExpressionBlocks = 4096;

// These two constants and table_bytes_per_warp keep a block within the 48 KiB of shared memory that
// every GPU allows.
inline constexpr int kListBytesPerWarp = 4096;
inline constexpr int kMostSharedCounters = 2816;
// Returns the bytes of shared memory for a warp's tables. Up to a cap, they hold a batch of lists
// with eight elements each.
JAGREDUCE_INLINE constexpr int table_bytes_per_warp(int row_bytes) {
  return row_bytes == 0 ? 16 : lesser(5120, 512 + 256 * row_bytes);
}

// The most steps that one job may take in a light list. One warp needs about a millisecond for that
// many. A list with more goes to the kernel of heavy lists, which costs a second compilation and
// some launches for each job.
inline constexpr double kMostLightWork = 1 << 17;
// The most tasks of one job on heavy lists. Past this many, a fold's tasks become 1024 times as
// long, which still leaves about 1024 of them.
inline constexpr int kMostHeavyTasks = 1 << 20;

// A term that takes at least this many instructions is stored in a table, if it would otherwise be
// computed again for each tuple.
inline constexpr int kCostOfTable = 8;

// The memory budget for the entries of weighted histograms in one round is kLeastEntryBytes, or
// kEntryBytesPerValue for each list and value if that is more. The latter lets a histogram with one
// weight for each value take a single round.
inline constexpr int64_t kLeastEntryBytes = int64_t{1} << 28;
inline constexpr int kEntryBytesPerValue = 48;

// One thread adds up at most this many terms in a row: the weights of one cell, or the sums of the
// sections. A whole warp is many times as quick on more. sums.cu multiplies the limit by the width
// of a row of weights.
inline constexpr int kLongestRunOfThread = 128;

}  // namespace jagreduce::detail::tuning
