// Orders a program's instructions, and lets arrays that are not needed together share their memory,
// so that a block stays in the cache.
#include <map>

#include "cpu/interpreter/chains.hpp"
#include "cpu/interpreter/takes.hpp"

namespace jagreduce::detail::cpu::interpreter {
namespace {

bool is_output(const Instruction& own) { return own.op == Op::kFill || own.op == Op::kStore; }

// Marks the instructions that a kFill or kStore depends on. The planner also emits arrays that
// nothing turns out to read.
std::vector<bool> find_needed(const Program& program) {
  std::vector<bool> is_needed(program.instructions.size());
  std::vector<int> open;
  for (int k = 0; k < std::ssize(is_needed); ++k) {
    if (is_output(program.instructions[k])) open.push_back(k);
  }
  while (!open.empty()) {
    const int k = open.back();
    open.pop_back();
    if (k == kNone || is_needed[k]) continue;
    is_needed[k] = true;
    const Instruction& own = program.instructions[k];
    open.insert(open.end(), own.operands.begin(), own.operands.end());
    open.push_back(program.domains[own.domain].defined_by);
  }
  return is_needed;
}

// Orders the instructions so that each comes after its operands. A loop and its body are placed as
// one unit, after every outside instruction that the body reads.
class Orderer {
 public:
  explicit Orderer(Program& program)
      : program_(program), all_(program.instructions), is_visited_(all_.size()) {}

  void run(const std::vector<bool>& is_needed) {
    for (int k = 0; k < std::ssize(is_needed); ++k) {
      const bool leaves_loop = all_[k].op == Op::kFold || is_output(all_[k]);
      if (is_needed[k] && leaves_loop && loop_of(k) != kNone) exits_[loop_of(k)].push_back(k);
    }
    for (int k = 0; k < std::ssize(all_); ++k) {
      if (is_output(all_[k])) visit(loop_of(k) != kNone ? loop_of(k) : k);
    }
    flatten(kNone);
  }

 private:
  [[nodiscard]] int loop_of(int k) const { return program_.domains[all_[k].domain].loop; }

  void visit(int k) {
    if (k == kNone || is_visited_[k]) return;
    is_visited_[k] = true;
    Instruction& own = all_[k];
    if (own.op == Op::kPart) {
      const int whole = own.operands[0];
      std::vector<int>& parts = all_[whole].parts;
      parts.resize(greater<size_t>(parts.size(), own.numbers[0] + 1), kNone);
      parts[own.numbers[0]] = k;
      if (own.operands.size() > 1) visit(own.operands[1]);
      return visit(loop_of(whole) != loop_of(k) ? loop_of(whole) : whole);
    }
    visit(program_.domains[own.domain].defined_by);
    for (const int operand : own.operands) visit(operand);
    if (own.op == Op::kLoop) {
      for (const int exit : exits_[k]) visit(exit);
    }
    bodies_[loop_of(k)].push_back(k);
  }

  void flatten(int loop) {
    for (const int k : bodies_[loop]) {
      program_.order.push_back(k);
      if (all_[k].op != Op::kLoop) continue;
      flatten(k);
      all_[k].body_end = static_cast<int>(program_.order.size());
    }
  }

  Program& program_;
  std::vector<Instruction>& all_;
  std::vector<bool> is_visited_;
  std::map<int, std::vector<int>> exits_;
  std::map<int, std::vector<int>> bodies_;
};

// Assigns buffers to the ordered instructions, and reuses a buffer once its array is dead.
class Allocator {
 public:
  explicit Allocator(Program& program)
      : program_(program),
        all_(program.instructions),
        born_(program.order.size()),
        dying_(program.order.size()) {}

  void run() {
    find_lifetimes();
    for (size_t place = 0; place < program_.order.size(); ++place) {
      // These instructions read each row before they write it, so they may overwrite an operand.
      const Op op = all_[program_.order[place]].op;
      if (op == Op::kCall || op == Op::kChain || op == Op::kCast) release(place, true);
      for (const int k : born_[place]) allocate(all_[k]);
      release(place, false);
    }
  }

 private:
  // Finds where each array is first written and last read. The results of a fold in a loop, and the
  // arrays that a loop reads from outside, stay live during the whole loop.
  void find_lifetimes() {
    std::vector<int> first(all_.size(), kNone);
    std::vector<int> last(all_.size(), kNone);
    std::vector<int> open_loops;  // The positions in the order of the loops that enclose `place`.
    const auto end_of = [&](int place) { return all_[program_.order[place]].body_end; };
    for (int place = 0; place < std::ssize(program_.order); ++place) {
      while (!open_loops.empty() && end_of(open_loops.back()) <= place) open_loops.pop_back();
      const int k = program_.order[place];
      const Instruction& own = all_[k];
      if (own.op == Op::kLoop) open_loops.push_back(place);
      for (const int operand : own.operands) {
        const auto around = std::ranges::upper_bound(open_loops, first[operand]);
        const bool is_from_outside = around != open_loops.end();
        last[operand] =
            greater(last[operand], is_from_outside ? greater(end_of(*around) - 1, place) : place);
      }
      first[k] = last[k] = place;
      const bool is_fold_in_loop = own.op == Op::kFold && all_[own.operands[0]].op == Op::kLoop;
      for (const int part : own.parts) {
        if (part != kNone) first[part] = last[part] = is_fold_in_loop ? open_loops.back() : place;
      }
    }
    for (int k = 0; k < std::ssize(all_); ++k) {
      if (first[k] == kNone || bytes_per_row(all_[k]) == 0) continue;
      born_[first[k]].push_back(k);
      dying_[last[k]].push_back(k);
    }
  }

  static int bytes_per_row(const Instruction& own) {
    const bool has_other_memory = own.op == Op::kNumber || own.op == Op::kOffsets ||
                                  own.op == Op::kIsListed || own.op == Op::kTakeFour;
    return has_other_memory ? 0 : facts(own.dtype).size * (own.op == Op::kInterleave ? 4 : 1);
  }

  void allocate(Instruction& own) {
    std::vector<int>& unused = unused_[{own.domain, bytes_per_row(own)}];
    if (unused.empty()) {
      unused.push_back(static_cast<int>(program_.buffers.size()));
      program_.buffers.push_back({own.domain, bytes_per_row(own)});
    }
    own.buffer = unused.back();
    unused.pop_back();
  }

  // Frees the buffers of the arrays that are last read at `place`. With `is_before`, the
  // instruction itself may reuse them, so only arrays of its own domain are freed: an array from
  // outside a loop is read again for the next chunk.
  void release(size_t place, bool is_before) {
    const int domain = all_[program_.order[place]].domain;
    std::erase_if(dying_[place], [&](int k) {
      const Instruction& own = all_[k];
      if (is_before && (own.buffer == kNone || own.domain != domain)) return false;
      unused_[{own.domain, bytes_per_row(own)}].push_back(own.buffer);
      return true;
    });
  }

  Program& program_;
  std::vector<Instruction>& all_;
  std::vector<std::vector<int>> born_;
  std::vector<std::vector<int>> dying_;
  std::map<std::pair<int, int>, std::vector<int>> unused_;
};

}  // namespace

std::vector<int> only_readers(const Program& program, const std::vector<bool>& is_needed) {
  constexpr int kUnread = -2;
  std::vector<int> readers(is_needed.size(), kUnread);
  for (int k = 0; k < std::ssize(is_needed); ++k) {
    for (const int operand : program.instructions[k].operands) {
      if (is_needed[k])
        readers[operand] = readers[operand] == kUnread || readers[operand] == k ? k : kNone;
    }
  }
  std::ranges::replace(readers, kUnread, kNone);
  return readers;
}

void schedule(Program& program) {
  group_takes(program, find_needed(program));
  make_chains(program, find_needed(program));
  Orderer(program).run(find_needed(program));
  Allocator(program).run();
}

}  // namespace jagreduce::detail::cpu::interpreter
