// Sorts values by their unordered parents, so that the kernels for ascending parents can run on
// them.
#include <bit>

#include "core/moving.hpp"
#include "cuda/plain_kernels.cuh"
#include "cuda/radix_sort.hpp"

namespace jagreduce::detail::cuda {
namespace {

// One input, and where its regrouped values go.
struct Column {
  const void* from;
  char* to;
  int size;       // the bytes of one value, or 0 for an input that is not read
  int part_size;  // the alignment of a value, which is copied in parts of this size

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

// Copies one value's inputs, validity and original position to its sorted place. A destination is
// null if the job does not need it.
struct Copy {
  Column columns[kMostInputs];
  Where old_where;
  uint8_t* where;
  int64_t* sources;

  __device__ void operator()(int64_t place, int64_t source) const {
    if (where != nullptr) where[place] = old_where.present(source) ? 1 : 0;
    if (sources != nullptr) sources[place] = source;
#pragma unroll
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
            args.where.data != nullptr ? arena.take_small<uint8_t>(count) : nullptr,
            args.global_positions || gathers_by_sources(job) ? arena.take_small<int64_t>(count)
                                                             : nullptr};
  const MovedColumns moved = columns_to_move(job);
  for (int k = 0; k < kMostInputs && moved[k].size > 0; ++k) {
    copy.columns[k] = {moved[k].data, arena.take_small<char>(count * moved[k].size), moved[k].size,
                       moved[k].alignment};
  }
  return copy;
}

Regrouped on_copy(Job job, const Copy& copy, const Index& index) {
  job.index = index;
  const Column* to = copy.columns;
  point_at_moved(job, {to[0].to, to[1].to, to[2].to, to[3].to}, copy.sources);
  job.args.value_count = index.values;
  job.args.where = {copy.where, 0, false};
  return {job, copy.sources};
}

// Writes each value's sort key, which is its parent, or `stray` if that is out of range. Such a
// parent sets `header->bad`, unless `header` is null or the mask excludes the value.
template <class Key, class Payload>
__global__ void make_keys(Index parents, Where where, Key stray, Key* keys, Payload* positions,
                          ScratchHeader* header) {
  for (int64_t i = grid_thread(); i < parents.values; i += grid_threads()) {
    const int64_t list = parents.at(i);
    const bool is_stray = list < 0 || list >= parents.lists;
    if (is_stray && header != nullptr && !where.excludes(i)) header->bad = 1;
    keys[i] = is_stray ? stray : static_cast<Key>(list);
    if (positions != nullptr) positions[i] = static_cast<Payload>(i);
  }
}

template <class Payload>
__global__ void gather_sorted(const JAGREDUCE_GRID_CONSTANT Copy copy, const Payload* positions,
                              int64_t count) {
  for (int64_t i = grid_thread(); i < count; i += grid_threads()) {
    copy(i, static_cast<int64_t>(positions[i]));
  }
}

// Sorts a job by parent. The radix sort is stable, so each list keeps its order. With
// `carry_values`, the payloads are the values instead of their positions, which saves a random
// gather. That is possible only if nothing else has to move with the values.
template <class Key, class Payload>
Regrouped sort_pairs(const Job& job, bool carry_values, ScratchHeader* header, Arena& arena) {
  const int64_t count = job.index.values;
  Key* keys = arena.take_small<Key>(count);
  Key* sorted_keys = arena.take_small<Key>(count);
  Payload* positions = carry_values ? nullptr : arena.take_small<Payload>(count);
  Payload* sorted = arena.take_small<Payload>(count);
  const Payload* payload =
      carry_values ? static_cast<const Payload*>(job.args.inputs[0]) : positions;
  // A value that the mask excludes may have an out-of-range parent. Such values are sorted after
  // the last list.
  const int64_t lists = job.index.lists;
  const bool masked = job.args.where.data != nullptr || job.skips_strays;
  for_each(make_keys<Key, Payload>, count, arena.stream(), job.index, job.args.where,
           static_cast<Key>(masked ? lists : 0), keys, positions,
           job.skips_strays ? nullptr : header);
  const int bits =
      std::bit_width(static_cast<uint64_t>(greater<int64_t>(masked ? lists : lists - 1, 1)));
  RadixSort<Key, Payload>(count, arena)({keys, payload}, {sorted_keys, sorted}, count, bits);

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
  return on_copy(job, copy, ascending);
}

}  // namespace

Regrouped sort_by_parents(const Job& job, ScratchHeader* header, Arena& arena) {
  const bool carry_values = job.is_flat() && job.kernel->op->inputs == 1 &&
                            job.args.where.data == nullptr && !job.args.global_positions &&
                            !is_complex(job.args.input_dtypes[0]) && job.input_size(0) >= 4;
  if (job.index.lists > INT32_MAX) return sort_pairs<uint64_t, uint64_t>(job, false, header, arena);
  const bool wide = carry_values ? job.input_size(0) == 8 : job.index.values > UINT32_MAX;
  return wide ? sort_pairs<uint32_t, uint64_t>(job, carry_values, header, arena)
              : sort_pairs<uint32_t, uint32_t>(job, carry_values, header, arena);
}

}  // namespace jagreduce::detail::cuda
