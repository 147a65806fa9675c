#include "cpu/unordered.hpp"

#include <atomic>
#include <bit>

#include "cpu/columns.hpp"
#include "cpu/grouping.hpp"
#include "cpu/shares.hpp"
#include "cpu/staging.hpp"
#include "cpu/threads.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

bool has_lanes(const Job& job) {
  return job.kernel->info.order == JAGREDUCE_ORDER_LANES && !job.any_order;
}

// Converts the values of a scatter, and turns a bitmap into bytes.
class ScatterLoader {
 public:
  explicit ScatterLoader(const Job& job) : args_(job.args), block_(job) {}

  static ScatterBlock load(void* loader, int64_t first, int count) {
    auto& self = *static_cast<ScatterLoader*>(loader);
    const Args* converted = self.args_.converts ? &self.block_.holding(first, count) : nullptr;
    const Where where = self.args_.where;
    if (where.data == nullptr) return {converted, nullptr};
    if (!where.is_bitmap) return {converted, where.data + where.offset + first};
    stage_mask(where, first, count, self.present_);
    return {converted, self.present_};
  }

 private:
  const Args& args_;
  StagedBlock block_;
  uint8_t present_[kChunk];
};

// Returns false where the kernel needs its lists grouped instead.
bool scatter(const Job& job, int requested_threads) {
  const Index& index = job.index;
  const auto loop = job.kernel->cpu->by_value.scatter;
  if (loop == nullptr || !job.is_flat()) return false;
  int threads = threads_for(lesser(index.values, index.lists), requested_threads);
  if (threads < tuning::kFewestScatterThreads) threads = 1;
  std::atomic<bool> possible = true;
  std::atomic<int64_t> members = 0;
  parallel_for(threads, threads, [&](int64_t k) {
    ScatterLoader loader(job);
    const int64_t found =
        loop(job.args, {index, index.lists * k / threads, index.lists * (k + 1) / threads,
                        job.any_order, ScatterLoader::load, &loader});
    if (found < 0) possible = false;
    members += found;
  });
  if (possible && members != index.values) refuse_bad_parents(job);
  return possible;
}

void reduce_grouped(const Job& job, const Target& target, int requested_threads) {
  const Grouped grouped(job, 0, threads_for(job.index.values, requested_threads));
  const Job by_offsets = grouped.by_offsets();
  if (job.has_columns()) {
    reduce_columns(by_offsets, target, requested_threads);
  } else {
    reduce_in_order(by_offsets, target, requested_threads);
  }
  grouped.restore_positions(job, 0);
}

// Writing to a place for each list misses the cache. Writing to one for each bin does not, and
// then a bin's lists fit in it.
void reduce_in_bins(const Job& job, const Target& target, int requested_threads) {
  constexpr int kWidestBin = 30;  // its parents are int32
  const Index& index = job.index;
  const int64_t work = index.values + index.lists;
  const int threads = threads_for(work, requested_threads);
  const int64_t bins = lesser(work / tuning::kWorkPerBin, tuning::kMostBins);
  const auto last_in_bin = static_cast<uint64_t>((index.lists - 1) / bins);
  const int shift = lesser(static_cast<int>(std::bit_width(last_in_bin)), kWidestBin);
  const Grouped grouped(job, shift, threads);
  const auto reduce = [&](int64_t k, int bin_threads) {
    const Job bin = grouped.bin(k);
    if (!scatter(bin, bin_threads)) reduce_grouped(bin, target, bin_threads);
    grouped.restore_positions(bin, k);
  };
  // A bin that would keep one thread busy after the others have finished is shared by all.
  const auto is_shared = [&](int64_t k) {
    return grouped.bin(k).index.values > index.values / threads / 2;
  };
  parallel_for(threads, grouped.bins(), [&](int64_t k) {
    if (!is_shared(k)) reduce(k, 1);
  });
  for (int64_t k = 0; k < grouped.bins(); ++k) {
    if (is_shared(k)) reduce(k, threads);
  }
}

}  // namespace

void reduce_unordered(const Job& job, const Target& target, int requested_threads) {
  if (job.kernel->method != Method::kReduce) return reduce_grouped(job, target, requested_threads);
  const Index& index = job.index;
  const bool is_large = job.is_flat() && index.lists >= tuning::kFewestListsForBins &&
                        index.values + index.lists >= tuning::kLeastWorkForBins;
  // Threads can share a sort, but each would have to read all parents of a scatter.
  const bool is_sorted_sooner = has_lanes(job) && threads_for(index.values, requested_threads) >=
                                                      tuning::kFewestScatterThreads;
  if (!is_sorted_sooner && scatter(job, requested_threads)) return;
  if (is_large) {
    reduce_in_bins(job, target, requested_threads);
  } else {
    reduce_grouped(job, target, requested_threads);
  }
}

}  // namespace jagreduce::detail::cpu
