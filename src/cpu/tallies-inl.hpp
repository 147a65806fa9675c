// The batch loops of reductions whose results follow from a count, or *tally*, for each list:
// count, count_nonzero, any, all, and the sum of bools. A value is zero if all its bits are 0,
// ignoring a float's sign. So one loop per element width serves all real dtypes without converting
// them. any and all stop reading a list as soon as its result is known. A list of over
// tuning::kLongestInBatch values gets a placeholder here, and is later read whole. A batch comes
// here if its job passes can_tally (batches.hpp), and the batch itself passes is_worth_tallying.
#if defined(JAGREDUCE_TALLIES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_TALLIES_INL
#undef JAGREDUCE_TALLIES_INL
#else
#define JAGREDUCE_TALLIES_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cstring>

#include "core/job.hpp"
#include "cpu/loops/kernel.hpp"
#include "cpu/loops/mask_bits-inl.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/loops/targets.hpp"
#include "cpu/tuning.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Computes the tallies of a batch's lists. It counts the nonzero values, except for `all`, where it
// counts the zeros. The values are read as `Bits`, the unsigned integer type of their size.
template <class Bits>
class Counter {
 public:
  // A round is the values that are tested together: one cache line, but at most 32, so that a bit
  // for each fits a uint32_t.
  static constexpr int kRound = lesser<int>(32, cpu::kCacheLine / sizeof(Bits));

  HWY_INLINE Counter(const Job& job, int64_t base)
      : values_(static_cast<const Bits*>(job.args.inputs[0]) + base),
        last_safe_start_(job.args.value_count - base - kRound),
        flip_(job.kernel->cpu->tally == Tally::kAllNonzero ? 0 : UINT32_MAX),
        stop_at_(job.kernel->cpu->tally == Tally::kNonzero ? INT32_MAX : 1) {
    // A float's sign bit is ignored, because -0.0 is zero.
    const int dtype = job.args.input_dtypes[0];
    if (is_float(dtype) || is_half(dtype)) tested_bits_ >>= 1;
  }

  // Returns the tally of a list. any and all stop counting early, so for them it only matters
  // whether it is 0.
  [[nodiscard]] HWY_INLINE int tally(int64_t start, int length) const {
    if (start > last_safe_start_) [[unlikely]]
      return tally_rest(start, length, 0, 0);
    const int first = tally_round(values_ + start, lesser(length, kRound));
    // Stop if the list fits one round or is already decided. One branch for both is easier to
    // predict.
    if (lesser(length - kRound, stop_at_ - first) <= 0) [[likely]]
      return first;
    return tally_rest(start, length, kRound, first);
  }

  HWY_INLINE void prefetch_round(int64_t start) const {
    cpu::prefetch(values_, start * sizeof(Bits));
    cpu::prefetch(values_, (start + kRound - 1) * sizeof(Bits));
  }

 private:
  // Returns the tally of the first `count` values of a round. It reads the whole round.
  HWY_INLINE int tally_round(const Bits* round, int count) const {
    const hn::CappedTag<Bits, 32 / sizeof(Bits)> d;
    uint32_t zeros = 0;
#pragma GCC unroll 4
    for (size_t k = 0; k < kRound; k += hn::MaxLanes(d)) {
      const auto tested = hn::And(hn::LoadU(d, round + k), hn::Set(d, tested_bits_));
      zeros |= mask_bits(d, hn::Eq(tested, hn::Zero(d))) << k;
    }
    return std::popcount((zeros ^ flip_) & ((uint64_t{1} << count) - 1));
  }

  // Returns the tally of a list whose first `done` values are known to have the tally `tally`. A
  // round that would read past the end of the array is copied to a zero-padded buffer first.
  [[nodiscard]] HWY_INLINE int tally_rest(int64_t start, int length, int done, int tally) const {
    // A list that is too long for a batch gets a placeholder, which the long-list pass overwrites.
    if (length > tuning::kLongestInBatch) return 0;
    int64_t at = start + done;
    for (int left = length - done; left > 0 && tally < stop_at_; at += kRound, left -= kRound) {
      if (at > last_safe_start_) [[unlikely]] {
        Bits padded[kRound] = {};
        std::memcpy(padded, values_ + at, left * sizeof(Bits));
        return tally + tally_round(padded, left);
      }
      cpu::prefetch(values_ + at, tuning::kPrefetchBytes);
      tally += tally_round(values_ + at, lesser(left, kRound));
    }
    return tally;
  }

  const Bits* values_;
  int64_t last_safe_start_;  // A round that starts later would pass the end of the values.
  // This is XORed with the mask of zero values. With 0 the zeros are counted, and with all ones the
  // others.
  uint32_t flip_;
  // Counting stops when the tally reaches this. One counted value decides any and all, so they use
  // 1. count_nonzero and the sum of bools use INT32_MAX, which no list in a batch reaches.
  int stop_at_;
  Bits tested_bits_ = static_cast<Bits>(UINT64_MAX);
};

template <class Bits>
void tally_lists(const Job& job, const Batch& given, int32_t* __restrict tallies) {
  const Batch batch = given;
  const Counter<Bits> counter(job, batch.base);
  for (int k = 0; k < batch.count; ++k) {
    counter.prefetch_round(batch.starts[lesser(k + tuning::kTallyLookahead, batch.count - 1)]);
    tallies[k] = counter.tally(batch.starts[k], batch.stops[k] - batch.starts[k]);
  }
}

// Whether tallying is likely to be faster than the operator's own loops, which take eight lists at
// a time and so win on very short lists. `count` needs only the lengths, so it is always tallied.
// So is a batch with gaps between its lists, whose mean length is not cheap to find.
HWY_INLINE bool is_worth_tallying(const Job& job, const Batch& batch) {
  if (job.kernel->cpu->tally == Tally::kValues || !batch.contiguous) return true;
  const int values = batch.stops[batch.count - 1] - batch.starts[0];
  return values >= batch.count * tuning::kLeastMeanLengthToTally;
}

HWY_NOINLINE inline void tally_batch(const Job& job, const Batch& batch) {
  const CpuKernel& kernel = *job.kernel->cpu;
  int32_t tallies[tuning::kBatchLists];
  if (kernel.tally == Tally::kValues) {
    for (int k = 0; k < batch.count; ++k) tallies[k] = batch.stops[k] - batch.starts[k];
  } else {
    static constexpr std::array kBySize{tally_lists<uint8_t>, tally_lists<uint16_t>,
                                        tally_lists<uint32_t>, tally_lists<uint64_t>};
    kBySize[std::countr_zero(static_cast<unsigned>(job.input_size(0)))](job, batch, tallies);
  }
  kernel.store_tallies(job.args, batch.first_list, batch.count, tallies);
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
