// Computes top_k for a small k as a reduction whose accumulator holds the best k values in order.
// It therefore runs on the tile kernels, and sorts nothing.
#include "cuda/algorithms.hpp"
#include "cuda/kernels/entries.cuh"
#include "cuda/order/key_rule.hpp"

namespace jagreduce::detail::cuda {
namespace {

// The operator's settings, which are passed to the kernels in the bytes of Args::parameters.
template <class Key>
struct Selection {
  KeyRule<Key> rule;
  Ordering how;
};

// An operator that keeps the kPlaces smallest (key, position) pairs, in order. An unused place has
// position -1, which sorts last because positions are compared as unsigned.
template <class Key, int kPlaces>
struct FirstFew {
  using Value = Key;
  using Result = int64_t;
  static constexpr Traits kTraits{.order = JAGREDUCE_ORDER_ANY,
                                  .inputs = 1,
                                  .is_tuned = sizeof(Key) == 4 && kPlaces == 2,
                                  .has_positions = true};
  // This overrides tuning::resident_tiles. The state is large, but a step needs few other
  // registers.
  static constexpr int kResidentTiles = kTraits.is_tuned ? 5 : 4;

  template <class M>
  struct Context : KeyRule<Key> {};
  template <class M>
  struct Acc {
    Key keys[kPlaces];
    Of<M, Position> positions[kPlaces];
  };

  JAGREDUCE_INLINE static Selection<Key> selection(const Args& args) {
    static_assert(sizeof(Selection<Key>) <= sizeof(args.parameters));
    Selection<Key> given;
    std::memcpy(&given, args.parameters, sizeof(given));
    return given;
  }

  template <class M>
  JAGREDUCE_INLINE static Context<M> context(const ParameterSource& source) {
    return {selection(source.args).rule};
  }

  template <class M>
  JAGREDUCE_INLINE static Acc<M> identity(const Context<M>& /*c*/) {
    Acc<M> none;
    for (int k = 0; k < kPlaces; ++k) {
      none.keys[k] = kLastKey<Key>;
      none.positions[k] = -1;
    }
    return none;
  }

  // Returns `a` with (key, position) inserted in order. The pair that then comes last is dropped.
  template <class M>
  JAGREDUCE_INLINE static Acc<M> with(const Acc<M>& a, Key key, Of<M, Position> position) {
    using Unsigned = std::make_unsigned_t<Of<M, Position>>;
    bool wins[kPlaces];
    for (int k = 0; k < kPlaces; ++k) {
      const auto ours = static_cast<Unsigned>(position);
      const auto theirs = static_cast<Unsigned>(a.positions[k]);
      if constexpr (sizeof(Key) + sizeof(Unsigned) == sizeof(int64_t)) {
        wins[k] = (int64_t{key} << 32 | ours) < (int64_t{a.keys[k]} << 32 | theirs);
      } else {
        wins[k] = scalar::either(key < a.keys[k], scalar::both(key == a.keys[k], ours < theirs));
      }
    }
    Acc<M> next;
    for (int k = 0; k < kPlaces; ++k) {
      const int above = greater(k - 1, 0);
      const bool shifts = k > 0 && wins[above];
      next.keys[k] = shifts ? a.keys[above] : (wins[k] ? key : a.keys[k]);
      next.positions[k] = shifts ? a.positions[above] : (wins[k] ? position : a.positions[k]);
    }
    return next;
  }

  template <class M>
  JAGREDUCE_INLINE static Acc<M> step(const Acc<M>& a, const Array<Key, 1>& x,
                                      Of<M, Position> position, const Context<M>& c) {
    const Key key = c.key_of_number(x.at[0]);
    const bool is_nan = c.is_nan(x.at[0]);
    return with(a, is_nan ? kLastKey<Key> : key, is_nan ? -1 : position);
  }

  template <class M>
  JAGREDUCE_INLINE static Acc<M> combine(Acc<M> a, const Acc<M>& b, const Context<M>& /*c*/) {
    for (int k = 0; k < kPlaces; ++k) a = with(a, b.keys[k], b.positions[k]);
    return a;
  }

  template <class To, class M, class OnNumber, class OnPosition>
  JAGREDUCE_INLINE static Acc<To> map(const Acc<M>& a, OnNumber number, OnPosition position) {
    Acc<To> mapped;
    for (int k = 0; k < kPlaces; ++k) {
      mapped.keys[k] = number(a.keys[k]);
      mapped.positions[k] = position(a.positions[k]);
    }
    return mapped;
  }

  template <class M>
  JAGREDUCE_INLINE static Acc<M> choose(bool which, const Acc<M>& a, const Acc<M>& b) {
    Acc<M> chosen;
    for (int k = 0; k < kPlaces; ++k) {
      chosen.keys[k] = which ? a.keys[k] : b.keys[k];
      chosen.positions[k] = which ? a.positions[k] : b.positions[k];
    }
    return chosen;
  }

  template <class M>
  JAGREDUCE_INLINE static void store(const Args& args, int64_t list, int64_t start, Acc<M> a) {
    const Ordering how = selection(args).how;
    auto* results = static_cast<int64_t*>(args.outputs[0]) + list * how.width;
    if (how.width == kPlaces && args.has_plain_output && !args.global_positions &&
        reinterpret_cast<uintptr_t>(args.outputs[0]) % sizeof(longlong2) == 0) {
      for (int k = 0; k < kPlaces; k += 2)
        reinterpret_cast<longlong2*>(results)[k / 2] = {a.positions[k], a.positions[k + 1]};
      return;
    }
    JAGREDUCE_ROLLED
    for (int j = 0; j < how.width; ++j) {
      put_winner<Key>(args, how, list * how.width + j, start,
                      shifted_position(a.positions[0], start));
      for (int k = 1; k < kPlaces; ++k) a.positions[k - 1] = a.positions[k];
    }
  }
};

template <class Key, int kPlaces>
void select(const Job& job, Launch launch, Workspace& space) {
  using Op = FirstFew<Key, kPlaces>;
  static constexpr OperatorFacts kFacts{.shape = kShapeOf<Op>};
  static constexpr CudaKernel kCompiled = make_kernel<Op, kGeneralTiles, kTiles, kFinish>();
  const Launcher kernels(kFacts, &kCompiled, space.variant, space.stream());
  const Index& index = job.index;
  const Selection<Key> selection{KeyRule<Key>::of(job.ordering), job.ordering};
  std::memcpy(launch.args.parameters, &selection, sizeof(selection));
  const bool is_general = !kernels.has(kTiles) || !launch.items_are_rows;
  const int tile_keys = tuning::tile_keys(sizeof(Key), is_general);
  launch.tiles = last_key(index.values, index.lists, sizeof(Key)) / tile_keys + 1;
  launch.slots = long_list_slots(index.values);
  launch.extents = space.arena.take_small<TileExtent>(launch.tiles);
  launch.long_lists = space.arena.take_small<Span>(launch.slots);
  launch.slot_is_used = space.arena.take_small<uint8_t>(launch.slots);
  launch.partials = space.arena.take_small<Partial<Op>>(partial_places(index.values));
  start_cutting(launch, {tile_keys, sizeof(Key)}, space.stream());
  kernels.tiles(launch, is_general);
}

template <class Key>
void select(const Job& job, const Launch& launch, Workspace& space) {
  if (job.ordering.width <= 2) return select<Key, 2>(job, launch, space);
  select<Key, tuning::kMostSelected>(job, launch, space);
}

}  // namespace

bool selects_without_sorting(const Job& job) {
  return job.kernel->method == Method::kTopK && job.ordering.width <= tuning::kMostSelected &&
         !job.ordering.nan_wins && job.index.kind == JAGREDUCE_OFFSETS && !job.args.converts &&
         job.input_size(0) >= 4;
}

void start_selecting(const Job& job, const Launch& launch, Workspace& space) {
  if (job.input_size(0) == 8) return select<int64_t>(job, launch, space);
  select<int32_t>(job, launch, space);
}

}  // namespace jagreduce::detail::cuda
