// Sort, argsort, top_k, quantiles and n_unique: sends each list to the way that suits its length.
#include <algorithm>
#include <bit>
#include <numeric>

#include "cpu/algorithms.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/loops/targets.hpp"
#include "cpu/order/loading.hpp"
#include "cpu/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/order/order.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/order/counting-inl.hpp"
#include "cpu/order/long_list-inl.hpp"
#include "cpu/order/short_lists-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

bool has_wide_keys(const Job& job) { return facts(job.ordering.dtype).size == 8; }

void order_long_list(const Job& job, const Span& span) {
  if (has_wide_keys(job)) return LongList<int64_t>(job, span).run();
  LongList<int32_t>(job, span).run();
}

template <class Key>
void order_lists(const Job& job, const Batch& batch) {
  const bool selects = job.ordering.method == Method::kTopK ||
                       (job.ordering.method == Method::kQuantile && job.ordering.width == 1);
  const int longest = selects_by_passes(job.ordering)
                          ? tuning::kLongestForPasses
                          : tuning::longest_counted(CountedLists<Key>::kStep, selects);
  ShortLists<Key> block(job, batch);
  if (batch.contiguous && batch.longest <= longest &&
      batch.stops[batch.count - 1] - batch.starts[0] <= tuning::kSortedValues) {
    return block.run(0, batch.count);
  }
  int first = 0;
  for (int k = 0, values = 0; k < batch.count; ++k) {
    const int length = batch.stops[k] - batch.starts[k];
    if (length > longest || values + length > tuning::kSortedValues) {
      if (first < k) block.run(first, k);
      first = k;
      values = 0;
    }
    if (length <= longest) {
      values += length;
      continue;
    }
    first = k + 1;
    const int64_t start = batch.base + batch.starts[k];
    if (length <= tuning::kLongestInBatch)
      order_long_list(job, {batch.first_list + k, start, start + length});
  }
  if (first < batch.count) block.run(first, batch.count);
}

void order_batch(const Job& job, const Batch& batch) {
  if (has_wide_keys(job)) return order_lists<int64_t>(job, batch);
  order_lists<int32_t>(job, batch);
}

[[maybe_unused]] constexpr cpu::Algorithm kOrdering{order_batch, order_long_list};

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagreduce::detail::cpu {

constinit const Algorithm kPortableOrdering = HWY_NAMESPACE::kOrdering;
constinit const Algorithm kVectorOrdering = JAGREDUCE_IF_VECTORS(JAGREDUCE_VECTORS::kOrdering);
constinit const Algorithm kAvx512Ordering = JAGREDUCE_IF_AVX512(N_AVX3::kOrdering);

}  // namespace jagreduce::detail::cpu

#if HWY_MAJOR == 1 && HWY_MINOR == 0 && HWY_PATCH < 5
// These releases seed VQSort's pivots from their shared library all the same.
// Pivots change no result, and VQSort falls back on a heap sort if they are bad.
void hwy::Sorter::Fill24Bytes(const void* seed_heap, size_t seed_num, void* bytes) {
  const uint64_t seeds[] = {reinterpret_cast<uintptr_t>(seed_heap), seed_num * 0x9E3779B97F4A7C15,
                            0xD1B54A32D192ED03};
  std::memcpy(bytes, seeds, sizeof(seeds));
}
#endif
#endif
