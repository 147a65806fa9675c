// A loop that issues a batch of loads before their stores, for stores whose addresses are
// themselves loaded from memory.
#if defined(JAGREDUCE_INTERPRETER_BATCHED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_INTERPRETER_BATCHED_INL
#undef JAGREDUCE_INTERPRETER_BATCHED_INL
#else
#define JAGREDUCE_INTERPRETER_BATCHED_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

// Calls use(load(k), j) for each k below `count`, where j is k's position in its batch, or 0 after
// the last whole batch. All loads of a batch come before its uses.
//
// Virtual machines often forbid a load to pass an earlier store whose address is not known yet. A
// plain loop then waits for one load's latency in every step, and this one only once in each batch.
template <int kBatch, class Load, class Use>
HWY_INLINE void in_batches(int64_t count, Load load, Use use) {
  int64_t first = 0;
  for (; first + kBatch <= count; first += kBatch) {
    decltype(load(0)) loaded[kBatch];
#pragma GCC unroll 8
    for (int k = 0; k < kBatch; ++k) loaded[k] = load(first + k);
#pragma GCC unroll 8
    for (int k = 0; k < kBatch; ++k) use(loaded[k], k);
  }
  for (; first < count; ++first) use(load(first), 0);
}

// Every lambda that is passed to in_batches needs these attributes, which compile it for the
// current Highway target and inline it.
#define JAGREDUCE_STEP HWY_ATTR __attribute__((always_inline))

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
