#include "cpu/interpreter/takes.hpp"

#include <map>

#include "language/functions.hpp"

namespace jagreduce::detail::cpu::interpreter {
namespace {

// The parts of one kTakeFour, in their order.
using Group = std::vector<int>;

// Turns the instructions in `parts` into the kParts of the program's last instruction.
void make_parts(Program& program, const Group& parts) {
  for (int64_t number = 0; const int k : parts) {
    Instruction& own = program.instructions[k];
    own.op = Op::kPart;
    own.operands = {static_cast<int>(program.instructions.size()) - 1};
    own.numbers = {number++};
  }
}

std::vector<Group> interleave(Program& program, const std::vector<bool>& is_needed) {
  auto& all = program.instructions;
  // Groups the takes by index array, source domain and entry size. Each group maps a source to its
  // take.
  std::map<std::tuple<int, int, int>, std::map<int, int>> groups;
  for (int k = 0; k < std::ssize(all); ++k) {
    const Instruction& take = all[k];
    const Domain& domain = program.domains[take.domain];
    const int size = facts(take.dtype).size;
    if (is_needed[k] && take.op == Op::kTake && domain.loop != kNone &&
        domain.loop == domain.defined_by && size >= 4)
      groups[{take.operands[1], all[take.operands[0]].domain, size}][take.operands[0]] = k;
  }
  std::map<std::vector<int>, int> interleaved;
  std::vector<Group> made_groups;
  for (const auto& [key, group] : groups) {
    const std::vector<std::pair<int, int>> takes(group.begin(), group.end());
    for (size_t first = 0; first + 1 < takes.size(); first += 4) {
      const auto some = std::span(takes).subspan(first, lesser<size_t>(4, takes.size() - first));
      std::vector<int> sources;
      for (const auto& take : some) sources.push_back(take.first);
      const int dtype = all[sources[0]].dtype;
      const auto [made, is_new] = interleaved.emplace(sources, all.size());
      if (is_new) all.push_back({Op::kInterleave, std::get<1>(key), dtype, sources});
      all.push_back(
          {Op::kTakeFour, all[some[0].second].domain, dtype, {made->second, std::get<0>(key)}});
      Group& parts = made_groups.emplace_back();
      for (const auto& take : some) parts.push_back(take.second);
      make_parts(program, parts);
    }
  }
  return made_groups;
}

// Fuses additions into kTakeFour. If the parts of two groups are only added to each other, as the
// components of two four-vectors are, one kTakeFour produces the sums. The sums form a new group,
// to which a third may be added.
void add_groups(Program& program, const std::vector<int>& readers, std::vector<Group> groups) {
  constexpr int kAdd = language::function_named("+", 2) - language::kFunctions.data();
  auto& all = program.instructions;
  const auto sums_of = [&](const Group& group) {
    Group sums;
    for (const int part : group) {
      const int sum = readers[part];
      if (sum == kNone || all[sum].op != Op::kCall || all[sum].numbers[0] != kAdd ||
          !is_float(all[sum].dtype))
        return Group();
      sums.push_back(sum);
    }
    return sums;
  };
  std::map<Group, size_t> by_sums;
  for (size_t k = 0; k < groups.size(); ++k) {
    const Group sums = sums_of(groups[k]);
    const auto [other, is_new] = by_sums.emplace(sums, k);
    if (sums.empty() || is_new) continue;
    Instruction longer = all[all[groups[k][0]].operands[0]];
    Instruction single = all[all[groups[other->second][0]].operands[0]];
    if (longer.operands.size() < single.operands.size()) std::swap(longer, single);
    if (single.operands.size() > 2 || std::ssize(longer.operands) == 2 * expressions::kLargestTuple)
      continue;
    longer.operands.insert(longer.operands.end(), single.operands.begin(), single.operands.end());
    all.push_back(longer);
    make_parts(program, groups.emplace_back(sums));
  }
}

}  // namespace

void group_takes(Program& program, const std::vector<bool>& is_needed) {
  const std::vector<int> readers = only_readers(program, is_needed);
  add_groups(program, readers, interleave(program, is_needed));
}

}  // namespace jagreduce::detail::cpu::interpreter
