// The main CUDA kernel: one block reduces the tile between two cuts.
//
// 1. Stage the tile's values and bounds in shared memory.
// 2. A thread folds each short list, and queues each longer one.
// 3. A few lanes fold each middling list; a warp folds each longer list or chunk.
// Chunk results go to scratch, for finish.cuh.
#pragma once

#include <jagreduce/detail/cuda/staging.cuh>
#include <jagreduce/detail/cuda/start.cuh>

namespace jagreduce::detail::cuda {

// A tile's mask, in shared memory. Bytes and bits are told apart by data, not by a branch.
struct StagedWhere {
  const uint8_t* data;
  int first;
  int shift;  // 3 for a bitmap, else 0
  int probe;  // 0x01010101 for a bitmap, else all ones

  __device__ __forceinline__ bool operator()(int item) const {
    const int at = first + item;
    return (data[at >> shift] & __funnelshift_l(probe, probe, at)) != 0;
  }
};

template <int kValueSize, bool kMasked>
struct TileShape {
  // A cut moves on by less than a chunk; the rest is for alignment.
  static constexpr int kRoom = tuning::tile_keys(kValueSize, kMasked) + kChunk * kValueSize + 128;
  static constexpr int kMostValues = kRoom / kValueSize;
  static constexpr int kSharedBytes = kRoom + (kMasked ? staged_size(kMostValues + 1) : 0);
  static_assert(kMostValues <= UINT16_MAX, "bounds are 16 bits wide");
};

// Work for a warp: a whole list, or a chunk of a long one.
struct Piece {
  uint16_t list;
  uint16_t start;
  uint16_t length;
  uint16_t is_chunk;
};

// Falling offsets can ask for more than the queues hold; what does not fit is dropped, and the
// tile gives up at the next barrier.
template <int kMostValues>
struct Queues {
  static constexpr int kMostPieces = kMostValues / tuning::kLongestForGroup + 4;
  static constexpr int kMostMiddling = kMostValues / kLanes + 1;

  Piece pieces[kMostPieces];
  uint16_t middling[kMostMiddling];
  int piece_count;
  int middling_count;

  __device__ __forceinline__ void add_middling(int list) {
    const int slot = atomicAdd(&middling_count, 1);
    if (slot < kMostMiddling) middling[slot] = static_cast<uint16_t>(list);
  }

  __device__ __forceinline__ void add_pieces(int list, int start, int stop, bool are_chunks) {
    int slot = atomicAdd(&piece_count, (stop - start + kChunk - 1) / kChunk);
#pragma unroll 1
    for (int at = start; at < stop && slot < kMostPieces; at += kChunk) {
      pieces[slot++] = {static_cast<uint16_t>(list), static_cast<uint16_t>(at),
                        static_cast<uint16_t>(lesser(int{kChunk}, stop - at)), are_chunks};
    }
  }
};

// A staged tile. Its lists and values count from the first cut.
template <class Op, bool kMasked>
struct Tile {
  using Value = Stored<typename Op::Value>;
  using Shape = TileShape<sizeof(Value), kMasked>;
  using Present = std::conditional_t<kMasked, StagedWhere, AllPresent>;

  const Launch& launch;
  const Cut& from;
  int64_t first_list;
  int lists;
  bool last_goes_on;  // into the next tile
  int bounds_stride;  // offsets share a bound between neighbours; parents give pairs
  const Value* values;
  Present present;

  __device__ __forceinline__ const uint16_t* bounds(int list) const {
    return reinterpret_cast<const uint16_t*>(tile_memory) + list * bounds_stride;
  }

  __device__ __forceinline__ int64_t list_start(int list) const {
    return list == 0 && from.inside_list() ? from.list_start : from.value + bounds(list)[0];
  }

  __device__ __forceinline__ auto fold(int list, int start) const {
    const auto context = context_of<Op, Narrow>(launch.args, first_list + list);
    if constexpr (kMasked) {
      Present from_start = present;
      from_start.first += start;
      return ValueFold<Op, Narrow, Present>{context, values + start, from_start};
    } else {
      return whole_fold<Op>(context, values + start);
    }
  }

  template <class Fold>
  __device__ __forceinline__ void store(int list, int start, const Fold& folded,
                                        const Tally<Op, Narrow>& tally) const {
    store_result<Op>(launch.args, first_list + list, from.value + start, tally, folded.context);
  }

  template <class Work>
  __device__ __forceinline__ void queue_long(Work& queues, int list) const {
    const int stop = bounds(list)[1];
    queues.add_pieces(list, bounds(list)[0], stop, true);
    if (list < lists - 1 || !last_goes_on) {
      const int64_t start = list_start(list);
      launch.long_lists[start / kChunk] = {first_list + list, start, from.value + stop};
      launch.slot_is_used[start / kChunk] = 1;
    }
  }

  // Returns whether this thread met offsets that fall.
  template <class Work>
  __device__ __forceinline__ int fold_short_lists(Work& queues) const {
    // A list that crosses a cut is long, however little of it is here.
    const int first_whole = from.inside_list() ? 1 : 0;
    const int last_whole = lists - (last_goes_on ? 1 : 0);
    if (threadIdx.x == kWarp && first_whole == 1 && lists > 0) queue_long(queues, 0);
    if (threadIdx.x == 2 * kWarp && last_goes_on && last_whole >= first_whole) {
      queue_long(queues, last_whole);
    }
    int falls = 0;
    const uint16_t* mine = bounds(first_whole + threadIdx.x);
#pragma unroll 1
    for (int list = first_whole + threadIdx.x; list < last_whole;
         list += kBlockThreads, mine += kBlockThreads * bounds_stride) {
      const int start = mine[0];
      const int length = mine[1] - start;
      if (static_cast<uint32_t>(length) <= kLanes) {
        const auto folding = fold(list, start);
        store(list, start, folding, fold_by_thread<4, tuning::kStepsBeforeLoop>(folding, length));
      } else if (length < 0) {
        falls = 1;
      } else if (length <= tuning::kLongestForGroup) {
        queues.add_middling(list);
      } else if (length <= kChunk) {
        queues.add_pieces(list, start, start + length, false);
      } else {
        queue_long(queues, list);
      }
    }
    return falls;
  }

  template <class Work>
  __device__ __forceinline__ void fold_middling_lists(const Work& queues) const {
    // A thread of the group holds kLanes / kGroup accumulators where the order is fixed.
    constexpr int kGroup = Op::kTraits.order == JAGREDUCE_ORDER_ANY ? 4 : 8;
    const int count = queues.middling_count;
    const int group_in_warp = static_cast<int>(threadIdx.x % kWarp / kGroup);
#pragma unroll 1
    for (int slot = static_cast<int>(threadIdx.x / kGroup); slot - group_in_warp < count;
         slot += kBlockThreads / kGroup) {
      const int list = queues.middling[lesser(slot, count - 1)];
      const int start = bounds(list)[0];
      const auto folding = fold(list, start);
      const auto tally = fold_by_group<kGroup, 1>(folding, bounds(list)[1] - start);
      if (threadIdx.x % kGroup == 0 && slot < count) store(list, start, folding, tally);
    }
  }

  template <class Work>
  __device__ __forceinline__ void fold_pieces(const Work& queues) const {
    // The last warps go first: the first ones are the likeliest to have had middling lists.
#pragma unroll 1
    for (int slot = static_cast<int>((kBlockThreads - 1 - threadIdx.x) / kWarp);
         slot < queues.piece_count; slot += kBlockThreads / kWarp) {
      const Piece piece = queues.pieces[slot];
      const auto folding = fold(piece.list, piece.start);
      const auto tally = fold_by_warp<8>(folding, piece.length);
      if (threadIdx.x % kWarp != 0) continue;
      if (piece.is_chunk == 0) {
        store(piece.list, piece.start, folding, tally);
      } else {
        const int64_t start = list_start(piece.list);
        const int64_t offset = from.value + piece.start - start;
        static_cast<Partial<Op>*>(launch.partials)[first_partial(start) + offset / kChunk] =
            as_partial<Op>(tally, offset);
      }
    }
  }
};

__device__ __forceinline__ StagedWhere stage_where(const Args& args, int64_t first_value,
                                                   int length, int room) {
  const int shift = args.where.is_bitmap ? 3 : 0;
  const int spare = (1 << shift) - 1;
  const int64_t first = args.where.offset + first_value;
  const int skipped = static_cast<int>(first & spare);
  const int at = stage(args.where.data, (args.where.offset + args.value_count + spare) >> shift,
                       first >> shift, (skipped + length + spare) >> shift, room);
  return {reinterpret_cast<const uint8_t*>(tile_bytes() + at), skipped, shift,
          args.where.is_bitmap ? 0x01010101 : -1};
}

template <class Op, bool kMasked>
constexpr int resident_tile_blocks() {
  using Fold = decltype(std::declval<Tile<Op, kMasked>>().fold(0, 0));
  return resident_blocks(kBlockThreads,
                         kBlockThreads * tuning::resident_tiles(sizeof(typename Fold::State)));
}

template <class Op, bool kMasked>
__global__ __launch_bounds__(kBlockThreads, resident_tile_blocks<Op, kMasked>()) void reduce_tiles(
    const Launch launch) {
  using Staged = Tile<Op, kMasked>;
  using Shape = typename Staged::Shape;
  constexpr int kValueSize = sizeof(typename Staged::Value);
  __shared__ Queues<Shape::kMostValues> queues;

  // Kept here and not in registers, which the loads of the index need.
  __shared__ Cut first_cut;
  wait_for_earlier_kernel();

  // Cuts from a bad index may enclose anything, so bound them before any use.
  const Cut from = launch.cuts[blockIdx.x];
  const Cut to = launch.cuts[blockIdx.x + 1];
  const int64_t origin = launch.header->origin;
  // Parents that may be unordered are tried as ascending; give up as soon as any tile knows.
  if (launch.index.by_parents() &&
      __syncthreads_or(*static_cast<volatile int*>(&launch.header->bad)) != 0) {
    return;
  }
  const int64_t wide_lists = to.list - from.list + (to.inside_list() ? 1 : 0);
  if (!in_sequence(from, to) ||
      last_key(to.value - from.value, wide_lists, kValueSize) + 4 * kVectorBytes > Shape::kRoom) {
    launch.header->bad = 1;
    return;
  }
  const int lists = static_cast<int>(wide_lists);
  const int length = static_cast<int>(to.value - from.value);

  int values_at = (lists * kListWeight + kVectorBytes) / kVectorBytes * kVectorBytes;
  if constexpr (Op::kTraits.reads_values) {
    values_at = stage(launch.args.values, launch.args.value_count * kValueSize,
                      from.value * kValueSize, length * kValueSize, values_at);
  }
  typename Staged::Present present{};
  if constexpr (kMasked) present = stage_where(launch.args, from.value, length, Shape::kRoom);
  if (threadIdx.x == 0) {
    queues.piece_count = queues.middling_count = 0;
    first_cut = from;
  }
  const bool out_of_bounds = stage_bounds(launch, from, origin, lists, length);
  const Staged tile{launch,
                    first_cut,
                    first_cut.list,
                    lists,
                    to.inside_list(),
                    launch.index.by_parents() ? 2 : 1,
                    reinterpret_cast<const typename Staged::Value*>(tile_bytes() + values_at),
                    present};
  if (out_of_bounds || __syncthreads_or(tile.fold_short_lists(queues)) != 0) {
    launch.header->bad = 1;
    return;
  }
  tile.fold_middling_lists(queues);
  tile.fold_pieces(queues);
}

}  // namespace jagreduce::detail::cuda
