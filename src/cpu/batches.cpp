#include "cpu/batches.hpp"

#include <cstring>

#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

void reduce_long_list(const Job& job, const CpuLoops& loops, const Span& span) {
  const CpuKernel& kernel = *job.kernel->cpu;
  Untyped context;
  Untyped partials[tuning::kLongestInBatch / kChunk];
  kernel.make_context(job.args, span.list, &context);
  for (int k = 0; k < kernel.passes; ++k) {
    const LongPass pass(job, loops, k, span);
    pass.fold_pieces(context, 0, pass.pieces(), reinterpret_cast<char*>(partials));
    pass.complete(context, reinterpret_cast<char*>(partials));
  }
}

// Reduces a batch whose values have to be gathered or converted first. Each round takes as many
// lists as fit one staged block. Lists that lie far apart go in separate rounds, because the values
// between them would be staged too.
void reduce_staged(StagedBlock& block, const CpuLoops& loops, const Batch& batch) {
  if (const int span = batch.stops[batch.count - 1] - batch.starts[0];
      batch.contiguous && span <= block.capacity()) {
    return loops.lists(block.stage_with_readahead(batch.base + batch.starts[0], span), batch);
  }
  for (int first = 0, last = 0; first < batch.count; first = last) {
    int start = INT32_MAX;
    int stop = 0;
    for (; last < batch.count; ++last) {
      if (batch.starts[last] == batch.stops[last]) continue;
      const bool is_near = batch.starts[last] >= start && batch.starts[last] - stop <= kLanes &&
                           batch.stops[last] - start <= block.capacity();
      if (stop > 0 && !is_near) break;
      start = lesser(start, batch.starts[last]);
      stop = greater(stop, batch.stops[last]);
    }
    // An empty list may have any start, and the vector loops load from that start regardless. So
    // the bounds of empty lists are moved into the staged block.
    int32_t bounds[2][tuning::kBatchLists];
    Batch part = batch.part(first, last);
    start = lesser(start, stop);
    if (!batch.contiguous) {
      for (int k = 0; k < part.count; ++k) {
        const bool is_empty = part.starts[k] == part.stops[k];
        bounds[0][k] = is_empty ? start : part.starts[k];
        bounds[1][k] = is_empty ? start : part.stops[k];
      }
      part.starts = bounds[0];
      part.stops = bounds[1];
    } else if (stop == 0) {
      start = stop = part.starts[0];
    }
    loops.lists(block.holding(batch.base + start, stop - start), part);
  }
}

}  // namespace

bool can_tally(const Job& job) {
  if (!has_operator(job.kernel->method)) return false;
  const Args& args = job.args;
  const Tally tally = job.kernel->cpu->tally;
  if (tally == Tally::kNone || !args.has_plain_output || args.where.data != nullptr ||
      args.gather.data != nullptr) {
    return false;
  }
  if (tally == Tally::kValues) return true;
  // A conversion to any dtype but bool might turn a nonzero value into 0.
  const int stored = args.input_dtypes[0];
  const int wanted = job.kernel->op->dtype;
  return !is_complex(stored) && (wanted == computed_as(stored) || wanted == JAGREDUCE_BOOL);
}

void reduce_batch(const Job& job, const CpuLoops& loops, const Batch& batch, StagedBlock& block) {
  const auto reduce_short_lists = [&](int first, int last) {
    if (first == last) return;
    if (job.args.needs_staging()) return reduce_staged(block, loops, batch.part(first, last));
    loops.lists(job.args, batch.part(first, last));
  };
  const int longest = longest_piece(job);
  int first = 0;
  for (int k = 0; batch.longest > longest && k < batch.count; ++k) {
    const int length = batch.stops[k] - batch.starts[k];
    if (length <= longest) continue;
    reduce_short_lists(first, k);
    first = k + 1;
    if (length > tuning::kLongestInBatch) continue;
    const int64_t start = batch.base + batch.starts[k];
    reduce_long_list(job, loops, {batch.first_list + k, start, start + length});
  }
  reduce_short_lists(first, batch.count);
}

void combine_partials(const CpuSteps& steps, const Untyped& context, const char* partials,
                      int count, char* result) {
  const int width = count > kLanes && steps.order == JAGREDUCE_ORDER_LANES ? kLanes : 1;
  Untyped lanes[kLanes];
  for (int lane = 0; lane < width; ++lane) steps.clear(&context, &lanes[lane]);
  for (int k = 0; k < count; ++k) {
    steps.combine(&context, &lanes[k & (width - 1)], partials + k * steps.partial_size);
  }
  for (int half = width / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) {
      steps.combine(&context, &lanes[lane], &lanes[lane + half]);
    }
  }
  std::memcpy(result, lanes, steps.partial_size);
}

LongPass::LongPass(const Job& job, const CpuLoops& loops, int pass, const Span& span)
    : job_(job),
      loops_(loops),
      steps_(job.kernel->cpu->steps[pass]),
      pass_(pass),
      span_(span),
      piece_length_(longest_piece(job)),
      pieces_(ceil_div(span.stop - span.start, piece_length_)) {}

void LongPass::fold_piece(const Untyped& context, int64_t k, StagedBlock& block,
                          void* partial) const {
  const int64_t start = span_.start + k * piece_length_;
  const Piece piece{start, k * piece_length_,
                    static_cast<int>(lesser<int64_t>(piece_length_, span_.stop - start)),
                    k + 1 < pieces_};
  loops_.pieces[pass_](job_.args.needs_staging() ? block.holding(start, piece.length) : job_.args,
                       &context, piece, partial);
}

// Scans a long list in the one order, which is a tree: kLanes chunks form a group, kLanes such
// groups form a larger group, and so on. earlier[j] is the total of the finished members of the
// current group at level j.
void LongPass::scan_with_lanes(const Untyped& context) const {
  constexpr int kMostLevels = 11;
  Untyped earlier[kMostLevels];
  for (Untyped& level : earlier) steps_.clear(&context, &level);
  StagedBlock block(job_);
  for (int64_t k = 0, levels = 1; k < pieces_; ++k) {
    Untyped partial;
    steps_.clear(&context, &partial);
    for (int64_t j = levels - 1; j >= 0; --j) steps_.combine(&context, &partial, &earlier[j]);
    fold_piece(context, k, block, &partial);
    steps_.combine(&context, &earlier[0], &partial);
    for (int64_t j = 0, done = k + 1; done % kLanes == 0; ++j, done /= kLanes) {
      steps_.combine(&context, &earlier[j + 1], &earlier[j]);
      steps_.clear(&context, &earlier[j]);
      levels = greater(levels, j + 2);
    }
  }
}

void LongPass::fold_pieces(const Untyped& context, int64_t first, int64_t last,
                           char* partials) const {
  if (job_.kernel->method == Method::kScan && steps_.order == JAGREDUCE_ORDER_LANES)
    return scan_with_lanes(context);
  if (is_sequential() && first == 0) steps_.clear(&context, partials);
  StagedBlock block(job_);
  for (int64_t k = first; k < last; ++k)
    fold_piece(context, k, block, partials + (is_sequential() ? 0 : k) * steps_.partial_size);
}

// The partial results are combined in place, kChunk at a time, and level by level until one is
// left.
void LongPass::complete(Untyped& context, char* partials) const {
  if (job_.kernel->method != Method::kReduce && pass_ + 1 == job_.kernel->cpu->passes) return;
  const int size = steps_.partial_size;
  for (int64_t count = this->partials(); count > 1; count = ceil_div(count, kChunk)) {
    for (int64_t at = 0; at < count; at += kChunk) {
      combine_partials(steps_, context, partials + at * size,
                       static_cast<int>(lesser<int64_t>(kChunk, count - at)),
                       partials + at / kChunk * size);
    }
  }
  steps_.complete(job_.args, span_, &context, partials);
}

}  // namespace jagreduce::detail::cpu
