// The operators and functions of the spec language whose operands share one type.
#pragma once

#include <array>
#include <string_view>

namespace jagreduce::codegen {

// Sets of operand types.
enum Domain : unsigned {
  kSmallIntegers = 1,  // bool too; vector lanes are wider, so their arithmetic would not wrap
  kLargeIntegers = 2,
  kFloats = 4,
  kComplexes = 8,
  kPositions = 16,
  kIntegers = kSmallIntegers | kLargeIntegers,
  kReals = kIntegers | kFloats,
  kNumbers = kReals | kComplexes,
};

enum class Gives { kSame, kCondition, kPart, kComplex };

struct Function {
  std::string_view name;
  size_t operands;
  std::string_view cpp;
  unsigned takes;
  unsigned vectorizes;  // the types for which src/cpu/lanes-inl.hpp has it
  Gives gives = Gives::kSame;
  bool same_bits = true;
};

inline constexpr auto kFunctions = std::to_array<Function>({
    {"+", 2, "add", kNumbers, kLargeIntegers | kFloats},
    {"-", 2, "subtract", kNumbers, kLargeIntegers | kFloats},
    {"*", 2, "multiply", kNumbers, kFloats},
    {"/", 2, "divide", kFloats, kFloats},
    {"-", 1, "negate", kNumbers, 0},
    {"&", 2, "bits_and", kIntegers, kIntegers},
    {"|", 2, "bits_or", kIntegers, kIntegers},
    {"^", 2, "bits_xor", kIntegers, kIntegers},
    {"~", 1, "bits_not", kIntegers, 0},
    {"==", 2, "equal", kNumbers | kPositions, kReals | kPositions, Gives::kCondition},
    {"<", 2, "less", kNumbers | kPositions, kReals | kPositions, Gives::kCondition},
    {"<=", 2, "less_equal", kNumbers | kPositions, kReals | kPositions, Gives::kCondition},
    {"min", 2, "minimum", kNumbers | kPositions, kReals | kPositions},
    {"max", 2, "maximum", kNumbers | kPositions, kReals | kPositions},
    {"isnan", 1, "is_nan", kNumbers, kReals, Gives::kCondition},
    {"isinf", 1, "is_inf", kReals, 0, Gives::kCondition},
    {"abs", 1, "absolute", kReals, 0},
    {"copysign", 2, "copy_sign", kFloats, 0},
    {"sqrt", 1, "square_root", kFloats, kFloats},
    {"exp", 1, "exponential", kFloats, 0, Gives::kSame, false},
    {"log", 1, "logarithm", kFloats, 0, Gives::kSame, false},
    {"pow", 2, "real_power", kFloats, 0, Gives::kSame, false},
    {"real", 1, "real_part", kComplexes, 0, Gives::kPart},
    {"imag", 1, "imag_part", kComplexes, 0, Gives::kPart},
    {"complex", 2, "make_complex", kFloats, 0, Gives::kComplex},
});

}  // namespace jagreduce::codegen
