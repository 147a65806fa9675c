// Every tuning constant of the CPU engine, with its reason. None of them changes a result.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail::tuning {

// Lists handed to a kernel at once: enough to pay for the call, few enough that reading the index
// and reading the values overlap in the memory system.
inline constexpr int kBatchLists = 128;
// A list of up to 32 chunks keeps their results on the stack, so a batch can hold it.
inline constexpr int kLongestInBatch = kLanes * kChunk;
// Values plus lists that repay waking one more thread.
inline constexpr int64_t kWorkPerThread = int64_t{1} << 16;
// Shares per thread, so that a slow core or an uneven share does not hold the rest up.
inline constexpr int kSharesPerThread = 8;
// The values of a long list that a thread takes at a time.
inline constexpr int kValuesPerTask = 128 * kChunk;
// How far ahead values and the index are prefetched: about one memory latency of streaming.
inline constexpr int kPrefetchBytes = 2048;
// A loop that only reads, over this much or more, is followed by the processor's own prefetcher. A
// distant prefetch slows AMD's (Zen 3) by a fifth, and helps Intel's (Ice Lake) across pages.
inline constexpr int kStreamBytes = 1024;
constexpr int stream_prefetch_bytes(bool is_intel) { return is_intel ? 4096 : 768; }
// Ascending parents are judged this many values at a time. Where those span at least the lists
// below, stepping each value's own list is faster than finding the lists' bounds. How many depends
// on what restarts a list: a mask, a load from the output, or a branch (see value_folds.hpp).
inline constexpr int kBlockValues = 512;
inline constexpr int kFewestListsInRegister = kBlockValues / 32;
inline constexpr int kFewestListsInOutput = kBlockValues / 6;
inline constexpr int kFewestListsByBranch = kBlockValues * 2;
// After a block of longer lists, values go by bounds for a while, which doubles each time.
inline constexpr int kFewestBetweenBlocks = 1024;
inline constexpr int kMostBetweenBlocks = 1 << 18;
// How many values ahead a scatter prefetches its accumulator, where those outgrow this much cache.
inline constexpr int kScatterLookahead = 24;
inline constexpr int64_t kScatterCacheBytes = 1 << 20;
// From this mean length on, so many lists are longer than kLanes that all get lanes from the start.
// The lanes may take this much, which the last-level cache holds.
inline constexpr int64_t kShortestScatteredInLanes = 14;
inline constexpr int64_t kScatteredLanesBytes = 4 << 20;
// How many values are searched at a time for those of long lists, whose lanes are then prefetched.
inline constexpr int kScatterQueue = 256;
// How many values ahead the two rows of a dot product are prefetched.
inline constexpr int kProductsLookahead = 8;
// With more lists than this for each value, comparing the parents is quicker than counting them.
inline constexpr int kListsPerComparedValue = 8;
// In a scatter every thread reads all parents and mispredicts on those of others, which takes
// this many threads to win back.
inline constexpr int kFewestScatterThreads = 4;
// Unordered parents are first sorted into bins of lists. A bin of this many values plus lists fits
// the second-level cache, and so do the open cache lines of the most bins.
inline constexpr int64_t kWorkPerBin = 1 << 16;
inline constexpr int64_t kMostBins = 1024;
// With fewer lists, or fewer values plus lists, one sort misses the cache too seldom to repay two.
inline constexpr int64_t kFewestListsForBins = 8 * kMostBins;
inline constexpr int64_t kLeastWorkForBins = 1 << 22;
// Rows are folded a window of columns at a time. The kLanes runs of accumulators of a window take
// at most this much, so that they stay in the first-level cache.
inline constexpr int kWindowBytes = 32 * 1024;
inline constexpr int kWidestWindowOfLanes = 128;
// A window that needs no lanes in memory is wide enough to hold the rows of most networks whole.
inline constexpr int kWidestWindow = 1024;
// The numbers of rows that are converted at a time. As float32 they fit the first-level cache.
inline constexpr int kStagedElements = 4096;
// Across lists, folding one list by itself costs about as much as passing over this many.
inline constexpr int kItemsPerLoneItem = 16;
// The steps that a list of narrow rows, or a group of lists, takes before it looks at its length.
// A mispredicted branch costs as much as several, and a group's steps take more instructions.
inline constexpr int kStepsOfNarrowRows = 6;
inline constexpr int kStepsOfGroup = 4;
// Across short lists each step waits for the one before it in its lane, so even a fold that may
// take any order uses a few lanes.
inline constexpr int kLanesAcross = 4;
// The cells that one task of a long list of rows fills: enough to pay for looking at its lists.
inline constexpr int kMostCellsPerTask = 1 << 14;
// The steps that a scan takes of a list before it looks at the length: few lists are longer. The
// second is for a batch with fewer values than lists.
inline constexpr int kStepsOfScan = 6;
inline constexpr int kStepsOfSparseScan = 2;
// The values that pass between the two stages of a formula at a time. They fit the first-level
// cache, and any list of a batch fits them.
inline constexpr int kValuesBetweenStages = 2 * kChunk;
// For results per value, rows are transposed a cache line's columns at a time, in blocks that stay
// in the first-level cache.
inline constexpr int kTransposedColumns = 16;
inline constexpr int kTransposedValues = 4096;
// Lists up to this length are sorted together, each value against its neighbours on both sides.
inline constexpr int kLongestByNeighbours = 8;
// Counting takes the square of a list's length, over the keys that a vector holds. Up to here it
// beats sorting, or selecting one rank.
constexpr int longest_counted(int keys_per_vector, bool selects) {
  return greater(keys_per_vector * (selects ? 6 : 16), kLanes);
}
// From this length on, keys of up to 32 bits are sorted faster by digits than by VQSort, which has
// to compare 64 bits. From the second, three wide digits beat four narrow ones.
inline constexpr int kFewestForDigits = 256;
inline constexpr int kFewestForWideDigits = 4096;
// Up to this k, top_k of a long list keeps the best so far in order, which takes up to k steps a
// value.
inline constexpr int kMostKeptWinners = 16;
// The values of short lists that are sorted at a time.
inline constexpr int kSortedValues = 2048;
// Selecting one rank of a long list takes about this fraction of the time that sorting it does.
inline constexpr int kSelectionsPerSort = 4;

}  // namespace jagreduce::detail::tuning
