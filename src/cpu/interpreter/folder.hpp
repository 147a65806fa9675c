// Feeds the interpreter's arrays to a kernel's own loops, so that an expression is reduced with the
// arithmetic, the order and the bits of a flat call.
#pragma once

#include "cpu/batches.hpp"
#include "cpu/interpreter/loops.hpp"
#include "cpu/walk.hpp"

namespace jagreduce::detail::cpu::interpreter {

class Folder {
 public:
  Folder(const expressions::Fold& fold, const Target& target);

  [[nodiscard]] int passes() const { return kernel_.passes; }

  // Reduces each of the groups, which must not be pieces, and writes their results.
  void fold_groups(const Groups& groups);
  // Folds the next piece of a long group. The piece begins at row `piece.start` of the inputs. Each
  // pass must be given all pieces in order, and the last piece of the last pass writes the result.
  void fold_piece(int pass, int group, const Piece& piece);

  Args args;  // The caller sets the pointers to the inputs, the mask and the outputs.

 private:
  void fold_short_groups(const Groups& groups, int first, int last, int longest);
  void add_partial(const CpuSteps& steps, size_t level, const Untyped& partial);

  const CpuKernel& kernel_;
  const CpuLoops& loops_;
  const Loops& own_loops_;
  bool counts_conditions_;
  std::vector<int32_t> scratch_;
  Untyped context_{};
  Untyped partial_{};
  // The order of docs/semantics.md combines the partial results of 1024 pieces into one, then 1024
  // of those, and so on. levels_[k] holds the partial results of level k that have not been
  // combined yet, so a list of any length needs little memory.
  std::vector<std::vector<char>> levels_;
};

}  // namespace jagreduce::detail::cpu::interpreter
