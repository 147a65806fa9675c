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

  // Runs some of the lists from `first` to `end`, and returns how many.
  int run_block(int64_t first, int64_t end);
  void finish();

 private:
  // What is needed to run an instruction, worked out once.
  struct Step {
    int instruction;
    int domain;
    MapLoop loop =
        nullptr;  // Only elementwise instructions have one, and use the next two members.
    int operands[3] = {};
    unsigned arrays = 0;
    int state = kNone;  // This is the number of its Folder or its Chain.
  };

  struct DomainState {
    int rows = 0;
    int capacity = -1;
    std::vector<int> buffers;
    std::vector<int> arrays;  // These are the instructions whose results are in those buffers.
  };

  struct Chain {
    std::vector<Link> links;
    std::vector<int> others;  // This has the instruction whose array each link reads.
  };

  struct Loop {
    std::vector<int32_t> bounds = std::vector<int32_t>(kChunk + kSpareRows);
    Groups chunk{};
    int passes = 1;  // A long group is run as often as the loop's folds need.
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
  // The array of each part. One that is not needed is `otherwise`.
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
  std::vector<void*> arrays_;  // This has the current result of each instruction, or its Loop.
  std::vector<AlignedBytes> buffers_;
  std::vector<AlignedBytes> numbers_;
  std::vector<DomainState> domains_;
  std::vector<int32_t> unwanted_rows_;
  std::vector<Runs> runs_;
  std::vector<Chain> chains_;
  std::deque<Loop> loop_states_;
  std::deque<Folder> folders_;
  std::deque<Filler> fillers_;
  std::vector<int64_t> written_;  // This is where each output column goes on.
  int64_t rows_since_poll_ = 0;
  double repeats_ = 1;  // This estimates how often the enclosing loops run for the current list.
};

}  // namespace jagreduce::detail::cpu::interpreter
