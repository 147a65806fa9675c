// Reduces short lists by ascending parents without finding their bounds. After each value, the
// running result of its list is written to the output.
#pragma once

#include "cpu/loops/value_folds.hpp"

namespace jagreduce::detail::cpu {

// Reduces one block. Returns false if the parents decrease, or name a list outside the block.
template <class Op>
bool fold_parent_block(const Args& args, const ParentBlock& block) {
  constexpr int kParentsPerLine = 8;
  RunningFold<Op> fold(args, block.first_value);
  auto* out = static_cast<typename Op::Result*>(args.outputs[0]);
  fill_with(out + block.first_list, block.last_list - block.first_list, fold.of_empty);
  const int64_t* parents = block.parents;
  const int64_t last_list = block.last_list;
  int64_t before = block.first_list - 1;
  if (parents[0] <= before) return false;
  for (int first = 0; first < tuning::kBlockValues; first += kParentsPerLine) {
    const int64_t highest = parents[first + kParentsPerLine - 1];
    if (highest >= last_list) return false;
    // The caller reads the next block's last parent first, so this prefetches a whole block
    // further.
    prefetch(parents + first, tuning::kBlockValues * sizeof(int64_t) + tuning::kPrefetchBytes);
    JAGREDUCE_FOR_K(Op::kTraits.inputs,
                    prefetch(fold.values.data[k] + first, tuning::kPrefetchBytes));
    prefetch(out, before * sizeof(*out) + tuning::kPrefetchBytes);
#pragma GCC unroll 8
    for (int i = first; i < first + kParentsPerLine; ++i) {
      const int64_t list = parents[i];
      if (list < before || list > highest) return false;
      fold.step(out, i, list, before);
      before = list;
    }
  }
  return true;
}

}  // namespace jagreduce::detail::cpu
