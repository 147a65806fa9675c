// Passes validated lists to an operator's loops, in a form that those loops accept. Values that
// need gathering or converting are copied to a buffer a block at a time, and long lists are cut
// into pieces.
#pragma once

#include "core/job.hpp"
#include "cpu/staging.hpp"

namespace jagreduce::detail::cpu {

using LoopsOfTarget = CpuLoops CpuKernel::*;

// The entry points of a method that has no operator, such as a sort. It never splits a list.
struct Algorithm {
  // `batch` skips the lists of over tuning::kLongestInBatch values. Each goes to `long_list` later.
  void (*batch)(const Job&, const Batch&);
  void (*long_list)(const Job&, const Span&);
};

// Returns the operator's loops for an instruction set. If it has none for that set, AVX-512 falls
// back to AVX2, and any vector target to the portable loops.
inline const CpuLoops& loops_of(const CpuKernel& kernel, LoopsOfTarget target) {
  if ((kernel.*target).lists == nullptr && target == &CpuKernel::avx512)
    target = &CpuKernel::vectors;
  return (kernel.*target).lists != nullptr ? kernel.*target : kernel.portable;
}

// Returns the most values of one list that a single call of the operator's loops may fold.
inline int longest_piece(const Job& job) {
  const bool is_plain = job.args.where.data == nullptr && !job.args.needs_staging();
  return is_plain ? job.kernel->cpu->longest_unmasked_piece : kChunk;
}

// Whether the loops of tallies-inl.hpp give the right results for a job.
bool can_tally(const Job& job);

// Reduces the lists of up to tuning::kLongestInBatch values, and skips the longer ones. `block` is
// a staging buffer, which a thread reuses for all of its batches.
void reduce_batch(const Job& job, const CpuLoops& loops, const Batch& batch, StagedBlock& block);

// Combines up to kChunk partial results in the one order. `result` may alias the first of them.
void combine_partials(const CpuSteps& steps, const Untyped& context, const char* partials,
                      int count, char* result);

// One pass over one long list, in two steps. `fold_pieces`, which several threads may call, folds
// the pieces into partial results. `complete` then combines those.
class LongPass {
 public:
  LongPass(const Job& job, const CpuLoops& loops, int pass, const Span& span);

  [[nodiscard]] int64_t pieces() const { return pieces_; }
  // Returns the size of the buffer for the partial results, which the caller provides.
  [[nodiscard]] int64_t partial_bytes() const { return partials() * steps_.partial_size; }
  [[nodiscard]] bool is_sequential() const {
    return steps_.order == JAGREDUCE_ORDER_SEQUENTIAL || job_.kernel->method == Method::kScan;
  }

  // The pieces of a sequential pass must be folded in order, on one thread.
  void fold_pieces(const Untyped& context, int64_t first, int64_t last, char* partials) const;
  void complete(Untyped& context, char* partials) const;

 private:
  [[nodiscard]] int64_t partials() const { return is_sequential() ? 1 : pieces_; }
  void fold_piece(const Untyped& context, int64_t k, StagedBlock& block, void* partial) const;
  void scan_with_lanes(const Untyped& context) const;

  const Job& job_;
  const CpuLoops& loops_;
  const CpuSteps& steps_;
  int pass_;
  Span span_;
  int piece_length_;
  int64_t pieces_;
};

}  // namespace jagreduce::detail::cpu
