#include "language/tree.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <set>

namespace jagreduce::language {

std::string Type::name() const {
  if (kind == Kind::kNumber) return detail::facts(dtype).name;
  return kind == Kind::kPosition ? "a position" : "a condition";
}

const Term* TermPool::intern(Term term) {
  static const std::set<std::string> kCommutative{"+", "*", "&", "|", "^", "==", "&&", "||"};
  // min and max commute only for exact types. For floats, they return the first operand if the
  // second is NaN.
  const bool is_exact_extreme =
      (term.calls("min") || term.calls("max")) && !detail::is_inexact(term.type.dtype);
  if (is_exact_extreme || (term.kind == Term::Kind::kCall && kCommutative.contains(term.name))) {
    std::ranges::sort(term.operands, {}, &Term::id);
  }
  std::vector<int> key{static_cast<int>(term.kind), static_cast<int>(term.type.kind),
                       term.type.dtype, term.index};
  for (const Term* operand : term.operands) key.push_back(operand->id);
  const Term*& known = known_[{key, term.name}];
  term.id = static_cast<int>(terms_.size());
  if (known == nullptr) known = &terms_.emplace_back(std::move(term));
  return known;
}

const Term* TermPool::constant(const Type& type, std::string text) {
  return intern({Term::Kind::kConstant, type, std::move(text)});
}

const Term* TermPool::truth(bool value) {
  return intern({Term::Kind::kTruth, kConditionType, "", value ? 1 : 0});
}

const Term* TermPool::cast(const Term* operand, const Type& target) {
  if (operand->type == target) return operand;
  if (operand->kind == Term::Kind::kTruth) return constant(target, std::to_string(operand->index));
  return intern({Term::Kind::kCast, target, "", 0, {operand}});
}

const Term* TermPool::call(std::string function, const Type& type, Terms operands) {
  return intern({Term::Kind::kCall, type, std::move(function), 0, std::move(operands)});
}

const Term* TermPool::select(const Term* condition, const Term* yes, const Term* no) {
  if (condition->kind == Term::Kind::kTruth) return condition->index != 0 ? yes : no;
  if (condition->calls("<") && condition->operands == Terms{yes, no}) {
    return call("min", yes->type, {no, yes});
  }
  if (condition->calls("<") && condition->operands == Terms{no, yes}) {
    return call("max", yes->type, {no, yes});
  }
  return call("?:", yes->type, {condition, yes, no});
}

void TermPool::label(const Term* term, const std::string& name) {
  if (term->label.empty()) terms_[term->id].label = name;
}

Terms terms_under(const Terms& roots) {
  std::map<int, const Term*> found;
  for (Terms open = roots; !open.empty();) {
    const Term* term = open.back();
    open.pop_back();
    if (found.emplace(term->id, term).second) {
      open.insert(open.end(), term->operands.begin(), term->operands.end());
    }
  }
  Terms terms;
  terms.reserve(found.size());
  for (const auto& entry : found) terms.push_back(entry.second);
  return terms;
}

}  // namespace jagreduce::language
