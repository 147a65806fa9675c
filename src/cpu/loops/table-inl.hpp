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

// Whether to compile a reduction's loops over flat lists for the current instruction set. Every
// operator with a vector form gets them for AVX2 and NEON. A second copy for AVX-512 has the same
// 256-bit vectors, and gains only from mask registers and conversions. That speeds up the light
// operators (kIsLight in steps-inl.hpp) by 10% or more on short lists. The other operators gain too
// little to repay the compile time. Maps and column loops are never compiled for AVX-512.
//
// any, all and count_nonzero are light, but get no second copy, because most of their calls go to
// tallies-inl.hpp instead. The sum of bools is tallied too, but keeps its copy: it usually counts
// the values that pass a cut, in lists that are too short to be tallied.
template <class Op>
inline constexpr bool kIsWorthCompiling = HWY_TARGET != HWY_AVX3 ||
                                          (kIsLight<Op> && (!kIsTallied<Op> || SumsIntegers<Op>));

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
