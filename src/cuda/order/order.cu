// Sort, argsort, top_k, quantiles and n_unique: sends each list to the way that suits its length.
#include <algorithm>

#include "cuda/algorithms.hpp"
#include "cuda/order/in_blocks.cuh"
#include "cuda/order/long_lists.cuh"

namespace jagreduce::detail::cuda {
namespace {

// Enough lists for a few windows, if they are of the mean length.
int lists_per_block(const Index& index) {
  constexpr int64_t kValues = 4 * tuning::kSortedPerThread * kBlockThreads;
  const int64_t mean =
      std::clamp<int64_t>(index.values / index.lists, 1, tuning::kLongestSortedTogether);
  return static_cast<int>(lesser<int64_t>(kValues / mean, tuning::kMostListsSortedTogether));
}

template <class Key>
void order_by_keys(const OrderLaunch& launch, Arena& arena) {
  const Index& index = launch.index;
  cudaStream_t stream = arena.stream();
  const int lists = lists_per_block(index);
  check(start(order_short_lists<Key>, {blocks_for(index.lists, lists), kBlockThreads, stream},
              launch, lists));
  if (index.values <= tuning::kLongestSortedTogether) return;
  check(
      start(order_middling_lists<Key>,
            {lesser<int64_t>(launch.queues.room, tuning::kMostColumnBlocks), kBlockThreads, stream},
            launch));
  if (index.values <= tuning::kLongestSortedByBlock) return;

  const auto count = static_cast<int64_t>(wait_for(&launch.queues.counts->long_lists, stream));
  if (count == 0 || wait_for(&launch.header->bad, stream) != 0) return;
  std::vector<Span> spans(count);
  check(cudaMemcpyAsync(spans.data(), launch.queues.long_lists, count * sizeof(Span),
                        cudaMemcpyDefault, stream));
  check(cudaStreamSynchronize(stream));
  if constexpr (sizeof(Key) == sizeof(uint32_t)) {
    if (index.values <= UINT32_MAX) return order_long_lists<Key, uint32_t>(launch, spans, arena);
  }
  order_long_lists<Key, uint64_t>(launch, spans, arena);
}

}  // namespace

void order_lists(const Job& job, ScratchHeader* header, Arena& arena) {
  const Index& index = job.index;
  if (index.lists == 0) return;
  const int64_t room = index.kind == JAGREDUCE_STARTS_STOPS
                           ? index.lists
                           : lesser(index.lists, index.values / tuning::kLongestSortedTogether);
  OrderLaunch launch{job.args,
                     index,
                     job.ordering,
                     header,
                     {arena.take_small<int64_t>(room), arena.take_small<Span>(room), room,
                      arena.take_small<OrderQueues::Counts>(1)}};
  check(cudaMemsetAsync(launch.queues.counts, 0, sizeof(OrderQueues::Counts), arena.stream()));
  if (Ordering& how = launch.how; how.fractions != nullptr) {
    // The copy is from pageable memory, so it has read its source when the call returns.
    const std::vector<double> fractions(how.fractions, how.fractions + how.width);
    auto* on_device = arena.take_small<double>(how.width);
    check(cudaMemcpyAsync(on_device, fractions.data(), how.width * sizeof(double),
                          cudaMemcpyDefault, arena.stream()));
    how.fractions = on_device;
  }
  if (facts(job.ordering.dtype).size == 8) return order_by_keys<int64_t>(launch, arena);
  order_by_keys<int32_t>(launch, arena);
}

}  // namespace jagreduce::detail::cuda
