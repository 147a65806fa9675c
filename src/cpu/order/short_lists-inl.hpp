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
    has_nan_or_missing_ = make_keys(how_, loaded_, sorted_.keys()) > 0;
    sorted_.sort(bounds_, lists_, batch_.longest, loaded_.present, ahead());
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
  Key key_at(int place) { return sorted_.keys()[sorted_.order[place]]; }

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

  // Returns the end of list k in sorted order, leaving out its missing values, which sort last.
  HWY_INLINE int end_of_present(int k) {
    int end = bounds_[k + 1];
    while (loaded_.present != nullptr && end > bounds_[k] &&
           loaded_.present[sorted_.order[end - 1]] == 0) {
      --end;
    }
    return end;
  }

  // Like end_of_present, but also leaves out NaNs that sort last. If NaNs sort first and the list
  // has one, this returns the list's start, so that the list counts as empty.
  HWY_INLINE int end_of_numbers(int k) {
    if (!has_nan_or_missing_) [[likely]]
      return bounds_[k + 1];
    int end = end_of_present(k);
    if (!how_.has_floats()) return end;
    const Key nan = key_of_nan<Key>(how_);
    while (end > bounds_[k] && key_at(end - 1) == nan) --end;
    return end > bounds_[k] && key_at(bounds_[k]) == nan ? bounds_[k] : end;
  }

  void put_plain_winners() {
    const int64_t width = how_.width;
    int64_t* HWY_RESTRICT out = static_cast<int64_t*>(job_.args.outputs[0]) + list_at(0) * width;
    prefetch_results(list_at(0) * width, lists_ * width);
    for (int64_t j = 0; j < width; ++j) {
      const int rank = static_cast<int>(lesser<int64_t>(j, tuning::kSortedValues));
      for (int k = 0, lists = lists_; k < lists; ++k) {
        const int place = lesser(bounds_[k] + rank, bounds_[k + 1]);
        out[k * width + j] = (sorted_.order[place] - bounds_[k]) | -int{place == bounds_[k + 1]};
      }
    }
  }

  void put_winners() {
    const Args args = job_.args;  // a copy cannot alias the outputs, so it stays in registers
    const int64_t width = how_.width;
    sorted_.order[loaded_.count] = 0;
    if (args.has_plain_output && !args.global_positions && !has_nan_or_missing_) return put_plain_winners();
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
    // runs[i] becomes the number of sorted positions before i that begin a run of equal keys.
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
      ends[count] = end_of_numbers(k);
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
      const bool is_empty = end_of_present(k) == bounds_[k];
      for (int64_t j = 0; j < width; ++j)
        put_masks(args, first + k * width + j, is_empty, is_empty);
    }
  }

  const Job& job_;
  const Ordering how_;
  const Batch& batch_;
  int first_ = 0;
  int lists_ = 0;
  bool has_nan_or_missing_ = false;  // Whether make_keys counted any missing value or NaN.
  cpu::Loaded loaded_{};
  int32_t bounds_[tuning::kBatchLists + 1];
  alignas(Key) char values_[tuning::kSortedValues * sizeof(Key)];
  uint8_t present_[tuning::kSortedValues];
  CountedLists<Key> sorted_;
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
