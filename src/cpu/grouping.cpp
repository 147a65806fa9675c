#include "cpu/grouping.hpp"

#include <jagreduce/detail/cpu/memory.hpp>
#include <jagreduce/detail/tuning.hpp>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/failure.hpp"

namespace jagreduce::detail::cpu {

void report_bad_index(const Index& index) {
  for (int64_t i = 0; i < index.entries(); ++i) {
    if (const IndexError error = inspect(index, i); error.fault != Fault::kNone)
      throw Failure(error);
  }
  bad_argument(std::string(index_name(index.kind)) + " changed during the call");
}

// A counting sort, which is stable and so keeps each list's order.
Grouped::Grouped(const Job& original)
    : job_(original), offsets_(temporary<int64_t>(original.index.lists + 2)) {
  std::fill_n(offsets_.get(), original.index.lists + 2, 0);
  const Index parents = original.index;
  const Args args = original.args;
  const auto soon = [&](int64_t i) {
    const int64_t list = parents.at(lesser(i + tuning::kScatterLookahead, parents.values - 1));
    return static_cast<uint64_t>(list) < static_cast<uint64_t>(parents.lists) ? list : 0;
  };
  // Counts go two places up, so that placing the values moves each list's start into its stop.
  int64_t* next = offsets_.get() + 1;
  for (int64_t i = 0; i < parents.values; ++i) {
    const int64_t list = parents.at(i);
    if (list < 0 || list >= parents.lists) report_bad_index(parents);
    __builtin_prefetch(next + soon(i) + 1, 1);
    ++next[list + 1];
  }
  std::partial_sum(next, next + parents.lists, next);

  const bool reads_values = (original.kernel->info.flags & JAGREDUCE_IGNORES_VALUES) == 0;
  const int size = reads_values ? original.value_size() : 0;
  values_ = temporary<std::byte>(parents.values * size);
  if (args.where.data != nullptr) where_ = temporary<uint8_t>(parents.values);
  if (args.global_positions) sources_ = temporary<int64_t>(parents.values);
  const auto place_all = [&]<int kSize>() {
    std::byte* grouped = values_.get();
    for (int64_t i = 0; i < parents.values; ++i) {
      __builtin_prefetch(next + soon(i + tuning::kScatterLookahead), 1);
      __builtin_prefetch(grouped + next[soon(i)] * kSize, 1);
      const int64_t place = next[parents.at(i)]++;
      if constexpr (kSize > 0) {
        std::memcpy(grouped + place * kSize, static_cast<const std::byte*>(args.values) + i * kSize,
                    kSize);
      }
      if (where_) where_[place] = args.where.present(i) ? 1 : 0;
      if (sources_) sources_[place] = i;
    }
  };
  [&]<int... kSizes>(std::integer_sequence<int, kSizes...>) {
    ((size == kSizes ? place_all.template operator()<kSizes>() : void()), ...);
  }
  (std::integer_sequence<int, 0, 1, 2, 4, 8, 16>());

  job_.index = {offsets_.get(), nullptr,           parents.lists,
                parents.values, JAGREDUCE_OFFSETS, JAGREDUCE_INT64};
  job_.args.values = values_.get();
  job_.args.where = {where_.get(), 0, false};
}

void Grouped::restore_positions() const {
  auto* positions = static_cast<int64_t*>(job_.args.out);
  for (int64_t list = 0; sources_ && list < job_.index.lists; ++list) {
    if (positions[list] >= 0) positions[list] = sources_[positions[list]];
  }
}

}  // namespace jagreduce::detail::cpu
