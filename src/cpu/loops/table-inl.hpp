// Builds the table of an operator's vector loops for one instruction set.
#if defined(JAGREDUCE_LOOPS_TABLE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_LOOPS_TABLE_INL
#undef JAGREDUCE_LOOPS_TABLE_INL
#else
#define JAGREDUCE_LOOPS_TABLE_INL
#endif

#include <hwy/highway.h>

#include "cpu/loops/dense_rows-inl.hpp"
#include "cpu/loops/maps-inl.hpp"
#include "cpu/loops/steps-inl.hpp"
#include "cpu/loops/vector-inl.hpp"
#include "cpu/loops/vector_columns-inl.hpp"

#if JAGREDUCE_VECTOR_PASS
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {

// Whether to compile the operator's loops for this target. The AVX-512 loops use 256-bit vectors,
// as those of AVX2 do. Its masks and conversions speed up the light operators on short lists by a
// tenth or more, but the other operators gain too little to justify compiling them twice.
// any, all and count_nonzero are also left out, because tallies-inl.hpp takes their common cases.
// The sum of bools stays, because it counts the values that pass a cut, mostly in very short lists.
template <class Op>
inline constexpr bool kIsWorthCompiling = HWY_TARGET != HWY_AVX3 ||
                                          (kIsLight<Op> &&
                                           (Op::kTraits.tally == Tally::kNone || SumsIntegers<Op>));

template <class Op, class VectorOp>
constexpr CpuLoops make_loops() {
  CpuLoops loops{};
  if constexpr (Op::kTraits.method == Method::kEach) {
    if constexpr (HWY_TARGET != HWY_AVX3) VectorMap<Op, VectorOp>::add_to(loops);
  } else {
    if constexpr (kIsWorthCompiling<Op>) {
      loops.lists = vector_lists<Op, VectorOp>;
      VectorPass<Op, VectorOp>::add_to(loops);
    }
    if constexpr (HWY_TARGET != HWY_AVX3) loops.columns = &kColumnLoops<Op, VectorOp>;
  }
  return loops;
}

}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
