// The interpreter's tuning constants, with their reasons. None of them changes a result.
#pragma once

#include "cpu/tuning.hpp"

namespace jagreduce::detail::tuning {

// The most lists in a block. That many amortize the dispatch of each instruction, and the arrays of
// their elements still fit the first two levels of the cache.
inline constexpr int kBlockLists = 2048;
// A block of long lists ends once a variable has this many elements in it.
inline constexpr int kBlockElements = 16 * 1024;
// The number of shares for each thread. A few lists hold most of the tuples, so balancing the load
// takes more shares than in a plain reduction.
inline constexpr int kSharesOfExpression = 32;
// The most cache lines to prefetch in a row. More would fill the queue of cache misses, and stall.
inline constexpr int kMostPrefetchedLines = 32;
// Up to this many bins, all copies of a histogram's counts fit the first-level cache.
inline constexpr int kMostCopiedBins = 512;

}  // namespace jagreduce::detail::tuning
