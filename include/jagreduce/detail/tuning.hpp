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
// Ascending parents are judged this many values at a time. Where lists are this short on average,
// stepping each value's own list is faster than finding the lists' bounds.
inline constexpr int kStretchValues = 256;
inline constexpr int kStretchMeanLength = 6;
// After a stretch of longer lists, this many values go by bounds before the next is judged.
inline constexpr int kValuesBetweenStretches = 8192;
// How many values ahead a scatter prefetches its accumulator.
inline constexpr int kScatterLookahead = 24;
// In a scatter every thread reads all parents and mispredicts on those of others, which takes
// this many threads to win back.
inline constexpr int kFewestScatterThreads = 4;

// ---- CUDA ----

inline constexpr int kBlockThreads = 256;
// Resident tiles per multiprocessor that the compiler must leave registers for.
inline constexpr int kTilesPerMultiprocessor = 6;
// Index entries that a thread requests before it uses the first; more would spill registers.
inline constexpr int kLoadsInFlight = 6;
// Lists up to this length go to a few lanes each: a whole warp would mostly shuffle.
inline constexpr int kLongestForGroup = 256;
// One block folds all chunk results of a giant list, so it is as wide as a block can be.
inline constexpr int kFinishThreads = 1024;
// Inputs up to these sizes are bound by launch latency and take one launch in place of three. That
// launch does not balance lists, so the mean length must be small too.
inline constexpr int64_t kDirectMostValues = int64_t{kChunk} * kChunk;
inline constexpr int64_t kDirectMostLists = int64_t{1} << 19;
inline constexpr int64_t kDirectMeanLength = 8;

// The keys in a tile: about what lets kTilesPerMultiprocessor of them share Hopper's shared memory,
// and with a mask still under the 48 KiB that a block gets on any card.
JAGREDUCE_INLINE constexpr int tile_keys(int value_size, bool masked) {
  return masked && value_size <= 2 ? 16 * 1024 : 24 * 1024;
}

}  // namespace jagreduce::detail::tuning
