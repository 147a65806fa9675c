#include "cpu/prepared.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>

#include "cpu/gather.hpp"
#include "cpu/grouping.hpp"
#include "cpu/threads.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

// Splits [0, count) among threads, and calls run(first, last) for each part. `weight` is the work
// per element, which decides the number of threads.
template <class Run>
void in_parts(int64_t count, int64_t weight, int requested_threads, Run run) {
  const int threads = threads_for(count * weight, requested_threads);
  const int64_t each = ceil_div(count, threads);
  parallel_for(threads, threads,
               [&](int64_t k) { run(lesser(k * each, count), lesser((k + 1) * each, count)); });
}

void prefetch_row(const void* rows, int64_t row, int64_t stride, int64_t bytes) {
  for (int64_t at = 0; at < lesser<int64_t>(bytes, tuning::kPrefetchBytes); at += kCacheLine)
    prefetch(rows, static_cast<size_t>(row) * stride + at);
}

// Copies the rows [first, last) of a copy that has sources, but no targets or mask. It stops at the
// first row whose source is out of range, and returns that row, or else `last`.
template <int kBytes, class Entry>
int64_t take_rows(const RowCopy copy, int64_t first, int64_t last) {
  const int64_t bytes = kBytes > 0 ? kBytes : copy.row_bytes;
  const auto* sources = static_cast<const Entry*>(copy.sources.data) + first;
  const int64_t count = last - first;
  const bool fits_cache = copy.from_rows * copy.from_stride <= tuning::kScatterCacheBytes;
  const auto prefetch_for = [=](int64_t i) {
    const int64_t later = i + tuning::kScatterLookahead;
    if (fits_cache || later + tuning::kGatherStep > count) return;
#pragma GCC unroll 16
    for (int k = 0; k < tuning::kGatherStep; ++k)
      prefetch_row(copy.from, sources[later + k], copy.from_stride, bytes);
  };
  const GatherSource from{.data = copy.from,
                          .rows = static_cast<uint64_t>(copy.from_rows),
                          .stride = copy.from_stride,
                          .row_bytes = bytes};
  return first + gather_rows<kBytes>(from, sources, count, copy.to + first * bytes, prefetch_for);
}

// Copies the rows [first, last), and returns whether every row had a source. kBytes is the size of
// a row, or 0 if that is not known at compile time.
template <int kBytes>
bool copy_rows(const RowCopy copy, int64_t first, int64_t last) {
  const int64_t bytes = kBytes > 0 ? kBytes : copy.row_bytes;
  if (copy.targets.data == nullptr && copy.where.data == nullptr) {
    first = copy.sources.dtype == JAGREDUCE_INT64 ? take_rows<kBytes, int64_t>(copy, first, last)
                                                  : take_rows<kBytes, int32_t>(copy, first, last);
  }
  bool all_had_sources = true;
  for (int64_t i = first; i < last; ++i) {
    const int64_t later = lesser(i + tuning::kScatterLookahead, last - 1);
    if (copy.sources.data != nullptr)
      prefetch_row(copy.from, copy.sources.at(later), copy.from_stride, bytes);
    if (copy.targets.data != nullptr) prefetch_row(copy.to, copy.targets.at(later), bytes, bytes);
    const int64_t source = copy.source_of(i);
    const int64_t target = copy.target_of(i);
    if (target < 0) continue;
    if (source >= 0) {
      std::memcpy(copy.to + target * bytes, copy.from + source * copy.from_stride, bytes);
    } else {
      std::memset(copy.to + target * bytes, copy.fill, bytes);
      all_had_sources = false;
    }
  }
  return all_had_sources;
}

bool copy_rows(const RowCopy& copy, int requested_threads) {
  const int64_t bytes = copy.row_bytes;
  const auto loop = bytes == 4    ? copy_rows<4>
                    : bytes == 8  ? copy_rows<8>
                    : bytes == 16 ? copy_rows<16>
                                  : copy_rows<0>;
  std::atomic<bool> all_had_sources = true;
  in_parts(copy.count, ceil_div(bytes, 4), requested_threads, [&](int64_t first, int64_t last) {
    if (!loop(copy, first, last)) all_had_sources = false;
  });
  return all_had_sources;
}

class CpuMover final : public Mover {
 public:
  CpuMover(int threads, const InOrder& in_order) : threads_(threads), in_order_(in_order) {}

  char* take(int64_t bytes) override { return blocks_.emplace_back(bytes).get(); }
  void copy(const RowCopy& copy) override { copy_rows(copy, threads_); }
  void copy(const MaskCopy& copy) override { for_each(copy); }
  void copy(const PositionLookup& lookup) override { for_each(lookup); }
  void run(const Job& job) override { in_order_(job); }

 private:
  template <class Step>
  void for_each(const Step& step) const {
    in_parts(step.count, 1, threads_, [step](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) step(i);
    });
  }

  int threads_;
  const InOrder& in_order_;
  std::deque<Temporary<char>> blocks_;
};

bool is_in_a_list(const Index& parents, int64_t i) {
  return static_cast<uint64_t>(parents.at(i)) < static_cast<uint64_t>(parents.lists);
}

// Appends to `order` the positions of the values whose parents are out of range.
template <class Entry>
void append_strays(const Index& parents, Entry* order, int64_t placed) {
  for (int64_t i = 0; placed < parents.values; ++i) {
    if (!is_in_a_list(parents, i)) order[placed++] = static_cast<Entry>(i);
  }
}

template <class Entry>
void sort_by_counting(const Job& job, int requested_threads, Entry* offsets, Entry* order) {
  const Grouped grouped(only_positions_of(job), 0,
                        threads_for(job.index.values, requested_threads));
  const Index lists = grouped.by_offsets().index;
  std::copy_n(static_cast<const int64_t*>(lists.data), lists.lists + 1, offsets);
  std::copy_n(grouped.sources(), lists.values, order);
  append_strays(job.index, order, lists.values);
}

// Sorts the positions by parent with a comparison sort, which spends no time or memory on empty
// lists. It writes offsets only for the non-empty lists, and returns their number.
int64_t sort_by_comparing(const Job& job, int64_t* offsets, int64_t* order) {
  refuse_bad_parents(job);
  const Index& parents = job.index;
  int64_t placed = 0;
  for (int64_t i = 0; i < parents.values; ++i) {
    if (is_in_a_list(parents, i)) order[placed++] = i;
  }
  std::stable_sort(order, order + placed,
                   [&](int64_t a, int64_t b) { return parents.at(a) < parents.at(b); });
  append_strays(parents, order, placed);
  int64_t lists = 0;
  for (int64_t i = 0; i < placed; ++i) {
    if (i == 0 || parents.at(order[i]) != parents.at(order[i - 1])) offsets[lists++] = i;
  }
  offsets[lists] = placed;
  return lists;
}

template <class T>
void multiply_range(const Products products, int64_t first, int64_t last) {
  const int64_t bytes = products.groups * products.span * int64_t{sizeof(T)};
  for (int64_t value = first; value < last; ++value) {
    const int64_t later = lesser(value + tuning::kProductsLookahead, last - 1);
    prefetch_row(products.values, products.row_of(later), bytes, bytes);
    prefetch_row(products.per_list, products.parents.at(later), bytes, bytes);
    for (int64_t group = 0; group < products.groups; ++group) products.put<T>(value, group);
  }
}

}  // namespace

void run_in_input_order(const Job& job, int requested_threads, const InOrder& in_order) {
  CpuMover mover(requested_threads, in_order);
  if (job.order.data != nullptr) return run_by_order(job, job.order, mover);
  const int64_t values = job.index.values;
  const bool skips_empty_lists =
      job.skips_empty_lists() && job.index.lists / tuning::kListsPerComparedValue > values;
  int64_t lists = skips_empty_lists ? values : job.index.lists;
  const Temporary<int64_t> offsets(lists + 1);
  const Temporary<int64_t> order(values);
  if (skips_empty_lists) {
    lists = sort_by_comparing(job, offsets.get(), order.get());
  } else {
    sort_by_counting(job, requested_threads, offsets.get(), order.get());
  }
  Job sorted = job;
  sorted.index = {offsets.get(), nullptr, lists, values, JAGREDUCE_OFFSETS, JAGREDUCE_INT64};
  run_by_order(sorted, {order.get(), JAGREDUCE_INT64}, mover);
}

void broadcast_unordered(const Job& job, int requested_threads) {
  if (!copy_rows(broadcast_by_parents(job), requested_threads)) refuse_bad_parents(job);
}

void prepare(const Job& job, int requested_threads) {
  const auto sort = [&]<class Entry>(Entry /*type*/) {
    sort_by_counting(job, requested_threads, static_cast<Entry*>(job.args.outputs[0]),
                     static_cast<Entry*>(job.args.outputs[1]));
  };
  job.order.dtype == JAGREDUCE_INT32 ? sort(int32_t{}) : sort(int64_t{});
}

void multiply(const Products& products, int requested_threads) {
  const auto loop =
      products.dtype == JAGREDUCE_FLOAT32 ? multiply_range<float> : multiply_range<double>;
  in_parts(products.count, products.groups * products.span, requested_threads,
           [&](int64_t first, int64_t last) { loop(products, first, last); });
}

}  // namespace jagreduce::detail::cpu
