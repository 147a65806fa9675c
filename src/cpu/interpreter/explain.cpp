// Writes a program for people to read.
#include <cstring>
#include <map>

#include "common/scalar.hpp"
#include "cpu/interpreter/chains.hpp"
#include "cpu/interpreter/loops.hpp"
#include "engine/inputs.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::cpu::interpreter {
namespace {

// The words that describe each instruction, in the order of the enum Op.
constexpr std::array kVerbs{"",
                            "offsets of",
                            "which lists are present in",
                            "load",
                            "which values are present in",
                            "",
                            "",
                            "convert",
                            "lengths from",
                            "offsets from",
                            "number the rows along",
                            "spread along",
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

std::string listed(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return text;
}

std::string call_text(std::string_view function, const std::vector<std::string>& operands) {
  const std::string name(function == "?:" ? "where" : function);
  if (operands.size() != 2 || std::isalpha(name[0]) != 0)
    return name + "(" + listed(operands) + ")";
  const auto bracketed = [](const std::string& own) {
    return own.find(' ') != std::string::npos ? "(" + own + ")" : own;
  };
  return bracketed(operands[0]) + " " + name + " " + bracketed(operands[1]);
}

std::string chain_text(const std::vector<int64_t>& codes,
                       const std::vector<std::string>& operands) {
  auto other = operands.begin();
  std::string text = *other++;
  for (const int64_t code : codes) {
    const language::Function& own = function_of_link(code);
    const std::string_view function = own.name;
    if (code % kSides != kBoth) {
      text = call_text(function, code % kSides == kFirst ? std::vector{text, *other++}
                                                         : std::vector{*other++, text});
    } else {
      text = call_text(function == "*" ? "square" : function,
                       std::vector(function == "*" ? 1 : own.operands, text));
    }
  }
  return text;
}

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
      lines.append(label).append(results_of(k)).append(action) += '\n';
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
    std::vector<std::string> names;
    for (const int operand : own.operands) names.push_back(name_of(operand));
    const std::string operands = listed(names);
    const std::string verb = kVerbs.at(static_cast<size_t>(own.op));
    if (own.op == Op::kCall) return call_text(language::kFunctions.at(own.numbers[0]).name, names);
    if (own.op == Op::kChain) return chain_text(own.numbers, names);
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
