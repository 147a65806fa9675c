// One long list: sorted by VQSort, or searched for a few ranks. Included once for each Highway
// target, so there is no include guard.

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Everything is sorted as words of this one type, because VQSort takes long to compile.
inline void sort_words(int64_t* words, int64_t count) {
#if JAGREDUCE_VECTOR_PASS
  namespace vq = hn::detail;
  HWY_ALIGN int64_t room[1024];
  hn::Sort(hn::SortTag<int64_t>(), vq::SharedTraits<vq::TraitsLane<vq::OrderAscending<int64_t>>>(),
           words, count, room);
#else
  std::sort(words, words + count);
#endif
}

template <class Key>
HWY_INLINE uint64_t distance(Key from, Key to) {
  return static_cast<uint64_t>(wrapping_sub(to, from));
}

// Sorts positions, which ascend to begin with, by their keys. VQSort is not stable, so each word
// holds a position in its low bits, and as much of the key as fits above. If that is not all of it,
// words that tie are sorted again. Their keys span less, so that ends after a few levels.
template <class Key>
// NOLINTNEXTLINE(misc-no-recursion)
void sort_positions(const Key* keys, int position_bits, int64_t* positions, int64_t count) {
  Key least = kLastKey<Key>;
  Key greatest = ~kLastKey<Key>;
  for (int64_t i = 0; i < count; ++i) {
    least = lesser(least, keys[positions[i]]);
    greatest = greater(greatest, keys[positions[i]]);
  }
  if (least >= greatest) return;
  const int key_bits = static_cast<int>(std::bit_width(distance(least, greatest)));
  const int dropped = greater(key_bits + position_bits - 63, 0);
  for (int64_t i = 0; i < count; ++i)
    positions[i] |= distance(least, keys[positions[i]]) >> dropped << position_bits;
  if (count > 2 * kLanes) {
    sort_words(positions, count);
  } else {
    std::sort(positions, positions + count);
  }
  const int64_t mask = (int64_t{1} << position_bits) - 1;
  if (dropped == 0) {
    for (int64_t i = 0; i < count; ++i) positions[i] &= mask;
    return;
  }
  for (int64_t first = 0, last = 0; first < count; first = last) {
    const int64_t tied = positions[first] | mask;
    while (last < count && positions[last] <= tied) positions[last++] &= mask;
    if (last - first > 1) sort_positions(keys, position_bits, positions + first, last - first);
  }
}

// The key of this rank, and the next, which is the same if there is none. Each round counts the
// keys in equal parts of their range, and keeps the part that has the rank. So the time is linear.
template <class Key>
std::pair<Key, Key> select_keys(const Key* keys, int64_t count, int64_t rank, Key* room) {
  constexpr int kMostPartBits = 11;
  Key beyond = kLastKey<Key>;  // the least key above those that are kept
  bool has_beyond = false;
  for (;;) {
    Key least = kLastKey<Key>;
    Key greatest = ~kLastKey<Key>;
    for (int64_t i = 0; i < count; ++i) {
      least = lesser(least, keys[i]);
      greatest = greater(greatest, keys[i]);
    }
    if (least == greatest) return {least, rank + 1 == count && has_beyond ? beyond : least};
    const int part_bits = lesser<int>(std::bit_width(static_cast<uint64_t>(count)), kMostPartBits);
    const int shift = greater<int>(std::bit_width(distance(least, greatest)) - part_bits, 0);
    int64_t sizes[1 << kMostPartBits];
    std::fill_n(sizes, 1 << part_bits, 0);
    for (int64_t i = 0; i < count; ++i) ++sizes[distance(least, keys[i]) >> shift];
    uint64_t part = 0;
    while (rank >= sizes[part]) rank -= sizes[part++];
    const auto low = static_cast<Key>(static_cast<uint64_t>(least) + (part << shift));
    const auto high = static_cast<Key>(static_cast<uint64_t>(low) +
                                       lesser((uint64_t{1} << shift) - 1, distance(low, greatest)));
    has_beyond |= high < greatest;
    for (int64_t i = 0; i < count; ++i)
      beyond = lesser(beyond, keys[i] > high ? keys[i] : kLastKey<Key>);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      const Key key = keys[i];
      room[kept] = key;
      kept += distance(low, key) <= distance(low, high) ? 1 : 0;
    }
    keys = room;
    count = kept;
  }
}

template <class Key>
class LongList {
 public:
  LongList(const Job& job, const Span& span)
      : job_(job),
        how_(job.ordering),
        span_(span),
        count_(span.stop - span.start),
        values_(job.args.needs_staging() ? count_ : 0),
        present_(job.args.needs_staging() || cpu::may_lack_values(job) ? count_ : 0),
        keys_(count_),
        words_(count_),
        loaded_(cpu::load_run(job, span.start, count_, reinterpret_cast<char*>(values_.get()),
                              present_.get())),
        has_others_(make_keys(how_, loaded_, keys_.get()) > 0) {}

  void run() {
    if (gives_per_value(how_.method)) put_order();
    if (how_.method == Method::kTopK) put_winners();
    if (how_.method == Method::kQuantile) put_quantiles();
    if (how_.method == Method::kUnique) put_unique_count();
  }

 private:
  [[nodiscard]] bool is_present(int64_t i) const {
    return loaded_.present == nullptr || loaded_.present[i] != 0;
  }
  [[nodiscard]] bool is_number(int64_t i) const {
    return !has_others_ ||
           (is_present(i) && !(how_.has_floats() && keys_[i] == key_of_nan<Key>(how_)));
  }
  [[nodiscard]] Key* room() const { return reinterpret_cast<Key*>(words_.get()); }

  void sort(int64_t* positions, int64_t count) const {
    sort_positions(keys_.get(), static_cast<int>(std::bit_width(static_cast<uint64_t>(count_))),
                   positions, count);
  }

  // Copies the keys that pass the test to the start of `to`, and returns how many they are.
  template <class To, class Test>
  HWY_INLINE int64_t keep_keys(To* to, Test test) const {
    int64_t kept = 0;
    for (int64_t i = 0; i < count_; ++i) {
      const bool passes = test(i);
      to[kept] = keys_[i];
      kept += passes ? 1 : 0;
    }
    return kept;
  }

  void put_order() const {
    const bool gives_positions = how_.method == Method::kArgsort;
    int64_t* order =
        gives_positions ? static_cast<int64_t*>(job_.args.outputs[0]) + span_.start : words_.get();
    int64_t placed = 0;
    for (int64_t i = 0; i < count_; ++i) {
      order[placed] = i;
      placed += is_present(i) ? 1 : 0;
    }
    sort(order, placed);
    for (int64_t i = 0; placed < count_; ++i) {
      if (!is_present(i)) order[placed++] = i;
    }
    put_sorted<Key>(job_, loaded_, span_.start, [order](int64_t i) { return order[i]; });
    for (int64_t i = 0; job_.args.global_positions && i < count_; ++i) order[i] += span_.start;
  }

  // The winners are the keys below that of the last winner, and the first few that equal it.
  void put_winners() const {
    const int64_t numbers = keep_keys(room(), [&](int64_t i) { return is_number(i); });
    const int64_t winners = lesser(how_.width, numbers);
    if (winners > 0) {
      const Key last = select_keys(room(), numbers, winners - 1, room()).first;
      int64_t ties = winners;
      for (int64_t i = 0; i < count_; ++i) ties -= keys_[i] < last ? 1 : 0;
      for (int64_t i = 0, found = 0; found < winners; ++i) {
        if (keys_[i] < last || (keys_[i] == last && is_present(i) && ties-- > 0))
          words_[found++] = i;
      }
      sort(words_.get(), winners);
    }
    for (int64_t j = 0; j < how_.width; ++j) {
      put_winner<Key>(job_.args, how_, span_.list * how_.width + j, span_.start,
                      j < winners ? span_.start + words_[j] : -1);
    }
  }

  void put_quantiles() const {
    int64_t present = 0;
    for (int64_t i = 0; i < count_; ++i) present += is_present(i) ? 1 : 0;
    const int64_t numbers =
        has_others_ ? keep_keys(keys_.get(), [&](int64_t i) { return is_number(i); }) : count_;
    const bool is_nan = numbers == 0 || (how_.nan_wins && numbers < present);
    const bool sorts = !is_nan && how_.width > tuning::kSelectionsPerSort;
    if (sorts) sort_words(std::copy_n(keys_.get(), numbers, words_.get()) - numbers, numbers);
    for (int64_t j = 0; j < how_.width; ++j) {
      const int64_t result = span_.list * how_.width + j;
      double& out = static_cast<double*>(job_.args.outputs[0])[result] = NAN;
      put_masks(job_.args, result, present == 0, present == 0);
      if (is_nan) continue;
      const QuantilePlace place(numbers, how_.fraction_at(j));
      std::pair<Key, Key> keys = sorts
                                     ? std::pair<Key, Key>(words_[place.below], words_[place.above])
                                     : select_keys(keys_.get(), numbers, place.below, room());
      if (place.above == place.below) keys.second = keys.first;
      with_type_of_keys<Key>(how_.dtype, [&]<class T>(T /*type*/) HWY_ATTR {
        out = place.between(static_cast<double>(value_of<T>(keys.first, how_)),
                            static_cast<double>(value_of<T>(keys.second, how_)));
      });
    }
  }

  void put_unique_count() const {
    const int64_t present = keep_keys(words_.get(), [&](int64_t i) { return is_present(i); });
    sort_words(words_.get(), present);
    int64_t runs = present > 0 ? 1 : 0;
    for (int64_t i = 1; i < present; ++i) runs += words_[i] != words_[i - 1] ? 1 : 0;
    static_cast<int64_t*>(job_.args.outputs[0])[span_.list] = runs;
    put_masks(job_.args, span_.list, present == 0, false);
  }

  const Job& job_;
  const Ordering how_;
  Span span_;
  int64_t count_;
  cpu::Temporary<Key> values_;
  cpu::Temporary<uint8_t> present_;
  cpu::Temporary<Key> keys_;
  cpu::Temporary<int64_t> words_;
  cpu::Loaded loaded_;
  bool has_others_;  // than numbers
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
