#include "codegen/analysis.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <set>

#include "language/functions.hpp"

namespace jagreduce::codegen {
namespace {

using detail::facts, detail::Family, detail::is_inexact, detail::Shortcut;
using Kind = Term::Kind;

bool has(const Term& term, Property property) {
  return term.kind == Kind::kCall &&
         (function_named(term.name, term.operands.size())->properties & property) != 0;
}

// Whether the pass has one field, and combines by function(a, b).
bool combines_by(const TypedPass& pass, std::string_view function) {
  if (pass.fields.size() != 1 || !pass.combine[0]->calls(function)) return false;
  const Terms& operands = pass.combine[0]->operands;
  return operands[0]->kind == Kind::kField && operands[0]->index == 0 &&
         operands[1]->kind == Kind::kField && operands[1]->index == 1;
}

bool adds(const TypedPass& pass) {
  return combines_by(pass, "+") && detail::is_integer(pass.fields[0].type.dtype);
}

Shortcut shortcut_of(const Operator& op) {
  const TypedPass& pass = op.passes[0];
  if (op.method != Method::kReduce || op.passes.size() > 1 || op.inputs != 1 || op.filters ||
      pass.order != JAGREDUCE_ORDER_ANY || detail::is_complex(op.dtype)) {
    return Shortcut::kNone;
  }
  if (!op.seeks.empty())
    return op.seeks == "least" ? Shortcut::kSeeksLeast : Shortcut::kSeeksGreatest;
  const Term* loaded = pass.load[0];
  if (adds(pass) &&
      (loaded->kind == Kind::kCast ? loaded->operands[0] : loaded)->kind == Kind::kInput) {
    return Shortcut::kIntegerSum;
  }
  if (loaded->kind != Kind::kInput) return Shortcut::kNone;
  const bool on_bools = op.dtype == JAGREDUCE_BOOL;
  if (combines_by(pass, "min") || (on_bools && combines_by(pass, "&"))) return Shortcut::kLeast;
  if (combines_by(pass, "max") || (on_bools && combines_by(pass, "|"))) return Shortcut::kGreatest;
  return Shortcut::kNone;
}

// Whether the term is 1 for a nonzero input and 0 otherwise: a bool input, bool(x), or a cast of
// either.
bool tests_nonzero(const Term& term) {
  const bool is_bool = term.type.dtype == JAGREDUCE_BOOL;
  if (term.kind != Kind::kCast) return is_bool && term.kind == Kind::kInput;
  return (is_bool && term.operands[0]->kind == Kind::kInput) || tests_nonzero(*term.operands[0]);
}

detail::Tally tally_of(const Operator& op, const TypedPass& pass) {
  using detail::Tally;
  if (pass.fields.size() != 1 || !pass.step.empty() || op.filters) return Tally::kNone;
  const Term& loaded = *pass.load[0];
  const int dtype = pass.fields[0].type.dtype;
  if (adds(pass) && dtype == JAGREDUCE_INT64 && pass.order == JAGREDUCE_ORDER_ANY &&
      loaded.kind == Kind::kConstant && loaded.name == "1") {
    return Tally::kValues;
  }
  if (op.inputs != 1 || !tests_nonzero(loaded)) return Tally::kNone;
  if (adds(pass)) return Tally::kNonzero;
  if (dtype != JAGREDUCE_BOOL) return Tally::kNone;
  if (combines_by(pass, "|")) return Tally::kAnyNonzero;
  return combines_by(pass, "&") ? Tally::kAllNonzero : Tally::kNone;
}

// Rebuilds every term, from the leaves up. `change` gets a copy whose operands are already new.
void rewrite(Operator& op, TermPool& pool, const std::function<void(Term&)>& change) {
  std::map<const Term*, const Term*> rebuilt;
  for (const Term* old : op.all_terms()) {
    Term term = *old;
    for (const Term*& operand : term.operands) operand = rebuilt.at(operand);
    change(term);
    rebuilt[old] =
        term.kind == Kind::kCast ? pool.cast(term.operands[0], term.type) : pool.intern(term);
  }
  op.for_each_root([&](const Term*& root) { root = rebuilt.at(root); });
}

// Whether the term would have other bits if the unsigned type were signed.
bool depends_on_sign(const Term& term, const Type& type) {
  if (term.kind == Kind::kConstant) {
    return term.type == type && (term.name == "highest" || term.name == "lowest");
  }
  if (std::ranges::none_of(term.operands, [&](const Term* t) { return t->type == type; }))
    return false;
  if (term.kind != Kind::kCast) return !has(term, kIgnoresSign);
  return is_inexact(term.type.dtype) || facts(term.type.dtype).size > facts(type.dtype).size;
}

}  // namespace

detail::Traits traits_of(const Operator& op, int number) {
  const TypedPass& pass = op.passes[number];
  const bool is_last = number + 1 == std::ssize(op.passes);
  detail::Traits traits{pass.order, op.inputs, number, static_cast<int>(op.passes.size())};
  traits.has_sequential_pass =
      std::ranges::count(op.passes, JAGREDUCE_ORDER_SEQUENTIAL, &TypedPass::order) > 0;
  traits.has_per_list =
      std::ranges::count(op.context, Member::Source::kPerList, &Member::source) > 0;
  traits.uses_count = std::ranges::count(terms_under(op.outputs), Kind::kCount, &Term::kind) > 0;
  traits.has_positions = std::ranges::count(pass.fields, kPositionType, &Member::type) > 0;
  traits.gives_positions = is_last && op.outputs[0]->type == kPositionType;
  traits.has_step = !pass.step.empty();
  traits.filters = op.filters;
  traits.acc_is_result = is_last && pass.fields.size() == 1 && op.outputs.size() == 1 &&
                         op.outputs[0]->kind == Kind::kField && !traits.gives_positions;
  traits.adds = adds(pass);
  traits.adds_floats = combines_by(pass, "+") && detail::is_float(pass.fields[0].type.dtype);
  traits.shortcut = shortcut_of(op);
  traits.tally = tally_of(op, pass);
  traits.method = op.method;
  traits.unused_inputs = (1 << op.inputs) - 1;
  for (const Term* term : op.all_terms()) {
    if (term->kind == Kind::kInput) traits.unused_inputs &= ~(1 << term->index);
  }
  return traits;
}

bool is_vectorizable(const Operator& op) {
  const auto is_complex = [](const auto& part) { return detail::is_complex(part.type.dtype); };
  return op.inputs > 0 && op.method != Method::kScan &&
         std::ranges::none_of(op.all_terms(), [&](const Term* term) { return is_complex(*term); });
}

bool has_same_bits(const Operator& op) {
  return std::ranges::none_of(op.all_terms(), [](const Term* t) { return has(*t, kFromLibrary); });
}

Operator with_signed_types(Operator op, TermPool& pool) {
  for (const int size : {1, 2, 4, 8}) {
    const Type from = number_type(detail::dtype_of(Family::kUnsigned, size));
    const Type to = number_type(detail::dtype_of(Family::kSigned, size));
    if (!op.seeks.empty() || std::ranges::any_of(op.all_terms(), [&](const Term* t) {
          return depends_on_sign(*t, from);
        })) {
      continue;
    }
    const auto change = [&](auto& part) { part.type = part.type == from ? to : part.type; };
    rewrite(op, pool, change);
    std::ranges::for_each(op.context, change);
    for (TypedPass& pass : op.passes) std::ranges::for_each(pass.fields, change);
    if (op.dtype == from.dtype) op.dtype = to.dtype;
  }
  return op;
}

std::optional<Operator> on_converted_inputs(Operator op, TermPool& pool) {
  std::set<int> targets;  // JAGREDUCE_NONE means that an input is used unconverted.
  op.for_each_root([&](const Term* root) {
    if (root->kind == Kind::kInput) targets.insert(JAGREDUCE_NONE);
  });
  for (const Term* term : op.all_terms()) {
    if (std::ranges::count(term->operands, Kind::kInput, &Term::kind) == 0) continue;
    targets.insert(term->kind == Kind::kCast ? term->type.dtype : JAGREDUCE_NONE);
  }
  if (targets.size() != 1 || targets.contains(JAGREDUCE_NONE) || !op.seeks.empty() ||
      op.inputs * facts(*targets.begin()).size > detail::kMostItemBytes) {
    return std::nullopt;
  }
  op.dtype = *targets.begin();
  rewrite(op, pool, [dtype = op.dtype](Term& term) {
    if (term.kind == Kind::kInput) term.type = number_type(dtype);
  });
  return op;
}

std::vector<Operator> in_two_stages(const Operator& op, TermPool& pool) {
  if (op.method != Method::kEach || op.passes.size() < 2 || op.inputs != 1) return {};
  const TypedPass& fold = op.passes[op.passes.size() - 2];
  const Term* shared = fold.load[0];
  const Type value = number_type(op.dtype);
  const auto is_costly = [](const Term* term) { return has(*term, kIsCostly); };
  if (fold.fields.size() > 1 || shared->type != value || op.outputs[0]->type != value ||
      std::ranges::none_of(terms_under({shared}), is_costly)) {
    return {};
  }
  Operator first = op;
  first.passes.erase(first.passes.end() - 2);
  first.passes.back().load = {shared};

  // The second stage can read neither the original values nor the results of earlier passes. The
  // shared term is first replaced by input 1, so that any remaining use of the values (input 0) can
  // be detected, and is then renumbered to input 0.
  Operator second = op;
  second.passes = {fold, op.passes.back()};
  rewrite(second, pool, [&](Term& term) {
    if (term.id == shared->id) term = {Kind::kInput, value, "", 1};
  });
  std::set<std::string> lost;
  for (const TypedPass& pass : first.passes) {
    for (const auto& given : pass.gives) lost.insert(given.first);
  }
  for (const Term* term : second.all_terms()) {
    if (term->kind == Kind::kInput && term->index == 0) return {};
    if (term->kind == Kind::kContext && lost.contains(term->name)) return {};
  }
  rewrite(second, pool, [](Term& term) {
    if (term.kind == Kind::kInput) term.index = 0;
  });
  return {first, second};
}

}  // namespace jagreduce::codegen
