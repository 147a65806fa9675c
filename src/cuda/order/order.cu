// Sort, argsort, top_k, quantiles and n_unique. Each list is short, medium or long, and is sorted
// by the algorithm for its length. A few quantiles of a medium or long list are selected instead.
#include <algorithm>

#include "cuda/algorithms.hpp"
#include "cuda/order/long_lists.cuh"
#include "cuda/order/long_quantiles.cuh"
#include "cuda/order/medium_lists.cuh"
#include "cuda/order/short_lists.cuh"

namespace jagreduce::detail::cuda {
namespace {

// A warp takes fewer lists where they are long, so that there are enough warps.
int lists_per_warp(const Index& index) {
  return index.values / index.lists < kLanes / 2 ? tuning::kListsPerLane * kWarp : kWarp;
}

template <class Key>
void start_medium_lists(const OrderLaunch& launch, cudaStream_t stream) {
  const Index& index = launch.index;
  const auto grid = [&](int64_t blocks, int threads) {
    return Grid{lesser<int64_t>(blocks, tuning::kMostColumnBlocks), threads, stream};
  };
  if (!launch.selects) {
    return check(start(order_medium_lists<Key>, grid(launch.queues.room, kBlockThreads), launch));
  }
  const auto lists = static_cast<int>(
      std::clamp<int64_t>(launch.longest_medium() / (index.values / index.lists + 1), 1, kWarp));
  check(start(select_in_medium_lists<Key>,
              grid(ceil_div(index.lists, lists * kSelectionThreads / kWarp), kSelectionThreads),
              launch, lists));
}

template <class Key>
void order_by_keys(OrderLaunch launch, Arena& arena) {
  const Index& index = launch.index;
  cudaStream_t stream = arena.stream();
  const Args& args = launch.args;
  launch.rule = KeyRule<Key>::of(launch.how).template as<int64_t>();
  launch.reads_words = args.where.data == nullptr && !args.needs_staging() &&
                       facts(launch.how.dtype).size == sizeof(Key);
  const int lists = lists_per_warp(index);
  check(start(gives_per_value(launch.how.method) ? order_short_lists<Key, true>
                                                 : order_short_lists<Key, false>,
              {blocks_for(index.lists, lists * kShortThreads / kWarp), kShortThreads, stream},
              launch, lists));
  if (index.values <= launch.longest_short()) return;
  start_medium_lists<Key>(launch, stream);
  if (index.values <= launch.longest_medium()) return;

  const auto count = static_cast<int64_t>(wait_for(&launch.queues.counts->long_lists, stream));
  if (count == 0 || wait_for(&launch.header->bad, stream) != 0) return;
  std::vector<Span> spans(count);
  check(cudaMemcpyAsync(spans.data(), launch.queues.long_lists, count * sizeof(Span),
                        cudaMemcpyDefault, stream));
  check(cudaStreamSynchronize(stream));
  if (launch.selects) return select_in_long_lists<Key>(launch, spans, arena);
  if constexpr (sizeof(Key) == sizeof(uint32_t)) {
    if (index.values <= UINT32_MAX) return order_long_lists<Key, uint32_t>(launch, spans, arena);
  }
  order_long_lists<Key, uint64_t>(launch, spans, arena);
}

}  // namespace

void order_lists(const Job& job, ScratchHeader* header, Workspace& space) {
  Arena& arena = space.arena;
  const Index& index = job.index;
  if (index.lists == 0) return;
  const int64_t room = index.kind == JAGREDUCE_STARTS_STOPS
                           ? index.lists
                           : lesser(index.lists, index.values / tuning::kLongestCounted);
  OrderLaunch launch{job.args,
                     index,
                     job.ordering,
                     header,
                     {arena.take_small<int64_t>(room), arena.take_small<Span>(room), room,
                      arena.take_small<OrderQueues::Counts>(1)},
                     {},
                     false,
                     job.ordering.method == Method::kQuantile &&
                         job.ordering.width <= tuning::kMostSelected &&
                         space.variant.allows(kQuantileSelection)};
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
