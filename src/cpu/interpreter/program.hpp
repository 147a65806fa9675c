// What the interpreter runs for each block of lists: a sequence of instructions on whole arrays.
//
// Every array has one entry for each row of a *domain*. Domain 0 is the block's lists. The others
// are the elements of those lists, the rows that pass a filter, or a *loop*. A loop stands for the
// tuples or inner elements of each row of another domain, and holds at most kChunk of them at a
// time. Its instructions run once for each such chunk, which is why memory does not grow with the
// tuples.
#pragma once

#include "expressions/lower.hpp"

namespace jagreduce::detail::cpu::interpreter {

using expressions::Axis, expressions::Fold;

inline constexpr int kNone = -1;

// Each comment lists the operands, with optional ones in parentheses, then the `numbers` in square
// brackets, and then the result. `bounds` is an array of offsets, or a kLoop. Row numbers, offsets
// and lengths are int32. An instruction with several results has a kPart, or *part*, for each.
enum class Op {
  kNumber,    // [bits] the same number in every row
  kOffsets,   // [input] the offsets of a variable's lists
  kIsListed,  // [input] which lists are not null
  kLoad,      // [input] its values
  kLoadMask,  // [input] which of its values are present
  kCall,      // operands [row of kFunctions]
  kChain,    // first value, other operands [each Link's code]: several calls as one; see chains.hpp
  kCast,     // value: the value converted, or copied if the dtype is the same
  kLengths,  // offsets: their differences
  kAddUp,    // lengths: their offsets
  kRepeat,   // bounds, (base) [step]: base[outer row] + step * position; without base, see `repeat`
  kSpread,   // bounds, values: values[outer row]
  kKeep,     // mask: the numbers of the rows that pass
  kTake,     // source, rows: source[rows]
  kInterleave,  // up to four sources: their entries, interleaved
  // interleaved, rows, ...: gathers rows from a kInterleave, with a part for each of its sources.
  // Given several such pairs of operands, it adds their results.
  kTakeFour,
  kJoin,    // bounds, then values, starts, lengths, ...: copies a group's run from each source in
            // turn
  kWiden,   // values, rows: result[rows] = values, and 0 in the other rows
  kCount,   // lengths, ... [k, ...]: the product of the numbers of k-tuples, as int64
  kLocate,  // position, starts, lengths [k]: a part with the row of each member of that tuple
  kLoop,    // counts: runs its body for each chunk
  kTuples,  // loop, starts, lengths [k]: a part with the row of each member of each tuple
  kDigit,   // loop, counts, period, (base): base + position / period % count
  kFold,    // bounds, inputs, (mask) [fold, has mask]: a part for each output, in the outer domain
  kPart,    // an instruction with several results [which]
  kBin,     // value [axis]: the bin, counted from the underflow
  kFill,    // see FillKind [histogram, kind, column]
  kStore,   // values [column]: writes them to a result
};

// The comments give the operands of a kFill.
enum FillKind {
  kCounts,    // bins
  kWeighted,  // bins, weights, and optionally each entry's column, which is added to the fixed one
  kRows,      // bins, all rows of weights, the start of each entry's row, and optionally its factor
};

struct Instruction {
  Op op;
  int domain;
  int dtype;
  std::vector<int> operands{};
  std::vector<int64_t> numbers{};
  int defines = kNone;  // The domain whose number of rows this instruction sets, if any.

  // schedule() sets the members below.
  std::vector<int> parts{};  // The kPart for each result, or kNone for one that is not needed.
  int buffer = kNone;
  int body_end = 0;  // For a kLoop, the position in Program::order just past its body.
};

struct Domain {
  std::string name;
  int loop = kNone;  // The innermost kLoop whose body holds the domain's instructions.
  int defined_by = kNone;
};

// Memory that several arrays of one domain share, because their lifetimes do not overlap.
struct Buffer {
  int domain;
  int bytes_per_row;
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<Domain> domains;
  std::vector<const Fold*> folds;
  std::vector<const Axis*> axes;

  // schedule() sets the members below.
  std::vector<int> order;
  std::vector<Buffer> buffers;
};

// Returns, for each instruction, the one needed instruction that reads it, or kNone if there are
// none or several.
std::vector<int> only_readers(const Program& program, const std::vector<bool>& is_needed);

// Drops the instructions that no kFill or kStore needs, orders the others, and gives them buffers.
void schedule(Program& program);

// Returns the program as text, with a line for each instruction. `inputs` has the inputs' names.
std::string text_of(const Program& program, const std::vector<std::string>& inputs);

}  // namespace jagreduce::detail::cpu::interpreter
