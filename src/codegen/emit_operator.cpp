// Writes an operator's typed trees as C++. Only checked names and numbers from the spec reach the
// output.
#include <algorithm>
#include <set>

#include "codegen/analysis.hpp"
#include "codegen/emit.hpp"
#include "codegen/text.hpp"
#include "language/functions.hpp"

namespace jagreduce::codegen {
namespace {

using Kind = Term::Kind;
using Source = Member::Source;

constexpr std::string_view kShared = R"(struct @name@_base {
  using Value = @value@;
  using Result = @result@;
@stages@  template <class M>
  using Inputs = Array<Of<M, Value>, @inputs@>;
  template <class M>
  struct Context {
@members@  };
@functions@};
)";

constexpr std::string_view kPass = R"(
struct @pass@ : @name@_base {
@earlier@@traits@  template <class M>
  struct Acc {
@members@  };
@functions@};
)";

constexpr const char* kA = "const Acc<M>& a";
constexpr const char* kB = "const Acc<M>& b";
constexpr const char* kX = "const Inputs<M>& x";
constexpr const char* kPosition = "Of<M, Position> position";
constexpr const char* kCount = "Of<M, int64_t> count";
constexpr const char* kContext = "const Context<M>& c";

std::string spelling(const Type& type) {
  return type == kPositionType ? "Position" : cpp_type(type.dtype);
}

// Builds one generated function. A term that is used more than once, or that the spec has named,
// becomes a local variable.
class Body {
 public:
  explicit Body(const Terms& roots) {
    std::map<const Term*, int> uses;
    const Terms terms = terms_under(roots);
    for (const Term* root : roots) ++uses[root];
    for (const Term* term : terms) {
      for (const Term* operand : term->operands) ++uses[operand];
    }
    for (const Term* term : terms) {
      texts_[term] = spelt_out(*term);
      if (term->operands.empty() || (uses[term] == 1 && term->label.empty())) continue;
      std::string name = term->label + "_";
      if (term->label.empty() || !variables_.insert(name).second)
        name = "t" + std::to_string(++unnamed_);
      add("const auto " + name + " = " + texts_[term] + ";");
      texts_[term] = name;
    }
  }

  [[nodiscard]] const std::string& operator[](const Term* term) const { return texts_.at(term); }

  [[nodiscard]] std::string list(const Terms& terms) const {
    std::vector<std::string> parts;
    for (const Term* term : terms) parts.push_back(texts_.at(term));
    return join(parts, ", ");
  }

  Body& add(const std::string& statement) {
    statements_ += line(4, statement);
    return *this;
  }

  // Notes that the statements use these parameters. The others are left without names.
  Body& using_all(const std::set<std::string>& names) {
    used_.insert(names.begin(), names.end());
    return *this;
  }

  [[nodiscard]] std::string as(const std::string& signature, std::vector<std::string> parameters,
                               const std::string& types = "class M") const {
    for (std::string& parameter : parameters) {
      const size_t space = parameter.rfind(' ');
      if (!used_.contains(parameter.substr(space + 1))) parameter.resize(space);
    }
    return "  template <" + types + ">\n" +
           line(2, "JAGREDUCE_INLINE static " + signature + "(" + join(parameters, ", ") + ") {") +
           statements_ + "  }\n";
  }

 private:
  std::string use(const char* parameter) { return *used_.insert(parameter).first; }

  std::string spelt_out(const Term& term) {
    switch (term.kind) {
      case Kind::kInput:
        return use("x") + ".at[" + std::to_string(term.index) + "]";
      case Kind::kPosition:
        return use("position");
      case Kind::kCount:
        return use("count");
      case Kind::kField:
        return use(term.index == 0 ? "a" : "b") + "." + term.name;
      case Kind::kContext:
        return use("c") + "." + term.name;
      case Kind::kCast:
        return "cast<M, " + spelling(term.type) + ">(" + list(term.operands) + ")";
      case Kind::kCall:
        return std::string(function_named(term.name, term.operands.size())->cpp) + "(" +
               list(term.operands) + ")";
      default:
        return "constant<M, " + spelling(term.type) + ">(" + constant_text(term) + ")";
    }
  }

  static std::string constant_text(const Term& term) {
    static const std::map<std::string, std::string> kSpecial{{"nan", "not_a_number()"},
                                                             {"inf", "infinity()"},
                                                             {"-inf", "-infinity()"},
                                                             {"-9223372036854775808", "INT64_MIN"}};
    const std::string& text = term.name;
    if (text == "highest" || text == "lowest") return text + "<" + spelling(term.type) + ">()";
    if (kSpecial.contains(text)) return kSpecial.at(text);
    const bool may_pass_int64 =
        text.size() >= 19 && text.find_first_not_of("0123456789") == std::string::npos;
    return may_pass_int64 ? text + "U" : text;
  }

  std::map<const Term*, std::string> texts_;
  std::set<std::string> used_;
  std::set<std::string> variables_;
  std::string statements_;
  int unnamed_ = 0;
};

std::string members_text(const std::vector<Member>& members) {
  std::string text;
  for (const Member& member : members)
    text += line(4, "Of<M, " + spelling(member.type) + "> " + member.name + ";");
  return text;
}

// Returns a function body that returns a struct, with `describe(member)` for each member.
template <class Describe>
Body memberwise(const std::vector<Member>& members, Describe describe) {
  std::vector<std::string> parts;
  parts.reserve(members.size());
  for (const Member& member : members) parts.push_back(describe(member));
  return Body({}).add("return {" + join(parts, ", ") + "};");
}

std::string context_functions(const Operator& op) {
  Body context = memberwise(op.context, [](const Member& member) {
    const std::map<std::string, std::string> words{{"T", spelling(member.type)},
                                                   {"k", std::to_string(member.parameter)}};
    if (member.source == Source::kCarried) return fill("constant<M, @T@>(0)", words);
    if (member.source == Source::kGiven) return fill("source.given(@k@)", words);
    return fill(member.source == Source::kPerList ? "source.template per_list<@T@>(@k@)"
                                                  : "source.template number<@T@>(@k@)",
                words);
  });
  Body mapped = memberwise(op.context, [](const Member& m) { return "number(c." + m.name + ")"; });
  if (!op.context.empty()) mapped.using_all({"c", "number"});
  if (!op.context.empty() && op.context[0].source != Source::kCarried)
    context.using_all({"source"});

  Terms fallbacks;
  for (const auto& fallback : op.defaults) fallbacks.push_back(fallback.second);
  Body defaults(fallbacks);
  for (const auto& [k, term] : op.defaults) {
    defaults.add("sink.put(" + std::to_string(k) + ", " + defaults[term] + ");")
        .using_all({"sink"});
  }
  return context.as("Context<M> context", {"const Source& source"}, "class M, class Source") +
         mapped.as("Context<To> map_context", {"const From& c", "OnNumber number"},
                   "class To, class From, class OnNumber") +
         defaults.as("void defaults", {"const Sink& sink"}, "class M, class Sink");
}

std::string step_function(const std::string& name, const std::vector<std::string>& parameters,
                          const Terms& fields) {
  Body body(fields);
  return body.add("return {" + body.list(fields) + "};").as("Acc<M> " + name, parameters);
}

std::string accumulator_functions(const TypedPass& pass) {
  std::set<std::string> visitors{"a"};
  Body mapped = memberwise(pass.fields, [&](const Member& field) {
    return *visitors.insert(field.type == kPositionType ? "position" : "number").first + "(a." +
           field.name + ")";
  });
  Body chosen = memberwise(pass.fields, [](const Member& field) {
    return fill("select(which, a.@f@, b.@f@)", {{"f", field.name}});
  });
  const std::vector<std::string> stepping{kA, kX, kPosition, kContext};
  return step_function("identity", {kContext}, pass.identity) +
         step_function("load", {kX, kPosition, kContext}, pass.load) +
         step_function("combine", {kA, kB, kContext}, pass.combine) +
         (!pass.step.empty() ? step_function("step", stepping, pass.step)
                             : Body({})
                                   .add("return combine(a, load(x, position, c), c);")
                                   .using_all({"a", "x", "position", "c"})
                                   .as("Acc<M> step", stepping)) +
         mapped.using_all(visitors).as("Acc<To> map",
                                       {kA, "OnNumber number", "OnPosition position"},
                                       "class To, class M, class OnNumber, class OnPosition") +
         chosen.using_all({"which", "a", "b"})
             .as("Acc<M> choose", {"Which which", kA, kB}, "class M, class Which");
}

std::string carry_function(const TypedPass& pass) {
  Terms results;
  for (const auto& given : pass.gives) results.push_back(given.second);
  Body body(results);
  body.add("Context<M> next = c;").using_all({"c"});
  for (const auto& [name, term] : pass.gives) body.add("next." + name + " = " + body[term] + ";");
  return body.add("return next;").as("Context<M> carry", {kA, kCount, kContext});
}

std::string output_functions(const Operator& op) {
  Body finish({op.outputs[0]});
  finish.add("return " + finish[op.outputs[0]] + ";");

  Terms others(op.outputs.begin() + 1, op.outputs.end());
  std::vector<std::string> slots;
  for (size_t k = 1; k < op.outputs.size(); ++k) slots.push_back(std::to_string(k));
  others.insert(others.end(), {op.is_empty, op.is_null});
  slots.insert(slots.end(), {"kEmptyMask", "kNullMask"});
  Body extras(others);
  for (size_t k = 0; k < others.size(); ++k) {
    extras.add(fill("if (sink.wants(@k@)) sink.@put@(@k@, @value@);",
                    {{"k", slots[k]},
                     {"put", others[k]->type == kPositionType ? "put_position" : "put"},
                     {"value", extras[others[k]]}}));
  }
  return finish.as("Of<M, " + spelling(op.outputs[0]->type) + "> finish", {kA, kCount, kContext}) +
         extras.using_all({"sink"}).as("void extras", {kA, kCount, kContext, "const Sink& sink"},
                                       "class M, class Sink");
}

// Returns the definition of a pass's kTraits. Most members are left out if they have their default.
std::string traits_text(const Compiled& compiled, int pass) {
  static const std::vector<std::string> kShortcuts{"None",     "IntegerSum", "Least",
                                                   "Greatest", "SeeksLeast", "SeeksGreatest"};
  static const std::vector<std::string> kTallies{"None", "Values", "Nonzero", "AnyNonzero",
                                                 "AllNonzero"};
  const detail::Traits t = traits_of(compiled.op, pass);
  std::vector<std::string> parts{".order = " + order_constant(t.order),
                                 ".inputs = " + std::to_string(t.inputs)};
  if (t.passes > 1) {
    parts.push_back(".pass = " + std::to_string(t.pass) +
                    ", .passes = " + std::to_string(t.passes));
  }
  for (const auto& [name, holds] : {std::pair{"is_tuned", compiled.is_tuned},
                                    {"converts", compiled.converts},
                                    {"has_sequential_pass", t.has_sequential_pass},
                                    {"has_per_list", t.has_per_list},
                                    {"uses_count", t.uses_count},
                                    {"has_positions", t.has_positions},
                                    {"gives_positions", t.gives_positions},
                                    {"has_step", t.has_step},
                                    {"filters", t.filters},
                                    {"acc_is_result", t.acc_is_result},
                                    {"adds", t.adds},
                                    {"adds_floats", t.adds_floats}}) {
    if (holds) parts.push_back(fill(".@name@ = true", {{"name", name}}));
  }
  parts.push_back(".shortcut = Shortcut::k" + kShortcuts.at(static_cast<size_t>(t.shortcut)));
  if (t.tally != detail::Tally::kNone)
    parts.push_back(".tally = Tally::k" + kTallies.at(static_cast<size_t>(t.tally)));
  if (t.method != Method::kReduce) parts.push_back(".method = " + method_constant(t.method));
  if (t.unused_inputs != 0) parts.push_back(".unused_inputs = " + std::to_string(t.unused_inputs));
  return line(2, "static constexpr Traits kTraits{" + join(parts, ", ") + "};");
}

}  // namespace

std::string operator_text(const Compiled& compiled) {
  const Operator& op = compiled.op;
  const Type result = op.outputs[0]->type;
  std::string text;
  std::string stages;
  for (size_t k = 0; k < compiled.stages.size(); ++k) {
    const std::string name = compiled.name + "_stage" + std::to_string(k);
    text += operator_text({compiled.stages[k], name, compiled.unit, compiled.is_tuned}) + "\n";
    stages += line(2, "using Stage" + std::to_string(k) + " = " + name + ";");
  }
  text += fill(kShared, {{"name", compiled.name},
                         {"stages", stages},
                         {"value", cpp_type(op.dtype)},
                         {"result", result == kPositionType ? "int64_t" : spelling(result)},
                         {"inputs", std::to_string(std::max(op.inputs, 1))},
                         {"members", members_text(op.context)},
                         {"functions", context_functions(op)}});
  std::string earlier;
  for (int k = 0; k < std::ssize(op.passes); ++k) {
    const TypedPass& pass = op.passes[k];
    const bool is_last = &pass == &op.passes.back();
    const std::string name = compiled.name + (is_last ? "" : "_pass" + std::to_string(k));
    text +=
        fill(kPass, {{"name", compiled.name},
                     {"pass", name},
                     {"earlier", k == 0 ? "" : line(2, "using Earlier = " + earlier + ";")},
                     {"traits", traits_text(compiled, k)},
                     {"members", members_text(pass.fields)},
                     {"functions", accumulator_functions(pass) +
                                       (is_last ? output_functions(op) : carry_function(pass))}});
    earlier = name;
  }
  return text;
}

}  // namespace jagreduce::codegen
