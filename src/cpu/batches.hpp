// Hands checked lists to an operator's loops. What those cannot take as it is gets prepared here:
// gathered values and those of another type are staged a block at a time, and long lists are cut
// into pieces.
#pragma once

#include "core/job.hpp"
#include "cpu/staging.hpp"

namespace jagreduce::detail::cpu {

using LoopsOfTarget = CpuLoops CpuKernel::*;

// A method without an operator takes each list whole.
struct Algorithm {
  // Leaves the lists of over tuning::kLongestInBatch values, which `long_list` takes.
  void (*batch)(const Job&, const Batch&);
  void (*long_list)(const Job&, const Span&);
};

// Not every operator has loops for every instruction set.
inline const CpuLoops& loops_of(const CpuKernel& kernel, LoopsOfTarget target) {
  if ((kernel.*target).lists == nullptr && target == &CpuKernel::avx512)
    target = &CpuKernel::vectors;
  return (kernel.*target).lists != nullptr ? kernel.*target : kernel.portable;
}

inline int longest_piece(const Job& job) {
  const bool is_plain = job.args.where.data == nullptr && !job.args.needs_staging();
  return is_plain ? job.kernel->cpu->longest_unmasked_piece : kChunk;
}

// Reduces the lists of up to tuning::kLongestInBatch values, and leaves the longer ones. A thread
// passes the same `block` for each of its batches.
void reduce_batch(const Job& job, const CpuLoops& loops, const Batch& batch, StagedBlock& block);

// Combines up to kChunk partials in the one order. `result` may be the first of them.
void combine_partials(const CpuSteps& steps, const Untyped& context, const char* partials,
                      int count, char* result);

// One pass over one long list: its pieces, which any threads may fold, and then their results.
class LongPass {
 public:
  LongPass(const Job& job, const CpuLoops& loops, int pass, const Span& span);

  [[nodiscard]] int64_t pieces() const { return pieces_; }
  // The room that the pieces' results take, which the caller provides.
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
