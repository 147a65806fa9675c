// Fills an operator's CpuKernel. Generated code includes this file, and the vector loops if any.
#pragma once

#include "cpu/loops/parent_blocks.hpp"
#include "cpu/loops/per_value.hpp"
#include "cpu/loops/portable.hpp"
#include "cpu/loops/portable_columns.hpp"
#include "cpu/loops/scatter.hpp"

namespace jagreduce::detail::cpu {

template <class Pass>
struct StepsOfPass {
  static Partial<Pass>& typed(void* partial) { return *static_cast<Partial<Pass>*>(partial); }

  static void clear(const void* context, void* partial) {
    typed(partial) = {Pass::identity(typed_context<Pass>(context)), 0};
  }

  // Adds one value to a partial. Unless the pass filters, this uses `load` and `combine` and not
  // the spec's own `step`, so that comparing with the reference tests that `step`.
  static void take(const Args& args, const void* context, int64_t value, int64_t position,
                   void* partial) {
    const auto& c = typed_context<Pass>(context);
    const auto x = read_item<Pass>(args, value);
    auto& [acc, count] = typed(partial);
    if constexpr (Pass::kTraits.filters) {
      acc = Pass::step(acc, x, position, c);
    } else {
      acc = Pass::combine(acc, Pass::load(x, position, c), c);
    }
    ++count;
  }

  static void combine(const void* context, void* partial, const void* later_partial) {
    const PartialFold<Pass> fold{typed_context<Pass>(context), nullptr, 0};
    typed(partial) =
        fold.combine(typed(partial), *static_cast<const Partial<Pass>*>(later_partial));
  }

  static void complete(const Args& args, const Span& span, void* context, const void* partial) {
    complete_pass<Pass>(args, span, *static_cast<const Partial<Pass>*>(partial),
                        typed_context<Pass>(context), context);
  }

  static constexpr void add_to(CpuKernel& kernel) {
    static_assert(sizeof(Partial<Pass>) <= sizeof(Untyped));
    constexpr int kPass = Pass::kTraits.pass;
    kernel.steps[kPass] = {
        Pass::kTraits.order, sizeof(Partial<Pass>), clear, take, combine, complete};
    if constexpr (kIsLastPass<Pass> && Pass::kTraits.method == Method::kScan) {
      kernel.portable.pieces[kPass] = scan_piece<Pass>;
    } else if constexpr (kIsLastPass<Pass> && Pass::kTraits.method == Method::kEach) {
      kernel.portable.pieces[kPass] = map_piece<Pass>;
    } else {
      kernel.portable.pieces[kPass] = portable_piece<Pass>;
    }
    if constexpr (kPass > 0) StepsOfPass<typename Pass::Earlier>::add_to(kernel);
  }
};

template <class Op>
void make_context(const Args& args, int64_t list, void* context) {
  static_assert(sizeof(ContextOf<Op, Positions64>) <= sizeof(Untyped));
  *static_cast<ContextOf<Op, Positions64>*>(context) = context_of<Op, Positions64>(args, list);
}

// Writes the results of `count` lists from their tallies. A tally is turned into the accumulator
// that folding the list would give, and is then combined with the identity, which a call's
// `initial` may have changed. The tally of `all` counts zeros, so 0 stands for true there.
template <class Op>
void store_tallies(const Args& args, int64_t first_list, int count, const int32_t* tallies) {
  using Result = typename Op::Result;
  const auto c = context_of<Op, Positions32>(args, 0);
  auto* __restrict out = static_cast<Result*>(args.outputs[0]) + first_list;
  for (int k = 0; k < count; ++k) {
    const auto folded =
        static_cast<Result>(Op::kTraits.tally == Tally::kAllNonzero ? tallies[k] == 0 : tallies[k]);
    out[k] = Op::finish(Op::combine(Op::identity(c), {folded}, c), 0, c);
  }
}

template <class Op>
constexpr CpuKernel make_kernel(CpuLoops vectors = {}, CpuLoops avx512 = {}) {
  constexpr Traits kTraits = Op::kTraits;
  CpuKernel kernel{};
  kernel.vectors = vectors;
  kernel.avx512 = avx512;
  kernel.longest_unmasked_piece = kChunk;
  kernel.make_context = make_context<Op>;
  kernel.passes = kTraits.passes;
  if constexpr (kIsTallied<Op>) {
    kernel.tally = kTraits.tally;
    kernel.store_tallies = store_tallies<Op>;
  }
  if constexpr (kTraits.method == Method::kScan) {
    kernel.portable.lists = scan_lists<Op>;
  } else if constexpr (kTraits.method == Method::kEach) {
    kernel.portable.lists = map_lists<Op>;
  } else {
    kernel.portable = {portable_lists<Op>, {}, &kPortableColumns<Op>};
  }
  StepsOfPass<Op>::add_to(kernel);
  if constexpr (kTraits.is_tuned && kTraits.passes == 1 && kTraits.method == Method::kReduce) {
    // A count reads no values, so it gets long pieces. Otherwise the calls would take most of its
    // time.
    kernel.longest_unmasked_piece =
        kTraits.tally == Tally::kValues ? kLongestShortcut : UnmaskedFold<Op>::kLongest;
    kernel.by_value.scatter = scatter<Op>;
    if constexpr (!kTraits.has_per_list && !kTraits.uses_count) {
      kernel.by_value.block = fold_parent_block<Op>;
      kernel.by_value.fewest_block_lists = RunningFold<Op>::kFewestLists;
    }
  }
  return kernel;
}

template <class Op>
constexpr OperatorFacts facts_of(const char* name, const char* source) {
  return {kDtypeOfValue<typename Op::Value>,
          Op::kTraits.inputs,
          kItemSize<Op>,
          [](Args& args) { Op::template defaults<Positions64>(DefaultSink{args}); },
          kShapeOf<Op>,
          name,
          source};
}

}  // namespace jagreduce::detail::cpu
