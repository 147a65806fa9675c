#include "cpu/interpreter/chains.hpp"

#include "cpu/interpreter/loops.hpp"
#include "cpu/interpreter/tuning.hpp"

namespace jagreduce::detail::cpu::interpreter {
namespace {

#define JAGREDUCE_ROW(cpp, operands) #cpp,
constexpr std::string_view kChained[] = {JAGREDUCE_CHAINED_FUNCTIONS(JAGREDUCE_ROW)};
#undef JAGREDUCE_ROW

// Returns the index in kChained of the function that an instruction calls, or kNone if the
// instruction cannot be chained.
int place_of(const Instruction& own) {
  if (own.op != Op::kCall || !is_float(own.dtype)) return kNone;
  const auto* found = std::ranges::find(kChained, language::kFunctions.at(own.numbers[0]).cpp);
  return found != std::end(kChained) ? static_cast<int>(found - kChained) : kNone;
}

// Appends a call to a chain. `value` is the operand of the call that the chain has computed so far.
void add_link(Instruction& chain, const Instruction& call, int value) {
  const int first = call.operands.front();
  const int second = call.operands.back();
  const Side side = first == second ? kBoth : first == value ? kFirst : kSecond;
  chain.numbers.push_back(place_of(call) * kSides + side);
  if (side != kBoth) chain.operands.push_back(side == kFirst ? second : first);
}

}  // namespace

void make_chains(Program& program, const std::vector<bool>& is_needed) {
  auto& all = program.instructions;
  const std::vector<int> readers = only_readers(program, is_needed);
  for (int k = 0; k < std::ssize(all); ++k) {
    if (!is_needed[k] || place_of(all[k]) == kNone) continue;
    // Among the operands that only this call reads, extend the one with the longest chain. A single
    // call counts as a chain of one link.
    int longest = kNone;
    const auto links_of = [&](int own) {
      return all[own].op == Op::kChain ? all[own].numbers.size() : 1;
    };
    for (const int own : all[k].operands) {
      const bool can_go_on = (all[own].op == Op::kChain || place_of(all[own]) != kNone) &&
                             readers[own] == k && all[own].domain == all[k].domain;
      if (can_go_on && links_of(own) < tuning::kMostLinks &&
          (longest == kNone || links_of(own) > links_of(longest)))
        longest = own;
    }
    if (longest == kNone) continue;
    Instruction chain = all[longest];
    if (chain.op != Op::kChain) {
      chain = {Op::kChain, chain.domain, chain.dtype, {chain.operands[0]}};
      add_link(chain, all[longest], chain.operands[0]);
    }
    add_link(chain, all[k], longest);
    all[k] = std::move(chain);
  }
}

const language::Function& function_of_link(int64_t code) {
  return *std::ranges::find(language::kFunctions, kChained[code / kSides],
                            &language::Function::cpp);
}

}  // namespace jagreduce::detail::cpu::interpreter
