// Every tuning constant of the CUDA engine, with its reason. None of them changes a result.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail::tuning {

inline constexpr int kBlockThreads = 256;
// Resident tiles per multiprocessor that the compiler must leave registers for. A fold with a large
// state needs the registers more than the occupancy.
constexpr int resident_tiles(int state_size) { return state_size > 16 ? 3 : 6; }
// A thread takes this many values of a list before its loop. Where most lists are empty, that is
// nearly always all of them, and the loop's comparisons would bound the tile.
inline constexpr int kStepsBeforeLoop = 2;
// A tile whose lists are at least this long on average, and this few, has them sorted by length.
inline constexpr int kSortedMeanLength = 12;
inline constexpr int kMostSortedLists = 2 * kBlockThreads;
// A tile whose lists are nearly all empty notes the others, if it has no more values than this.
inline constexpr int kMostSparseValues = 2048;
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
// Four-byte loads of each input that a lane has in flight, and the resident threads that leaves
// room for.
JAGREDUCE_INLINE constexpr int rounds_in_flight(int inputs) { return inputs > 1 ? 8 : 16; }
constexpr int resident_warp_threads(int state_size) { return state_size <= 24 ? 1280 : 512; }
// Runs take at most this many blocks: a few waves, which cost little where there are no runs.
inline constexpr int kMostRunBlocks = 4096;
// One block folds all chunk results of a giant list, so it is as wide as a block can be.
inline constexpr int kFinishThreads = 1024;
// Inputs up to these sizes are bound by launch latency and take one launch in place of three. That
// launch does not balance lists: one block may get all values, which takes some tens of
// microseconds.
inline constexpr int64_t kDirectMostValues = int64_t{1} << 19;
inline constexpr int64_t kDirectMostLists = int64_t{1} << 19;
inline constexpr int64_t kDirectMeanLength = 8;

// The kernels of columns.cuh. A block lasts as long as its longest list, so blocks are small.
inline constexpr int kColumnThreads = 128;
// Resident threads, by the bytes that each holds. Fewer leave each of them more registers.
constexpr int resident_column_threads(int bytes) { return bytes <= 24 ? 1024 : 512; }
constexpr int resident_span_threads(int bytes) { return bytes <= 24 ? 1536 : 768; }
constexpr int resident_row_threads(int bytes, bool has_lanes) {
  if (has_lanes) return bytes <= 16 ? 1024 : 640;
  return bytes <= 16 ? 1536 : (bytes <= 32 ? 1280 : 768);
}
// Their number of tasks is known only on the device, so this many blocks take them in turns.
inline constexpr int kMostColumnBlocks = 8192;
// How far ahead narrow rows are prefetched. All resident groups together stay within the L2 cache.
inline constexpr int kBytesAhead = 1024;
// A thread prefetches for the one this far on, a little more than all resident threads.
inline constexpr int kThreadsAhead = 1 << 18;
inline constexpr int kMostOverlappingWarps = 4096;
// Across lists that are short on average, none is likely to be longer than this.
inline constexpr int kWidestNarrowList = 32;
// Starts and stops get room for chunks that cover the values this many times, and some more.
inline constexpr int kQueuedOverlap = 16;
inline constexpr int kSpareChunks = 1 << 14;

// Scans, and formulas for each value. Their tiles are cut this many keys apart, and the last list
// may run on up to the second number, which lets six tiles share Hopper's shared memory.
inline constexpr int kPerValueKeys = 24 * 1024;
inline constexpr int kMostPerValueKeys = 32 * 1024;
// Rows of up to this many bytes take the tiles whatever the lengths of their lists.
inline constexpr int kWidestTiledRow = 256;
// The queues are most often empty, and then a kernel's time is that of starting its blocks.
inline constexpr int kMostPerValueBlocks = 2048;
// The threads of a warp read different rows, which for more columns share too few banks.
inline constexpr int kWidestForWarps = 3;
// Resident threads, by the bytes of an item and a state.
constexpr int resident_per_value_threads(int bytes) { return bytes <= 28 ? 1024 : 512; }
constexpr int resident_per_value_tile_threads(int bytes) { return bytes <= 28 ? 1536 : 768; }

// Lists up to this length are sorted by counting, whose work grows as the square of the length.
inline constexpr int kLongestCounted = 128;
// A thread notes this many of them, which gives a warp enough values where most lists are empty.
inline constexpr int kListsPerLane = 4;
// top_k keeps up to this many values in registers. For more, it sorts.
inline constexpr int kMostSelected = 4;
// The 16-byte entries of a list up to this length fit the shared memory of a block on any card.
inline constexpr int kLongestSortedByBlock = 2048;
// The places of long lists that pay for one search of the lists.
inline constexpr int kPlacesPerThread = 16;

// The bytes of work in a tile: about what lets the resident ones share Hopper's shared memory. With
// a mask, and the chunk by which a cut may overshoot, that must stay under the 48 KiB that a block
// gets on any card.
JAGREDUCE_INLINE constexpr int tile_keys(int item_size, bool masked) {
  if (masked && item_size <= 2) return 16 * 1024;
  return lesser(24 * 1024, 43 * 1024 - kChunk * item_size);
}

}  // namespace jagreduce::detail::tuning
