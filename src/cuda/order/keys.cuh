// What all the sorts share: loading each value's sort key, and writing results from a sorted list.
#pragma once

#include "core/job.hpp"
#include "cuda/kernels/column_reader.cuh"
#include "cuda/order/key_rule.hpp"

namespace jagreduce::detail::cuda {

// The queues in which order_short_lists leaves longer lists for the later kernels.
struct OrderQueues {
  int64_t* medium;  // the numbers of the lists that one block can sort
  Span* long_lists;
  int64_t room;  // the capacity of each queue; only a bad index can exceed it
  struct Counts {
    unsigned long long medium;
    unsigned long long long_lists;
  } * counts;
};

struct OrderLaunch {
  Args args;
  Index index;
  Ordering how;  // its `fractions` point to device memory
  ScratchHeader* header;
  OrderQueues queues;
  KeyRule<int64_t> rule;
  bool reads_words;  // the values are stored in the width of their keys, with no mask or gather
  // Quantiles are selected, as in quantiles.cuh. Medium lists are then not queued, and
  // Counts::medium only says whether there are any.
  bool selects;

  // A short list is sorted by counting, a medium one is handled by one block or warp, and a long
  // one by the whole GPU. These two functions return the greatest lengths of the first two classes.
  JAGREDUCE_INLINE int longest_short() const {
    return selects ? tuning::kLongestCountedForQuantiles : tuning::kLongestCounted;
  }
  JAGREDUCE_INLINE int longest_medium() const {
    return selects ? tuning::kLongestSelectedByWarp : tuning::kLongestSortedByBlock;
  }
};

template <class Key>
struct Keyed {
  Key key;
  bool is_missing;
};

template <class T>
__device__ __forceinline__ T stored_at(const Args& args, int64_t row) {
  if (args.converts) return read_converted<T>(args.inputs[0], args.input_dtypes[0], row);
  return read_as<T, T>(args.inputs[0], row);
}

template <class Key>
__device__ __forceinline__ Keyed<Key> keyed_at(const OrderLaunch& launch, int64_t value) {
  const int64_t row = launch.args.row_of(value);
  Key key = kLastKey<Key>;
  if (row < 0) return {key, true};
  with_type_of_keys<Key>(launch.how.dtype, [&](auto type) {
    key = key_of(stored_at<decltype(type)>(launch.args, row), launch.how);
  });
  return {key, false};
}

template <class Key, int kSize>
__device__ __noinline__ ItemBatch<Key, kSize> keys_in_any_layout(const OrderLaunch& launch,
                                                                 int64_t first, int step,
                                                                 int left) {
  auto rows = items_from<kSize>(first, 0, step, left);
  locate_values(launch.args, rows);
  ItemBatch<Key, kSize> loaded{};
  with_type_of_keys<Key>(launch.how.dtype, [&]<class T>(T /*type*/) {
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      const int64_t row = rows.at[k];
      loaded.items[k] =
          row < 0 ? kLastKey<Key> : key_of(stored_at<T>(launch.args, row), launch.how);
      loaded.missing |= row < 0 && k * step < left ? 1U << k : 0;
    }
  });
  return loaded;
}

// The reader of sort keys. An item at or past the length gets kLastKey, and does not count as
// missing.
template <class Key>
struct KeyReader {
  const OrderLaunch& launch;
  int64_t first;

  __device__ __forceinline__ KeyReader from(int64_t i) const { return {launch, first + i}; }

  template <int kSize>
  __device__ __forceinline__ ItemBatch<Key, kSize> read(int at, int step, int length) const {
    const int left = length - at;
    if (!launch.reads_words) return keys_in_any_layout<Key, kSize>(launch, first + at, step, left);
    const Key* words = static_cast<const Key*>(launch.args.inputs[0]) + (first + at);
    ItemBatch<Key, kSize> loaded{};
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      if (k * step < left) loaded.items[k] = __ldg(words + k * step);
    }
    const KeyRule<Key> rule = launch.rule.as<Key>();
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      const Key key = rule.key_of(loaded.items[k]);
      loaded.items[k] = k * step < left ? key : kLastKey<Key>;
    }
    return loaded;
  }
};
static_assert(Reader<KeyReader<int32_t>>);

// Writes the result of sort or argsort at index `place` of the list that begins at `start`.
// `position` is the original index in that list of the value that belongs there. A value that the
// mask excludes is still copied, and one with no valid gather entry is written as zero.
template <class Key>
__device__ __noinline__ void put_sorted(const OrderLaunch& launch, int64_t start, int64_t place,
                                        int64_t position) {
  const Args& args = launch.args;
  const OutputSink sink{args, start + place, start};
  const int64_t value = start + position;
  if (launch.how.method == Method::kArgsort) {
    sink.put_position(0, position);
  } else {
    const int64_t entry = args.gather.data == nullptr ? value : args.gather.at(value);
    with_type_of_keys<Key>(launch.how.dtype, [&](auto zero) {
      sink.put(0, entry < 0 || entry >= args.gather.rows ? zero
                                                         : stored_at<decltype(zero)>(args, entry));
    });
  }
  if (args.has_plain_output) return;
  const bool is_missing = args.row_of(value) < 0;
  put_masks(args, start + place, is_missing, is_missing);
}

// Calls write(put), where put(start, place, position) is put_sorted or a faster equivalent for this
// call's layout. The choice is thus made outside the caller's loop.
template <class Key, class Write>
__device__ __forceinline__ void with_writer(const OrderLaunch& launch, Write write) {
  const Args& args = launch.args;
  const bool is_argsort = launch.how.method == Method::kArgsort;
  if (args.has_plain_output && is_argsort && !args.global_positions) {
    write([&](int64_t start, auto place, auto position) {
      static_cast<int64_t*>(args.outputs[0])[start + place] = position;
    });
  } else if (args.has_plain_output && is_argsort) {
    write([&](int64_t start, auto place, auto position) {
      static_cast<int64_t*>(args.outputs[0])[start + place] = start + position;
    });
  } else if (args.has_plain_output && launch.reads_words) {
    write([&](int64_t start, auto place, auto position) {
      (static_cast<Key*>(args.outputs[0]) + start)[place] =
          __ldg(static_cast<const Key*>(args.inputs[0]) + start + position);
    });
  } else {
    write([&](int64_t start, auto place, auto position) {
      put_sorted<Key>(launch, start, place, position);
    });
  }
}

// Writes quantile j of a list, and its masks. `numbers` counts the values that are neither missing
// nor NaN, and `is_empty` is true if none is present. key_at(rank, is_next) gives the key at a rank
// in sorted order. `is_next` serves callers that hold only two keys: it is false for the one at or
// just below the quantile, and true for the one after that.
template <class Key, class KeyAt>
__device__ __forceinline__ void put_quantile(const OrderLaunch& launch, int64_t list, int64_t j,
                                             int64_t numbers, bool is_empty, KeyAt key_at) {
  const Ordering& how = launch.how;
  double quantile = NAN;
  if (numbers > 0) {
    const QuantilePlace place(numbers, how.fraction_at(j));
    const Key low = key_at(place.below, false);
    const Key high = key_at(place.above, place.above > place.below);
    with_type_of_keys<Key>(how.dtype, [&]<class T>(T /*type*/) {
      quantile = place.between(value_of<T>(low, how), value_of<T>(high, how), how);
    });
  }
  static_cast<double*>(launch.args.outputs[0])[list * how.width + j] = quantile;
  if (!launch.args.has_plain_output)
    put_masks(launch.args, list * how.width + j, is_empty, is_empty);
}

// In the functions below, a `Sorted` is a view of one sorted list. keyed(place) gives the key at an
// index of the sorted order, and position(place) gives that value's original index in the list.
template <class Key, class Sorted>
__device__ __forceinline__ bool is_number(const Ordering& how, const Sorted& sorted,
                                          int64_t place) {
  const Keyed<Key> at = sorted.keyed(place);
  return !at.is_missing && !(how.has_floats() && at.key == key_of_nan<Key>(how));
}

template <class Key, class Sorted>
__device__ __forceinline__ bool begins_run(const Sorted& sorted, int64_t place) {
  const Keyed<Key> at = sorted.keyed(place);
  return !at.is_missing && (place == 0 || sorted.keyed(place - 1).key != at.key);
}

// Returns how many values are neither missing nor NaN, or 0 if a NaN propagates.
template <class Key, class Sorted>
__device__ __forceinline__ int64_t count_numbers(const Ordering& how, const Sorted& sorted,
                                                 int64_t length) {
  // If NaN propagates, it sorts first, so checking the first place is enough.
  if (length == 0 || !is_number<Key>(how, sorted, 0)) return 0;
  if (is_number<Key>(how, sorted, length - 1)) return length;
  return first_true(1, length, [&](int64_t k) { return !is_number<Key>(how, sorted, k); });
}

// Writes result j of a list for top_k or quantile. It also writes the output masks, for n_unique
// too.
template <class Key, class Sorted>
__device__ __forceinline__ void put_result(const OrderLaunch& launch, const Sorted& sorted,
                                           const Span& span, int64_t j) {
  const Ordering& how = launch.how;
  const int64_t length = span.stop - span.start;
  const int64_t result = span.list * how.width + j;
  if (how.method == Method::kTopK) {
    const bool wins = j < length && is_number<Key>(how, sorted, j);
    return put_winner<Key>(launch.args, how, result, span.start,
                           wins ? span.start + sorted.position(j) : -1);
  }
  const bool is_empty = length == 0 || sorted.keyed(0).is_missing;
  if (how.method == Method::kQuantile) {
    put_quantile<Key>(launch, span.list, j, count_numbers<Key>(how, sorted, length), is_empty,
                      [&](int64_t rank, bool /*is_next*/) { return sorted.keyed(rank).key; });
  } else if (!launch.args.has_plain_output) {
    put_masks(launch.args, result, is_empty, false);
  }
}

// Adds `runs` distinct values to a list's n_unique result. order_short_lists has set that result to
// zero for each list that it queued.
__device__ __forceinline__ void add_runs(const OrderLaunch& launch, int64_t list, int runs) {
  if (runs > 0) atomicAdd(static_cast<unsigned long long*>(launch.args.outputs[0]) + list, runs);
}

}  // namespace jagreduce::detail::cuda
