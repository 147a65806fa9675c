// The results of a block of short lists, from their order. Included once for each Highway target,
// so there is no include guard.

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Writes the values in this order, and their masks, from result `first` on. source(i) says which
// value goes to place i.
template <class Key, class Source>
HWY_INLINE void put_sorted(const Job& job, const cpu::Loaded& loaded, int64_t first,
                           Source source) {
  const Args& args = job.args;
  const int64_t count = loaded.count;
  const auto move = [&]<class Word>(Word /*type*/) HWY_ATTR {
    const auto* from = static_cast<const char*>(loaded.values);
    char* to = static_cast<char*>(args.outputs[0]) + first * sizeof(Word);
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * sizeof(Word), from + source(i) * sizeof(Word), sizeof(Word));
  };
  if (job.ordering.method == Method::kArgsort) {
    // The caller has written the positions.
  } else if (args.rounded_outputs != 0 || job.ordering.dtype == JAGREDUCE_BOOL) {
    with_type_of_keys<Key>(job.ordering.dtype, [&]<class T>(T /*type*/) HWY_ATTR {
      for (int64_t i = 0; i < count; ++i)
        OutputSink{args, first + i, 0}.put(0, read_as<T, T>(loaded.values, source(i)));
    });
  } else if (job.output_size(0) == sizeof(Key)) {
    move(Key{});
  } else if (job.output_size(0) == 2) {
    move(int16_t{});
  } else {
    move(int8_t{});
  }
  for (int64_t i = 0; !args.has_plain_output && i < count; ++i) {
    const bool is_missing = loaded.present != nullptr && loaded.present[source(i)] == 0;
    put_masks(args, first + i, is_missing, is_missing);
  }
}

template <class Key>
class ShortLists {
 public:
  ShortLists(const Job& job, const Batch& batch) : job_(job), how_(job.ordering), batch_(batch) {}

  // Takes the batch's lists [first, last), which have at most tuning::kSortedValues values.
  void run(int first, int last) {
    first_ = first;
    lists_ = last - first;
    load();
    has_others_ = make_keys(how_, loaded_, sorted_.keys()) > 0;
    sorted_.sort(bounds_, lists_, batch_.longest, loaded_.present);
    if (how_.method == Method::kArgsort) put_positions();
    if (gives_per_value(how_.method))
      put_sorted<Key>(job_, loaded_, start_of(0), [&](int64_t i) { return sorted_.order[i]; });
    if (how_.method == Method::kTopK) put_winners();
    if (how_.method == Method::kUnique) put_unique_counts();
    if (how_.method == Method::kQuantile)
      with_type_of_keys<Key>(how_.dtype, [&](auto type) HWY_ATTR { put_quantiles(type); });
  }

 private:
  [[nodiscard]] int64_t start_of(int k) const { return batch_.base + batch_.starts[first_ + k]; }
  [[nodiscard]] int64_t list_at(int k) const { return batch_.first_list + first_ + k; }
  Key key_at(int place) { return sorted_.keys()[sorted_.order[place]]; }

  void load() {
    const int32_t* starts = batch_.starts + first_;
    const int32_t* stops = batch_.stops + first_;
    bounds_[0] = 0;
    if (batch_.contiguous) {
      for (int k = 0; k < lists_; ++k) bounds_[k + 1] = stops[k] - starts[0];
      loaded_ = cpu::load_run(job_, start_of(0), bounds_[lists_], values_, present_);
      for (size_t at = 0; at < loaded_.count * sizeof(Key); at += cpu::kCacheLine)
        cpu::prefetch(loaded_.values, at + tuning::kPrefetchBytes);
      return;
    }
    constexpr int kRound = 8;
    int64_t positions[tuning::kSortedValues + kRound];
    for (int k = 0; k < lists_; ++k) {
      bounds_[k + 1] = bounds_[k] + stops[k] - starts[k];
      int at = 0;
      do {
        for (int j = at; j < at + kRound; ++j) positions[bounds_[k] + j] = start_of(k) + j;
      } while ((at += kRound) < stops[k] - starts[k]);
    }
    cpu::copy_values(job_, positions, bounds_[lists_], values_, present_);
    loaded_ = {values_, cpu::may_lack_values(job_) ? present_ : nullptr, bounds_[lists_]};
  }

  void put_positions() {
    int64_t* HWY_RESTRICT out = static_cast<int64_t*>(job_.args.outputs[0]) + start_of(0);
    const Key* firsts = sorted_.firsts();
    const int64_t count = loaded_.count;
    if (const int64_t start = start_of(0); job_.args.global_positions) {
      for (int64_t i = 0; i < count; ++i) out[i] = start + sorted_.order[i];
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = sorted_.order[i] - firsts[i];
    }
  }

  // The end of a list's places, less those of its missing values.
  HWY_INLINE int end_of_present(int k) {
    int end = bounds_[k + 1];
    while (loaded_.present != nullptr && end > bounds_[k] &&
           loaded_.present[sorted_.order[end - 1]] == 0) {
      --end;
    }
    return end;
  }

  // The same, less the NaNs that go last. If NaNs go first and there is one, that leaves nothing.
  HWY_INLINE int end_of_numbers(int k) {
    if (!has_others_) [[likely]]
      return bounds_[k + 1];
    int end = end_of_present(k);
    if (!how_.has_floats()) return end;
    const Key nan = key_of_nan<Key>(how_);
    while (end > bounds_[k] && key_at(end - 1) == nan) --end;
    return end > bounds_[k] && key_at(bounds_[k]) == nan ? bounds_[k] : end;
  }

  void put_winners() {
    const Args args = job_.args;  // a copy cannot alias the outputs, so it stays in registers
    const int64_t width = how_.width;
    sorted_.order[loaded_.count] = 0;
    for (int k = 0; k < lists_; ++k) {
      const int end = end_of_numbers(k);
      const int64_t start = start_of(k);
      for (int64_t j = 0; j < width; ++j) {
        const int64_t place = bounds_[k] + j;
        const int64_t value = start + sorted_.order[lesser<int64_t>(place, end)] - bounds_[k];
        put_winner<Key>(args, how_, list_at(k) * width + j, start, value | -int64_t{place >= end});
      }
    }
  }

  void put_unique_counts() {
    // Afterwards, cursors[i] is the number of places before i that begin a run of equal keys.
    uint16_t* runs = sorted_.cursors;
    runs[0] = 0;
    for (int i = 0; i < loaded_.count; ++i)
      runs[i + 1] = runs[i] + (sorted_.places[sorted_.order[i]] == i ? 1 : 0);
    for (int k = 0; k < lists_; ++k) {
      const int end = end_of_present(k);
      static_cast<int64_t*>(job_.args.outputs[0])[list_at(k)] = runs[end] - runs[bounds_[k]];
      if (!job_.args.has_plain_output) put_masks(job_.args, list_at(k), end == bounds_[k], false);
    }
  }

  // An empty list reads the NaN that follows all numbers, which spares it a branch.
  template <class T>
  void put_quantiles(T /*type*/) {
    double numbers[tuning::kSortedValues + 1];
    const int count = static_cast<int>(loaded_.count);
    for (int i = 0; i < count; ++i)
      numbers[i] = read_as<double, T>(loaded_.values, sorted_.order[i]);
    numbers[count] = NAN;
    const int64_t width = how_.width;
    for (int64_t j = 0; j < width; ++j) {
      double* out = static_cast<double*>(job_.args.outputs[0]) + list_at(0) * width + j;
      const double fraction = how_.fraction_at(j);
      for (int k = 0; k < lists_; ++k) {
        const int length = end_of_numbers(k) - bounds_[k];
        const QuantilePlace place(greater(length, 1), fraction);
        const double* own = numbers + (bounds_[k] + ((count - bounds_[k]) & -int{length == 0}));
        out[k * width] = place.between(own[place.below], own[place.above]);
      }
      for (int k = 0; !job_.args.has_plain_output && k < lists_; ++k) {
        const bool is_empty = end_of_present(k) == bounds_[k];
        put_masks(job_.args, list_at(k) * width + j, is_empty, is_empty);
      }
    }
  }

  const Job& job_;
  const Ordering how_;
  const Batch& batch_;
  int first_ = 0;
  int lists_ = 0;
  bool has_others_ = false;  // than numbers
  cpu::Loaded loaded_{};
  int32_t bounds_[tuning::kBatchLists + 1];
  alignas(Key) char values_[tuning::kSortedValues * sizeof(Key)];
  uint8_t present_[tuning::kSortedValues];
  CountedLists<Key> sorted_;
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
