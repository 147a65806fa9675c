// Computes sort, argsort, top_k, quantiles or n_unique for a block of short lists, from the order
// that counting-inl.hpp finds.
#if defined(JAGREDUCE_ORDER_SHORT_LISTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_ORDER_SHORT_LISTS_INL
#undef JAGREDUCE_ORDER_SHORT_LISTS_INL
#else
#define JAGREDUCE_ORDER_SHORT_LISTS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "cpu/loops/memory.hpp"
#include "cpu/order/counting-inl.hpp"
#include "cpu/order/loading.hpp"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

template <class Word, class Place>
HWY_INLINE void move_words(const char* from, const Place* order, int64_t count, char* to) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * sizeof(Word), from + order[i] * sizeof(Word), sizeof(Word));
}

// Writes the loaded values in the given order, and their output masks, from result `first` on. For
// argsort it writes only the masks.
template <class Key, class Place>
HWY_INLINE void put_sorted(const Job& job, const cpu::Loaded& loaded, int64_t first,
                           const Place* order) {
  const Args& args = job.args;
  const int64_t count = loaded.count;
  const auto move = [&]<class Word>(Word /*type*/) HWY_ATTR {
    move_words<Word>(static_cast<const char*>(loaded.values), order, loaded.count,
                     static_cast<char*>(args.outputs[0]) + first * sizeof(Word));
  };
  if (job.ordering.method == Method::kArgsort) {
    // The caller has written the positions.
  } else if (args.rounded_outputs != 0 || job.ordering.dtype == JAGREDUCE_BOOL) {
    with_type_of_keys<Key>(job.ordering.dtype, [&]<class T>(T /*type*/) HWY_ATTR {
      for (int64_t i = 0; i < count; ++i)
        OutputSink{args, first + i, 0}.put(0, read_as<T, T>(loaded.values, order[i]));
    });
  } else if (job.output_size(0) == sizeof(Key)) {
    move(Key{});
  } else if (job.output_size(0) == 2) {
    move(int16_t{});
  } else {
    move(int8_t{});
  }
  for (int64_t i = 0; !args.has_plain_output && i < count; ++i) {
    const bool is_missing = loaded.present != nullptr && loaded.present[order[i]] == 0;
    put_masks(args, first + i, is_missing, is_missing);
  }
}

// Whether top_k searches each list k times for its next best value, and does not sort it.
inline bool selects_by_passes(const Ordering& how) {
  return how.method == Method::kTopK && how.width <= tuning::kMostSelectingPasses;
}

template <class Key>
class ShortLists {
 public:
  ShortLists(const Job& job, const Batch& batch) : job_(job), how_(job.ordering), batch_(batch) {}

  // Computes the results of the batch's lists [first, last), which may have at most
  // tuning::kSortedValues values in all.
  void run(int first, int last) {
    first_ = first;
    lists_ = last - first;
    load();
    const bool has_nan_or_missing = make_keys(how_, loaded_, sorted_.keys()) > 0;
    const bool is_ambiguous = has_nan_or_missing && shares_key_with_missing();
    const int wanted = selects_by_passes(how_) && !is_ambiguous ? static_cast<int>(how_.width) : 0;
    sorted_.sort(bounds_, lists_, batch_.longest, wanted, is_ambiguous ? loaded_.present : nullptr,
                 ahead());
    present_ends_ = number_ends_ = bounds_ + 1;
    if (has_nan_or_missing && !gives_per_value(how_.method)) find_ends();
    if (how_.method == Method::kArgsort) put_positions();
    if (gives_per_value(how_.method)) put_sorted<Key>(job_, loaded_, start_of(0), sorted_.order);
    if (how_.method == Method::kTopK) put_winners();
    if (how_.method == Method::kUnique) put_unique_counts();
    if (how_.method == Method::kQuantile)
      with_type_of_keys<Key>(how_.dtype, [&](auto type) HWY_ATTR { put_quantiles(type); });
  }

 private:
  [[nodiscard]] int64_t start_of(int k) const { return batch_.base + batch_.starts[first_ + k]; }
  [[nodiscard]] int64_t list_at(int k) const { return batch_.first_list + first_ + k; }

  void prefetch_results(int64_t first, int64_t count) const {
    const int64_t size = job_.output_size(0);
    for (int64_t at = 0; at < count * size; at += cpu::kCacheLine)
      cpu::prefetch(job_.args.outputs[0], first * size + at + tuning::kPrefetchBytes);
  }

  // Returns what to prefetch while sorting: the next block's values, and this block's results if
  // the method has one per value.
  [[nodiscard]] Prefetches ahead() const {
    const int size = gives_per_value(how_.method) ? job_.output_size(0) : 0;
    return {static_cast<const char*>(loaded_.values), facts(how_.dtype).size,
            static_cast<int>(loaded_.count),
            static_cast<const char*>(job_.args.outputs[0]) +
                (loaded_.count > 0 ? start_of(0) * size : 0),
            size};
  }

  void load() {
    const int32_t* starts = batch_.starts + first_;
    const int32_t* stops = batch_.stops + first_;
    bounds_[0] = 0;
    if (batch_.contiguous) {
      for (int k = 0, lists = lists_, origin = starts[0]; k < lists; ++k)
        bounds_[k + 1] = stops[k] - origin;
      loaded_ = cpu::load_run(job_, start_of(0), bounds_[lists_], values_, present_);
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

  // Whether a present value has the key that stands for missing ones, as INT32_MAX has in an
  // ascending sort. Keys alone then cannot put missing values last, so the block needs a full sort
  // that also reads the mask.
  bool shares_key_with_missing() {
    const Key* keys = sorted_.keys();
    const uint8_t* present = loaded_.present;
    int found = 0;
    for (int64_t i = 0, count = present != nullptr ? loaded_.count : 0; i < count; ++i)
      found |= int{keys[i] == kLastKey<Key>} & present[i];
    return found != 0;
  }

  // Fills in `present_ends_` and `number_ends_`. It takes differences of running counts, so that no
  // branch depends on a list's length.
  void find_ends() {
    constexpr int kNan = 1 << 16;  // A count has missing values in its low half, and NaNs above.
    int32_t before[tuning::kSortedValues + 1];
    const Key* keys = sorted_.keys();
    const uint8_t* present = loaded_.present;
    const Key nan = key_of_nan<Key>(how_);
    const int each_nan = how_.has_floats() ? kNan : 0;
    const int count = static_cast<int>(loaded_.count);
    for (int i = 0; i < count; ++i)
      before[i + 1] = (keys[i] == nan ? each_nan : 0) + (present != nullptr ? 1 - present[i] : 0);
    for (int i = 1, sum = before[0] = 0; i <= count; ++i) before[i] = sum += before[i];
    for (int k = 0; k < lists_; ++k) {
      const int counts = before[bounds_[k + 1]] - before[bounds_[k]];
      const int end = own_ends_[0][k] = bounds_[k + 1] - (counts & (kNan - 1));
      own_ends_[1][k] = how_.nan_wins && counts >= kNan ? bounds_[k] : end - counts / kNan;
    }
    present_ends_ = own_ends_[0];
    number_ends_ = own_ends_[1];
  }

  void put_plain_winners() {
    const int64_t width = how_.width;
    int64_t* HWY_RESTRICT out = static_cast<int64_t*>(job_.args.outputs[0]) + list_at(0) * width;
    const int32_t* ends = number_ends_;
    prefetch_results(list_at(0) * width, lists_ * width);
    for (int64_t j = 0; j < width; ++j) {
      const int rank = static_cast<int>(lesser<int64_t>(j, tuning::kSortedValues));
      for (int k = 0, lists = lists_; k < lists; ++k) {
        const int place = lesser(bounds_[k] + rank, ends[k]);
        out[k * width + j] = (sorted_.order[place] - bounds_[k]) | -int{place == ends[k]};
      }
    }
  }

  void put_winners() {
    const Args args = job_.args;  // a copy cannot alias the outputs, so it stays in registers
    const int64_t width = how_.width;
    sorted_.order[loaded_.count] = 0;
    if (args.has_plain_output && !args.global_positions) return put_plain_winners();
    for (int k = 0; k < lists_; ++k) {
      const int end = number_ends_[k];
      const int64_t start = start_of(k);
      for (int64_t j = 0; j < width; ++j) {
        const int64_t place = bounds_[k] + j;
        const int64_t value = start + sorted_.order[lesser<int64_t>(place, end)] - bounds_[k];
        put_winner<Key>(args, how_, list_at(k) * width + j, start, value | -int64_t{place >= end});
      }
    }
  }

  void put_unique_counts() {
    // runs[i] becomes the number of sorted positions before i that begin a run of equal keys.
    uint16_t* runs = sorted_.cursors;
    runs[0] = 0;
    for (int i = 0; i < loaded_.count; ++i)
      runs[i + 1] = runs[i] + (sorted_.places[sorted_.order[i]] == i ? 1 : 0);
    for (int k = 0; k < lists_; ++k) {
      const int end = present_ends_[k];
      static_cast<int64_t*>(job_.args.outputs[0])[list_at(k)] = runs[end] - runs[bounds_[k]];
      if (!job_.args.has_plain_output) put_masks(job_.args, list_at(k), end == bounds_[k], false);
    }
  }

  // Writes the quantiles of all lists. It first picks out the lists that contain numbers, so that
  // the others cost almost nothing.
  template <class T>
  void put_quantiles(T /*type*/) {
    const int lists = lists_;
    const int64_t width = how_.width;
    int32_t chosen[tuning::kBatchLists];
    int32_t ends[tuning::kBatchLists];
    int count = 0;
    for (int k = 0; k < lists; ++k) {
      chosen[count] = k;
      ends[count] = number_ends_[k];
      count += ends[count] > bounds_[k] ? 1 : 0;
    }
    double* HWY_RESTRICT out = static_cast<double*>(job_.args.outputs[0]) + list_at(0) * width;
    prefetch_results(list_at(0) * width, lists * width);
    std::fill_n(out, lists * width, NAN);
    const auto number_at = [values = loaded_.values, this](int64_t place) {
      return read_as<T, T>(values, sorted_.order[place]);
    };
    for (int64_t j = 0; j < width; ++j) {
      const double fraction = how_.fraction_at(j);
      for (int n = 0; n < count; ++n) {
        const int first = bounds_[chosen[n]];
        const QuantilePlace place(ends[n] - first, fraction);
        out[chosen[n] * width + j] =
            place.between(number_at(first + place.below), number_at(first + place.above), how_);
      }
    }
    // These copies cannot alias the masks, so they stay in registers.
    const Args args = job_.args;
    const int64_t first = list_at(0) * width;
    for (int k = 0; !args.has_plain_output && k < lists; ++k) {
      const bool is_empty = present_ends_[k] == bounds_[k];
      for (int64_t j = 0; j < width; ++j)
        put_masks(args, first + k * width + j, is_empty, is_empty);
    }
  }

  const Job& job_;
  const Ordering how_;
  const Batch& batch_;
  int first_ = 0;
  int lists_ = 0;
  // For each list, where its present values end in sorted order. Missing values sort last.
  const int32_t* present_ends_ = nullptr;
  // The same without the NaNs that sort last. If NaNs sort first, a list that has one counts as
  // empty.
  const int32_t* number_ends_ = nullptr;
  int32_t own_ends_[2][tuning::kBatchLists];
  cpu::Loaded loaded_{};
  int32_t bounds_[tuning::kBatchLists + 1];
  alignas(Key) char values_[tuning::kSortedValues * sizeof(Key)];
  uint8_t present_[tuning::kSortedValues];
  CountedLists<Key> sorted_;
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
