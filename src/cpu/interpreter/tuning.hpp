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
// The most operations in a chain. A longer one would keep many arrays alive until it runs.
inline constexpr size_t kMostLinks = 12;
// After a costly term has been computed under this many different filters of a scope, it is
// computed for the whole scope. Many outputs with different cuts then share it.
inline constexpr int kMostPartialUses = 2;
// The machine asks whether it has been interrupted after this many rows, or a few milliseconds.
inline constexpr int64_t kRowsBetweenPolls = 1 << 22;
// These estimate a program's work, which decides how many threads it gets. So many instructions on
// one row take as long as reducing one value, and a loop has so many rows for each value.
inline constexpr int kInstructionsPerValue = 8;
inline constexpr int kRowsOfLoop = 8;

}  // namespace jagreduce::detail::tuning
