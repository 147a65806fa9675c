// Every tuning constant of the CUDA engine, with its reason. None of them changes a result.
#pragma once

#include "engine/base.hpp"

namespace jagreduce::detail::tuning {

inline constexpr int kBlockThreads = 256;
// The number of tiles that should be resident on a multiprocessor, which limits the registers that
// the compiler may use. A fold with a large state gains more from registers than from occupancy.
constexpr int resident_tiles(int state_size) { return state_size > 16 ? 3 : 6; }
// A tile of a two-pass operator also runs the first pass, whose state may be the larger one. For
// 8-byte values this limits the resident tiles too: with six, the variance of float64 spills
// registers in its loops, and takes up to twice as long. That of float32 spills less, and is still
// a tenth quicker with six.
constexpr int resident_tiles_for_earlier_pass(int state_size) { return state_size > 24 ? 4 : 6; }
// A thread folds this many values of a list before it enters its loop. If most lists are empty,
// that is nearly always the whole list, and the loop's comparisons would otherwise be the tile's
// bottleneck.
inline constexpr int kStepsBeforeLoop = 2;
// A tile sorts its lists by length if their mean length is at least kSortedMeanLength and there are
// at most kMostSortedLists of them.
inline constexpr int kSortedMeanLength = 12;
inline constexpr int kMostSortedLists = 2 * kBlockThreads;
// A tile of nearly all empty lists visits only the non-empty ones, if it has at most this many
// values. See kFillsFirst in tiles.cuh.
inline constexpr int kMostSparseValues = 2048;
// The number of index loads that a thread issues before it uses the first. More would spill
// registers.
inline constexpr int kLoadsInFlight = 6;
// Lists up to this length are folded by a few threads each, because a whole warp would spend most
// of its time on shuffles.
inline constexpr int kLongestForGroup = 256;
// From this mean length on, a warp per list is faster than the tiles. If most lists are
// nevertheless empty, their warps cost about a fifth of the time that it takes to read float32
// values.
inline constexpr int64_t kWarpsMeanLength = 512;
// The number of values that one warp of warps.cuh folds. It is large enough to amortize the search
// for their list.
inline constexpr int kRunValues = 4 * kChunk;
// The block size of warps.cuh. It is small, because a block runs until its longest list is done.
inline constexpr int kWarpsThreads = 128;
// The number of four-byte loads of each input that a thread keeps in flight, and the number of
// resident threads per multiprocessor that leaves enough registers for those loads.
JAGREDUCE_INLINE constexpr int rounds_in_flight(int inputs) { return inputs > 1 ? 8 : 16; }
constexpr int resident_warp_threads(int state_size) { return state_size <= 24 ? 1280 : 512; }
// The largest grid of reduce_runs and fold_chunks_again. That is a few waves of blocks, which cost
// little when no list is long enough to need them.
inline constexpr int kMostRunBlocks = 4096;
// The block size of finish.cuh. It is the largest possible, because a single block folds all chunk
// results of a giant list.
inline constexpr int kFinishThreads = 1024;
// Inputs up to these sizes are bound by launch latency, so they use the single launch of direct.cuh
// instead of three. That kernel does no load balancing: one block may get all the values, which
// takes some tens of microseconds.
inline constexpr int64_t kDirectMostValues = int64_t{1} << 19;
inline constexpr int64_t kDirectMostLists = int64_t{1} << 19;
inline constexpr int64_t kDirectMeanLength = 8;

// The block size of columns.cuh. It is small, because a block runs until its longest list is done.
inline constexpr int kColumnThreads = 128;
// The wanted number of resident threads per multiprocessor, given the bytes of state that each
// thread holds. With fewer threads, each has more registers.
constexpr int resident_column_threads(int bytes) { return bytes <= 24 ? 1024 : 512; }
constexpr int resident_span_threads(int bytes) { return bytes <= 24 ? 1536 : 768; }
constexpr int resident_row_threads(int bytes, bool has_lanes) {
  if (has_lanes) return bytes <= 16 ? 1024 : 640;
  return bytes <= 16 ? 1536 : (bytes <= 32 ? 1280 : 768);
}
// The number of tasks in columns.cuh is known only on the device, so a grid of at most this many
// blocks loops over them.
inline constexpr int kMostColumnBlocks = 8192;
// The prefetch distance for narrow rows. It is short enough that the prefetches of all resident
// thread groups fit in the L2 cache together.
inline constexpr int kBytesAhead = 1024;
// A thread prefetches the index entry of the thread this far ahead in the grid. That is a little
// more than the number of threads that are resident at once.
inline constexpr int kThreadsAhead = 1 << 18;
inline constexpr int kMostOverlappingWarps = 4096;
// A reduction across lists that are short on average first assumes that no list is longer than
// this. See narrow_across.cuh.
inline constexpr int kWidestNarrowList = 32;
// Lists given by starts and stops can overlap. Their queues have room for enough chunks to cover
// the values kQueuedOverlap times, plus kSpareChunks.
inline constexpr int kQueuedOverlap = 16;
inline constexpr int kSpareChunks = 1 << 14;

// The tiles of scans and per-value formulas are cut kPerValueKeys bytes of work apart. A tile's
// last list may extend it to kMostPerValueKeys, at which six tiles still fit in Hopper's shared
// memory.
inline constexpr int kPerValueKeys = 24 * 1024;
inline constexpr int kMostPerValueKeys = 32 * 1024;
// Rows of up to this many bytes use the per-value tiles, however long their lists are.
inline constexpr int kWidestTiledRow = 256;
// The largest grid for the queued lists of per_value.cuh. The queues are usually empty, and the
// kernel then takes only as long as its blocks take to start.
inline constexpr int kMostPerValueBlocks = 2048;
// A per-value tile gives a whole warp to one column of a list only if rows have at most this many
// columns. The threads read different rows, so wider rows would cause too many bank conflicts.
inline constexpr int kWidestForWarps = 3;
// The wanted number of resident threads per multiprocessor, given the bytes of one item plus one
// accumulator.
constexpr int resident_per_value_threads(int bytes) { return bytes <= 28 ? 1024 : 512; }
constexpr int resident_per_value_tile_threads(int bytes) { return bytes <= 28 ? 1536 : 768; }

// Lists up to this length are sorted by counting, whose work grows as the square of the length.
inline constexpr int kLongestCounted = 128;
// Each thread of the short-list sort reads the bounds of this many lists, so that a warp has enough
// values to sort even if most lists are empty.
inline constexpr int kListsPerLane = 4;
// top_k keeps its candidates in registers if k is at most this, and up to this many quantiles are
// selected one after the other. For more, sorting is quicker.
inline constexpr int kMostSelected = 4;
// For quantiles, lists up to this length are sorted by counting. Above it, radix selection by a
// warp takes fewer instructions.
inline constexpr int kLongestCountedForQuantiles = 56;
// One warp selects the quantiles of a list up to this length. A longer list gets 16 KiB of
// counters, which is then at most 4 bytes for each value.
inline constexpr int kLongestSelectedByWarp = 4096;
// The number of values of a long list that one block counts. It amortizes adding the block's
// counters to the list's.
inline constexpr int kSelectionSlice = 1 << 15;
// One block sorts a list of up to this length, whose 16-byte entries fit in shared memory on any
// GPU.
inline constexpr int kLongestSortedByBlock = 2048;
// The number of sorted values of long lists that one thread processes, which amortizes looking up
// their list.
inline constexpr int kPlacesPerThread = 16;

// Returns the bytes of work in a tile, chosen so that the resident tiles about fill Hopper's shared
// memory. Together with a mask, and with the one chunk by which a cut may overshoot, a tile must
// stay under the 48 KiB that a block can have on any GPU.
JAGREDUCE_INLINE constexpr int tile_keys(int item_size, bool masked) {
  if (masked && item_size <= 2) return 16 * 1024;
  return lesser(24 * 1024, 43 * 1024 - kChunk * item_size);
}

// The threads in a block of the search for cuts. Small blocks spread the searches, each a chain of
// dependent loads, over all multiprocessors.
inline constexpr int kCutThreads = 64;
// The most values, and also the most lists, in one tile of a broadcast.
inline constexpr int kMostInBroadcastTile = 4096;
// A broadcast shares an entry of more words than this among several blocks.
inline constexpr int kWidestBroadcastSlice = 1024;

}  // namespace jagreduce::detail::tuning
