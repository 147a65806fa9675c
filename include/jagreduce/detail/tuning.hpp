// Every tuning constant, with its reason. None of them changes a result.
#pragma once

#include <jagreduce/detail/base.hpp>

namespace jagreduce::detail::tuning {

// ---- CPU ----

// Lists handed to a kernel at once: enough to pay for the call, few enough that reading the index
// and reading the values overlap in the memory system.
inline constexpr int kBatchLists = 128;
// A list of up to 32 chunks needs no storage for their results, so a batch can hold it.
inline constexpr int kLongestInBatch = kLanes * kChunk;
// Values plus lists that repay waking one more thread.
inline constexpr int64_t kWorkPerThread = int64_t{1} << 16;
// Shares per thread, so that a slow core or an uneven share does not hold the rest up.
inline constexpr int kSharesPerThread = 8;
// Chunks of a long list that a thread takes at a time.
inline constexpr int kChunksPerShare = 128;
// How far ahead values and the index are prefetched: about one memory latency of streaming.
inline constexpr int kPrefetchBytes = 2048;
// A loop that only reads, over this much or more, is followed by the processor's own prefetcher. A
// distant prefetch slows AMD's (Zen 3) by a fifth, and helps Intel's (Ice Lake) across pages.
inline constexpr int kStreamBytes = 1024;
constexpr int stream_prefetch_bytes(bool is_intel) { return is_intel ? 4096 : 768; }
// Ascending parents are judged this many values at a time. Where those span at least the lists
// below, stepping each value's own list is faster than finding the lists' bounds. How many depends
// on what restarts a list: a mask, a load from the output, or a branch (see stretch.hpp).
inline constexpr int kStretchValues = 512;
inline constexpr int kFewestListsInRegister = kStretchValues / 32;
inline constexpr int kFewestListsInOutput = kStretchValues / 6;
inline constexpr int kFewestListsByBranch = kStretchValues * 2;
// After a stretch of longer lists, values go by bounds for a while, which doubles each time.
inline constexpr int kFewestBetweenStretches = 1024;
inline constexpr int kMostBetweenStretches = 1 << 18;
// How many values ahead a scatter prefetches its accumulator, where those outgrow this much cache.
inline constexpr int kScatterLookahead = 24;
inline constexpr int64_t kScatterCacheBytes = 1 << 20;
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

// ---- CUDA ----

inline constexpr int kBlockThreads = 256;
// Resident tiles per multiprocessor that the compiler must leave registers for. A fold with a large
// state needs the registers more than the occupancy.
constexpr int resident_tiles(int state_size) { return state_size <= 16 ? 6 : 3; }
// A thread takes this many values of a list before its loop. Where most lists are empty, that is
// nearly always all of them, and the loop's comparisons would bound the tile.
inline constexpr int kStepsBeforeLoop = 2;
// Index entries that a thread requests before it uses the first; more would spill registers.
inline constexpr int kLoadsInFlight = 6;
// Lists up to this length go to a few lanes each: a whole warp would mostly shuffle.
inline constexpr int kLongestForGroup = 256;
// From this mean length on, a warp per list beats the tiles. If most lists are empty all the same,
// their warps cost about a fifth of the time that reading float32 values does.
inline constexpr int64_t kWarpsMeanLength = 512;
// The values that one warp takes: enough to pay for finding their list.
inline constexpr int kRunValues = 4 * kChunk;
// A block lasts as long as its longest list, so blocks are small.
inline constexpr int kWarpsThreads = 128;
// Four-byte loads that each lane has in flight, and the resident threads that leaves room for.
inline constexpr int kWarpsRounds = 16;
constexpr int resident_warp_threads(int state_size) { return state_size <= 24 ? 1280 : 512; }
// Runs take at most this many blocks: a few waves, which cost little where there are no runs.
inline constexpr int kMostRunBlocks = 4096;
// One block folds all chunk results of a giant list, so it is as wide as a block can be.
inline constexpr int kFinishThreads = 1024;
// Inputs up to these sizes are bound by launch latency and take one launch in place of three. That
// launch does not balance lists, so the mean length must be small too.
inline constexpr int64_t kDirectMostValues = int64_t{kChunk} * kChunk;
inline constexpr int64_t kDirectMostLists = int64_t{1} << 19;
inline constexpr int64_t kDirectMeanLength = 8;

// The keys in a tile: about what lets the resident ones share Hopper's shared memory, and with a
// mask still under the 48 KiB that a block gets on any card.
JAGREDUCE_INLINE constexpr int tile_keys(int value_size, bool masked) {
  return masked && value_size <= 2 ? 16 * 1024 : 24 * 1024;
}

}  // namespace jagreduce::detail::tuning
