#include "cpu/reference.hpp"

#include <cstring>
#include <numeric>
#include <vector>

#include "core/failure.hpp"
#include "cpu/loops/kernel.hpp"

namespace jagreduce::detail::cpu {
namespace {

// Reduces `count` items in the one order. The callback take(i, partial) adds item i to a partial.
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
  // The results of the previous level's chunks. While it is empty, the items are the values.
  std::vector<Untyped> chunks;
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

// Runs the last pass of a scan, or of a formula for each value, over one list. It writes each
// result by calling the pass's `complete`.
class PerValue {
 public:
  PerValue(const Args& args, const CpuSteps& steps, const std::vector<int64_t>& members,
           Untyped& context)
      : args_(args),
        steps_(steps),
        members_(members),
        length_(std::ssize(members)),
        context_(context) {}

  void map() const {
    for (int64_t i = 0; i < length_; ++i) store(i, taken(identity(), i));
  }

  void scan() const {
    if (args_.is_exclusive) store(0, identity());
    int64_t member = 1;
    while (steps_.order == JAGREDUCE_ORDER_LANES && member * kLanes < length_) member *= kLanes;
    scan_group(0, length_, member, identity());
  }

 private:
  [[nodiscard]] Untyped identity() const {
    Untyped partial{};
    steps_.clear(&context_, &partial);
    return partial;
  }

  [[nodiscard]] Untyped taken(Untyped partial, int64_t i) const {
    const int64_t value = members_[i];
    if (!args_.where.excludes(value))
      steps_.take(args_, &context_, value, args_.global_positions ? value : i, &partial);
    return partial;
  }

  [[nodiscard]] Untyped combined(Untyped partial, const Untyped& later) const {
    steps_.combine(&context_, &partial, &later);
    return partial;
  }

  void store(int64_t i, const Untyped& partial) const {
    if (i < length_) steps_.complete(args_, {members_[i], 0, 0}, &context_, &partial);
  }

  // Scans the values [first, last), which consist of subgroups of `member` values each, and returns
  // their total. `before` is the total of the values before `first`.
  // NOLINTNEXTLINE(misc-no-recursion)
  Untyped scan_group(int64_t first, int64_t last, int64_t member, const Untyped& before) const {
    Untyped total = identity();
    for (int64_t at = first; at < last; at += member) {
      if (member > 1) {
        total = combined(total, scan_group(at, lesser(at + member, last), member / kLanes,
                                           combined(before, total)));
      } else {
        total = taken(total, at);
        store(at + (args_.is_exclusive ? 1 : 0), first == 0 ? total : combined(before, total));
      }
    }
    return total;
  }

  const Args& args_;
  const CpuSteps& steps_;
  const std::vector<int64_t>& members_;
  int64_t length_;
  Untyped& context_;
};

}  // namespace

void run_reference(const Job& job) {
  const Index& index = job.index;
  const Method method = job.kernel->method;
  if (!job.is_flat() || !has_operator(method) || job.order.data != nullptr)
    bad_argument("the reference takes only flat columns, and runs an operator within lists");
  const CpuKernel& kernel = *job.kernel->cpu;
  std::vector<std::vector<int64_t>> members(index.by_parents() ? index.lists : 1);
  for (int64_t i = 0; index.by_parents() && i < index.values; ++i) {
    if (inspect(index, i, job.args.where).fault != Fault::kNone)
      report_bad_index(index, job.args.where);
    if (index.at(i) >= 0 && index.at(i) < index.lists) members[index.at(i)].push_back(i);
  }
  for (int k = 0; index.by_parents() && job.clears_outside && k <= kNullMask; ++k) {
    if (job.args.outputs[k] != nullptr)
      std::memset(job.args.outputs[k], 0, job.results() * job.output_size(k));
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
    const int folds = kernel.passes - (method == Method::kReduce ? 0 : 1);
    for (int pass = 0; pass < folds; ++pass)
      run_pass(job.args, kernel.steps[pass], list, mine, context);
    if (method == Method::kReduce || mine.empty()) continue;
    const PerValue last(job.args, kernel.steps[folds], mine, context);
    if (method == Method::kScan) last.scan();
    if (method == Method::kEach) last.map();
  }
}

}  // namespace jagreduce::detail::cpu
