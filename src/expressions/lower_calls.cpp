#include "expressions/lower_calls.hpp"

namespace jagreduce::detail::expressions {
namespace {

// Compares a signed integer with a uint64. If the signed one is negative, it is the lesser.
// Otherwise both are compared as uint64.
const Term* compare_mixed(const std::string& name, const Term* a, const Term* b,
                          TermBuilder& terms) {
  const bool is_first_signed = facts(a->type.dtype).family == Family::kSigned;
  const Term* own = is_first_signed ? a : b;
  const Term* is_negative = terms.call("<", {own, terms.integer(own->type.dtype, 0)});
  const Term* as_unsigned =
      terms.call(name, {terms.cast(a, JAGREDUCE_UINT64), terms.cast(b, JAGREDUCE_UINT64)});
  return terms.call("?:", {is_negative, terms.truth(name != "==" && is_first_signed), as_unsigned});
}

const Term* compare(const std::string& name, const Term* a, const Term* b, TermBuilder& terms) {
  if (name == "!=") return terms.negated(compare("==", a, b, terms));
  if (name[0] == '>') return compare("<" + name.substr(1), b, a, terms);
  return a->type == b->type ? terms.call(name, {a, b}) : compare_mixed(name, a, b, terms);
}

// Lowers minimum and maximum, which propagate NaN, and fmin and fmax, which skip it. The min and
// max of language/functions.hpp return the first operand if either is NaN, so one operand needs an
// explicit test.
const Term* extreme(const std::string& name, const Terms& operands, TermBuilder& terms) {
  const bool skips_nan = name[0] == 'f';
  const Term* plain = terms.call(name.substr(skips_nan ? 1 : 0, 3), operands);
  const Term* tested = operands[skips_nan ? 0 : 1];
  const bool is_never_nan = tested->kind == Term::Kind::kNumber && !TermBuilder::is_nan(tested);
  if (!is_float(plain->type.dtype) || is_never_nan) return plain;
  return terms.call("?:", {terms.call("isnan", {tested}), operands[1], plain});
}

// The exponents 2, 0.5 and -1 become a product, a square root and a division, as they do in NumPy.
const Term* power(const Term* base, const Term* exponent, TermBuilder& terms) {
  const int dtype = base->type.dtype;
  if (exponent == terms.integer(dtype, 2)) return terms.call("*", {base, base});
  if (is_float(dtype) && exponent == terms.number(dtype, {0, 0, 0.5, 0, JAGREDUCE_FLOAT64}))
    return terms.call("sqrt", {base});
  if (is_float(dtype) && exponent == terms.integer(dtype, -1))
    return terms.call("/", {terms.integer(dtype, 1), base});
  return terms.call("pow", {base, exponent});
}

}  // namespace

const Term* lower_call(const Node& node, const Terms& operands, TermBuilder& terms) {
  const std::string& name = node.name;
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
  };
  if (name == "pow") return power(operands[0], operands[1], terms);
  if (is_one_of({"==", "!=", "<", "<=", ">", ">="}))
    return compare(name, operands[0], operands[1], terms);
  if (is_one_of({"minimum", "maximum", "fmin", "fmax"})) return extreme(name, operands, terms);
  if (!is_float(node.operand_dtype)) {
    if (is_one_of({"floor", "ceil", "trunc"})) return operands[0];
    // An integer is never NaN or infinite. Unlike the constant false, x < x still depends on the
    // variables of x.
    if (is_one_of({"isnan", "isinf"})) return terms.call("<", {operands[0], operands[0]});
  }
  if (node.operand_dtype == JAGREDUCE_BOOL) {
    if (name == "~") return terms.negated(operands[0]);
    if (name == "+") return terms.call("|", operands);
    // Use "&&", because the planner may then skip one side where the other is false.
    if (is_one_of({"*", "&"})) return terms.call("&&", operands);
  }
  return terms.call(name, operands);
}

}  // namespace jagreduce::detail::expressions
