// The main CUDA kernel: one block reduces the tile between two cuts.
//
// 1. Stage the tile's values and bounds in shared memory.
// 2. A thread folds each short list, and queues each longer one.
// 3. A few threads fold each medium list, of up to kLongestForGroup values. A warp folds each
//    longer list, or each chunk of it.
//
// A list of up to kChunk values goes through all of its passes here, so it is read from global
// memory once. The chunks of a longer list get the first pass, and their results go to scratch, for
// finish.cuh. The "general" form of the kernel also takes a mask, a gather, and inputs of other
// types.
#pragma once

#include "cuda/kernels/start.cuh"
#include "cuda/kernels/tile_queues.cuh"

namespace jagreduce::detail::cuda {

template <class Op, bool kGeneral>
struct TileShape {
  static constexpr int kRoom = tile_room(kShapeOf<Op>, kGeneral);
  static constexpr int kMostValues = kRoom / kItemSize<Op>;
  static_assert(kMostValues <= UINT16_MAX, "bounds are 16 bits wide");
};

// Whether a sparse tile may first fill its output with the result of an empty list, and then visit
// only the non-empty lists. If nearly all lists are empty and results are narrow, visiting every
// list would take longer than the memory traffic does.
template <class Op, bool kGeneral>
inline constexpr bool kFillsFirst =
    Op::kTraits.is_tuned && !kGeneral && sizeof(typename Op::Result) <= 2 &&
    Op::kTraits.passes == 1 && !Op::kTraits.has_per_list;

template <class Op>
__device__ __forceinline__ bool fill_if_sparse(const Launch& launch, const TileExtent& tile) {
  using Result = typename Op::Result;
  const int lists = tile.lists;
  if (!launch.index.by_parents() || !launch.args.has_plain_output ||
      tile.values > lesser(lists / 2, tuning::kMostSparseValues) || tile.from.inside_list() ||
      tile.last_goes_on != 0)
    return false;
  const auto context = context_of<Op, Positions32>(launch.args, 0);
  const Result of_empty = Op::finish(Op::identity(context), 0, context);
  constexpr int kPerVector = kVectorBytes / sizeof(Result);
  Array<Result, kPerVector> vector;
  for (Result& result : vector.at) result = of_empty;
  Result* out = static_cast<Result*>(launch.args.outputs[0]) + tile.from.list;
  const int head =
      lesser<int>(-reinterpret_cast<uintptr_t>(out) % kVectorBytes / sizeof(Result), lists);
  const int tail = lists - (lists - head) % kPerVector;
  const int mine = static_cast<int>(threadIdx.x);
#pragma unroll 1
  for (int at = head + mine * kPerVector; at < tail; at += kBlockThreads * kPerVector) {
    *reinterpret_cast<uint4*>(out + at) = with_bits_of<uint4>(vector);
  }
  if (mine < kWarp) {
    if (mine < head) out[mine] = of_empty;
    if (tail + mine < lists) out[tail + mine] = of_empty;
  }
  return true;
}

// A tile that has been staged in shared memory. Its list and value numbers are relative to its
// first cut.
template <class Op, bool kGeneral>
struct Tile {
  using Shape = TileShape<Op, kGeneral>;
  using Present = std::conditional_t<kGeneral, StagedWhere, AllPresent>;
  using FirstPass = PassOf<Op, 0>;
  using Context = ContextOf<Op, Positions32>;
  // Unrolled loops take long to compile, so only tuned operators get them.
  static constexpr int kThreadSteps = Op::kTraits.is_tuned ? 4 : 1;
  static constexpr int kStepsBeforeLoop = Op::kTraits.is_tuned ? tuning::kStepsBeforeLoop : 0;
  static constexpr int kWarpRounds = Op::kTraits.is_tuned ? 8 : 1;

  const Launch& launch;
  const Cut& from;
  int64_t first_list;
  int lists;
  bool last_goes_on;  // true if the last list continues in the next tile
  int bounds_stride;  // 1 for offsets, which share bounds; 2 for the pairs of stage_parents
  InputsOf<Op> values;
  Present present;

  __device__ __forceinline__ const uint16_t* bounds(int list) const {
    return reinterpret_cast<const uint16_t*>(tile_memory) + list * bounds_stride;
  }

  __device__ __forceinline__ int64_t list_start(int list) const {
    return list == 0 && from.inside_list() ? from.list_start : from.value + bounds(list)[0];
  }

  template <class Pass>
  __device__ __forceinline__ auto fold(Pass /*pass*/, const Context& context, int start) const {
    if constexpr (kGeneral) {
      Present from_start = present;
      from_start.first += start;
      return ValueFold<Pass, Positions32, Present>{context, values.from(start), from_start};
    } else {
      return unmasked_fold<Pass>(context, values.from(start));
    }
  }

  // Runs every pass over a list that lies entirely in the tile. in_order(fold) must run one pass
  // and return its Counted result.
  template <class InOrder>
  __device__ __forceinline__ void reduce(int list, int start, bool stores, InOrder in_order) const {
    reduce_list<Op, Positions32>(
        launch.args, first_list + list, from.value + start, stores,
        [&](auto pass, const Context& context) { return in_order(fold(pass, context, start)); });
  }

  template <class Work>
  __device__ __forceinline__ void queue_long(Work& queues, int list) const {
    const int stop = bounds(list)[1];
    queues.add_tasks(list, bounds(list)[0], stop, true);
    if (list < lists - 1 || !last_goes_on) {
      const int64_t start = list_start(list);
      launch.long_lists[start / kChunk] = {first_list + list, start, from.value + stop};
      launch.slot_is_used[start / kChunk] = 1;
      if (Op::kTraits.passes > 1 && launch.header->uses_slots == 0) launch.header->uses_slots = 1;
    }
  }

  // The range of lists that lie entirely in the tile. A list that crosses a cut is treated as long,
  // however little of it is in this tile.
  __device__ __forceinline__ int first_whole() const { return from.inside_list() ? 1 : 0; }
  __device__ __forceinline__ int last_whole() const { return lists - (last_goes_on ? 1 : 0); }

  // Guesses whether all lists have the same length, by comparing list 1 with the mean. Returns that
  // length, or 0.
  __device__ __forceinline__ int common_length(int values) const {
    const int length = bounds(1)[1] - bounds(1)[0];
    return 2 * abs(length * lists - values) < lists ? length : 0;
  }

  // Folds the short lists among [first, last), one per thread, and queues the longer ones. With
  // `has_order`, the range indexes `order` instead. Returns whether this thread found offsets that
  // decrease.
  template <class Work>
  __device__ __forceinline__ int fold_short_lists(Work& queues, const uint16_t* order,
                                                  bool has_order, int first, int last,
                                                  int delay) const {
    if (threadIdx.x == kWarp && first_whole() == 1 && lists > 0) queue_long(queues, 0);
    if (threadIdx.x == 2 * kWarp && last_goes_on && last_whole() >= first_whole())
      queue_long(queues, last_whole());
    int falls = 0;
#pragma unroll 1
    for (int slot = first + threadIdx.x; slot < last; slot += kBlockThreads) {
      const int list = has_order ? order[slot] : slot;
      if (kFillsFirst<Op, kGeneral> && list == kNoList) continue;
      const uint16_t* mine = bounds(list);
      const int start = mine[0];
      const int length = mine[1] - start;
      if (static_cast<uint32_t>(length) <= kLanes) {
        reduce(list, start, true, [=](const auto& folding) {
          return fold_by_thread<kThreadSteps, kStepsBeforeLoop>(folding, length, delay);
        });
      } else if (length < 0) {
        falls = 1;
      } else if (length <= tuning::kLongestForGroup) {
        queues.add_medium(list);
      } else if (length <= kChunk) {
        queues.add_tasks(list, start, start + length, false);
      } else {
        queue_long(queues, list);
      }
    }
    return falls;
  }

  template <class Work>
  __device__ __forceinline__ void fold_medium_lists(const Work& queues, int count) const {
    // If the order is fixed, each thread holds kLanes / kGroup accumulators, which favours large
    // groups. The work between passes costs a small group as much as a large one, which favours
    // small groups.
    constexpr bool kIsSmall =
        Op::kTraits.order == JAGREDUCE_ORDER_ANY ||
        (Op::kTraits.passes > 1 && Op::kTraits.inputs == 1 && Op::kTraits.is_tuned && !kGeneral &&
         sizeof(AccOf<Op, Positions32>) <= 8);
    constexpr int kGroup = kIsSmall ? 4 : 8;
    // The last warps take the first lists, because the first warps have folded the most short
    // lists.
    const int thread = static_cast<int>(threadIdx.x ^ (kBlockThreads - kWarp));
    const int group_in_warp = thread % kWarp / kGroup;
#pragma unroll 1
    for (int slot = thread / kGroup; slot - group_in_warp < count; slot += kBlockThreads / kGroup) {
      const int list = queues.order[lesser(slot, count - 1)];
      const int start = bounds(list)[0];
      const int length = bounds(list)[1] - start;
      reduce(list, start, threadIdx.x % kGroup == 0 && slot < count,
             [length]<class Fold>(const Fold& folding) {
               if constexpr (TakesWords<Fold>) {
                 return fold_by_words<kGroup>(folding, length);
               } else {
                 return for_next_pass<kGroup>(fold_by_group<kGroup, 1>(folding, length));
               }
             });
    }
  }

  __device__ __forceinline__ void keep_chunk(const WarpTask& task,
                                             const Counted<FirstPass, Positions32>& folded) const {
    const int64_t start = list_start(task.list);
    const int64_t offset = from.value + task.start - start;
    const int64_t place = first_partial(start) + offset / kChunk;
    static_cast<Partial<FirstPass>*>(launch.partials)[place] =
        as_partial<FirstPass>(folded, offset);
    if (Op::kTraits.passes > 1)
      launch.chunk_marks[place] = static_cast<uint32_t>(offset / kChunk + 1);
  }

  template <class Work>
  __device__ __forceinline__ void fold_warp_tasks(const Work& queues) const {
    const bool leads = threadIdx.x % kWarp == 0;
#pragma unroll 1
    for (int slot = static_cast<int>(threadIdx.x / kWarp); slot < queues.task_count;
         slot += kBlockThreads / kWarp) {
      const WarpTask task = queues.tasks[slot];
      const int64_t list = first_list + task.list;
      const auto by_warp = [&](auto pass, const Context& context) {
        return fold_by_warp<kWarpRounds>(fold(pass, context, task.start), task.length);
      };
      // Chunks and whole lists share the code of the first pass.
      const Context context = context_of<Op, Positions32>(launch.args, list);
      const auto first = by_warp(FirstPass{}, context);
      if (task.is_chunk != 0) {
        if (leads) keep_chunk(task, first);
        continue;
      }
      reduce_list<Op, Positions32>(launch.args, list, from.value + task.start, leads,
                                   [&](auto pass, const Context& so_far) {
                                     if constexpr (decltype(pass)::kTraits.pass == 0) {
                                       return for_next_pass<kWarp>(first);
                                     } else {
                                       return for_next_pass<kWarp>(by_warp(pass, so_far));
                                     }
                                   });
    }
  }
};

template <class Op, bool kGeneral>
constexpr int resident_tile_blocks() {
  using Fold = decltype(std::declval<Tile<Op, kGeneral>>().fold(Op{}, {}, 0));
  int tiles = tuning::resident_tiles(sizeof(typename Fold::State));
  if constexpr (Op::kTraits.pass > 0 && sizeof(typename Op::Value) >= 8) {
    tiles = lesser(tiles, tuning::resident_tiles_for_earlier_pass(
                              sizeof(Counted<typename Op::Earlier, Positions32>)));
  }
  if constexpr (requires { Op::kResidentTiles; }) tiles = Op::kResidentTiles;
  return resident_blocks(kBlockThreads, kBlockThreads * tiles);
}

template <class Op, bool kGeneral>
__global__ __launch_bounds__(kBlockThreads, resident_tile_blocks<Op, kGeneral>()) void reduce_tiles(
    const Launch launch) {
  using Staged = Tile<Op, kGeneral>;
  using Shape = typename Staged::Shape;
  const Index& index = launch.index;
  __shared__ Queues<Shape::kMostValues, kFillsFirst<Op, kGeneral> ? tuning::kMostSparseValues : 0>
      queues;

  // The cut is kept in shared memory, to leave the registers for the loads of the index.
  __shared__ Cut first_cut;
  wait_for_earlier_kernel();

  const TileExtent extent = launch.extents[blockIdx.x];
  const Cut& from = extent.from;
  const int lists = extent.lists;
  const int length = extent.values;
  const int64_t origin = launch.header->origin;
  // If the parents are only being tried as ascending, stop as soon as any tile finds that they are
  // not.
  if (launch.is_trial && __syncthreads_or(*static_cast<volatile int*>(&launch.header->bad)) != 0)
    return;
  if (lists < 0) {
    launch.header->bad = 1;
    return;
  }

  const int after_bounds = (lists * kListWeight + kVectorBytes) & -kVectorBytes;
  const auto values =
      stage_inputs<Op, kGeneral>(launch.args, from.value, length, after_bounds, Shape::kRoom);
  typename Staged::Present present{};
  if constexpr (kGeneral) present = stage_where(launch.args, from.value, length, Shape::kRoom);
  bool is_filled = false;
  if constexpr (kFillsFirst<Op, kGeneral>) is_filled = fill_if_sparse<Op>(launch, extent);
  if (threadIdx.x < kWarp) {
    queues.clear();
    if (threadIdx.x == 0) first_cut = from;
  }
  const bool out_of_bounds =
      Op::kTraits.is_tuned ? stage_bounds(index.data, index.dtype, index.by_parents(), from, origin,
                                          lists, length, is_filled ? queues.heads() : nullptr)
                           : call_stage_bounds(index.data, index.dtype, index.by_parents(), from,
                                               origin, lists, length);
  if (out_of_bounds) {
    launch.header->bad = 1;
    return;
  }

  const Staged tile{launch,
                    first_cut,
                    first_cut.list,
                    lists,
                    extent.last_goes_on != 0,
                    index.by_parents() ? 2 : 1,
                    values,
                    present};
  int first = tile.first_whole();
  int last = is_filled ? length : tile.last_whole();
  int delay = 0;
  bool is_sorted = false;
  bool may_queue = true;
  if (Op::kTraits.is_tuned && length >= 7 * lists && lists > kWarp) {
    if (const int common = tile.common_length(length); common > 0) {
      // Lists that all have the same even length begin in only a few banks of shared memory.
      // Threads that share a bank therefore start at different steps, which leaves only two-way
      // conflicts.
      if (common % 8 == 0)
        delay =
            static_cast<int>(threadIdx.x % kWarp * (common & -common) / (2 * kWarp) % (kWarp / 2));
    } else if (lists <= tuning::kMostSortedLists && length >= tuning::kSortedMeanLength * lists) {
      is_sorted = true;
      const int medium = queues.sort(first, last, tile.bounds_stride);
      may_queue = last - first < lists || queues.class_sizes[queues.kLastClass] > 0;
      last -= first;
      first = medium;
    }
  }
  const int falls = tile.fold_short_lists(queues, is_filled ? queues.heads() : queues.order,
                                          is_filled || is_sorted, first, last, delay);
  if (may_queue && __syncthreads_or(falls) != 0) {
    launch.header->bad = 1;
    return;
  }
  tile.fold_medium_lists(queues, is_sorted ? first : queues.medium_count);
  tile.fold_warp_tasks(queues);
}

}  // namespace jagreduce::detail::cuda
