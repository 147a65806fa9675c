// The operators and functions of the spec language, and the C++ that stands for each.
#pragma once

#include <array>
#include <string_view>

namespace jagreduce::codegen {

// Sets of operand types.
enum Domain : unsigned {
  kOwnRule = 0,   // its operands differ in type, so typing.cpp has code of its own for it
  kIntegers = 1,  // bool too
  kFloats = 2,
  kComplexes = 4,
  kPositions = 8,
  kReals = kIntegers | kFloats,
  kNumbers = kReals | kComplexes,
};

enum class Gives { kSame, kCondition, kPart, kComplex };

enum Property : unsigned {
  kIgnoresSign = 1,  // signed and unsigned operands give the same bits
  kFromLibrary = 2,  // CPU and GPU each use their own maths library, and may round differently
  kIsCostly = 4,     // a value is quicker to keep in memory than to compute again
};

struct Function {
  std::string_view name;
  size_t operands;
  std::string_view cpp;  // in engine/scalar.hpp or math.inc, and in cpu/loops/lanes-inl.hpp
  unsigned takes;
  Gives gives = Gives::kSame;
  unsigned properties = 0;
};

inline constexpr auto kFunctions = std::to_array<Function>({
    {"+", 2, "add", kNumbers, Gives::kSame, kIgnoresSign},
    {"-", 2, "subtract", kNumbers, Gives::kSame, kIgnoresSign},
    {"*", 2, "multiply", kNumbers, Gives::kSame, kIgnoresSign},
    {"/", 2, "divide", kFloats},
    {"-", 1, "negate", kNumbers, Gives::kSame, kIgnoresSign},
    {"&", 2, "bits_and", kIntegers, Gives::kSame, kIgnoresSign},
    {"|", 2, "bits_or", kIntegers, Gives::kSame, kIgnoresSign},
    {"^", 2, "bits_xor", kIntegers, Gives::kSame, kIgnoresSign},
    {"~", 1, "bits_not", kIntegers, Gives::kSame, kIgnoresSign},
    {"==", 2, "equal", kNumbers | kPositions, Gives::kCondition, kIgnoresSign},
    {"<", 2, "less", kNumbers | kPositions, Gives::kCondition},
    {"<=", 2, "less_equal", kNumbers | kPositions, Gives::kCondition},
    {"&&", 2, "both", kOwnRule},
    {"||", 2, "either", kOwnRule},
    {"!", 1, "invert", kOwnRule},
    {"?:", 3, "select", kOwnRule, Gives::kSame, kIgnoresSign},
    {"min", 2, "minimum", kNumbers | kPositions},
    {"max", 2, "maximum", kNumbers | kPositions},
    {"isnan", 1, "is_nan", kNumbers, Gives::kCondition},
    {"isinf", 1, "is_inf", kReals, Gives::kCondition},
    {"abs", 1, "absolute", kReals},
    {"copysign", 2, "copy_sign", kFloats},
    {"sqrt", 1, "square_root", kFloats},
    {"exp", 1, "exponential", kFloats, Gives::kSame, kIsCostly},
    {"log", 1, "logarithm", kFloats, Gives::kSame, kIsCostly},
    {"sin", 1, "sine", kFloats, Gives::kSame, kIsCostly},
    {"cos", 1, "cosine", kFloats, Gives::kSame, kIsCostly},
    {"sinh", 1, "hyperbolic_sine", kFloats, Gives::kSame, kIsCostly},
    {"cosh", 1, "hyperbolic_cosine", kFloats, Gives::kSame, kIsCostly},
    {"atan2", 2, "angle_of", kFloats, Gives::kSame, kIsCostly},
    {"hypot", 2, "hypotenuse", kFloats, Gives::kSame, kIsCostly},
    {"powi", 2, "integer_power", kOwnRule},
    {"pow", 2, "real_power", kFloats, Gives::kSame, kFromLibrary | kIsCostly},
    {"real", 1, "real_part", kComplexes, Gives::kPart},
    {"imag", 1, "imag_part", kComplexes, Gives::kPart},
    {"complex", 2, "make_complex", kFloats, Gives::kComplex},
});

// Null if there is none.
constexpr const Function* function_named(std::string_view name, size_t operands) {
  for (const Function& function : kFunctions) {
    if (function.name == name && function.operands == operands) return &function;
  }
  return nullptr;
}

}  // namespace jagreduce::codegen
