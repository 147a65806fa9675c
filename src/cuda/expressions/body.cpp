#include "cuda/expressions/body.hpp"

#include "common/scalar.hpp"
#include "cuda/expressions/tuning.hpp"
#include "language/functions.hpp"

namespace jagreduce::detail::cuda::compiled {
namespace {

using Kind = Term::Kind;

// Wraps the C++ expression `read` so that it gives zero, and reads nothing, at a missing position.
std::string guarded(const Body::Binding& binding, const Term* term, const std::string& read) {
  if (!binding.may_be_missing) return read;
  return joined(binding.position, " < 0 ? ", cpp_type(term->type.dtype), "{} : ", read);
}

}  // namespace

Body::Body(Program& program, const Term* product, const std::string& position, Terms targets)
    : program_(program), terms_(program.terms_), targets_(std::move(targets)) {
  bind_all(product, position, bindings_);
}

std::string Body::define(int scope, const std::string& type, const std::string& value) {
  std::string name = joined("v", names_++);
  scopes_[scope].text += joined("    const ", type, " ", name, " = ", value, ";\n");
  return name;
}

void Body::enclose(const std::string& before, const std::string& after) {
  scopes_[0].text = joined(before, "    const bool is_present = [&] {\n", text(),
                           "    return true;\n    }();\n", after);
}

// ---- variables ----

std::string Body::kept_count(const Program::MaskedVariable& kept) {
  if (kept.second == terms_.truth(true)) return length_of(kept.first);
  wanted_kept.push_back(kept);
  return joined("f.list.kept", program_.table_for(kept).number);
}

std::string Body::kept_position(const Program::MaskedVariable& kept, const std::string& rank,
                                bool may_be_missing) {
  if (kept.second == terms_.truth(true)) return rank;
  wanted_kept.push_back(kept);
  const std::string read =
      joined(program_.row_at(kept.first, rank), ".kept", program_.table_for(kept).number);
  return may_be_missing ? joined(rank, " < 0 ? -1 : ", read) : read;
}

// Returns C++ for a variable's number of elements in the list. For a variable over tuples, it
// counts the elements that the tuples are drawn from.
std::string Body::length_of(const Term* variable) {
  if (variable->kind == Kind::kEach) return program_.capacity_of(variable);
  std::string sum;
  for (size_t k = 0; k < variable->operands.size(); k += 2)
    sum +=
        joined(k > 0 ? " + " : "", kept_count({variable->operands[k], variable->operands[k + 1]}));
  return joined("(", sum, ")");
}

std::string Body::ways_of(const Term* variable) {
  const int members = variable->kind == Kind::kCombinations ? variable->index : 1;
  return joined("ways<", members, ">(", length_of(variable), ")");
}

std::string Body::ways(const Term* product) {
  std::string all = "TupleCount{1, 1}";
  for (const Term* variable : product->operands) all += " * " + ways_of(variable);
  return joined("(", all, ")");
}

Body::Binding Body::bind(const Term* variable, int scope, const std::string& position, bool loops) {
  const std::string found =
      variable->kind == Kind::kCombinations
          ? joined("tuple_at<", variable->index, ">(", position, ", ", length_of(variable), ")")
          : joined("static_cast<int>(", position, ")");
  const std::string name = define(scope, "auto", found);
  return {names_++, scope, name, !loops, loops};
}

// Splits a flat position in `product` into a position for each variable, and binds the variables to
// those. The last variable varies fastest.
void Body::bind_all(const Term* product, const std::string& position, Bindings& bindings) {
  const int scope = static_cast<int>(scopes_.size()) - 1;
  std::string left = position;
  for (size_t k = product->operands.size(); k-- > 0;) {
    const Term* variable = product->operands[k];
    std::string own = left;
    if (k > 0) {
      const std::string count =
          define(scope, "Int", joined("static_cast<Int>(", ways_of(variable), ".exact)"));
      own = joined(left, " % ", count);
      left = define(scope, "Int", joined(left, " / ", count));
    }
    bindings.insert_or_assign(variable, bind(variable, scope, own, true));
  }
}

// ---- values ----

int Body::scope_of(const Term* term, const Bindings& bindings) const {
  int scope = 0;
  for (const Term* variable : terms_.variables(term))
    scope = greater(scope, bindings.at(variable).scope);
  return scope;
}

std::vector<int> Body::key_of(const Term* term, const Bindings& bindings) const {
  std::vector<int> key{term->id};
  for (const Term* variable : terms_.variables(term)) key.push_back(bindings.at(variable).number);
  return key;
}

std::string Body::value(const Term* term, const Bindings& bindings) {
  const std::string type = cpp_type(term->type.dtype);
  // Each use of a number gets its own argument. The source then stays the same, and is not compiled
  // again, if the user changes one of two equal thresholds.
  if (term->kind == Kind::kNumber) {
    const uint64_t bits = expressions::TermBuilder::bits_of(term);
    if (term->type.dtype == JAGREDUCE_BOOL) return bits != 0 ? "true" : "false";
    return joined("f.argument<", type, ">(", program_.add_argument(bits), ")");
  }
  const std::vector<int> key = key_of(term, bindings);
  if (const auto known = values_.find(key); known != values_.end()) return known->second;
  const std::string text =
      takes_table(term, bindings) ? looked_up(term, bindings) : computed(term, bindings);
  return values_[key] = define(scope_of(term, bindings), type, text);
}

bool Body::takes_table(const Term* term, const Bindings& bindings) {
  const Terms& variables = terms_.variables(term);
  if (variables.size() > 1 || (!variables.empty() && variables[0]->kind == Kind::kCombinations))
    return false;
  if (expressions::contains(targets_, term)) return false;
  if (const auto known = program_.tables_.find(term); known != program_.tables_.end())
    return known->second.state != Program::State::kBegun;
  if (term->kind == Kind::kReduction || term->kind == Kind::kOutput) return true;
  const bool is_repeated = std::ranges::any_of(bindings, [&](const auto& own) {
    return own.second.loops && !expressions::contains(variables, own.first);
  });
  return is_repeated && program_.cost(term) >= tuning::kCostOfTable;
}

std::string Body::looked_up(const Term* term, const Bindings& bindings) {
  wanted_tables.push_back(term);
  const int number = program_.table_for(term).number;
  const Terms& variables = terms_.variables(term);
  if (variables.empty()) return joined("f.list.t", number);
  const Binding& binding = bindings.at(variables[0]);
  return guarded(binding, term,
                 joined(program_.row_at(variables[0], binding.position), ".t", number));
}

std::string Body::computed(const Term* term, const Bindings& bindings) {
  const Terms& operands = term->operands;
  const std::string converted = joined("scalar::convert<", cpp_type(term->type.dtype), ">(");
  switch (term->kind) {
    case Kind::kCall:
      return called(term, bindings);
    case Kind::kCast:
      return joined(converted, value(operands[0], bindings), ")");
    case Kind::kColumn:
      return column(term, bindings);
    case Kind::kIsListed:
      return joined("f.is_listed(", program_.reader_of(term->index), ")");
    case Kind::kLength:
      return joined("f.counted(", ways(operands[0]), ")");
    case Kind::kJoined:
      return from_parts(term, bindings);
    case Kind::kMember:
      return member(term, bindings);
    case Kind::kAt:
      return at(term, bindings);
    case Kind::kNthKept: {
      const Program::MaskedVariable kept{operands[0], operands[1]};
      const std::string nth = value(operands[2], bindings);
      const std::string rank =
          joined("static_cast<int>(within<int64_t>(", nth, ", ", kept_count(kept), "))");
      return kept_position(kept, define(scope_of(term, bindings), "int", rank), true);
    }
    case Kind::kReduction:
      return joined(converted, reduced(term, bindings), ".value)");
    case Kind::kOutput:
      return joined(converted, reduced(operands[0], bindings),
                    term->index == kNullMask ? ".is_null)" : ".second)");
    default:  // The value of a variable is its position.
      return bindings.at(term).position;
  }
}

std::string Body::called(const Term* term, const Bindings& bindings) {
  std::string text =
      joined("scalar::", language::function_named(term->name, term->operands.size())->cpp);
  for (size_t k = 0; k < term->operands.size(); ++k)
    text += joined(k > 0 ? ", " : "(", value(term->operands[k], bindings));
  return text + ")";
}

std::string Body::column(const Term* term, const Bindings& bindings) {
  const expressions::Reading& reading = program_.stretch_.inputs[term->index];
  const bool is_mask = !term->name.empty();
  const auto [known, is_new] = program_.columns_.try_emplace({term->index, is_mask});
  int& word = known->second;
  if (is_new && is_mask) {
    word = program_.add_argument(reading.present);
  } else if (is_new && reading.places != nullptr) {
    word = program_.add_argument(Gathered{reading.values, reading.places, reading.values_end,
                                          reading.has_null_places ? 1 : 0});
  } else if (is_new) {
    word = program_.add_argument(reading.values);
  }
  const Binding* binding = term->operands.empty() ? nullptr : &bindings.at(term->operands[0]);
  const std::string index = binding == nullptr
                                ? "f.list.number"
                                : joined(program_.start_of(term->index), " + ", binding->position);
  const std::string type = cpp_type(term->type.dtype);
  const std::string read =
      is_mask ? joined("f.argument<Mask>(", word, ").present(", index, ")")
      : reading.places != nullptr
          ? joined("f.gather<", type, ">(", word, ", ", term->index, ", ", index, ")")
          : joined("f.load<", type, ">(", word, ", ", index, ")");
  return binding == nullptr ? read : guarded(*binding, term, read);
}

std::string Body::member(const Term* term, const Bindings& bindings) {
  const Term* tuples = term->operands[0];
  const Binding& tuple = bindings.at(tuples);
  const auto [own, is_new] = derived_.try_emplace({tuple.position, term->index});
  if (is_new) {
    const std::string rank = joined(tuple.position, ".at[", term->index, "]");
    const std::string position = define(
        tuple.scope, "int",
        kept_position({tuples->operands[0], tuples->operands[1]}, rank, tuple.may_be_missing));
    own->second = {names_++, tuple.scope, position, tuple.may_be_missing, false};
  }
  return value(term->operands[1], {{tuples, tuple}, {tuples->operands[0], own->second}});
}

std::string Body::at(const Term* term, const Bindings& bindings) {
  const Term* variable = term->operands[1];
  const std::string position = value(term->operands[2], bindings);
  const auto [own, is_new] = derived_.try_emplace({position, variable->id});
  if (is_new) {
    const std::string all = ways_of(variable);
    own->second = bind(variable, scope_of(term->operands[2], bindings),
                       joined("within<int64_t>(", position, ", ", all, ".rough <= kMostWork ? ",
                              all, ".exact : 0)"),
                       false);
  }
  Bindings inner = bindings;
  inner.insert_or_assign(variable, own->second);
  return value(term->operands[0], inner);
}

// Returns C++ for a value of a concatenation. The code computes every part's value, at a position
// that is missing in all parts but the element's own, and then selects that part's value.
std::string Body::from_parts(const Term* term, const Bindings& bindings) {
  const Terms& parts = term->operands[0]->operands;
  const Binding& whole = bindings.at(term->operands[0]);
  std::string text;
  std::string rank = whole.position;
  for (size_t k = 0; 2 * k < parts.size(); ++k) {
    const Program::MaskedVariable kept{parts[2 * k], parts[2 * k + 1]};
    const auto [own, is_new] = derived_.try_emplace({whole.position, k});
    if (is_new) {
      const std::string inside =
          define(whole.scope, "int", joined("within(", rank, ", ", kept_count(kept), ")"));
      own->second = bind(kept.first, whole.scope, kept_position(kept, inside, true), false);
      rank = define(whole.scope, "int", joined(rank, " - ", kept_count(kept)));
    }
    const std::string part = value(term->operands[k + 1], {{kept.first, own->second}});
    text += 2 * k + 2 < parts.size() ? joined(own->second.position, " >= 0 ? ", part, " : ") : part;
  }
  return text;
}

// ---- reductions ----

void Body::require(const Terms& conditions, const Bindings& bindings, const char* result) {
  for (const Term* condition : program_.conjuncts(conditions))
    add(joined("if (!", value(condition, bindings), ") return ", result, ";"));
}

void Body::read_item(const Term* reduction, const Bindings& bindings) {
  const jagreduce_kernel& kernel = *terms_.fold_of(reduction).kernel;
  const Terms& operands = reduction->operands;
  // A false input adds nothing to a sum of bools. So the input is treated like the mask: its
  // conjuncts are tested one by one, with an early return.
  if (kernel.info.name == std::string_view("sum-bool")) {
    require({operands[1], operands[2]}, bindings, "false");
    add("item.at[0] = true;");
  } else {
    require({operands[1]}, bindings, "false");
    for (int k = 0; k < kernel.op->inputs; ++k)
      add(joined("item.at[", k, "] = ", value(operands[2 + k], bindings), ";"));
  }
  add("return true;");
}

// Generates a reduction that is nested within a job. One thread runs it, as a loop.
std::string Body::reduced(const Term* reduction, const Bindings& bindings) {
  const std::vector<int> key = key_of(reduction, bindings);
  if (const auto known = reductions_.find(key); known != reductions_.end()) return known->second;
  const expressions::Fold& fold = terms_.fold_of(reduction);
  const std::string position = joined("i", names_++);
  Bindings inner = bindings;
  scopes_.emplace_back();
  bind_all(reduction->operands[0], position, inner);
  read_item(reduction, inner);
  const Scope loop = std::move(scopes_.back());
  scopes_.pop_back();
  const int scope = scope_of(reduction, bindings);
  const std::string all = ways(reduction->operands[0]);
  scopes_[scope].work += joined(" + ", all, ".rough * (", loop.work, ")");
  return reductions_[key] =
             define(scope, "auto",
                    joined("reduce<", fold.kernel->op->name, ">(f, ", program_.parameters_of(fold),
                           ", static_cast<Int>(", all, ".exact), [&](Int ", position,
                           ", auto& item) {\n", loop.text, "    })"));
}

}  // namespace jagreduce::detail::cuda::compiled
