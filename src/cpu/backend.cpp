// Shares a call among threads: whole lists first, then the chunks of the long ones.
#include "cpu/backend.hpp"

#include <jagreduce/detail/cuts.hpp>
#include <jagreduce/detail/tuning.hpp>

#include <algorithm>
#include <atomic>

#include "core/failure.hpp"
#include "cpu/grouping.hpp"
#include "cpu/reference.hpp"
#include "cpu/threads.hpp"
#include "cpu/walk.hpp"

namespace jagreduce::detail::cpu {
namespace {

constexpr std::string_view kReference = "reference";

const Target& target_named(const char* variant) {
  for (const Target& target : supported_targets()) {
    if (variant == nullptr || std::string_view(variant) == target.name) return target;
  }
  bad_argument(std::string("variant '") + variant + "' cannot run on this processor");
}

// Each function that returns a bool returns false where the index turns out to be bad.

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

// Where each share begins, and after them where the last one ends.
std::vector<Cut> cut_shares(const Job& job, int shares) {
  const Index& index = job.index;
  const int64_t keys = ceil_div(last_key(index.values, index.lists, job.value_size()), shares);
  std::vector<Cut> cuts;
  for (int k = 0; k <= shares; ++k) {
    Cut cut = index.kind == JAGREDUCE_STARTS_STOPS ? Cut{index.lists * k / shares, 0, 0}
                                                   : cut_at(index, k * keys, job.value_size());
    cut.value = cut.list_start;
    cuts.push_back(cut);
  }
  return cuts;
}

bool reduce_in_order(const Job& job, const Target& target, int requested_threads) {
  const Index& index = job.index;
  const int threads = threads_for(index.values + index.lists, requested_threads);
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

// Returns false where the kernel needs its lists grouped instead.
bool scatter(const Job& job, int requested_threads) {
  const Index& index = job.index;
  int threads = threads_for(lesser(index.values, index.lists), requested_threads);
  if (threads < tuning::kFewestScatterThreads) threads = 1;
  std::atomic<bool> possible = true;
  job.for_each_pass([&](const jagreduce_kernel& kernel, const Args& args) {
    if (!possible) return;
    std::atomic<int64_t> members = 0;
    parallel_for(threads, threads, [&](int64_t k) {
      const int64_t found = kernel.cpu->scatter(
          args, {index, index.lists * k / threads, index.lists * (k + 1) / threads});
      if (found < 0) possible = false;
      members += found;
    });
    if (possible && members != index.values) report_bad_index(index);
  });
  return possible;
}

}  // namespace

const std::vector<const char*>& variants() {
  static const std::vector<const char*> kNames = [] {
    std::vector<const char*> names;
    for (const Target& target : supported_targets()) names.push_back(target.name);
    names.push_back(kReference.data());
    return names;
  }();
  return kNames;
}

void run(const Job& job, const char* variant, int threads) {
  if (variant != nullptr && variant == kReference) {
    run_reference(job);
    return;
  }
  // Parents are tried as ascending first; unordered ones usually give themselves away at once.
  const Target& target = target_named(variant);
  if (reduce_in_order(job, target, threads)) return;
  if (job.index.kind != JAGREDUCE_PARENTS) report_bad_index(job.index);
  if (scatter(job, threads)) return;
  const Grouped grouped(job);
  reduce_in_order(grouped.job(), target, threads);
  grouped.restore_positions();
}

}  // namespace jagreduce::detail::cpu
