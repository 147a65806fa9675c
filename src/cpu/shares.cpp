#include "cpu/shares.hpp"

#include <jagreduce/detail/cuts.hpp>
#include <jagreduce/detail/tuning.hpp>

#include <algorithm>
#include <atomic>
#include <memory>

#include "cpu/threads.hpp"

namespace jagreduce::detail::cpu {
namespace {

// Returns false where the parents turn out not to ascend.
bool reduce_long_lists(const Job& job, const Target& target, const std::vector<Span>& lists,
                       int requested_threads) {
  struct Run {
    const Span* span;
    int64_t first_partial;
    int64_t first_chunk;
  };
  const auto chunks_of = [](const Span& span) { return ceil_div(span.stop - span.start, kChunk); };
  std::vector<Run> runs;
  int64_t chunks = 0;
  for (const Span& span : lists) {
    for (int64_t first = 0; first < chunks_of(span); first += tuning::kChunksPerShare) {
      runs.push_back({&span, chunks, first});
    }
    chunks += chunks_of(span);
  }
  const int threads = threads_for(chunks * kChunk, requested_threads);
  std::atomic<bool> valid = true;
  bool check_parents = job.index.by_parents();
  job.for_each_pass([&](const jagreduce_kernel& kernel, const Args& args) {
    const int size = kernel.cpu->partial_size;
    const auto partials = std::make_unique_for_overwrite<std::byte[]>(chunks * size);
    parallel_for(threads, std::ssize(runs), [&](int64_t k) {
      const auto& [span, first_partial, first] = runs[k];
      const int64_t last = lesser(first + tuning::kChunksPerShare, chunks_of(*span));
      if (check_parents &&
          !target.walker.all_name(job.index, span->start + first * kChunk,
                                  lesser(span->start + last * kChunk, span->stop), span->list)) {
        valid = false;
      }
      loops_of(kernel, args, target.loops)
          .chunks(args, *span, first, last, &partials[first_partial * size]);
    });
    parallel_for(threads, std::ssize(runs), [&](int64_t k) {
      const auto& [span, first_partial, first] = runs[k];
      if (first == 0) kernel.cpu->finish(args, *span, &partials[first_partial * size]);
    });
    check_parents = false;
  });
  return valid;
}

// Offsets may cover a small part of the values. They are not checked yet, so this is bounded.
int64_t values_in_lists(const Index& index) {
  if (index.kind != JAGREDUCE_OFFSETS) return index.values;
  return std::clamp<int64_t>(wrapping_sub(index.at(index.lists), index.at(0)), 0, index.values);
}

// Where each share begins, and after them where the last one ends.
std::vector<Cut> cut_shares(const Job& job, int shares) {
  const Index& index = job.index;
  const int64_t keys =
      ceil_div(last_key(values_in_lists(index), index.lists, job.value_size()), shares);
  std::vector<Cut> cuts;
  for (int k = 0; k <= shares; ++k) {
    Cut cut = index.kind == JAGREDUCE_STARTS_STOPS ? Cut{index.lists * k / shares, 0, 0}
                                                   : cut_at(index, k * keys, job.value_size());
    cut.value = cut.list_start;
    cuts.push_back(cut);
  }
  return cuts;
}

}  // namespace

bool reduce_in_order(const Job& job, const Target& target, int requested_threads) {
  const Index& index = job.index;
  const int threads = threads_for(values_in_lists(index) + index.lists, requested_threads);
  std::vector<Span> long_lists;
  if (threads == 1) {
    if (!target.walker.walk({job, target.loops, 0, index.lists, 0, index.values, long_lists})) {
      return false;
    }
  } else {
    const int shares = threads * tuning::kSharesPerThread;
    const std::vector<Cut> cuts = cut_shares(job, shares);
    for (int k = 0; k < shares; ++k) {
      if (!in_sequence(cuts[k], cuts[k + 1]) || cuts[k + 1].value < 0) return false;
    }
    if (cuts.back().list != index.lists) return false;
    std::vector<std::vector<Span>> left(shares);
    std::atomic<bool> valid = true;
    parallel_for(threads, shares, [&](int64_t k) {
      if (valid && !target.walker.walk({job, target.loops, cuts[k].list, cuts[k + 1].list,
                                        cuts[k].value, cuts[k + 1].value, left[k]})) {
        valid = false;
      }
    });
    if (!valid) return false;
    for (const auto& spans : left) long_lists.insert(long_lists.end(), spans.begin(), spans.end());
  }
  return long_lists.empty() || reduce_long_lists(job, target, long_lists, requested_threads);
}

}  // namespace jagreduce::detail::cpu
