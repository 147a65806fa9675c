// Lists the CUDA kernels that an operator can have. The engine starts a kernel by its number, so it
// can be compiled either ahead of time by nvcc or at run time by NVRTC. entries.cuh maps each
// number to a function.
#pragma once

#include "cuda/kernels/launch.hpp"

namespace jagreduce::detail::cuda {

// The ways in which the kernels of rows.cuh read floats. A kernel's "form" is its Reading for
// float32, and its Reading plus kReadings for the two half types.
enum Reading : int {
  kVectors,         // aligned rows
  kElements,        // any other rows
  kLocatedVectors,  // aligned rows, with a mask, a gather or weights per sample
  kAcross,          // a flat column across lists, with no mask or gather
  kReadings
};

// The ways in which the kernels of per_value.cuh read. A call is *plain* if it has no gather, wants
// only the first output, and has inputs whose rows are contiguous and whose dtype is the operator's
// or one half type.
enum RunForm : int {
  kAnyRuns,
  kPlainRuns,
  kFlatRuns,  // a plain call with one column, no mask and no exclusive scan
  kRunForms
};

// The number of each kernel. A kernel with several forms has consecutive numbers: add the pass, the
// form of Reading or the RunForm to its enumerator, as in kFinish + pass. For kEarlierPass, add
// RunForm * kMostPasses + pass.
enum Entry : int {
  kGeneralTiles,
  kTiles,
  kDirect,
  kWarpPerList,
  kRuns,
  kSequential,
  kFlatSequential,
  kVisitCells,
  kScatterToCells,
  kShortSegments,
  kOverlapping,
  kFinish,
  kChunksAgain = kFinish + kMostPasses,
  kChunkResults = kChunksAgain + kMostPasses,
  kColumnChunks = kChunkResults + kMostPasses,
  kSpanChunks = kColumnChunks + kMostPasses,
  kSpans = kSpanChunks + kMostPasses,
  kShortRows,  // For kAcross, this is the kernel of narrow_across.cuh.
  kRowChunks = kShortRows + 2 * kReadings,
  kPerValueTiles = kRowChunks + 2 * kReadings,
  kChunkTotals,
  kShortLists,
  kQueued = kShortLists + kFlatRuns,
  kEarlierPass = kQueued + kRunForms,
  kEntries = kEarlierPass + kRunForms * kMostPasses
};

// Returns the size of the word that holds an accumulator in atomics.cuh, or 0 if the operator
// cannot use atomics.
constexpr int cell_size(const OperatorShape& op) {
  const Traits& traits = op.traits;
  const bool takes_any_order = traits.order == JAGREDUCE_ORDER_ANY ||
                               (traits.adds_floats && traits.order == JAGREDUCE_ORDER_LANES);
  if (!takes_any_order || op.accumulator_size > 8 || traits.passes > 1 || traits.uses_count ||
      traits.has_per_list)
    return 0;
  return op.accumulator_size <= 4 ? 4 : 8;
}

// Whether the operator gets the kernels of rows.cuh. Neural networks pool rows of floats, so simple
// float32 operators do.
constexpr bool folds_rows(const OperatorShape& op) {
  const Traits& traits = op.traits;
  return traits.is_tuned && op.dtype == JAGREDUCE_FLOAT32 && traits.inputs == 1 &&
         traits.passes == 1 && !traits.has_per_list && op.accumulator_size <= 8 &&
         (op.result_is_float || traits.gives_positions);
}

// Whether the operator is a weighted sum. Of the kernels of rows.cuh it gets only those for float32
// and kLocatedVectors. They serve weights per sample, such as a graph network's edge weights.
constexpr bool weighs_rows(const OperatorShape& op) {
  const Traits& traits = op.traits;
  return traits.is_tuned && op.dtype == JAGREDUCE_FLOAT32 && op.result_is_float &&
         traits.inputs == 2 && traits.passes == 1 && !traits.has_per_list && traits.adds_floats;
}

// Whether the operator gets the faster per-value kernels. They are slow to compile, so only the
// most used operators do: tuned scans and formulas of one input, and unweighted float32 gradients.
constexpr bool has_quick_runs(const OperatorShape& op) {
  const Traits& traits = op.traits;
  const int extras = (traits.inputs > 1 ? 1 : 0) + (traits.has_per_list ? 1 : 0);
  return traits.is_tuned && !traits.has_sequential_pass && traits.inputs > 0 &&
         op.result_is_value && !traits.gives_positions &&
         (op.value_size == 4 || op.value_size == 8) &&
         extras <= (op.dtype == JAGREDUCE_FLOAT32 ? 1 : 0);
}

constexpr bool has_runs(const OperatorShape& op, int form) {
  if (form == kAnyRuns) return true;
  if (form == kPlainRuns) return has_quick_runs(op) && op.dtype == JAGREDUCE_FLOAT32;
  return has_quick_runs(op) && (op.traits.inputs == 1 || op.traits.method == Method::kEach);
}

constexpr bool has_per_value_entry(const OperatorShape& op, int entry) {
  const Traits& traits = op.traits;
  if (entry >= kShortLists && entry < kQueued) return has_runs(op, entry - kShortLists);
  if (traits.has_sequential_pass) return false;
  if (entry >= kEarlierPass)
    return (entry - kEarlierPass) % kMostPasses < traits.passes - 1 &&
           has_runs(op, (entry - kEarlierPass) / kMostPasses);
  if (entry >= kQueued) return has_runs(op, entry - kQueued);
  if (entry == kChunkTotals) return traits.method == Method::kScan;
  if (entry == kPerValueTiles) return has_quick_runs(op);
  return entry >= kFinish && entry < kFinish + traits.passes - 1;
}

constexpr bool has_entry(const OperatorShape& op, int entry) {
  const Traits& traits = op.traits;
  const bool is_quick = traits.is_tuned && traits.passes == 1;
  if (traits.method != Method::kReduce) return has_per_value_entry(op, entry);
  if (entry == kSequential) return traits.has_sequential_pass;
  if (entry == kFlatSequential) return traits.has_sequential_pass && is_quick;
  if (traits.has_sequential_pass || entry >= kPerValueTiles) return false;
  if (entry >= kShortRows) {
    return folds_rows(op) ||
           (weighs_rows(op) && (entry - kShortRows) % (2 * kReadings) == kLocatedVectors);
  }
  if (entry == kSpans || entry == kTiles || entry == kDirect) return traits.is_tuned;
  if (entry == kWarpPerList || entry == kRuns) return is_quick;
  if (entry == kVisitCells || entry == kScatterToCells) return cell_size(op) > 0;
  if (entry < kFinish) return true;
  return (entry - kFinish) % kMostPasses < traits.passes && entry != kChunksAgain &&
         (entry < kSpanChunks || traits.is_tuned);
}

// ---- what a kernel and the host that starts it must agree on ----

// The number of items that a thread loads in one batch. Unrolled loops are slow to compile, so only
// tuned operators load more than one.
JAGREDUCE_INLINE constexpr int items_in_flight(const Traits& traits) {
  return traits.is_tuned ? 4 : 1;
}

// How many runs a warp of per_value.cuh works on at a time.
constexpr int runs_held(const Traits& traits, int form) {
  return form == kAnyRuns ? items_in_flight(traits) : (form == kPlainRuns ? 8 : 1);
}

// The number of columns that a thread of rows.cuh takes, in a chunk and in a short list. Rows that
// are read by elements are usually 3-vectors. A short list gives a thread few loads, so there each
// load is as wide as possible.
constexpr int chunk_row_width(int form) { return form % kReadings == kElements ? 3 : 4; }
constexpr int short_row_width(int form) {
  if (form % kReadings == kElements) return chunk_row_width(form);
  return form == kAcross || form >= kReadings ? 8 : 4;
}

// The bytes of shared memory that `stage` needs to copy `bytes` bytes from any alignment.
JAGREDUCE_INLINE constexpr int staged_size(int bytes) {
  return (bytes + 2 * kVectorBytes - 1) / kVectorBytes * kVectorBytes;
}

// The bytes of shared memory for a tile's bounds and inputs. It includes padding, so that each
// input can have the same alignment as in global memory.
JAGREDUCE_INLINE constexpr int tile_room(const OperatorShape& op, bool is_general) {
  return most_keys(tuning::tile_keys(op.item_size, is_general), op.item_size) +
         (2 + 2 * greater(op.traits.inputs, 1)) * kVectorBytes;
}

// All of a tile's dynamic shared memory. A general tile also has a validity byte for each value.
constexpr int tile_shared_bytes(const OperatorShape& op, bool is_general) {
  const int room = tile_room(op, is_general);
  return room + (is_general ? staged_size(room / op.item_size + 1) : 0);
}

// The padding of each input in per_value_tiles.cuh. stage_halves reads up to one extra vector at
// each end, and each becomes two vectors when it is converted to float.
inline constexpr int kInputPadding = 4 * kVectorBytes;
inline constexpr int kPerValueTileBytes =
    tuning::kMostPerValueKeys + kVectorBytes + kMostInputs * (kInputPadding + kVectorBytes);

}  // namespace jagreduce::detail::cuda

namespace jagreduce::detail {

// The kernels of an operator that nvcc has compiled. They are registered with the CUDA runtime of
// the binary that holds them, so that binary also supplies the function that starts them.
struct CudaKernel {
  using Function = void (*)(Launch);
  int (*start)(Function function, const cuda::Grid& grid, const Launch& launch);
  Function entries[cuda::kEntries];
};

}  // namespace jagreduce::detail
