#include "cpu/reference.hpp"

#include <numeric>
#include <vector>

#include "core/failure.hpp"
#include "cpu/loops/kernel.hpp"

namespace jagreduce::detail::cpu {
namespace {

// Reduces `count` items, where take(i, partial) adds item i to a partial.
template <class Take>
void in_order(const CpuSteps& steps, const Untyped& context, int64_t count, Take take,
              Untyped& result) {
  const int width = count > kLanes && steps.order == JAGREDUCE_ORDER_LANES ? kLanes : 1;
  Untyped lanes[kLanes];
  for (int lane = 0; lane < width; ++lane) steps.clear(&context, &lanes[lane]);
  for (int64_t i = 0; i < count; ++i) take(i, lanes[i % width]);
  for (int half = width / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane)
      steps.combine(&context, &lanes[lane], &lanes[lane + half]);
  }
  result = lanes[0];
}

// `members` are the positions of the list's values, in the order in which they are stored.
void run_pass(const Args& args, const CpuSteps& steps, int64_t list,
              const std::vector<int64_t>& members, Untyped& context) {
  std::vector<Untyped> chunks;  // once the values are folded, the items are these
  const auto take = [&](int64_t i, Untyped& partial) {
    if (!chunks.empty()) return steps.combine(&context, &partial, &chunks[i]);
    if (args.where.excludes(members[i])) return;
    steps.take(args, &context, members[i], args.global_positions ? members[i] : i, &partial);
  };
  int64_t count = std::ssize(members);
  while (count > kChunk && steps.order == JAGREDUCE_ORDER_LANES) {
    std::vector<Untyped> results(ceil_div(count, kChunk));
    for (int64_t at = 0; at < count; at += kChunk) {
      in_order(
          steps, context, lesser<int64_t>(kChunk, count - at),
          [&](int64_t i, Untyped& partial) { take(at + i, partial); }, results[at / kChunk]);
    }
    chunks.swap(results);
    count = std::ssize(chunks);
  }
  Untyped result;
  in_order(steps, context, count, take, result);
  steps.complete(args, {list, 0, 0}, &context, &result);
}

}  // namespace

void run_reference(const Job& job) {
  const Index& index = job.index;
  const CpuKernel& kernel = *job.kernel->cpu;
  if (!job.is_flat())
    bad_argument("the reference takes only flat columns, and reduces within lists");
  std::vector<std::vector<int64_t>> members(index.by_parents() ? index.lists : 1);
  for (int64_t i = 0; index.by_parents() && i < index.values; ++i) {
    if (inspect(index, i, job.args.where).fault != Fault::kNone)
      report_bad_index(index, job.args.where);
    if (index.at(i) >= 0 && index.at(i) < index.lists) members[index.at(i)].push_back(i);
  }
  for (int64_t list = 0; list < index.lists; ++list) {
    std::vector<int64_t>& mine = members[index.by_parents() ? list : 0];
    if (!index.by_parents()) {
      const auto [same, start, stop] = index.span_of(list);
      if (!index.is_list(start, stop)) report_bad_index(index);
      mine.resize(stop - start);
      std::iota(mine.begin(), mine.end(), start);
    }
    Untyped context;
    kernel.make_context(job.args, list, &context);
    for (int pass = 0; pass < kernel.passes; ++pass) {
      run_pass(job.args, kernel.steps[pass], list, mine, context);
    }
  }
}

}  // namespace jagreduce::detail::cpu
