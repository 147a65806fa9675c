// Writes a program for people to read.
#include <cstring>
#include <map>

#include "common/scalar.hpp"
#include "cpu/interpreter/program.hpp"
#include "engine/inputs.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::cpu::interpreter {
namespace {

// In the order of Op.
constexpr std::array kVerbs{"",
                            "offsets of",
                            "which lists are present in",
                            "load",
                            "which values are present in",
                            "",
                            "convert",
                            "lengths from",
                            "offsets from",
                            "repeat along",
                            "rows that pass",
                            "take",
                            "interleave",
                            "take from interleaved",
                            "join along",
                            "put back",
                            "count tuples of",
                            "locate",
                            "for each chunk, with counts",
                            "members of tuples in",
                            "position in",
                            "",
                            "",
                            "bin",
                            "fill",
                            "store"};

class Explainer {
 public:
  Explainer(const Program& program, const std::vector<std::string>& inputs)
      : program_(program), inputs_(inputs) {}

  std::string text() {
    std::string lines;
    std::vector<int> loop_ends;
    for (int place = 0; place < std::ssize(program_.order); ++place) {
      std::erase_if(loop_ends, [&](int end) { return end <= place; });
      const int k = program_.order[place];
      const Instruction& own = program_.instructions[k];
      if (own.op == Op::kNumber) continue;
      const std::string action = action_of(own);
      std::string label = program_.domains[own.domain].name + " " + std::to_string(own.domain);
      label.resize(greater<size_t>(label.size(), 17) + 1 + 2 * loop_ends.size(), ' ');
      lines += label + results_of(k) + action + "\n";
      if (own.op == Op::kLoop) loop_ends.push_back(own.body_end);
    }
    return lines;
  }

 private:
  std::string name_of(int k) {
    const Instruction& own = program_.instructions[k];
    if (own.op == Op::kLoop) return "the chunk";
    if (own.op == Op::kNumber)
      return shortest(read_converted<double>(own.numbers.data(), own.dtype, 0));
    return "v" + std::to_string(names_.emplace(k, names_.size()).first->second);
  }

  std::string results_of(int k) {
    const Instruction& own = program_.instructions[k];
    std::string names = own.parts.empty() && own.dtype != JAGREDUCE_NONE ? name_of(k) : "";
    for (const int part : own.parts) {
      if (part != kNone) names += (names.empty() ? "" : ", ") + name_of(part);
    }
    return names.empty() ? "" : names + " = ";
  }

  std::string action_of(const Instruction& own) {
    std::string operands;
    for (const int operand : own.operands)
      operands += (operands.empty() ? "" : ", ") + name_of(operand);
    const std::string verb = kVerbs.at(static_cast<size_t>(own.op));
    if (own.op == Op::kCall) {
      const std::string name(language::kFunctions.at(own.numbers[0]).name);
      const bool is_infix = own.operands.size() == 2 && std::isalpha(name[0]) == 0;
      return is_infix ? name_of(own.operands[0]) + " " + name + " " + name_of(own.operands[1])
                      : (name == "?:" ? "where" : name) + "(" + operands + ")";
    }
    if (own.op == Op::kFold)
      return std::string("fold ") + program_.folds[own.numbers[0]]->kernel->info.name + " along " +
             operands;
    if (own.op == Op::kCast) return verb + " " + operands + " to " + facts(own.dtype).name;
    if (own.op >= Op::kOffsets && own.op <= Op::kLoadMask)
      return verb + " " + inputs_[own.numbers[0]];
    const bool makes_domain = own.defines != kNone;
    return verb + " " + operands +
           (makes_domain ? ", which makes " + program_.domains[own.defines].name + " " +
                               std::to_string(own.defines)
                         : "");
  }

  const Program& program_;
  const std::vector<std::string>& inputs_;
  std::map<int, size_t> names_;
};

}  // namespace

std::string text_of(const Program& program, const std::vector<std::string>& inputs) {
  return Explainer(program, inputs).text();
}

}  // namespace jagreduce::detail::cpu::interpreter
