#include "cpu/interpreter/loops.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "cpu/loops/memory.hpp"
#include "cpu/loops/targets.hpp"
#include "cpu/tuning.hpp"
#include "engine/scalar.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/interpreter/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/interpreter/bins-inl.hpp"
#include "cpu/interpreter/interleaved-inl.hpp"
#include "cpu/interpreter/rows-inl.hpp"

namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

template <bool kHasVectors>
constexpr cpu::interpreter::Loops kLoops{scatter,
                                         repeat,
                                         spread,
                                         join,
                                         keep,
                                         count_in_groups,
                                         tuples,
                                         interleave<kHasVectors>,
                                         take_four<kHasVectors>,
                                         rebase,
                                         longest,
                                         bin_evenly<kHasVectors>,
                                         count_entries,
                                         add_weights,
                                         add_rows};

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE

#if HWY_ONCE
namespace jagreduce::detail::cpu::interpreter {

const Loops& loops_named(std::string_view target) { return JAGREDUCE_LOOPS_NAMED(target); }

}  // namespace jagreduce::detail::cpu::interpreter
#endif
