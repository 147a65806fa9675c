// The part of the planner that chooses the scope of each term, and emits the instructions for each
// kind of term.
#include "cpu/interpreter/planner.hpp"
#include "cpu/interpreter/tuning.hpp"

namespace jagreduce::detail::cpu::interpreter {
namespace {

using Kind = Term::Kind;

}  // namespace

Planner::Path Planner::path_from(int scope, const Terms& variables) const {
  Path path{{scope, false}};
  for (;;) {
    const Scope& own = scopes_[path.back().scope];
    const auto binding = std::ranges::find_if(
        own.bindings, [&](const Binding& b) { return contains(variables, b.variable); });
    if (own.kind == Scope::Kind::kLists) return path;
    if (own.kind == Scope::Kind::kFilter) {
      path.push_back({own.parent, false});
    } else if (own.kind == Scope::Kind::kElements && !variables.empty()) {
      // The same elements may already have a scope under a less filtered set of lists.
      auto wider = made_.end();
      for (int lists = scopes_[own.parent].parent; lists != kNone && wider == made_.end();
           lists = scopes_[lists].parent)
        wider = made_.find({Scope::Kind::kElements, lists, own.variable->id, 0});
      if (wider == made_.end()) return path;
      path.push_back({wider->second, false});
    } else if (binding == own.bindings.end()) {
      path.push_back({own.parent, true});
    } else if (variables.size() == 1 && variables[0]->kind != Kind::kCombinations) {
      path.push_back({binding->source, own.kind == Scope::Kind::kLoop});
    } else {
      return path;
    }
  }
}

// Returns the index array that maps each row of `from` to its row in `to`. `to` is the next scope
// on a path, or a later one with the same variable's elements.
int Planner::rows_between(int from, int to, const Terms& variables) {
  const Scope& own = scopes_[from];
  if (own.kind == Scope::Kind::kElements && !variables.empty()) {
    const int starts = from_lists(scopes_[to].bounds, scopes_[to].parent, own.parent);
    return emit({Op::kRepeat, own.domain, JAGREDUCE_INT32, {own.bounds, starts}, {1}});
  }
  for (const Binding& binding : own.bindings) {
    if (contains(variables, binding.variable)) return binding.rows[0];
  }
  return own.parent_rows;
}

// A gather is avoided where possible: kSpread repeats an outer row's value for its inner rows, and
// kJoin copies a contiguous run for each outer row. Otherwise the index arrays along the path are
// composed first, so that the values are gathered only once.
int Planner::gather_along(int values, const Path& path, size_t home, const Terms& variables) {
  const Scope& own = scopes_[path[0].scope];
  const int domain = own.domain;
  const int dtype = program_.instructions[values].dtype;
  if (home == 0 || program_.instructions[values].op == Op::kNumber) return values;
  if (own.bounds != kNone && path[1].scope == own.parent) {
    const int outer = gather_along(values, {path.begin() + 1, path.end()}, home - 1, variables);
    return emit({Op::kSpread, domain, dtype, {own.bounds, outer}});
  }
  if (own.kind == Scope::Kind::kElements ||
      (own.kind == Scope::Kind::kLoop && own.bindings.size() == 1)) {
    const Scope& source = scopes_[path[home].scope];
    return emit({Op::kJoin,
                 domain,
                 dtype,
                 {own.bounds, values, from_lists(source.bounds, source.parent, own.parent),
                  extent(own.parent, variables[0]).lengths}});
  }
  int rows = kNone;
  for (size_t k = 0; k < home;) {
    const bool has_elements =
        scopes_[path[k].scope].kind == Scope::Kind::kElements && !variables.empty();
    const size_t next = has_elements ? home : k + 1;
    const int hop = rows_between(path[k].scope, path[next].scope, variables);
    if (hop != kNone) rows = take(hop, rows, domain);
    k = next;
  }
  return take(values, rows, domain);
}

int Planner::from_lists(int values, int lists, int scope) {
  const Path path = path_from(scope, {});
  return gather_along(values, path, std::ranges::find(path, lists, &Hop::scope) - path.begin(), {});
}

size_t Planner::home_of(const Term* term, const Path& path) const {
  // All outputs of a fold come from one instruction, so they share the fold's home.
  if (term->kind == Kind::kOutput) return home_of(term->operands[0], path);
  const auto first_with = [&](size_t k, auto test) {
    while (k < path.size() && !test(path[k].scope)) ++k;
    return k;
  };
  const auto first_that_has = [&](size_t from, const Term* own) {
    return first_with(from, [&](int scope) { return values_.contains({own, scope}); });
  };
  if (const size_t known = first_that_has(0, term); known < path.size()) return known;
  size_t smallest = path.size() - 1;
  while (smallest > 0 && !path[smallest].is_smaller) --smallest;
  size_t wider = path.size();
  switch (term->kind) {
    case Kind::kColumn:
    case Kind::kIsListed:
    case Kind::kMember:
      return path.size() - 1;
    case Kind::kEach:
    case Kind::kConcatenation:
    case Kind::kJoined:
      return first_with(smallest,
                        [&](int scope) { return scopes_[scope].kind == Scope::Kind::kElements; });
    case Kind::kAt:
      // Prefer the scope that computed the position, which most likely has the elements' terms too.
      wider = first_that_has(smallest, term->operands[2]);
      break;
    default:
      if (!is_costly_itself(term)) break;
      wider = first_with(smallest, [&](int scope) {
        const auto uses = partial_uses_.find({term, scope});
        return uses != partial_uses_.end() && uses->second >= tuning::kMostPartialUses;
      });
  }
  return wider < path.size() ? wider : smallest;
}

int Planner::value(const Term* term, int scope) {
  if (term->kind == Kind::kNumber)
    return emit({Op::kNumber,
                 0,
                 term->type.dtype,
                 {},
                 {static_cast<int64_t>(expressions::TermBuilder::bits_of(term))}});
  if (const auto known = values_.find({term, scope}); known != values_.end()) return known->second;
  const Terms& variables = terms_.variables(term);
  const Path path = path_from(scope, variables);
  if (const size_t home = home_of(term, path); home > 0)
    return gather_along(value(term, path[home].scope), path, home, variables);
  const int computed = compute(term, scope);
  for (size_t k = 1; k < path.size() && is_costly_itself(term); ++k)
    ++partial_uses_[{term, path[k].scope}];
  int filter = scope;
  while (filter != 0 && scopes_[filter].kind != Scope::Kind::kFilter)
    filter = scopes_[filter].parent;
  known_under_.emplace(term, filter);
  return values_[{term, scope}] = computed;
}

int Planner::compute(const Term* term, int scope) {
  const Scope& own = scopes_[scope];
  const Terms& operands = term->operands;
  const int dtype = term->type.dtype;
  switch (term->kind) {
    case Kind::kColumn:
      return emit(
          {term->name.empty() ? Op::kLoad : Op::kLoadMask, own.domain, dtype, {}, {term->index}});
    case Kind::kIsListed:
      return emit({Op::kIsListed, own.domain, dtype, {}, {term->index}});
    case Kind::kEach:
    case Kind::kConcatenation:
      return emit({Op::kRepeat, own.domain, dtype, {own.bounds}, {1}});
    case Kind::kLength:
      return length(operands[0], scope);
    case Kind::kJoined:
      return joined(term, scope);
    case Kind::kMember: {
      const Binding& tuple = *std::ranges::find(own.bindings, operands[0], &Binding::variable);
      return take(value(operands[1], tuple.source), tuple.rows[term->index], own.domain);
    }
    case Kind::kAt:
      return value(operands[0], picked(scope, operands[1], operands[2]));
    case Kind::kNthKept: {
      const int lists = lists_of(scope);
      const Extent all = kept(lists, operands[0], operands[1]);
      const int nth = dense(value(operands[2], scope), own.domain);
      const int rows =
          parts({Op::kLocate,
                 own.domain,
                 JAGREDUCE_NONE,
                 {nth, from_lists(all.starts, lists, scope), from_lists(all.lengths, lists, scope)},
                 {1}},
                1)[0];
      return take(value(operands[0], all.scope), rows, own.domain);
    }
    case Kind::kReduction:
      return reduction(term, scope);
    case Kind::kOutput: {
      // A fold always writes its first output. Listing that output as an operand keeps it needed,
      // so that it gets a buffer.
      const int first = value(operands[0], scope);
      return emit({Op::kPart,
                   own.domain,
                   dtype,
                   {program_.instructions[first].operands[0], first},
                   {term->index}});
    }
    case Kind::kCast:
      return cast(value(operands[0], scope), own.domain, dtype);
    default:
      if (term->calls("&&")) return conjunction(term, scope);
      std::vector<int> arrays;
      for (const Term* operand : operands) arrays.push_back(value(operand, scope));
      return call(term->name, own.domain, arrays);
  }
}

int Planner::length(const Term* product, int scope) {
  const Term* first = product->operands[0];
  if (product->operands.size() > 1 || first->kind == Kind::kCombinations)
    return count(scope, product->operands);
  if (first->kind == Kind::kEach)
    return cast(from_lists(extent(0, first).lengths, 0, scope), scopes_[scope].domain,
                JAGREDUCE_INT64);
  int total = kNone;
  for (size_t k = 0; k < first->operands.size(); k += 2) {
    const int own =
        value(terms_.count(terms_.product({first->operands[k]}), first->operands[k + 1]), scope);
    total = total == kNone ? own : call("+", scopes_[scope].domain, {total, own});
  }
  return total;
}

// Emits the kJoin that concatenates the values of all parts. If a part has no cut, its values may
// already exist under a less filtered set of lists, and are then copied from there.
int Planner::joined(const Term* term, int scope) {
  const Scope& own = scopes_[scope];
  const Terms& parts = own.variable->operands;
  Instruction join{Op::kJoin, own.domain, term->type.dtype, {own.bounds}};
  for (size_t k = 0; k < parts.size(); k += 2) {
    const Term* values = term->operands[1 + k / 2];
    Extent part = kept(own.parent, parts[k], parts[k + 1]);
    if (scopes_[part.scope].kind == Scope::Kind::kElements && !terms_.variables(values).empty()) {
      const Path path = path_from(part.scope, terms_.variables(values));
      part.scope = path[home_of(values, path)].scope;
      part.starts = from_lists(scopes_[part.scope].bounds, scopes_[part.scope].parent, own.parent);
    }
    join.operands.insert(
        join.operands.end(),
        {dense(value(values, part.scope), scopes_[part.scope].domain), part.starts, part.lengths});
  }
  return emit(join);
}

int Planner::reduction(const Term* term, int scope) {
  const int outer = scopes_[scope].domain;
  const Term* mask = term->operands[1];
  const bool has_mask = mask != terms_.truth(true);
  const int inner = scope_over(scope, term->operands[0], terms_.depth(term));
  const int domain = scopes_[inner].domain;
  const Fold* own = &terms_.fold_of(term);
  const auto number = std::ranges::find(program_.folds, own) - program_.folds.begin();
  if (number == std::ssize(program_.folds)) program_.folds.push_back(own);
  Instruction fold{
      Op::kFold, domain, JAGREDUCE_NONE, {scopes_[inner].bounds}, {number, has_mask ? 1 : 0}};
  for (const Term* input : std::span(term->operands).subspan(2))
    fold.operands.push_back(dense(guarded(input, has_mask ? Terms{mask} : Terms{}, inner), domain));
  if (has_mask && own->kernel->info.reduction == std::string_view("sum")) {
    // A sum is quicker without a mask, and adding zeros changes none of its bits.
    const int zero = value(terms_.integer(term->operands[2]->type.dtype, 0), inner);
    fold.operands[1] = call("?:", domain, {value(mask, inner), fold.operands[1], zero});
    fold.numbers[1] = 0;
  } else if (has_mask) {
    fold.operands.push_back(dense(value(mask, inner), domain));
  }
  return emit({Op::kPart, outer, term->type.dtype, {emit(fold)}, {0}});
}

}  // namespace jagreduce::detail::cpu::interpreter
