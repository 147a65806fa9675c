// One thread's interpreter: it has the memory of a program's arrays, and runs the program on one
// block of lists at a time.
#pragma once

#include <functional>

#include "cpu/interpreter/block.hpp"
#include "cpu/interpreter/folder.hpp"
#include "cpu/interpreter/run.hpp"
#include "cpu/walk.hpp"

namespace jagreduce::detail::cpu::interpreter {

class Machine {
 public:
  // `poll` is called about once a millisecond, and may throw to end the run.
  Machine(const Program& program, const Task& task, const Target& target, std::deque<Total>& totals,
          std::function<void()> poll);

  // Runs one block of lists, which begins at `first` and ends no later than `end`. Returns the
  // number of lists in it.
  int run_block(int64_t first, int64_t end);
  void finish();

 private:
  // The data that is needed to run one instruction, computed once in the constructor.
  struct Step {
    int instruction;
    int domain;
    // Only elementwise instructions have a `loop`, and use `operands` and `arrays`.
    MapLoop loop = nullptr;
    int operands[3] = {};
    unsigned arrays = 0;
    int state = kNone;  // An index into `folders_` for a kFold, or into `chains_` for a kChain.
  };

  struct DomainState {
    int rows = 0;
    int capacity = -1;
    std::vector<int> buffers;
    std::vector<int> arrays;  // The instructions whose results are stored in `buffers`.
  };

  struct Chain {
    std::vector<Link> links;
    std::vector<int> others;  // For each link, the instruction whose result it reads.
  };

  struct Loop {
    std::vector<int32_t> bounds = std::vector<int32_t>(kChunk + kSpareRows);
    Groups chunk{};
    int passes = 1;  // The most passes that any fold in the loop makes over a long group.
    int pass = 0;
  };

  void add_step(int instruction, const Target& target);
  void set_rows(int domain, int rows);
  void run(int first, int last);
  void execute(const Step& step, const Instruction& own);
  void run_loop(int place);
  void run_long_group(int place, Loop& loop, int group, int64_t total);
  void take_four(const Instruction& own);
  void join(const Instruction& own, void* out);
  void list_members(const Instruction& own);
  void fold(const Instruction& own, Folder& folder);
  void write(const Instruction& own);
  [[nodiscard]] Groups groups_of(int bounds) const;
  // Returns the output arrays of an instruction with several results. A result that nothing reads
  // gets the pointer `otherwise`.
  [[nodiscard]] std::array<void*, 4> parts_of(const Instruction& own, void* otherwise) const;

  // The array of operand k, or null if the instruction has no such operand.
  template <class T>
  [[nodiscard]] T* operand(const Instruction& own, size_t k) const {
    return k < own.operands.size() ? static_cast<T*>(arrays_[own.operands[k]]) : nullptr;
  }
  [[nodiscard]] int dtype_of(const Instruction& own, size_t k) const {
    return program_.instructions[own.operands[k]].dtype;
  }

  const Program& program_;
  const Task& task_;
  const Loops& loops_;
  const ElementwiseLoops& elementwise_;
  std::function<void()> poll_;
  Block block_;
  std::vector<Step> steps_;
  std::vector<void*> arrays_;  // Each instruction's current result. For a kLoop, its Loop.
  std::vector<AlignedBytes> buffers_;
  std::vector<AlignedBytes> numbers_;
  std::vector<DomainState> domains_;
  std::vector<int32_t> unwanted_rows_;
  std::vector<Runs> runs_;
  std::vector<Chain> chains_;
  std::deque<Loop> loop_states_;
  std::deque<Folder> folders_;
  std::deque<Filler> fillers_;
  std::vector<int64_t> written_;  // The next position to write in each output column.
  int64_t rows_since_poll_ = 0;
  double repeats_ = 1;  // An estimate of how often the enclosing loops run for the current list.
};

}  // namespace jagreduce::detail::cpu::interpreter
