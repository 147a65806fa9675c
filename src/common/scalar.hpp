// Parses, prints and stores jagreduce_scalar numbers.
#pragma once

#include <jagreduce/jagreduce.h>

#include <optional>
#include <string>
#include <string_view>

namespace jagreduce::detail {

// A number that was read from text.
struct Literal : jagreduce_scalar {
  // Whether the text is a whole number that fits 64 bits. The value alone cannot tell, because a
  // fraction can round to a whole float.
  bool is_exact_integer;
};

// Parses a number. It accepts a sign, 0x, 0o and 0b, underscores between digits, exponents, and
// inf, infinity, nan, .inf and .nan in any letter case. Whole numbers that fit 64 bits stay exact.
std::optional<Literal> parse_scalar(std::string_view text);

// Writes one element of `dtype`. Floats round to nearest; an integer type must hold the number
// exactly, or the result is false.
bool store_scalar(const jagreduce_scalar& scalar, int dtype, void* out);

// Like store_scalar, for a number that was read from text. It also fails if `dtype` is an integer
// type and parsing has rounded the number, or if a finite number would become infinite.
bool store_parsed(const Literal& scalar, int dtype, void* out);

bool is_nan(const jagreduce_scalar& scalar);
bool is_infinite(const jagreduce_scalar& scalar);
std::string to_string(const jagreduce_scalar& scalar);

// The shortest text that reads back as `number`.
std::string shortest(double number);

// The C++ type of a dtype, as generated code spells it.
std::string cpp_type(int dtype);

}  // namespace jagreduce::detail
