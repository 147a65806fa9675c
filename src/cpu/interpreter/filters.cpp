// The part of the planner that decides where to drop rows. A filter costs about as much as a few
// plain operations, so it is made only before costly terms: loops, concatenations and elementary
// functions.
#include <unordered_set>

#include "cpu/interpreter/planner.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::cpu::interpreter {

using Kind = Term::Kind;

bool Planner::is_costly_itself(const Term* term) const {
  if (term->kind == Kind::kCall)
    return (language::function_named(term->name, term->operands.size())->properties &
            language::kIsCostly) != 0;
  if (term->kind != Kind::kReduction) return term->kind == Kind::kJoined;
  const Terms& variables = term->operands[0]->operands;
  return variables.size() > 1 || variables[0]->kind == Kind::kCombinations ||
         !terms_.variables(term).empty();
}

// Whether the term has been computed for at least the rows of this scope.
bool Planner::is_known(const Term* term, int scope) const {
  const auto [first, last] = known_under_.equal_range(term);
  for (; first != last && scope != kNone; scope = scopes_[scope].parent) {
    if (std::any_of(first, last, [&](const auto& known) { return known.second == scope; }))
      return true;
  }
  return false;
}

// Returns whether filtering this scope would save costly work on the terms. Dropping lists saves
// work on every term. Dropping pairs saves none on terms that are computed once for each element.
bool Planner::is_costly(const Terms& terms, int scope) const {
  const bool has_lists = scopes_[scope].has_lists;
  std::unordered_set<const Term*> seen;
  for (Terms open = terms; !open.empty();) {
    const Term* term = open.back();
    open.pop_back();
    if (term->operands.empty() || !seen.insert(term).second || is_known(term, scope)) continue;
    if (!has_lists &&
        std::ranges::any_of(path_from(scope, terms_.variables(term)), &Hop::is_smaller))
      continue;
    if (is_costly_itself(term) && (has_lists || term->kind != Kind::kJoined)) return true;
    if (has_lists || term->kind == Kind::kCall || term->kind == Kind::kCast ||
        term->kind == Kind::kOutput)
      open.insert(open.end(), term->operands.begin(), term->operands.end());
    if (term->kind == Kind::kAt) open.push_back(term->operands[2]);
  }
  return false;
}

// Splits each "&&" into its operands, unless the whole conjunction has been computed already.
Terms Planner::split(const Terms& conditions, int scope) const {
  Terms parts;
  std::unordered_set<const Term*> seen;
  for (Terms open = conditions; !open.empty();) {
    const Term* term = open.back();
    open.pop_back();
    if (!seen.insert(term).second) continue;
    if (term->calls("&&") && !is_known(term, scope)) {
      open.insert(open.end(), term->operands.begin(), term->operands.end());
    } else {
      expressions::insert(parts, {term});
    }
  }
  return parts;
}

int Planner::mask_of(const Terms& conditions, int scope) {
  int mask = value(conditions.empty() ? terms_.truth(true) : conditions[0], scope);
  for (size_t k = 1; k < conditions.size(); ++k)
    mask = call("&", scopes_[scope].domain, {mask, value(conditions[k], scope)});
  return dense(mask, scopes_[scope].domain);
}

int Planner::apply_filters(int scope, Terms& conditions, const Terms& wanted, bool applies_all) {
  const auto gains = [&](const Terms& left) {
    return applies_all || is_costly(left, scope) || is_costly(wanted, scope);
  };
  const auto without = [&](const Terms& applied) {
    Terms left = conditions;
    std::erase_if(left, [&](const Term* own) { return contains(applied, own); });
    return left;
  };
  conditions = split(conditions, scope);
  while (!conditions.empty() && gains(conditions)) {
    // Prefer an existing filter, because the terms that were computed under it can be reused.
    const std::vector<int>& filters = scopes_[scope].filters;
    const auto made = std::ranges::find_if(filters, [&](int filter) {
      return std::ranges::all_of(scopes_[filter].conditions,
                                 [&](const Term* own) { return contains(conditions, own); });
    });
    if (made != filters.end()) {
      scope = *made;
      conditions = without(scopes_[scope].conditions);
      continue;
    }
    Terms applied = conditions;
    std::erase_if(applied, [&](const Term* own) { return is_costly({own}, scope); });
    if (applied.empty()) applied = {conditions[0]};
    const int mask = mask_of(applied, scope);
    if (!gains(without(applied))) break;
    const int outer = scopes_[scope].domain;
    const int domain = add_domain(
        "kept " + program_.domains[outer].name.substr(program_.domains[outer].name.rfind(' ') + 1),
        program_.domains[outer].loop);
    const int filter =
        add_scope({.kind = Scope::Kind::kFilter,
                   .parent = scope,
                   .domain = domain,
                   .parent_rows = emit({Op::kKeep, outer, JAGREDUCE_INT32, {mask}, {}, domain}),
                   .has_lists = scopes_[scope].has_lists,
                   .conditions = applied});
    scopes_[scope].filters.push_back(filter);
    scope = filter;
    conditions = without(applied);
  }
  return scope;
}

int Planner::filtered(int scope, const Terms& conditions) {
  Terms left = conditions;
  return apply_filters(scope, left, {}, true);
}

int Planner::scatter_back(int values, int filter, int scope) {
  if (filter == scope) return values;
  const int domain = scopes_[filter].domain;
  int rows = kNone;
  for (int own = filter; own != scope; own = scopes_[own].parent)
    rows = take(scopes_[own].parent_rows, rows, domain);
  values = dense(values, domain);
  return emit(
      {Op::kWiden, scopes_[scope].domain, program_.instructions[values].dtype, {values, rows}});
}

int Planner::conjunction(const Term* term, int scope) {
  Terms conditions = term->operands;
  const int filter = apply_filters(scope, conditions, {}, false);
  return scatter_back(mask_of(conditions, filter), filter, scope);
}

int Planner::guarded(const Term* term, const Terms& conditions, int scope) {
  if (!is_costly({term}, scope)) return value(term, scope);
  Terms left = conditions;
  const int filter = apply_filters(scope, left, {term}, false);
  return scatter_back(value(term, filter), filter, scope);
}

}  // namespace jagreduce::detail::cpu::interpreter
