// Turns lengths and ascending parents into offsets. Nothing here synchronises.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/block/block_scan.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda/plain_kernels.cuh"

namespace jagreduce::detail::cuda {
namespace {

struct CappedSum {
  int64_t cap;

  __host__ __device__ int64_t operator()(int64_t a, int64_t b) const { return lesser(a + b, cap); }
};

// The input of the prefix sum: term k is the length of list k - 1. A long sum is done in several
// scans, so the term at `first`, where this scan begins, also includes the sum so far.
struct Term {
  Index lengths;
  const int64_t* offsets;
  int64_t first;

  __host__ __device__ int64_t operator()(int64_t k) const {
    if (k == 0) return 0;
    const auto length =
        static_cast<int64_t>(lesser<uint64_t>(lengths.at(k - 1), lengths.values + 1));
    return k == first ? CappedSum{lengths.values + 1}(offsets[k - 1], length) : length;
  }
};

// Sums a few lengths in one block. That takes one launch instead of two, and no temporary storage.
__global__ void add_up_few(Index lengths, int64_t* offsets) {
  using Scan = cub::BlockScan<int64_t, tuning::kBlockThreads>;
  __shared__ typename Scan::TempStorage storage;
  const int64_t k = threadIdx.x;
  int64_t sum = k <= lengths.lists ? Term{lengths, offsets, 0}(k) : 0;
  Scan(storage).InclusiveScan(sum, sum, CappedSum{lengths.values + 1});
  if (k <= lengths.lists) offsets[k] = sum;
}

__global__ void report_bad_length(Index lengths, const int64_t* offsets, IndexError* status) {
  if (offsets[lengths.lists] <= lengths.values) return;
  const int64_t list =
      first_true(0, lengths.lists, [&](int64_t k) { return offsets[k + 1] > lengths.values; });
  publish(status, {Fault::kOutOfRange, JAGREDUCE_LENGTHS, list, lengths.at(list),
                   lengths.values - offsets[list]});
}

// Finds each list's offset by binary search. The search is monotonic in `list` even for invalid
// parents, so the offsets always ascend.
__global__ void find_offsets(Index parents, int64_t* offsets) {
  for (int64_t list = grid_thread(); list <= parents.lists; list += grid_threads()) {
    offsets[list] = first_true(0, parents.values, [&](int64_t i) { return parents.at(i) >= list; });
  }
}

// List k is the run of equal parents that begins at value k, and is empty if none begins there.
// Values whose parent is past the last list come last, and are in no list.
__global__ void find_runs(Index parents, int64_t* offsets) {
  const auto is_stray = [&](int64_t i) { return parents.at(i) >= parents.lists; };
  const bool has_strays = parents.values > 0 && is_stray(parents.values - 1);
  const int64_t end = has_strays ? first_true(0, parents.values, is_stray) : parents.values;
  for (int64_t k = grid_thread(); k <= parents.values; k += grid_threads()) {
    const auto is_later = [&](int64_t i) { return parents.at(i) > parents.at(k - 1); };
    offsets[k] = k == 0 ? 0 : lesser(first_true(k, parents.values, is_later), end);
  }
}

__global__ void check_parents(Index parents, Where where, ScratchHeader* header) {
  for (int64_t i = grid_thread(); i < parents.values; i += grid_threads()) {
    if (inspect(parents, i, where).fault != Fault::kNone && header->bad == 0) header->bad = 1;
  }
}

Index as_offsets(const int64_t* offsets, const Index& other) {
  return {offsets, nullptr, other.lists, other.values, JAGREDUCE_OFFSETS, JAGREDUCE_INT64};
}

}  // namespace

void start_adding_up(const Index& lengths, int64_t* offsets, Arena& arena) {
  if (lengths.lists < tuning::kBlockThreads)
    return for_each(add_up_few, 1, arena.stream(), lengths, offsets);
  // In early releases of CUDA 12, CUB's scan takes its count as an int.
  constexpr int64_t kMostPerScan = int64_t{1} << 30;
  for (int64_t first = 0; first <= lengths.lists; first += kMostPerScan) {
    const auto terms = thrust::make_transform_iterator(thrust::make_counting_iterator(first),
                                                       Term{lengths, offsets, first});
    run_cub(arena, [&](void* storage, size_t& bytes) {
      return cub::DeviceScan::InclusiveScan(
          storage, bytes, terms, offsets + first, CappedSum{lengths.values + 1},
          static_cast<int>(lesser(kMostPerScan, lengths.lists + 1 - first)), arena.stream());
    });
  }
}

Index offsets_of_lengths(const Index& lengths, IndexError* status, Arena& arena) {
  auto* offsets = arena.take<int64_t>(lengths.lists + 1);
  start_adding_up(lengths, offsets, arena);
  if (status != nullptr)
    check(start(report_bad_length, {1, 1, arena.stream()}, lengths, offsets, status));
  return as_offsets(offsets, lengths);
}

Index offsets_of_ascending(const Index& parents, Arena& arena) {
  auto* offsets = arena.take_small<int64_t>(parents.lists + 1);
  for_each(find_offsets, parents.lists + 1, arena.stream(), parents, offsets);
  return as_offsets(offsets, parents);
}

Index offsets_of_runs(const Index& parents, Arena& arena) {
  auto* offsets = arena.take<int64_t>(parents.values + 1);
  for_each(find_runs, parents.values + 1, arena.stream(), parents, offsets);
  return {offsets, nullptr, parents.values, parents.values, JAGREDUCE_OFFSETS, JAGREDUCE_INT64};
}

void start_checking_parents(const Index& parents, ScratchHeader* header, cudaStream_t stream,
                            const Where& where) {
  for_each(check_parents, parents.values / 4, stream, parents, where, header);
}

}  // namespace jagreduce::detail::cuda
