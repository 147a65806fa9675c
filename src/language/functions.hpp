// The operators and functions of specs and expressions, and the C++ that stands for each.
#pragma once

#include <array>
#include <string_view>

namespace jagreduce::language {

// Bit flags for the types of operand that a function accepts.
enum Domain : unsigned {
  kOwnRule = 0,   // The operands differ in type, so separate code checks their types.
  kIntegers = 1,  // This includes bool.
  kFloats = 2,
  kComplexes = 4,
  kPositions = 8,
  kReals = kIntegers | kFloats,
  kNumbers = kReals | kComplexes,
};

// The type of a function's result: that of its operands, a condition, one real part of a complex
// operand, or a complex number made of two parts.
enum class Gives { kSame, kCondition, kPart, kComplex };

enum Property : unsigned {
  kIgnoresSign = 1,  // Signed and unsigned operands give the same bits.
  kIsCostly = 2,     // Keeping the result in memory is quicker than computing it again.
  kFromLibrary = 4,  // CPU and GPU each use their own maths library, and may round differently.
};

struct Function {
  std::string_view name;
  size_t operands;
  // The name of the C++ function. It is defined for scalars in engine/scalar.hpp or math.inc, and
  // for vectors in cpu/loops/lanes-inl.hpp.
  std::string_view cpp;
  unsigned takes;
  Gives gives;
  unsigned properties;
};

// Each row has the members of a Function. The generator writes calls of the C++ functions, and the
// interpreter of expressions has a loop around each. Users cannot spell "(bits)", which the
// generator uses to read integer inputs beside float ones.
#define JAGREDUCE_FUNCTIONS(ROW)                                         \
  ROW("+", 2, add, kNumbers, kSame, kIgnoresSign)                        \
  ROW("-", 2, subtract, kNumbers, kSame, kIgnoresSign)                   \
  ROW("*", 2, multiply, kNumbers, kSame, kIgnoresSign)                   \
  ROW("/", 2, divide, kFloats, kSame, 0)                                 \
  ROW("//", 2, floor_divide, kReals, kSame, 0)                           \
  ROW("%", 2, modulo, kReals, kSame, 0)                                  \
  ROW("pow", 2, power, kReals, kSame, kIsCostly)                         \
  ROW("-", 1, negate, kNumbers, kSame, kIgnoresSign)                     \
  ROW("&", 2, bits_and, kIntegers, kSame, kIgnoresSign)                  \
  ROW("|", 2, bits_or, kIntegers, kSame, kIgnoresSign)                   \
  ROW("^", 2, bits_xor, kIntegers, kSame, kIgnoresSign)                  \
  ROW("~", 1, bits_not, kIntegers, kSame, kIgnoresSign)                  \
  ROW("<<", 2, shift_left, kIntegers, kSame, 0)                          \
  ROW(">>", 2, shift_right, kIntegers, kSame, 0)                         \
  ROW("==", 2, equal, kNumbers | kPositions, kCondition, kIgnoresSign)   \
  ROW("<", 2, less, kNumbers | kPositions, kCondition, 0)                \
  ROW("<=", 2, less_equal, kNumbers | kPositions, kCondition, 0)         \
  ROW("&&", 2, both, kOwnRule, kSame, 0)                                 \
  ROW("||", 2, either, kOwnRule, kSame, 0)                               \
  ROW("!", 1, invert, kOwnRule, kSame, 0)                                \
  ROW("?:", 3, select, kOwnRule, kSame, kIgnoresSign)                    \
  ROW("min", 2, minimum, kNumbers | kPositions, kSame, 0)                \
  ROW("max", 2, maximum, kNumbers | kPositions, kSame, 0)                \
  ROW("isnan", 1, is_nan, kNumbers, kCondition, 0)                       \
  ROW("isinf", 1, is_inf, kReals, kCondition, 0)                         \
  ROW("abs", 1, absolute, kReals, kSame, 0)                              \
  ROW("copysign", 2, copy_sign, kFloats, kSame, 0)                       \
  ROW("floor", 1, rounded_down, kFloats, kSame, 0)                       \
  ROW("ceil", 1, rounded_up, kFloats, kSame, 0)                          \
  ROW("trunc", 1, rounded_to_zero, kFloats, kSame, 0)                    \
  ROW("rint", 1, rounded, kFloats, kSame, 0)                             \
  ROW("sqrt", 1, square_root, kFloats, kSame, 0)                         \
  ROW("cbrt", 1, cube_root, kFloats, kSame, kIsCostly)                   \
  ROW("exp", 1, exponential, kFloats, kSame, kIsCostly)                  \
  ROW("expm1", 1, exponential_less_one, kFloats, kSame, kIsCostly)       \
  ROW("log", 1, logarithm, kFloats, kSame, kIsCostly)                    \
  ROW("log1p", 1, logarithm_of_one_plus, kFloats, kSame, kIsCostly)      \
  ROW("log2", 1, binary_logarithm, kFloats, kSame, kIsCostly)            \
  ROW("log10", 1, decimal_logarithm, kFloats, kSame, kIsCostly)          \
  ROW("sin", 1, sine, kFloats, kSame, kIsCostly)                         \
  ROW("cos", 1, cosine, kFloats, kSame, kIsCostly)                       \
  ROW("tan", 1, tangent, kFloats, kSame, kIsCostly)                      \
  ROW("asin", 1, inverse_sine, kFloats, kSame, kIsCostly)                \
  ROW("acos", 1, inverse_cosine, kFloats, kSame, kIsCostly)              \
  ROW("atan", 1, inverse_tangent, kFloats, kSame, kIsCostly)             \
  ROW("sinh", 1, hyperbolic_sine, kFloats, kSame, kIsCostly)             \
  ROW("cosh", 1, hyperbolic_cosine, kFloats, kSame, kIsCostly)           \
  ROW("tanh", 1, hyperbolic_tangent, kFloats, kSame, kIsCostly)          \
  ROW("asinh", 1, inverse_hyperbolic_sine, kFloats, kSame, kIsCostly)    \
  ROW("acosh", 1, inverse_hyperbolic_cosine, kFloats, kSame, kIsCostly)  \
  ROW("atanh", 1, inverse_hyperbolic_tangent, kFloats, kSame, kIsCostly) \
  ROW("atan2", 2, angle_of, kFloats, kSame, kIsCostly)                   \
  ROW("hypot", 2, hypotenuse, kFloats, kSame, kIsCostly)                 \
  ROW("c_pow", 2, library_power, kFloats, kSame, kFromLibrary)           \
  ROW("powi", 2, integer_power, kOwnRule, kSame, 0)                      \
  ROW("(bits)", 1, integer_bits, kOwnRule, kSame, 0)                     \
  ROW("real", 1, real_part, kComplexes, kPart, 0)                        \
  ROW("imag", 1, imag_part, kComplexes, kPart, 0)                        \
  ROW("complex", 2, make_complex, kFloats, kComplex, 0)

#define JAGREDUCE_ROW(name, operands, cpp, takes, gives, properties) \
  Function{name, operands, #cpp, takes, Gives::gives, properties},
inline constexpr std::array kFunctions{JAGREDUCE_FUNCTIONS(JAGREDUCE_ROW)};
#undef JAGREDUCE_ROW

// The built-in reductions that accept an expression as their input.
inline constexpr std::string_view kReductionsOfExpressions[] = {
    "sum", "prod",  "min",           "max",  "argmin", "argmax", "any",
    "all", "count", "count_nonzero", "mean", "var",    "std"};

// Returns the function with this name and number of operands, or null if there is none.
constexpr const Function* function_named(std::string_view name, size_t operands) {
  for (const Function& function : kFunctions) {
    if (function.name == name && function.operands == operands) return &function;
  }
  return nullptr;
}

}  // namespace jagreduce::language
