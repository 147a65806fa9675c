#include "cpu/grouping.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/loops/memory.hpp"
#include "cpu/threads.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

template <class T>
T* advanced(T* array, int64_t count) {
  return array == nullptr ? nullptr : array + count;
}

}  // namespace

Grouped::Grouped(const Job& original, int shift, int threads)
    : original_(original),
      shift_(shift),
      bins_(ceil_div(original.index.lists, int64_t{1} << shift)),
      row_size_(bins_ + 1 + kCacheLine / static_cast<int>(sizeof(int64_t))),
      // The threads are limited so that there are no more cursors than values.
      threads_(
          static_cast<int>(std::clamp<int64_t>(original.index.values / row_size_, 1, threads))),
      cursors_(threads_ * row_size_),
      columns_(columns_to_move(original)),
      inputs_{copy_of_input(0), copy_of_input(1), copy_of_input(2), copy_of_input(3)},
      parents_(shift > 0 ? original.index.values : 0),
      where_(original.args.where.data != nullptr ? original.index.values : 0),
      sources_(original.args.global_positions || gathers_by_sources(original)
                   ? original.index.values
                   : 0) {
  if (original.index.dtype == JAGREDUCE_INT64) {
    sort<int64_t>();
  } else {
    sort<int32_t>();
  }
}

int64_t Grouped::first_value(int64_t thread) const {
  const int64_t values = original_.index.values;
  return lesser(thread * ceil_div(values, threads_), values);
}

template <class Parent>
void Grouped::count(int64_t thread) {
  const auto* parents = static_cast<const Parent*>(original_.index.data);
  const auto lists = static_cast<uint64_t>(original_.index.lists);
  const int shift = shift_;
  int64_t* counts = cursors(thread);
  std::fill_n(counts - 1, row_size_, 0);
  for (int64_t i = first_value(thread), last = first_value(thread + 1); i < last; ++i) {
    const auto list = static_cast<uint64_t>(parents[i]);
    if (list >= lists) [[unlikely]] {
      if (original_.skips_strays || original_.args.where.excludes(i)) continue;
      report_bad_index(original_.index, original_.args.where);
    }
    prefetch(parents + i, tuning::kPrefetchBytes);
    ++counts[list >> shift];
  }
}

template <class Parent, int kValueSize, bool kCopiesParents>
void Grouped::place(int64_t thread) {
  // The members are copied to locals. A store of bytes may alias anything, so the compiler would
  // otherwise reload them after each store.
  const auto* parents = static_cast<const Parent*>(original_.index.data);
  const auto* values = static_cast<const std::byte*>(columns_[0].data);
  const Where where = original_.args.where;
  const auto lists = static_cast<uint64_t>(original_.index.lists);
  const int shift = kCopiesParents ? shift_ : 0;
  const int64_t within_bin = (int64_t{1} << shift) - 1;
  int64_t* next = cursors(thread);
  std::byte* new_values = inputs_[0].get();
  int32_t* new_parents = parents_.get();
  uint8_t* new_where = where_.get();
  int64_t* sources = sources_.get();
  const bool has_extras = new_where != nullptr || sources != nullptr || columns_[1].size > 0;
  for (int64_t i = first_value(thread), last = first_value(thread + 1); i < last; ++i) {
    const int64_t list = parents[i];
    if (static_cast<uint64_t>(list) >= lists) [[unlikely]]
      continue;
    const int64_t at = next[list >> shift]++;
    prefetch(parents + i, tuning::kPrefetchBytes);
    if constexpr (kValueSize > 0) {
      prefetch(new_values + at * kValueSize, kCacheLine);
      std::memcpy(new_values + at * kValueSize, values + i * kValueSize, kValueSize);
    }
    if constexpr (kCopiesParents) {
      prefetch(new_parents + at, kCacheLine);
      new_parents[at] = static_cast<int32_t>(list & within_bin);
    }
    if (!has_extras) [[likely]]
      continue;
    if (new_where != nullptr) new_where[at] = where.present(i) ? 1 : 0;
    if (sources != nullptr) sources[at] = i;
    for (int k = 1; k < kMostInputs && columns_[k].size > 0; ++k) {
      const auto [data, size, alignment] = columns_[k];
      std::memcpy(&inputs_[k][at * size], static_cast<const std::byte*>(data) + i * size, size);
    }
  }
}

template <class Parent>
void Grouped::sort() {
  parallel_for(threads_, threads_, [&](int64_t thread) { count<Parent>(thread); });
  // Turn the counts into write positions. Within a bin, each thread's values go after those of the
  // previous thread, which keeps the values of each list in their original order.
  int64_t placed = 0;
  for (int64_t k = 0; k < bins_; ++k) {
    for (int thread = 0; thread < threads_; ++thread) {
      placed += std::exchange(cursors(thread)[k], placed);
    }
  }
  parallel_for(threads_, threads_, [&](int64_t thread) {
    const auto place_if_of = [&]<int kSize>() {
      if (kSize != columns_[0].size) return;
      return shift_ > 0 ? place<Parent, kSize, true>(thread) : place<Parent, kSize, false>(thread);
    };
    [&]<int... kSizes>(std::integer_sequence<int, kSizes...>) {
      (place_if_of.template operator()<kSizes>(), ...);
    }
    (std::integer_sequence<int, 0, 1, 2, 4, 8, 16>());
  });
}

Job Grouped::by_offsets() const {
  Job job = original_;
  job.index = {offsets(), nullptr, bins_, offsets()[bins_], JAGREDUCE_OFFSETS, JAGREDUCE_INT64};
  job.args.value_count = job.index.values;
  point_at_moved(job, {inputs_[0].get(), inputs_[1].get(), inputs_[2].get(), inputs_[3].get()},
                 sources_.get());
  job.args.where = {where_.get(), 0, false};
  return job;
}

Job Grouped::bin(int64_t k) const {
  const int64_t first = offsets()[k];
  const int64_t values = offsets()[k + 1] - first;
  const int64_t first_list = k << shift_;
  const int64_t lists = lesser(int64_t{1} << shift_, original_.index.lists - first_list);
  const auto skip_earlier_lists = [&]<class Void>(Void*& array, int size) {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    array = advanced(static_cast<Byte*>(array), first_list * size);
  };
  Job job = original_;
  job.index = {parents_.get() + first, nullptr, lists, values, JAGREDUCE_PARENTS, JAGREDUCE_INT32};
  Args& args = job.args;
  for (int input = 0; input < kMostInputs; ++input) {
    args.inputs[input] = advanced(inputs_[input].get(), first * job.input_size(input));
  }
  args.value_count = values;
  args.where = {advanced(where_.get(), first), 0, false};
  for (int output = 0; output <= kNullMask; ++output)
    skip_earlier_lists(args.outputs[output], job.output_size(output));
  for (Parameter* parameter = args.parameters;
       const jagreduce_slot& slot : parameters_of(job.kernel->info)) {
    if (slot.kind == JAGREDUCE_PER_LIST)
      skip_earlier_lists(parameter->per_list, facts(slot.dtype).size);
    ++parameter;
  }
  return job;
}

void Grouped::restore_positions(const Job& done, int64_t first_bin) const {
  const int64_t* sources = advanced(sources_.get(), offsets()[first_bin]);
  done.for_each_global_positions([&](int64_t* positions) {
    for (int64_t k = 0, results = done.results(); k < results; ++k) {
      if (positions[k] >= 0) positions[k] = sources[positions[k]];
    }
  });
}

}  // namespace jagreduce::detail::cpu
