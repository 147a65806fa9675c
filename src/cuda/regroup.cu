// Brings unordered parents, and starts and stops, into a form that the tiles can take.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda/kernels/report.cuh"
#include "cuda/passes.hpp"

namespace jagreduce::detail::cuda {
namespace {

using tuning::kBlockThreads;

template <class... Parameters>
void for_each(void (*kernel)(Parameters...), int64_t count, cudaStream_t stream,
              std::type_identity_t<Parameters>... parameters) {
  check(start(kernel, {blocks_for(count, kBlockThreads), kBlockThreads, stream}, parameters...));
}

// Calls a CUB algorithm once for the size of its storage, and once to run.
template <class Algorithm>
void run_cub(Arena& arena, Algorithm algorithm) {
  size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  check(algorithm(arena.take<char>(static_cast<int64_t>(bytes)), bytes));
}

// One input, and where its regrouped values go.
struct Column {
  const void* from;
  char* to;
  int size;       // of a value, or 0 for an input that is not read
  int part_size;  // its alignment

  template <class Part>
  __device__ void move(int64_t place, int64_t source) const {
    const int parts = size / static_cast<int>(sizeof(Part));
#pragma unroll 1
    for (int k = 0; k < parts; ++k) {
      reinterpret_cast<Part*>(to)[place * parts + k] =
          static_cast<const Part*>(from)[source * parts + k];
    }
  }
};

// Where all that belongs to a value goes. Null where the job does not need that part.
struct Copy {
  Column columns[kMostInputs];
  Where old_where;
  uint8_t* where;
  int64_t* sources;

  __device__ void operator()(int64_t place, int64_t source) const {
    if (where != nullptr) where[place] = old_where.present(source) ? 1 : 0;
    if (sources != nullptr) sources[place] = source;
    for (const Column& column : columns) {
      if (column.size == 0) return;
      if (column.part_size == 1) column.move<uint8_t>(place, source);
      if (column.part_size == 2) column.move<uint16_t>(place, source);
      if (column.part_size == 4) column.move<uint32_t>(place, source);
      if (column.part_size == 8) column.move<uint64_t>(place, source);
    }
  }
};

Copy prepare_copy(const Job& job, int64_t count, Arena& arena) {
  const Args& args = job.args;
  Copy copy{{},
            args.where,
            args.where.data != nullptr ? arena.take<uint8_t>(count) : nullptr,
            args.global_positions ? arena.take<int64_t>(count) : nullptr};
  for (int k = 0; k < job.kernel->op->inputs; ++k) {
    copy.columns[k] = {args.inputs[k], arena.take<char>(count * job.input_size(k)),
                       job.input_size(k), facts(part_dtype(args.input_dtypes[k])).size};
  }
  return copy;
}

Regrouped on_copy(Job job, const Copy& copy, const Index& index) {
  job.index = index;
  for (int k = 0; k < kMostInputs; ++k) job.args.inputs[k] = copy.columns[k].to;
  job.args.value_count = index.values;
  job.args.where = {copy.where, 0, false};
  return {job, copy.sources};
}

// A value whose parent is out of range gets the key `stray`.
template <class Key, class Payload>
__global__ void make_keys(Index parents, Where where, Key stray, Key* keys, Payload* positions,
                          ScratchHeader* header) {
  for (int64_t i = grid_thread(); i < parents.values; i += grid_threads()) {
    const int64_t list = parents.at(i);
    const bool is_stray = list < 0 || list >= parents.lists;
    if (is_stray && !where.excludes(i)) header->bad = 1;
    keys[i] = is_stray ? stray : static_cast<Key>(list);
    if (positions != nullptr) positions[i] = static_cast<Payload>(i);
  }
}

__global__ void find_offsets(Index sorted, int64_t* offsets) {
  for (int64_t list = grid_thread(); list <= sorted.lists; list += grid_threads()) {
    offsets[list] = first_true(0, sorted.values, [&](int64_t i) { return sorted.at(i) >= list; });
  }
}

template <class Payload>
__global__ void gather_sorted(Copy copy, const Payload* positions, int64_t count) {
  for (int64_t i = grid_thread(); i < count; i += grid_threads()) {
    copy(i, static_cast<int64_t>(positions[i]));
  }
}

// The radix sort is stable, so each list keeps its order. It carries the values themselves where
// nothing else has to move with them, which saves a random gather.
template <class Key, class Payload>
Regrouped sort_pairs(const Job& job, bool carry_values, ScratchHeader* header, Arena& arena) {
  const int64_t count = job.index.values;
  Key* keys = arena.take<Key>(count);
  Key* sorted_keys = arena.take<Key>(count);
  Payload* positions = carry_values ? nullptr : arena.take<Payload>(count);
  Payload* sorted = arena.take<Payload>(count);
  const Payload* payload =
      carry_values ? static_cast<const Payload*>(job.args.inputs[0]) : positions;
  // Under a mask, values may belong to no list. They are sorted past the last one.
  const int64_t lists = job.index.lists;
  const bool masked = job.args.where.data != nullptr;
  for_each(make_keys<Key, Payload>, count, arena.stream(), job.index, job.args.where,
           static_cast<Key>(masked ? lists : 0), keys, positions, header);
  const int bits =
      std::bit_width(static_cast<uint64_t>(greater<int64_t>(masked ? lists : lists - 1, 1)));
  run_cub(arena, [&](void* storage, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, sorted_keys, payload, sorted,
                                           count, 0, bits, arena.stream());
  });

  Copy copy{};
  copy.columns[0].to = reinterpret_cast<char*>(sorted);
  if (!carry_values) {
    copy = prepare_copy(job, count, arena);
    for_each(gather_sorted<Payload>, count, arena.stream(), copy, sorted, count);
  }
  const Index ascending{sorted_keys,
                        nullptr,
                        lists,
                        count,
                        JAGREDUCE_ASCENDING_PARENTS,
                        sizeof(Key) == 4 ? JAGREDUCE_INT32 : JAGREDUCE_INT64};
  if (!masked) return on_copy(job, copy, ascending);
  // Unlike parents, offsets can leave values unused.
  auto* offsets = arena.take<int64_t>(lists + 1);
  for_each(find_offsets, lists + 1, arena.stream(), ascending, offsets);
  return on_copy(job, copy, {offsets, nullptr, lists, count, JAGREDUCE_OFFSETS, JAGREDUCE_INT64});
}

// The terms whose running sum is the offsets after that of list `first`. A bad list is empty.
struct LengthOf {
  Index index;
  ScratchHeader* header;
  const int64_t* offsets;
  int64_t first;

  __host__ __device__ int64_t operator()(int64_t list) const {
    const int64_t before = list == first ? offsets[first] : 0;
    const int64_t start = index.at(list);
    const int64_t stop = index.stop_at(list);
    if (index.is_list(start, stop)) return before + (stop - start);
    header->bad = 1;
    return before;
  }
};

// Each block copies kChunk values; two searches tell it which lists those can belong to.
__global__ void gather_lists(Copy copy, Index starts, const int64_t* offsets, int64_t count) {
  __shared__ int64_t lists[2];
  const auto list_of = [&](int64_t i, int64_t low, int64_t high) {
    return first_true(low, high, [&](int64_t list) { return offsets[list + 1] > i; });
  };
  const int64_t first = int64_t{blockIdx.x} * kChunk;
  const int64_t last = lesser(first + kChunk, count);
  if (threadIdx.x < 2) {
    lists[threadIdx.x] = list_of(threadIdx.x == 0 ? first : last - 1, 0, starts.lists);
  }
  __syncthreads();
  for (int64_t i = first + threadIdx.x; i < last; i += blockDim.x) {
    const int64_t list = list_of(i, lists[0], lists[1]);
    copy(i, starts.at(list) + (i - offsets[list]));
  }
}

__global__ void restore_positions(int64_t* positions, const int64_t* sources, int64_t lists) {
  for (int64_t list = grid_thread(); list < lists; list += grid_threads()) {
    if (positions[list] >= 0) positions[list] = sources[positions[list]];
  }
}

}  // namespace

Regrouped sort_by_parents(const Job& job, ScratchHeader* header, Arena& arena) {
  const bool carry_values = job.kernel->op->inputs == 1 && job.args.where.data == nullptr &&
                            !job.args.global_positions && !is_complex(job.args.input_dtypes[0]) &&
                            job.input_size(0) >= 4;
  if (job.index.lists > INT32_MAX) return sort_pairs<uint64_t, uint64_t>(job, false, header, arena);
  const bool wide = carry_values ? job.input_size(0) == 8 : job.index.values > UINT32_MAX;
  return wide ? sort_pairs<uint32_t, uint64_t>(job, carry_values, header, arena)
              : sort_pairs<uint32_t, uint32_t>(job, carry_values, header, arena);
}

Regrouped gather_starts_stops(const Job& job, ScratchHeader* header, Arena& arena) {
  const int64_t lists = job.index.lists;
  auto* offsets = arena.take<int64_t>(lists + 1);
  check(cudaMemsetAsync(offsets, 0, sizeof(*offsets), arena.stream()));
  // In early releases of CUDA 12, CUB's scan takes its count as an int.
  constexpr int64_t kMostPerScan = int64_t{1} << 30;
  for (int64_t first = 0; first < lists; first += kMostPerScan) {
    const auto lengths = thrust::make_transform_iterator(
        thrust::make_counting_iterator(first), LengthOf{job.index, header, offsets, first});
    run_cub(arena, [&](void* storage, size_t& bytes) {
      return cub::DeviceScan::InclusiveSum(storage, bytes, lengths, offsets + first + 1,
                                           static_cast<int>(lesser(kMostPerScan, lists - first)),
                                           arena.stream());
    });
  }
  int64_t count = 0;
  check(cudaMemcpyAsync(&count, offsets + lists, sizeof(count), cudaMemcpyDefault, arena.stream()));
  check(cudaStreamSynchronize(arena.stream()));
  if (count < 0 || count > kLargestCount) check(cudaErrorMemoryAllocation);

  const Copy copy = prepare_copy(job, count, arena);
  check(start(gather_lists, {blocks_for(count, kChunk), kBlockThreads, arena.stream()}, copy,
              job.index, offsets, count));
  return on_copy(job, copy, {offsets, nullptr, lists, count, JAGREDUCE_OFFSETS, JAGREDUCE_INT64});
}

void start_restoring_positions(const Regrouped& regrouped, cudaStream_t stream) {
  const Job& job = regrouped.job;
  job.for_each_global_positions([&](int64_t* positions) {
    for_each(restore_positions, job.index.lists, stream, positions, regrouped.sources,
             job.index.lists);
  });
}

}  // namespace jagreduce::detail::cuda
