#include "codegen/kernels.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>

#include "codegen/lowering.hpp"
#include "codegen/text.hpp"

namespace jagreduce::codegen {
namespace {

using detail::facts, detail::is_complex, detail::is_inexact;
using Rule = TypeRule::Kind;

constexpr std::string_view kOperatorPattern = R"(  using Value = ValueType;
  using Result = ResultType;
  using Second = @second_type@;
@traits@
  template <class M>
  struct Acc {
@fields@  };
@functions@
  template <class To, class M, class OnNumber, class OnPosition>
  JAGREDUCE_INLINE static Acc<To> map(const Acc<M>& a, OnNumber@number@, OnPosition@position@) {
@mapped@  }

  template <class M, class Which>
  JAGREDUCE_INLINE static Acc<M> choose(Which which, const Acc<M>& a, const Acc<M>& b) {
@chosen@  }
)";

Type position_type() { return {Type::Kind::kPosition, JAGREDUCE_NONE, "Position"}; }

std::string member(const Field& field) { return (field.name.empty() ? "value" : field.name) + "_"; }

std::string truth(bool value) { return value ? "true" : "false"; }

// Writes the operator of one kernel, and completes the kernel with what that shows.
class OperatorWriter {
 public:
  explicit OperatorWriter(Kernel& kernel)
      : kernel_(kernel),
        spec_(*kernel.reduction),
        value_{Type::Kind::kNumber, kernel.values_dtype, "Value"},
        result_(spec_.result.kind == Rule::kPosition
                    ? position_type()
                    : Type{Type::Kind::kNumber, kernel.result_dtype, "Result"}) {}

  std::string body() {
    const std::string x = "Of<M, Value> x";
    const std::string position = "Of<M, Position> position";
    const std::string a = "const Acc<M>& a";
    const std::string count = "Of<M, int64_t> count";

    const Formula initial = spec_.initial.value_or(parse_formula("0", spec_.place));
    std::string functions = number_function("default_initial", {}, initial, value_);
    functions += acc_function("identity", {kContext}, spec_.identity);
    functions += acc_function("load", {x, position, kContext}, spec_.load);
    const std::string load = last_result_;
    functions += acc_function("combine", {a, "const Acc<M>& b", kContext}, spec_.combine);
    const std::string combine = last_result_;
    functions += spec_.step.empty() ? function("Acc<M>", "step", {a, x, position, kContext}, {},
                                               "combine(a, load(x, position, c), c)", false)
                                    : acc_function("step", {a, x, position, kContext}, spec_.step);
    functions += number_function("finish", {a, count, kContext}, spec_.finish, result_);
    const bool acc_is_result = last_result_ == "a.value_" && result_.kind == Type::Kind::kNumber;
    std::string second_type = "void";
    if (spec_.second) {
      const Type type = type_of(spec_.second->type);
      kernel_.second_dtype = type.dtype;
      second_type = type.spelling;
      functions += number_function("second", {a, count, kContext}, spec_.second->finish, type);
    }
    complete_kernel();

    std::map<std::string, std::string> parts = field_parts();
    parts["second_type"] = second_type;
    parts["functions"] = functions;
    parts["traits"] = line(
        2, "static constexpr Traits kTraits{.order = " + order_name(kernel_.order) +
               ", .reads_values = " + truth(uses("x")) + ", .uses_centre = " +
               truth(uses("c.centre")) + ", .uses_count = " + truth(uses("count")) +
               ", .has_positions = " + truth(!parts["position"].empty()) +
               ", .gives_positions = " + truth(result_.kind == Type::Kind::kPosition) +
               ", .has_step = " + truth(!spec_.step.empty()) +
               ", .acc_is_result = " + truth(acc_is_result) + ", .adds = " + truth(adds(combine)) +
               ", .form = Form::k" + form(load, combine) + "};");
    return fill(kOperatorPattern, parts);
  }

  [[nodiscard]] bool sees_nan_rule() const { return findings_.sees_nan_rule; }

 private:
  static constexpr const char* kContext = "const Context<M, Value>& c";

  [[nodiscard]] bool uses(std::string_view name) const { return mentions(bodies_, name); }

  [[nodiscard]] bool adds(const std::string& combine) const {
    return combine == "{add(a.value_, b.value_)}" &&
           !is_inexact(type_of(spec_.fields[0].type).dtype);
  }

  // Takes the expressions that load and combine return.
  [[nodiscard]] std::string form(const std::string& load, const std::string& combine) const {
    if (kernel_.order != JAGREDUCE_ORDER_ANY || is_complex(value_.dtype) || !uses("x") ||
        kernel_.nan == JAGREDUCE_NAN_PROPAGATE) {
      return "Other";
    }
    if (!spec_.seeks.empty()) return spec_.seeks == "least" ? "SeeksLeast" : "SeeksGreatest";
    const Type field = type_of(spec_.fields[0].type);
    if (adds(combine) && field.dtype != JAGREDUCE_BOOL &&
        (load == "{x}" || load == "{cast<M, " + field.spelling + ">(x)}")) {
      return "IntegerSum";
    }
    if (field.dtype != value_.dtype || (load != "{x}" && load != "{cast<M, Result>(x)}"))
      return "Other";
    if (combine == "{minimum(a.value_, b.value_)}") return "Least";
    return combine == "{maximum(a.value_, b.value_)}" ? "Greatest" : "Other";
  }

  [[nodiscard]] Type type_of(const TypeRule& rule) const {
    if (rule.kind == Rule::kValue) return value_;
    if (rule.kind == Rule::kResult) return result_;
    if (rule.kind == Rule::kPosition) return position_type();
    return number_type(resolve(rule, kernel_.values_dtype));
  }

  static std::string name_of(const std::string& parameter) {
    return parameter.substr(parameter.rfind(' ') + 1);
  }

  Lowering lowering(const std::vector<std::string>& parameters) {
    std::map<std::string, Code> names;
    for (const std::string& parameter : parameters) {
      const std::string name = name_of(parameter);
      if (name == "a" || name == "b") {
        for (const Field& field : spec_.fields) {
          names[field.name.empty() ? name : name + "." + field.name] = {type_of(field.type),
                                                                        name + "." + member(field)};
        }
      } else if (name == "c") {
        if (spec_.initial) names["initial"] = {value_, "c.initial"};
        names["power"] = {number_type(JAGREDUCE_INT64), "c.power"};
        names["ddof"] = {number_type(JAGREDUCE_FLOAT64), "c.ddof"};
        names["centre"] = {number_type(JAGREDUCE_FLOAT64), "c.centre"};
      } else if (name == "count") {
        names[name] = {number_type(JAGREDUCE_INT64), name};
      } else {
        names[name] = {name == "x" ? value_ : position_type(), name};
      }
    }
    return {{spec_, value_, result_, kernel_.nan == JAGREDUCE_NAN_PROPAGATE, findings_}, names};
  }

  std::string function(const std::string& returns, const std::string& name,
                       std::vector<std::string> parameters,
                       const std::vector<std::string>& declarations, const std::string& result,
                       bool from_spec = true) {
    last_result_ = result;
    std::string body;
    for (const std::string& declaration : declarations) body += line(4, declaration);
    body += line(4, "return " + result + ";");
    if (from_spec) bodies_ += body;
    for (std::string& parameter : parameters) {
      if (!mentions(body, name_of(parameter))) parameter.resize(parameter.rfind(' '));
    }
    return "\n  template <class M>\n" +
           line(2, "JAGREDUCE_INLINE static " + returns + " " + name + "(" +
                       join(parameters, ", ") + ") {") +
           body + "  }\n";
  }

  std::string number_function(const std::string& name, const std::vector<std::string>& parameters,
                              const Formula& formula, const Type& type) {
    Lowering scope = lowering(parameters);
    const std::string result = scope.lower(formula, type);
    return function("Of<M, " + type.spelling + ">", name, parameters, scope.declarations(result),
                    result);
  }

  std::string acc_function(const std::string& name, const std::vector<std::string>& parameters,
                           const Step& step) {
    Lowering scope = lowering(parameters);
    std::vector<std::string> fields;
    for (size_t k = 0; k < step.size(); ++k) {
      fields.push_back(scope.lower(step[k], type_of(spec_.fields[k].type)));
    }
    const std::string result = "{" + join(fields, ", ") + "}";
    return function("Acc<M>", name, parameters, scope.declarations(result), result);
  }

  [[nodiscard]] std::map<std::string, std::string> field_parts() const {
    std::map<std::string, std::string> parts{{"number", ""}, {"position", ""}};
    std::vector<std::string> mapped;
    std::vector<std::string> chosen;
    for (const Field& field : spec_.fields) {
      const Type type = type_of(field.type);
      const std::string visitor = type.kind == Type::Kind::kPosition ? "position" : "number";
      const std::map<std::string, std::string> words{
          {"type", type.spelling}, {"name", member(field)}, {"visitor", visitor}};
      parts[visitor] = " " + visitor;
      parts["fields"] += line(4, fill("Of<M, @type@> @name@;", words));
      mapped.push_back(fill("@visitor@(a.@name@)", words));
      chosen.push_back(fill("select(which, a.@name@, b.@name@)", words));
    }
    parts["mapped"] = line(4, "return {" + join(mapped, ", ") + "};");
    parts["chosen"] = line(4, "return {" + join(chosen, ", ") + "};");
    return parts;
  }

  void complete_kernel() {
    const bool takes_centres = uses("c.centre") && spec_.centre_from.empty();
    for (const auto& [holds, flag] : {
             std::pair{uses("c.initial"), JAGREDUCE_TAKES_INITIAL},
             {uses("c.power"), JAGREDUCE_TAKES_POWER},
             {uses("c.ddof"), JAGREDUCE_TAKES_DDOF},
             {takes_centres, JAGREDUCE_TAKES_CENTRES},
             {result_.kind == Type::Kind::kPosition, JAGREDUCE_GIVES_POSITIONS},
             {spec_.second && spec_.second->always, JAGREDUCE_GIVES_PAIR},
             {spec_.empty_is_null, JAGREDUCE_EMPTY_IS_NULL},
             {!uses("x"), JAGREDUCE_IGNORES_VALUES},
         }) {
      if (holds) kernel_.flags |= flag;
    }
    kernel_.same_bits = findings_.same_bits;
    kernel_.vectorizable = findings_.vectorizable && uses("x") && !is_complex(value_.dtype) &&
                           !is_complex(result_.dtype) &&
                           kernel_.order != JAGREDUCE_ORDER_SEQUENTIAL;
  }

  Kernel& kernel_;
  const Reduction& spec_;
  Type value_;
  Type result_;
  Findings findings_;
  std::string bodies_;
  std::string last_result_;  // what the latest function returns
};

// Returns whether the NaN rule has a bearing on the kernel.
bool add_kernel(const Reduction& reduction, int values, int result, bool is_default, int nan,
                Unit& unit) {
  Kernel kernel{};
  kernel.reduction = &reduction;
  kernel.name = reduction.name + "-" + facts(values).name;
  if (!is_default) kernel.name += std::string("-") + facts(result).name;
  if (nan == JAGREDUCE_NAN_PROPAGATE) kernel.name += "-propagate";
  kernel.values_dtype = values;
  kernel.result_dtype = result;
  kernel.nan = nan;
  kernel.order = is_inexact(result) ? reduction.order : reduction.integer_order;
  kernel.is_default_result = is_default;

  OperatorWriter writer(kernel);
  const std::string body = writer.body();
  auto shared = std::find_if(unit.operators.begin(), unit.operators.end(),
                             [&](const Operator& other) { return other.body == body; });
  if (shared == unit.operators.end()) {
    // Named after its first kernel. The capital keeps it clear of the language's functions.
    shared = unit.operators.insert(shared, {"Like_" + identifier(kernel.name), body});
  }
  kernel.type = shared->name + "<" + cpp_type(values) + ", " + cpp_type(result) + ">";
  unit.kernels.push_back(kernel);
  return writer.sees_nan_rule() && is_inexact(values);
}

}  // namespace

std::string order_name(int order) {
  static const std::vector<std::string> kNames{"ANY", "LANES", "SEQUENTIAL"};
  return "JAGREDUCE_ORDER_" + kNames.at(order);
}

void expand(const Reduction& reduction, Unit& unit) {
  for (const int values : reduction.value_dtypes) {
    std::vector<int> results{resolve(reduction.result, values)};
    for (const TypeRule& rule : reduction.other_results) {
      const int other = resolve(rule, values);
      const bool loses_a_part =
          (is_complex(values) && !is_complex(other)) || (is_inexact(values) && !is_inexact(other));
      if (other != JAGREDUCE_NONE && !loses_a_part &&
          std::find(results.begin(), results.end(), other) == results.end()) {
        results.push_back(other);
      }
    }
    for (const int result : results) {
      if (add_kernel(reduction, values, result, result == results[0], JAGREDUCE_NAN_SKIP, unit)) {
        add_kernel(reduction, values, result, result == results[0], JAGREDUCE_NAN_PROPAGATE, unit);
      }
    }
  }
}

}  // namespace jagreduce::codegen
