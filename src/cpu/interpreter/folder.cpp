#include "cpu/interpreter/folder.hpp"

#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu::interpreter {

Folder::Folder(const expressions::Fold& fold, const Target& target)
    : args(fold.args),
      kernel_(*fold.kernel->cpu),
      loops_(loops_of(kernel_, target.loops)),
      own_loops_(loops_named(target.name)),
      counts_conditions_(fold.kernel->info.name == std::string_view("sum-bool")) {
  args.converts = false;
  args.columns = 1;
  std::ranges::fill(args.input_dtypes, fold.kernel->op->dtype);
  std::ranges::fill(args.strides, 1);
  std::ranges::fill(args.outputs, nullptr);
}

void Folder::fold_short_groups(const Groups& groups, int first, int last, int longest) {
  for (; first < last; first += tuning::kBatchLists) {
    loops_.lists(args, {groups.first + first, 0, groups.bounds + first, groups.bounds + first + 1,
                        lesser(last - first, tuning::kBatchLists), lesser(longest, kChunk), true});
  }
}

void Folder::fold_groups(const Groups& groups) {
  // The interpreter's bools are 0 or 1 and fit the cache, so each group's sum is the difference of
  // two entries of a prefix count.
  if (counts_conditions_) {
    if (std::ssize(scratch_) < groups.rows() + kSpareRows)
      scratch_.resize(groups.rows() + kSpareRows);
    return own_loops_.count_in_groups(groups, static_cast<const uint8_t*>(args.inputs[0]),
                                      scratch_.data(),
                                      static_cast<int64_t*>(args.outputs[0]) + groups.first);
  }
  const int longest = own_loops_.longest(groups);
  int first = 0;
  for (int k = 0; longest > kChunk && k < groups.count; ++k) {
    const int length = groups.bounds[k + 1] - groups.bounds[k];
    if (length <= kChunk) continue;
    fold_short_groups(groups, first, k, longest);
    first = k + 1;
    for (int pass = 0; pass < passes(); ++pass) {
      for (int done = 0; done < length; done += kChunk)
        fold_piece(
            pass, groups.first + k,
            {groups.bounds[k] + done, done, lesser(kChunk, length - done), length - done > kChunk});
    }
  }
  fold_short_groups(groups, first, groups.count, longest);
}

// Appends a partial result to a level. A full level is combined only when a further result arrives,
// because exactly 1024 results are still one chunk, and need no level above them.
void Folder::add_partial(const CpuSteps& steps, size_t level, const Untyped& partial) {
  if (level == levels_.size()) levels_.emplace_back();
  if (std::ssize(levels_[level]) == kChunk * steps.partial_size) {
    Untyped combined;
    combine_partials(steps, context_, levels_[level].data(), kChunk, combined.bytes);
    levels_[level].clear();
    add_partial(steps, level + 1, combined);
  }
  levels_[level].insert(levels_[level].end(), partial.bytes, partial.bytes + steps.partial_size);
}

void Folder::fold_piece(int pass, int group, const Piece& piece) {
  const CpuSteps& steps = kernel_.steps[pass];
  const bool is_sequential = steps.order == JAGREDUCE_ORDER_SEQUENTIAL;
  if (piece.offset == 0) {
    if (pass == 0) kernel_.make_context(args, group, &context_);
    steps.clear(&context_, &partial_);
    levels_.clear();
  }
  loops_.pieces[pass](args, &context_, piece, &partial_);
  if (!is_sequential) add_partial(steps, 0, partial_);
  if (piece.goes_on) return;
  for (size_t level = 0; level < levels_.size(); ++level) {
    const int count = static_cast<int>(levels_[level].size()) / steps.partial_size;
    combine_partials(steps, context_, levels_[level].data(), count, partial_.bytes);
    if (level + 1 < levels_.size()) add_partial(steps, level + 1, partial_);
  }
  steps.complete(args, {group, 0, piece.offset + piece.length}, &context_, &partial_);
}

}  // namespace jagreduce::detail::cpu::interpreter
