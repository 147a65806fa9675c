// Maps each Entry of table.hpp to its kernel function, for one operator. This is the only kernel
// header that generated code includes, or the source that NVRTC compiles for a user's spec.
#pragma once

#include "cuda/kernels/atomics.cuh"
#include "cuda/kernels/direct.cuh"
#include "cuda/kernels/finish.cuh"
#include "cuda/kernels/later_passes.cuh"
#include "cuda/kernels/narrow_across.cuh"
#include "cuda/kernels/overlapping.cuh"
#include "cuda/kernels/per_value.cuh"
#include "cuda/kernels/per_value_tiles.cuh"
#include "cuda/kernels/sequential.cuh"
#include "cuda/kernels/spans.cuh"
#include "cuda/kernels/tiles.cuh"
#include "cuda/kernels/warps.cuh"

namespace jagreduce::detail::cuda {

template <class Op, int kForm, int kWidth>
using RowsOf = SeveralColumns<Op, std::conditional_t<(kForm < kReadings), float, uint16_t>,
                              static_cast<Reading>(kForm % kReadings), kWidth>;

template <class Op, int kForm>
using RunOf = std::conditional_t<kForm == kAnyRuns, AnyRun<Op>, PlainRun<Op>>;

template <class Op, int kEntry>
constexpr CudaKernel::Function per_value_function() {
  if constexpr (kEntry >= kEarlierPass) {
    constexpr int kForm = (kEntry - kEarlierPass) / kMostPasses;
    return run_earlier_pass<RunOf<Op, kForm>, PassOf<Op, (kEntry - kEarlierPass) % kMostPasses>,
                            runs_held(Op::kTraits, kForm)>;
  } else if constexpr (kEntry >= kQueued) {
    constexpr int kForm = kEntry - kQueued;
    if constexpr (Op::kTraits.method == Method::kEach) {
      return apply_to_queued<RunOf<Op, kForm>, runs_held(Op::kTraits, kForm)>;
    } else {
      return scan_queued<RunOf<Op, kForm>, runs_held(Op::kTraits, kForm), kForm == kFlatRuns>;
    }
  } else if constexpr (kEntry >= kShortLists) {
    return run_short_lists<RunOf<Op, kEntry - kShortLists>>;
  } else if constexpr (kEntry == kChunkTotals) {
    return scan_chunk_totals<Op>;
  } else {
    return run_tiles<Op>;
  }
}

template <class Op, int kEntry>
constexpr CudaKernel::Function rows_function() {
  constexpr int kForm = (kEntry - kShortRows) % (2 * kReadings);
  if constexpr (kEntry >= kRowChunks) {
    return fold_row_chunks<RowsOf<Op, kForm, chunk_row_width(kForm)>>;
  } else if constexpr (kForm % kReadings == kAcross) {
    return fold_narrow_across<RowsOf<Op, kForm, short_row_width(kForm)>>;
  } else {
    return reduce_short_rows<RowsOf<Op, kForm, short_row_width(kForm)>>;
  }
}

template <class Op, int kEntry>
constexpr CudaKernel::Function pass_function() {
  using Pass = PassOf<Op, (kEntry - kFinish) % kMostPasses>;
  if constexpr (kEntry >= kSpanChunks) {
    return fold_span_chunks<Pass>;
  } else if constexpr (kEntry >= kColumnChunks) {
    return fold_column_chunks<Pass>;
  } else if constexpr (kEntry >= kChunkResults) {
    return fold_chunk_results<Pass>;
  } else if constexpr (kEntry >= kChunksAgain) {
    return fold_chunks_again<Pass>;
  } else {
    return finish_long_lists<Pass>;
  }
}

// Returns the kernel function for an entry, or null if the operator does not have that entry.
template <class Op, int kEntry>
constexpr CudaKernel::Function function_of() {
  if constexpr (!has_entry(kShapeOf<Op>, kEntry)) {
    return nullptr;
  } else if constexpr (kEntry >= kPerValueTiles) {
    return per_value_function<Op, kEntry>();
  } else if constexpr (kEntry >= kShortRows) {
    return rows_function<Op, kEntry>();
  } else if constexpr (kEntry == kSpans) {
    return reduce_spans<Op>;
  } else if constexpr (kEntry >= kFinish) {
    return pass_function<Op, kEntry>();
  } else if constexpr (kEntry == kOverlapping) {
    return reduce_overlapping<Op>;
  } else if constexpr (kEntry == kShortSegments) {
    return reduce_short_segments<Op>;
  } else if constexpr (kEntry == kScatterToCells) {
    return scatter_to_cells<Op>;
  } else if constexpr (kEntry == kVisitCells) {
    return visit_cells<Op>;
  } else if constexpr (kEntry >= kSequential) {
    return reduce_sequentially<Op, kEntry == kFlatSequential>;
  } else if constexpr (kEntry == kRuns) {
    return reduce_runs<Op>;
  } else if constexpr (kEntry == kWarpPerList) {
    return reduce_by_warps<Op>;
  } else if constexpr (kEntry == kDirect) {
    return reduce_directly<Op>;
  } else {
    return reduce_tiles<Op, kEntry == kGeneralTiles>;
  }
}

#ifndef __CUDACC_RTC__
inline int start_function(CudaKernel::Function function, const Grid& grid, const Launch& launch) {
  return start(function, grid, launch);
}

// Builds an operator's kernel table from the entries kWanted, or from all of its entries if none is
// listed.
template <class Op, int... kWanted>
constexpr CudaKernel make_kernel() {
  CudaKernel kernel{start_function, {}};
  if constexpr (sizeof...(kWanted) > 0) {
    ((kernel.entries[kWanted] = function_of<Op, kWanted>()), ...);
    return kernel;
  } else {
    return []<int... kAll>(std::integer_sequence<int, kAll...>) {
      return make_kernel<Op, kAll...>();
    }
    (std::make_integer_sequence<int, kEntries>());
  }
}
#endif

}  // namespace jagreduce::detail::cuda
