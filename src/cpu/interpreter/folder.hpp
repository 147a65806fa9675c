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

  // Writes the results of whole groups.
  void fold_groups(const Groups& groups);
  // Takes the next piece of a long group, which begins at row `piece.start` of the inputs. Every
  // pass needs all pieces in order, and the last piece of the last pass writes the result.
  void fold_piece(int pass, int group, const Piece& piece);

  Args args;  // The caller points this at the inputs, the mask and the outputs.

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
  // The order of docs/semantics.md reduces the results of 1024 pieces to one, and 1024 of those
  // again. Each level holds the results that wait for that, so a list of any length needs little
  // memory.
  std::vector<std::vector<char>> levels_;
};

}  // namespace jagreduce::detail::cpu::interpreter
