// Computes sort, argsort, top_k, quantiles or n_unique for one list that is too long to sort by
// counting.
#if defined(JAGREDUCE_ORDER_LONG_LIST_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_ORDER_LONG_LIST_INL
#undef JAGREDUCE_ORDER_LONG_LIST_INL
#else
#define JAGREDUCE_ORDER_LONG_LIST_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "cpu/order/counting-inl.hpp"
#include "cpu/order/loading.hpp"
#include "cpu/order/long_keys-inl.hpp"
#include "cpu/order/short_lists-inl.hpp"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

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
        words_(how_.method == Method::kUnique ? 0 : count_),
        loaded_(cpu::load_run(job, span.start, count_, reinterpret_cast<char*>(values_.get()),
                              present_.get())),
        has_nan_or_missing_(make_keys(how_, loaded_, keys_.get()) > 0) {}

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
    return !has_nan_or_missing_ ||
           (is_present(i) && !(how_.has_floats() && keys_[i] == key_of_nan<Key>(how_)));
  }
  [[nodiscard]] Key* room() const { return reinterpret_cast<Key*>(words_.get()); }

  void sort(int64_t* positions, int64_t count) const {
    sort_positions(keys_.get(), static_cast<int>(std::bit_width(static_cast<uint64_t>(count_))),
                   positions, count);
  }

  // Copies the keys that pass the test to the start of `to`, and returns their number.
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
    std::iota(order, order + count_, 0);
    int64_t placed = count_;
    if (loaded_.present != nullptr)
      placed =
          std::remove_if(order, order + count_, [&](int64_t i) { return !is_present(i); }) - order;
    sort(order, placed);
    for (int64_t i = 0; placed < count_; ++i) {
      if (!is_present(i)) order[placed++] = i;
    }
    put_sorted<Key>(job_, loaded_, span_.start, order);
    for (int64_t i = 0; job_.args.global_positions && i < count_; ++i) order[i] += span_.start;
  }

  // Writes the positions of the top k values to `words_`, best first, and returns their number.
  [[nodiscard]] int64_t find_winners() const {
    if (how_.width <= tuning::kMostKeptWinners && how_.width > 0) {
      const int64_t found =
          find_least(keys_.get(), count_, static_cast<int>(how_.width), words_.get());
      if (std::all_of(words_.get(), words_.get() + found, [&](int64_t i) { return is_number(i); }))
        return found;
    }
    // Select the kth key. The top k are the keys below it, and the first few that equal it.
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
    return winners;
  }

  void put_winners() const {
    const int64_t winners = find_winners();
    for (int64_t j = 0; j < how_.width; ++j) {
      put_winner<Key>(job_.args, how_, span_.list * how_.width + j, span_.start,
                      j < winners ? span_.start + words_[j] : -1);
    }
  }

  void put_quantiles() const {
    const int64_t present = loaded_.present == nullptr
                                ? count_
                                : count_ - std::count(loaded_.present, loaded_.present + count_, 0);
    const int64_t numbers = has_nan_or_missing_
                                ? keep_keys(keys_.get(), [&](int64_t i) { return is_number(i); })
                                : count_;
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
        out = place.between(value_of<T>(keys.first, how_), value_of<T>(keys.second, how_), how_);
      });
    }
  }

  void put_unique_count() const {
    const int64_t present = loaded_.present == nullptr
                                ? count_
                                : keep_keys(keys_.get(), [&](int64_t i) { return is_present(i); });
    static_cast<int64_t*>(job_.args.outputs[0])[span_.list] = count_distinct(keys_.get(), present);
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
  bool has_nan_or_missing_;  // Whether make_keys counted any missing value or NaN.
};

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
