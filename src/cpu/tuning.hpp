// Every tuning constant of the CPU engine, with its reason. None of them changes a result.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail::tuning {

// The most lists in one batch. That is enough to pay for the call to the operator's loops, and few
// enough that reading the index and reading the values overlap in the memory system.
inline constexpr int kBatchLists = 128;
// The longest list that is reduced as part of a batch. The results of its 32 chunks fit on the
// stack. Longer lists are set aside until all batches are done.
inline constexpr int kLongestInBatch = kLanes * kChunk;
// The amount of work, counted as values plus lists, that justifies waking one more thread.
inline constexpr int64_t kWorkPerThread = int64_t{1} << 16;
// The work is cut into this many shares per thread, so that a slow core or an uneven share does not
// hold up the other threads.
inline constexpr int kSharesPerThread = 8;
// The number of values of a long list that a thread takes at a time.
inline constexpr int kValuesPerTask = 128 * kChunk;
// How far ahead values and the index are prefetched: about one memory latency of streaming.
inline constexpr int kPrefetchBytes = 2048;
// When a read-only loop covers at least this many bytes, the hardware prefetcher follows it, and
// the software prefetch distance depends on the vendor. A long distance slows AMD (Zen 3) by a
// fifth, but helps Intel (Ice Lake) across page boundaries.
inline constexpr int kStreamBytes = 1024;
constexpr int stream_prefetch_bytes(bool is_intel) { return is_intel ? 4096 : 768; }
// From this mean list length on, tallying lists one by one is faster than folding eight at a time.
inline constexpr int kLeastMeanLengthToTally = 4;
// How many lists ahead a tally prefetches. any and all may skip most values, so a fixed distance in
// bytes would fetch the wrong ones.
inline constexpr int kTallyLookahead = 24;
// Ascending parents are examined in blocks of kBlockValues values. If a block spans at least as
// many lists as the thresholds below, adding each value directly to its list's result is faster
// than finding the lists' bounds first. The threshold depends on how the accumulator is reset for a
// new list: by a bit mask, by a load from the output, or by a branch (see value_folds.hpp).
inline constexpr int kBlockValues = 512;
inline constexpr int kFewestListsInRegister = kBlockValues / 32;
inline constexpr int kFewestListsInOutput = kBlockValues / 6;
inline constexpr int kFewestListsByBranch = kBlockValues * 2;
// When a block's lists are too long for that, the next kFewestBetweenBlocks values are reduced by
// their lists' bounds before another block is examined. The interval doubles each time that happens
// in a row, up to kMostBetweenBlocks.
inline constexpr int kFewestBetweenBlocks = 1024;
inline constexpr int kMostBetweenBlocks = 1 << 18;
// A scatter prefetches the accumulator that it will need kScatterLookahead values later, if the
// accumulators together take more than kScatterCacheBytes. A gather by unordered parents prefetches
// its rows by the same rule.
inline constexpr int kScatterLookahead = 24;
inline constexpr int64_t kScatterCacheBytes = 1 << 20;
// From this mean list length on, so many lists have over kLanes values that a scatter gives every
// list kLanes accumulators from the start. Those accumulators may take kScatteredLanesBytes in all,
// which the last-level cache holds.
inline constexpr int64_t kShortestScatteredInLanes = 14;
inline constexpr int64_t kScatteredLanesBytes = 4 << 20;
// When a scatter folds its long lists again, it queues this many values, picks out those that
// belong to long lists, and prefetches their accumulators.
inline constexpr int kScatterQueue = 256;
// A gather alternates between prefetching and copying this many rows, so that memory stays busy.
// Its loops are unrolled whole for any step up to 16.
inline constexpr int kGatherStep = 8;
// How many values ahead the two rows of a dot product are prefetched.
inline constexpr int kProductsLookahead = 8;
// With more than this many lists per value, a comparison sort of the parents is faster than a
// counting sort.
inline constexpr int kListsPerComparedValue = 8;
// The fewest threads for which a parallel scatter pays. Every thread reads all parents, and
// mispredicts branches on the parents that belong to other threads.
inline constexpr int kFewestScatterThreads = 4;
// Large inputs with unordered parents are first sorted into bins of neighbouring lists. A bin of
// kWorkPerBin values plus lists fits the second-level cache. So do the cache lines that the sort is
// writing to, with up to kMostBins bins.
inline constexpr int64_t kWorkPerBin = 1 << 16;
inline constexpr int64_t kMostBins = 1024;
// Bins are used only from this many lists, and this many values plus lists. Below that, sorting
// directly by list misses the cache too seldom to justify a second sort.
inline constexpr int64_t kFewestListsForBins = 8 * kMostBins;
inline constexpr int64_t kLeastWorkForBins = 1 << 22;
// Rows are folded one window of columns at a time. A window has kLanes accumulators per column,
// which together take at most kWindowBytes, so that they stay in the first-level cache.
inline constexpr int kWindowBytes = 32 * 1024;
inline constexpr int kWidestWindowOfLanes = 128;
// The most columns in a window that does not keep kLanes accumulators per column in memory. That is
// wide enough for a whole row of most neural networks.
inline constexpr int kWidestWindow = 1024;
// How many elements of rows are converted at a time. As float32 they fit the first-level cache.
inline constexpr int kStagedElements = 4096;
// In a reduction across lists, a call that folds a single list costs about as much as skipping this
// many lists that are too short to reach the current window of columns.
inline constexpr int kItemsPerLoneItem = 16;
// How many rows the column loops fold, under masks, between two checks of the length. The first
// figure is for dense rows that fit one cell, and the second for other short segments, such as a
// group of lists. A mispredicted branch costs as much as several steps, and the steps of the second
// kind take more instructions.
inline constexpr int kStepsOfNarrowRows = 6;
inline constexpr int kStepsOfGroup = 4;
// In a reduction across short lists, each update of an accumulator waits for the previous one. So
// even an operator that allows any order uses this many accumulators per column.
inline constexpr int kLanesAcross = 4;
// The most cells that one task of a long segment computes. That is enough to pay for reading the
// bounds of the segment's lists.
inline constexpr int kMostCellsPerTask = 1 << 14;
// A scan takes a list in rounds of a fixed number of values, and checks the list's length only
// between rounds. A round that covers most lists whole makes that check easy to predict. The
// size of a round depends on the mean length of the batch's lists.
inline constexpr int kStepsOfSparseScan = 2;  // for a mean below 1
inline constexpr int kStepsOfScan = 6;        // for a mean below kStepsOfScan
inline constexpr int kStepsOfLongScan = 8;    // for longer lists; it must divide kLanes
// A scan under a mask has shorter rounds, because each of its steps takes more instructions.
inline constexpr int kStepsOfMaskedScan = 4;
// From this many lists per value on, most lists are empty. A masked scan then skips them one by
// one, which is faster than a round for each.
inline constexpr int kListsPerValueToSkip = 2;
// A broadcast of words of `size` bytes writes this many copies between checks of a list's length.
// That covers most short lists, and fills at least two 16-byte vectors.
constexpr int copies_per_broadcast_round(int size) { return greater(8, 32 / size); }
// The size of the buffer between the two stages of a formula, in values. The buffer fits the
// first-level cache, and holds any list that the loops receive in a batch.
inline constexpr int kValuesBetweenStages = 2 * kChunk;
// Methods with a result per value transpose their rows. They take a cache line's worth of columns
// at a time, in blocks of kTransposedValues values that stay in the first-level cache.
inline constexpr int kTransposedColumns = 16;
inline constexpr int kTransposedValues = 4096;
// Lists up to this length are sorted many at a time, by comparing each value with its neighbours on
// both sides.
inline constexpr int kLongestByNeighbours = 8;
// Returns the longest list that is sorted by counting smaller keys, which takes time proportional
// to length^2 / keys_per_vector. Up to this length, counting beats a general sort or, if `selects`
// is set, the selection of one rank.
constexpr int longest_counted(int keys_per_vector, bool selects) {
  return greater(keys_per_vector * (selects ? 6 : 16), kLanes);
}
// With kKeysPerDigit keys for each of their bytes, a radix sort of keys of up to 32 bits is faster
// than VQSort, which has to compare 64 bits. From kFewestForWideDigits keys on, three wide digits
// beat four narrow ones.
inline constexpr int kKeysPerDigit = 64;
inline constexpr int kFewestForWideDigits = 4096;
// Returns the size of n_unique's hash table. Each collision mispredicts a branch, so a table that
// fits the second-level cache is kept an eighth full. A larger one is at most half full.
constexpr int64_t hash_slots(int64_t keys) {
  return greater(2 * keys, lesser<int64_t>(8 * keys, 1 << 16));
}
// How many keys ahead n_unique prefetches a slot of its hash table.
inline constexpr int kHashLookahead = 16;
// Up to this k, top_k of a long list keeps the best values so far in a sorted array. Inserting a
// value takes up to k steps.
inline constexpr int kMostKeptWinners = 16;
// The most values of short lists that are sorted in one block.
inline constexpr int kSortedValues = 2048;
// Sorting a long list takes about as long as selecting this many ranks from it, one by one.
inline constexpr int kSelectionsPerSort = 4;
// Up to this k, top_k searches each list once for every result. That is quicker than a sort,
// and up to this length also than keeping the best values so far, which mispredicts branches.
inline constexpr int kMostSelectingPasses = 4;
inline constexpr int kLongestForPasses = 256;
// A round of a selection splits the keys' range into at most 2 to this power parts, whose counts
// fit the first-level cache.
inline constexpr int kMostPartBits = 11;
// The most values that are gathered or converted at a time, so that they stay in the cache.
inline constexpr int kMostStagedValues = 4 * kChunk;
// A conversion alternates between prefetching this many bytes and converting as many. A longer
// burst of prefetches stalls the loads behind it.
inline constexpr int kConvertedBytes = 512;
// Staging has a fixed cost, so a short request stages enough for this many calls of its size.
inline constexpr int kCallsPerStaging = 16;
// Rows are transposed this many at a time, so that their cache lines are still there for the next
// column.
inline constexpr int64_t kTransposedRows = 64;
// With ascending parents, each change of parent writes this many bounds at once. That covers any
// empty lists before it without a branch.
inline constexpr int kBoundsPerChange = 16;

}  // namespace jagreduce::detail::tuning
