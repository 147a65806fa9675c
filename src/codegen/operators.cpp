#include "codegen/operators.hpp"

#include <jagreduce/detail/dtype.hpp>

#include "codegen/typing.hpp"

namespace jagreduce::codegen {
namespace {

using Kind = Term::Kind;
using Source = Member::Source;

constexpr Type kCountType = number_type(JAGREDUCE_INT64);
constexpr Type kBoolType = number_type(JAGREDUCE_BOOL);
constexpr const char* kKept = "kept";

Names joined(Names names, const Names& more) {
  names.insert(more.begin(), more.end());
  return names;
}

// Returns the one dtype in which the engines load all inputs. If some inputs have their own dtypes,
// it is a type that loses nothing of any of them, and Builder::input converts each one back.
int loaded_dtype(const Reduction& spec, int values) {
  int loaded = values;
  bool has_floats = detail::is_inexact(values);
  for (const auto& [name, dtype] : spec.own_dtypes) {
    loaded = detail::promote(loaded, dtype);
    has_floats |= detail::is_float(dtype);
  }
  if (!has_floats) return detail::is_float(loaded) ? JAGREDUCE_INT64 : loaded;
  const bool is_wide_integer = detail::is_integer(values) && detail::facts(values).size == 8;
  if (!spec.own_dtypes.empty() && (is_wide_integer || detail::is_complex(values))) {
    throw SpecError(
        spec.place,
        std::string(detail::facts(values).name) +
            " values cannot be read beside these inputs; leave that dtype out of 'values'");
  }
  return loaded;
}

class Builder {
 public:
  Builder(const Reduction& spec, const Choice& choice, TermPool& pool)
      : spec_(spec),
        pool_(pool),
        setting_{pool, spec.name, number_type(choice.values_dtype),
                 spec.outputs[0].type.kind == TypeRule::Kind::kPosition
                     ? kPositionType
                     : number_type(choice.result_dtype),
                 choice.nan == JAGREDUCE_NAN_PROPAGATE},
        op_{loaded_dtype(spec, choice.values_dtype), static_cast<int>(spec.inputs.size()),
            spec.where.has_value(), spec.seeks, spec.method} {
    for (int k = 0; k < op_.inputs; ++k) {
      const auto own = spec.own_dtypes.find(spec.inputs[k]);
      item_[spec.inputs[k]] =
          input(k, own != spec.own_dtypes.end() ? own->second : choice.values_dtype);
    }
    item_["position"] = pool.intern({Kind::kPosition, kPositionType});
  }

  Operator build() {
    for (size_t k = 0; k < spec_.parameters.size(); ++k) add_parameter(static_cast<int>(k));
    for (const Pass& pass : spec_.passes) {
      // The engines never adjust the position that a per-value formula sees, so the formula can use
      // it as an ordinary int64.
      if (op_.method == Method::kEach && &pass == &spec_.passes.back())
        item_["position"] = pool_.cast(item_["position"], kCountType);
      add_pass(pass);
    }
    const Pass& last = spec_.passes.back();
    Scope scope = finishing(last, op_.passes.back());
    for (const Output& output : spec_.outputs) {
      const Type type = op_.outputs.empty() ? setting_.result : type_of(output.type);
      op_.outputs.push_back(scope.typed(output.finish, type));
    }
    op_.is_empty = scope.typed(parse_formula("count == 0", spec_.place), kBoolType);
    op_.is_null =
        pool_.cast(spec_.null_if ? scope.typed(*spec_.null_if, kConditionType) : pool_.truth(false),
                   kBoolType);
    drop_unused_members();
    return op_;
  }

  [[nodiscard]] bool sees_nan_rule() const { return setting_.sees_nan_rule; }

 private:
  // Returns input k, converted from the loaded dtype back to `dtype`. A 64-bit integer that is
  // loaded as a float64 has kept its bits (see core/job.cpp). A narrower integer has become a whole
  // float. Adding 1.5 * 2^52 to that (1.5 * 2^23 for float32) moves the integer into the float's
  // low bits.
  const Term* input(int k, int dtype) {
    const Type loaded = number_type(op_.dtype);
    const Term* term = pool_.intern({Kind::kInput, loaded, "", k});
    if (detail::is_float(loaded.dtype) && detail::is_integer(dtype)) {
      const bool is_wide = loaded.dtype == JAGREDUCE_FLOAT64;
      if (detail::facts(dtype).size < 8)
        term = pool_.call(
            "+", loaded,
            {term, pool_.constant(loaded, is_wide ? "6755399441055744.0" : "12582912.0")});
      term = pool_.call("(bits)", number_type(is_wide ? JAGREDUCE_INT64 : JAGREDUCE_INT32), {term});
    }
    return pool_.cast(term, number_type(dtype));
  }

  [[nodiscard]] Type type_of(const TypeRule& rule) const {
    if (rule.kind == TypeRule::Kind::kResult) return setting_.result;
    if (rule.kind == TypeRule::Kind::kPosition) return kPositionType;
    return number_type(resolve(rule, setting_.value.dtype));
  }

  const Term* add_to_context(const Member& member) {
    op_.context.push_back(member);
    return pool_.intern({Kind::kContext, member.type, member.name});
  }

  void add_parameter(int k) {
    const Parameter& parameter = spec_.parameters[k];
    const Type type = type_of(parameter.type);
    const Source source = parameter.per_list ? Source::kPerList : Source::kNumber;
    context_[parameter.symbol] = add_to_context({parameter.symbol + "_", type, source, k});
    if (!parameter.fallback) return;
    Scope constants(setting_, spec_.passes.back().definitions, {});
    op_.defaults.emplace_back(k, constants.typed(*parameter.fallback, type));
    const Term* given = add_to_context({parameter.symbol + "_given", kBoolType, Source::kGiven, k});
    context_["given(" + parameter.symbol + ")"] =
        pool_.call("==", kConditionType, {given, pool_.constant(kBoolType, "1")});
  }

  const Term* field_of(int accumulator, const Member& field) {
    return pool_.intern({Kind::kField, field.type, field.name, accumulator});
  }

  // Returns the terms for the names of accumulator a (`which` is 0) or b (1), such as "a.best". If
  // `instead` is given, the names stand for those terms, and not for the accumulator's fields.
  Names accumulator(const Pass& pass, const TypedPass& typed, int which,
                    const Terms& instead = {}) {
    Names names;
    for (size_t k = 0; k < pass.fields.size(); ++k) {
      const std::string& field = pass.fields[k].name;
      names[(which == 0 ? "a" : "b") + (field.empty() ? "" : "." + field)] =
          instead.empty() ? field_of(which, typed.fields[k]) : instead[k];
    }
    return names;
  }

  Terms typed_step(const Pass& pass, const Step& step, const Names& names) {
    Scope scope(setting_, pass.definitions, joined(names, context_));
    Terms terms;
    for (size_t k = 0; k < step.size(); ++k) {
      terms.push_back(scope.typed(step[k], type_of(pass.fields[k].type)));
    }
    return terms;
  }

  Scope finishing(const Pass& pass, const TypedPass& typed) {
    const Term* count =
        op_.filters ? field_of(0, typed.fields.back()) : pool_.intern({Kind::kCount, kCountType});
    return {setting_, pass.definitions,
            joined(joined(accumulator(pass, typed, 0), {{"count", count}}), context_)};
  }

  void add_pass(const Pass& pass) {
    TypedPass typed{detail::is_inexact(setting_.result.dtype) ? pass.order : pass.integer_order};
    for (const Field& field : pass.fields) {
      typed.fields.push_back(
          {pass.fields.size() == 1 ? "value_" : field.name + "_", type_of(field.type)});
    }
    const Names a = accumulator(pass, typed, 0);
    typed.identity = typed_step(pass, pass.identity, {});
    typed.load = typed_step(pass, pass.load, item_);
    typed.combine = typed_step(pass, pass.combine, joined(a, accumulator(pass, typed, 1)));
    typed.step = typed_step(pass, pass.step, joined(a, item_));
    if (op_.filters) add_filter(pass, typed);
    Scope scope = finishing(pass, typed);
    for (const auto& [name, formula] : pass.gives) {
      const Term* result = scope.number(formula, op_.method == Method::kEach);
      typed.gives.emplace_back(name + "_", result);
      context_[name] = add_to_context({name + "_", result->type, Source::kCarried});
    }
    op_.passes.push_back(std::move(typed));
  }

  // Builds the spec's `where` condition into the pass's steps, so that the engines need not handle
  // it. Also adds a field that counts the values that are kept.
  void add_filter(const Pass& pass, TypedPass& typed) {
    const Term* keeps = Scope(setting_, pass.definitions, joined(item_, context_))
                            .typed(*spec_.where, kConditionType);
    if (typed.step.empty()) {
      typed.step =
          typed_step(pass, pass.combine,
                     joined(accumulator(pass, typed, 0), accumulator(pass, typed, 1, typed.load)));
    }
    for (size_t k = 0; k < pass.fields.size(); ++k) {
      typed.load[k] = pool_.select(keeps, typed.load[k], typed.identity[k]);
      typed.step[k] = pool_.select(keeps, typed.step[k], field_of(0, typed.fields[k]));
    }
    const Member& kept = typed.fields.emplace_back(Member{kKept, kCountType});
    const Term* one_if_kept = pool_.cast(keeps, kCountType);
    typed.identity.push_back(pool_.constant(kCountType, "0"));
    typed.load.push_back(one_if_kept);
    typed.combine.push_back(pool_.call("+", kCountType, {field_of(0, kept), field_of(1, kept)}));
    typed.step.push_back(pool_.call("+", kCountType, {field_of(0, kept), one_if_kept}));
  }

  void drop_unused_members() {
    std::set<std::string> used;
    bool reads_inputs = false;
    for (const Term* term : op_.all_terms()) {
      if (term->kind == Kind::kContext) used.insert(term->name);
      reads_inputs |= term->kind == Kind::kInput;
    }
    std::erase_if(op_.context, [&](const Member& member) {
      return member.source != Source::kCarried && !used.contains(member.name);
    });
    // If no input is read, the dtype does not matter, and one operator serves all dtypes.
    if (!reads_inputs) {
      op_.inputs = 0;
      op_.dtype = JAGREDUCE_UINT8;
    }
  }

  const Reduction& spec_;
  TermPool& pool_;
  Setting setting_;
  Operator op_;
  Names item_;     // one value of each input, and its position
  Names context_;  // the parameters, and the results of the passes so far
};

}  // namespace

void Operator::for_each_root(const std::function<void(const Term*&)>& visit) {
  for (auto& fallback : defaults) visit(fallback.second);
  for (TypedPass& pass : passes) {
    for (Terms* step : {&pass.identity, &pass.load, &pass.combine, &pass.step}) {
      for (const Term*& term : *step) visit(term);
    }
    for (auto& given : pass.gives) visit(given.second);
  }
  for (const Term*& output : outputs) visit(output);
  visit(is_empty);
  visit(is_null);
}

Terms Operator::all_terms() const {
  Terms roots;
  Operator(*this).for_each_root([&](const Term* root) { roots.push_back(root); });
  return terms_under(roots);
}

Operator type_operator(const Reduction& reduction, const Choice& choice, TermPool& pool,
                       bool& sees_nan_rule) {
  Builder builder(reduction, choice, pool);
  Operator op = builder.build();
  sees_nan_rule = builder.sees_nan_rule();
  return op;
}

}  // namespace jagreduce::codegen
