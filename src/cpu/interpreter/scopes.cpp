// The part of the planner that emits instructions, and makes the scopes that bind variables.
#include "cpu/interpreter/planner.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::cpu::interpreter {

Planner::Planner(expressions::TermBuilder& terms) : terms_(terms) {
  add_scope({.kind = Scope::Kind::kLists,
             .parent = kNone,
             .domain = add_domain("lists", kNone),
             .has_lists = true});
}

Program Planner::finish() && {
  schedule(program_);
  return std::move(program_);
}

// Appends an instruction and returns its index, or returns the index of an identical earlier one.
int Planner::emit(Instruction instruction) {
  std::vector<int64_t> key{static_cast<int>(instruction.op), instruction.domain, instruction.dtype,
                           instruction.defines, std::ssize(instruction.operands)};
  key.insert(key.end(), instruction.operands.begin(), instruction.operands.end());
  key.insert(key.end(), instruction.numbers.begin(), instruction.numbers.end());
  const auto [place, is_new] = emitted_.emplace(std::move(key), program_.instructions.size());
  if (!is_new) return place->second;
  if (instruction.defines != kNone)
    program_.domains[instruction.defines].defined_by = place->second;
  program_.instructions.push_back(std::move(instruction));
  return place->second;
}

int Planner::call(std::string_view function, int domain, std::vector<int> operands) {
  const language::Function* row = language::function_named(function, operands.size());
  const int dtype = row->gives == language::Gives::kCondition
                        ? JAGREDUCE_BOOL
                        : program_.instructions[operands.back()].dtype;
  return emit({Op::kCall, domain, dtype, std::move(operands), {row - language::kFunctions.data()}});
}

int Planner::cast(int values, int domain, int dtype) {
  return program_.instructions[values].dtype == dtype ? values
                                                      : emit({Op::kCast, domain, dtype, {values}});
}

int Planner::dense(int values, int domain) {
  const Instruction& own = program_.instructions[values];
  return own.op == Op::kNumber ? emit({Op::kCast, domain, own.dtype, {values}}) : values;
}

int Planner::take(int source, int rows, int domain) {
  const Instruction& own = program_.instructions[source];
  return rows == kNone || own.op == Op::kNumber
             ? source
             : emit({Op::kTake, domain, own.dtype, {source, rows}});
}

std::vector<int> Planner::parts(Instruction instruction, int count) {
  const int domain = instruction.domain;
  const int whole = emit(std::move(instruction));
  std::vector<int> each(count);
  for (int k = 0; k < count; ++k)
    each[k] = emit({Op::kPart, domain, JAGREDUCE_INT32, {whole}, {k}});
  return each;
}

int Planner::add_domain(std::string name, int loop) {
  program_.domains.push_back({std::move(name), loop});
  return static_cast<int>(program_.domains.size()) - 1;
}

int Planner::add_scope(Scope scope) {
  scopes_.push_back(std::move(scope));
  return static_cast<int>(scopes_.size()) - 1;
}

int Planner::lists_of(int scope) const {
  return scopes_[scope].has_lists ? scope : lists_of(scopes_[scope].parent);
}

int Planner::elements(int lists, const Term* variable) {
  const std::tuple key{Scope::Kind::kElements, lists, variable->id, 0};
  if (const auto known = made_.find(key); known != made_.end()) return known->second;
  const int outer = scopes_[lists].domain;
  Instruction offsets{Op::kAddUp, outer, JAGREDUCE_INT32};
  if (variable->kind == Term::Kind::kConcatenation) {
    offsets.operands = {value(terms_.count(terms_.product({variable}), terms_.truth(true)), lists)};
  } else if (lists != 0) {
    offsets.operands = {from_lists(extent(0, variable).lengths, 0, lists)};
  } else {
    offsets = {Op::kOffsets, outer, JAGREDUCE_INT32, {}, {variable->index}};
  }
  const int domain = offsets.defines = add_domain("elements", kNone);
  const int bounds = emit(offsets);
  return made_[key] =
             add_scope({.kind = Scope::Kind::kElements,
                        .parent = lists,
                        .domain = domain,
                        .parent_rows = emit({Op::kRepeat, domain, JAGREDUCE_INT32, {bounds}, {0}}),
                        .bounds = bounds,
                        .variable = variable});
}

Planner::Extent Planner::kept(int lists, const Term* variable, const Term* mask) {
  const int all = elements(lists, variable);
  const int domain = scopes_[lists].domain;
  int scope = all;
  int offsets = scopes_[all].bounds;
  if (mask != terms_.truth(true)) {
    const int counts = value(terms_.count(terms_.product({variable}), mask), lists);
    offsets = emit({Op::kAddUp, domain, JAGREDUCE_INT32, {counts}});
    scope = filtered(all, {mask});
  }
  // If the offsets are the prefix sum of int32 lengths, as they are under a filter of the lists,
  // reuse those lengths.
  const Instruction& made = program_.instructions[offsets];
  const bool has_lengths =
      made.op == Op::kAddUp && program_.instructions[made.operands[0]].dtype == JAGREDUCE_INT32;
  return {
      scope, offsets,
      has_lengths ? made.operands[0] : emit({Op::kLengths, domain, JAGREDUCE_INT32, {offsets}})};
}

Planner::Extent Planner::extent(int scope, const Term* variable) {
  const int lists = lists_of(scope);
  const bool has_tuples = variable->kind == Term::Kind::kCombinations;
  const Extent own = has_tuples ? kept(lists, variable->operands[0], variable->operands[1])
                                : kept(lists, variable, terms_.truth(true));
  return {own.scope, from_lists(own.starts, lists, scope), from_lists(own.lengths, lists, scope),
          has_tuples ? variable->index : 1};
}

int Planner::count(int scope, std::span<const Term* const> variables) {
  Instruction product{Op::kCount, scopes_[scope].domain, JAGREDUCE_INT64};
  for (const Term* variable : variables) {
    const Extent own = extent(scope, variable);
    product.operands.push_back(own.lengths);
    product.numbers.push_back(own.members);
  }
  return emit(product);
}

Planner::Binding Planner::located(int scope, const Term* variable, int position) {
  const Extent own = extent(scope, variable);
  const int domain = scopes_[scope].domain;
  return {variable, own.scope,
          parts({Op::kLocate,
                 domain,
                 JAGREDUCE_NONE,
                 {dense(position, domain), own.starts, own.lengths},
                 {own.members}},
                own.members)};
}

int Planner::picked(int scope, const Term* variable, const Term* position) {
  const std::tuple key{Scope::Kind::kPick, scope, variable->id, position->id};
  if (const auto known = made_.find(key); known != made_.end()) return known->second;
  const Binding binding = located(scope, variable, value(position, scope));
  return made_[key] = add_scope({.kind = Scope::Kind::kPick,
                                 .parent = scope,
                                 .domain = scopes_[scope].domain,
                                 .bindings = {binding}});
}

int Planner::scope_over(int scope, const Term* product, int depth) {
  const Terms& variables = product->operands;
  if (variables.empty()) return scope;
  if (scopes_[scope].has_lists && variables.size() == 1 &&
      variables[0]->kind != Term::Kind::kCombinations)
    return elements(scope, variables[0]);
  const std::tuple key{Scope::Kind::kLoop, scope, product->id, depth};
  if (const auto known = made_.find(key); known != made_.end()) return known->second;
  const int counts = count(scope, variables);
  const int domain =
      add_domain(variables[0]->kind == Term::Kind::kCombinations ? "tuples" : "pairs", kNone);
  const int loop = program_.domains[domain].loop =
      emit({Op::kLoop, scopes_[scope].domain, JAGREDUCE_NONE, {counts}, {}, domain});
  const int made = made_[key] =
      add_scope({.kind = Scope::Kind::kLoop,
                 .parent = scope,
                 .domain = domain,
                 .parent_rows = emit({Op::kRepeat, domain, JAGREDUCE_INT32, {loop}, {0}}),
                 .bounds = loop});
  bind_in_loop(made, variables);
  return made;
}

void Planner::bind_in_loop(int loop, const Terms& variables) {
  Scope& made = scopes_[loop];
  std::vector<Binding> bindings;
  for (size_t k = 0; k < variables.size(); ++k) {
    const Extent own = extent(made.parent, variables[k]);
    Binding& binding = bindings.emplace_back(Binding{variables[k], own.scope, {}});
    if (variables.size() == 1 && own.members == 1) {
      binding.rows = {
          emit({Op::kRepeat, made.domain, JAGREDUCE_INT32, {made.bounds, own.starts}, {1}})};
    } else if (variables.size() == 1) {
      binding.rows = parts({Op::kTuples,
                            made.domain,
                            JAGREDUCE_NONE,
                            {made.bounds, own.starts, own.lengths},
                            {own.members}},
                           own.members);
    } else {
      // Variable k advances each time the later variables have run through all their values, like a
      // digit of a counter.
      std::vector<int> operands{made.bounds, count(made.parent, std::span(variables).subspan(k, 1)),
                                count(made.parent, std::span(variables).subspan(k + 1))};
      if (own.members == 1) operands.push_back(own.starts);
      const int digit = emit({Op::kDigit, made.domain,
                              own.members == 1 ? JAGREDUCE_INT32 : JAGREDUCE_INT64, operands});
      binding.rows =
          own.members == 1 ? std::vector{digit} : located(loop, variables[k], digit).rows;
    }
  }
  made.bindings = std::move(bindings);
}

}  // namespace jagreduce::detail::cpu::interpreter
