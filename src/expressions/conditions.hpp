// The conditions under which a value is present.
//
// The conditions are kept as a set, and not joined into one term, because a reduction treats them
// in two ways. A condition that depends on a reduced variable leaves entries out of the reduction.
// Any other condition makes the result missing.
#pragma once

#include "expressions/terms.hpp"

namespace jagreduce::detail::expressions {

struct Condition {
  const Term* term;
  // These are the variables that the user's expression depends on. The term may have fewer: if a
  // column has no nulls, is_none(jet.pt) becomes a constant. It must still count as depending on
  // `jet`, so that a reduction treats it the same either way.
  Terms variables{};

  [[nodiscard]] bool depends_on(const Terms& some) const {
    return std::ranges::any_of(variables, [&](const Term* own) { return contains(some, own); });
  }
  [[nodiscard]] bool depends_on_all(const Terms& some) const {
    return std::ranges::all_of(some, [&](const Term* own) { return contains(variables, own); });
  }
  // Returns the logical OR of two conditions, which depends on the variables of both.
  [[nodiscard]] Condition or_else(const Condition& other, TermBuilder& terms) const {
    Condition either{terms.call("|", {term, other.term}), variables};
    insert(either.variables, other.variables);
    return either;
  }
  bool operator==(const Condition&) const = default;
};

// A set of conditions, in the order in which their terms were made.
class Conditions {
 public:
  void add(const Condition& condition) {
    if (!has(condition)) all_.insert(first_from(condition.term->id), condition);
  }
  void add(const Conditions& more) {
    for (const Condition& own : more) add(own);
  }
  [[nodiscard]] bool has(const Condition& condition) const {
    return std::count(first_from(condition.term->id), first_from(condition.term->id + 1),
                      condition) > 0;
  }

  [[nodiscard]] Terms terms() const {
    Terms distinct;
    for (const Condition& own : all_) {
      if (distinct.empty() || distinct.back() != own.term) distinct.push_back(own.term);
    }
    return distinct;
  }

  // Returns the conditions that are not in `known`. Those that depend on the same variables are
  // joined by a logical AND, which keeps the set small when calls of where() are nested.
  [[nodiscard]] Conditions joined_without(const Conditions& known, TermBuilder& terms) const {
    struct Group {
      Terms variables;
      Terms members;
    };
    std::vector<Group> groups;
    for (const Condition& own : all_) {
      if (known.has(own)) continue;
      auto group = std::ranges::find(groups, own.variables, &Group::variables);
      if (group == groups.end()) group = groups.insert(group, Group{own.variables, {}});
      group->members.push_back(own.term);
    }
    Conditions joined;
    for (const Group& group : groups) joined.add({terms.all_of(group.members), group.variables});
    return joined;
  }

  [[nodiscard]] bool empty() const { return all_.empty(); }
  [[nodiscard]] std::vector<Condition>::const_iterator begin() const { return all_.begin(); }
  [[nodiscard]] std::vector<Condition>::const_iterator end() const { return all_.end(); }

 private:
  [[nodiscard]] std::vector<Condition>::const_iterator first_from(int id) const {
    return std::ranges::lower_bound(all_, id, {},
                                    [](const Condition& own) { return own.term->id; });
  }

  std::vector<Condition> all_;
};

}  // namespace jagreduce::detail::expressions
