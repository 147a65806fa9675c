#include "cpu/shares.hpp"

#include <algorithm>
#include <atomic>

#include "cpu/loops/memory.hpp"
#include "cpu/threads.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

// Reduces the lists that were too long for a batch, dividing their pieces among the threads. With
// parents, the walk has checked only the ends of these lists, so this checks the rest and returns
// false if the parents do not ascend.
bool reduce_long_lists(const Job& job, const Target& target, const std::vector<Span>& lists,
                       int requested_threads) {
  const CpuKernel& kernel = *job.kernel->cpu;
  const CpuLoops& loops = loops_of(*job.kernel->cpu, target.loops);
  const int64_t piece_length = longest_piece(job);
  std::vector<Untyped> contexts(lists.size());
  int64_t values = 0;
  for (size_t k = 0; k < lists.size(); ++k) {
    kernel.make_context(job.args, lists[k].list, &contexts[k]);
    values += lists[k].stop - lists[k].start;
  }
  const int threads = threads_for(values, requested_threads);

  struct Task {
    size_t list;
    int64_t first_piece;
    int64_t last_piece;
    int64_t partials;  // where the list's results begin, in bytes
  };
  std::atomic<bool> valid = true;
  for (int number = 0; number < kernel.passes && valid; ++number) {
    const auto pass_over = [&](size_t k) { return LongPass(job, loops, number, lists[k]); };
    std::vector<Task> tasks;
    int64_t bytes = 0;
    for (size_t k = 0; k < lists.size(); ++k) {
      const LongPass pass = pass_over(k);
      const int64_t step =
          pass.is_sequential() ? pass.pieces() : tuning::kValuesPerTask / piece_length;
      for (int64_t first = 0; first < pass.pieces(); first += step) {
        tasks.push_back({k, first, lesser(first + step, pass.pieces()), bytes});
      }
      bytes += pass.partial_bytes();
    }
    const Temporary<char> partials(bytes);
    parallel_for(threads, std::ssize(tasks), [&](int64_t k) {
      const auto& [list, first, last, at] = tasks[k];
      const Span& span = lists[list];
      if (number == 0 && job.index.by_parents() &&
          !target.walker.parents_equal(job.index, span.start + first * piece_length,
                                       lesser(span.start + last * piece_length, span.stop),
                                       span.list)) {
        valid = false;
      }
      pass_over(list).fold_pieces(contexts[list], first, last, &partials[at]);
    });
    parallel_for(threads, std::ssize(tasks), [&](int64_t k) {
      const auto& [list, first, last, at] = tasks[k];
      if (first == 0) pass_over(list).complete(contexts[list], &partials[at]);
    });
  }
  return valid;
}

// Runs a method without an operator, such as a sort, on the long lists. Each list goes to one
// thread. Returns false if the parents do not ascend.
bool take_long_lists_whole(const Job& job, const Target& target, const std::vector<Span>& lists,
                           int threads) {
  std::atomic<bool> valid = true;
  parallel_for(threads, std::ssize(lists), [&](int64_t k) {
    const Span& span = lists[k];
    if (job.index.by_parents() &&
        !target.walker.parents_equal(job.index, span.start, span.stop, span.list)) {
      valid = false;
    }
    if (valid) algorithm_of(job, target).long_list(job, span);
  });
  return valid;
}

}  // namespace

int64_t values_in_lists(const Index& index) {
  if (index.kind != JAGREDUCE_OFFSETS && index.kind != kGroups) return index.values;
  return std::clamp<int64_t>(wrapping_sub(index.at(index.lists), index.at(0)), 0, index.values);
}

std::vector<Cut> cut_shares(const Index& index, int item_size, int shares) {
  const int64_t keys = ceil_div(last_key(values_in_lists(index), index.lists, item_size), shares);
  std::vector<Cut> cuts;
  for (int k = 0; k <= shares; ++k) {
    Cut cut = index.kind == JAGREDUCE_STARTS_STOPS ? Cut{index.lists * k / shares, 0, 0}
                                                   : cut_at(index, k * keys, item_size);
    cut.value = cut.list_start;
    if (cut.value < 0 || (k > 0 && !in_sequence(cuts.back(), cut))) return {};
    cuts.push_back(cut);
  }
  if (cuts.back().list != index.lists) return {};
  return cuts;
}

bool reduce_in_order(const Job& job, const Target& target, int requested_threads) {
  const Index& index = job.index;
  const int threads = threads_for(values_in_lists(index) + index.lists, requested_threads);
  std::vector<Span> long_lists;
  if (threads == 1) {
    StagedBlock block(job);
    if (!target.walker.walk({job, target, 0, index.lists, 0, index.values, long_lists, block})) {
      return false;
    }
  } else {
    const int shares = threads * tuning::kSharesPerThread;
    const std::vector<Cut> cuts = cut_shares(index, job.kernel->op->item_size, shares);
    if (cuts.empty()) return false;
    std::vector<std::vector<Span>> left(shares);
    std::atomic<bool> valid = true;
    parallel_for(threads, shares, [&](int64_t k) {
      StagedBlock block(job);
      if (valid && !target.walker.walk({job, target, cuts[k].list, cuts[k + 1].list, cuts[k].value,
                                        cuts[k + 1].value, left[k], block})) {
        valid = false;
      }
    });
    if (!valid) return false;
    for (const auto& spans : left) long_lists.insert(long_lists.end(), spans.begin(), spans.end());
  }
  if (long_lists.empty()) return true;
  return has_operator(job.kernel->method)
             ? reduce_long_lists(job, target, long_lists, requested_threads)
             : take_long_lists_whole(job, target, long_lists, threads);
}

}  // namespace jagreduce::detail::cpu
