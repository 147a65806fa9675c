// Facts about element types, by their JAGREDUCE_* code.
#pragma once

#include <jagreduce/jagreduce.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace jagreduce::detail {

enum class Family { kNone, kBool, kSigned, kUnsigned, kFloat, kComplex };

struct DtypeFacts {
  const char* name;
  int size;
  Family family;
};

inline constexpr std::array<DtypeFacts, JAGREDUCE_COMPLEX128 + 1> kDtypes = {{
    {"none", 0, Family::kNone},
    {"bool", 1, Family::kBool},
    {"int8", 1, Family::kSigned},
    {"int16", 2, Family::kSigned},
    {"int32", 4, Family::kSigned},
    {"int64", 8, Family::kSigned},
    {"uint8", 1, Family::kUnsigned},
    {"uint16", 2, Family::kUnsigned},
    {"uint32", 4, Family::kUnsigned},
    {"uint64", 8, Family::kUnsigned},
    {"float32", 4, Family::kFloat},
    {"float64", 8, Family::kFloat},
    {"complex64", 8, Family::kComplex},
    {"complex128", 16, Family::kComplex},
}};

constexpr bool is_dtype(int dtype) { return dtype > 0 && dtype <= JAGREDUCE_COMPLEX128; }
constexpr const DtypeFacts& facts(int dtype) { return kDtypes[is_dtype(dtype) ? dtype : 0]; }
constexpr bool is_complex(int dtype) { return facts(dtype).family == Family::kComplex; }
constexpr bool is_float(int dtype) { return facts(dtype).family == Family::kFloat; }
constexpr bool is_inexact(int dtype) { return is_float(dtype) || is_complex(dtype); }

// The type of one part of a complex type; any other type is its own.
constexpr int part_dtype(int dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == JAGREDUCE_COMPLEX64 ? JAGREDUCE_FLOAT32 : JAGREDUCE_FLOAT64;
}

// The limits of bool and the integer types.
constexpr std::uint64_t integer_max(int dtype) {
  const DtypeFacts& type = facts(dtype);
  if (type.family == Family::kBool || type.size == 0) return 1;
  return UINT64_MAX >> (64 - 8 * type.size + (type.family == Family::kSigned ? 1 : 0));
}
constexpr std::int64_t integer_min(int dtype) {
  if (facts(dtype).family != Family::kSigned) return 0;
  return -static_cast<std::int64_t>(integer_max(dtype)) - 1;
}

// Letter case is ignored. JAGREDUCE_NONE for an unknown name.
constexpr int dtype_named(std::string_view name) {
  const auto same = [](char any_case, char lower) {
    return any_case == lower || (any_case >= 'A' && any_case <= 'Z' && any_case + 32 == lower);
  };
  for (int dtype = 1; is_dtype(dtype); ++dtype) {
    const std::string_view known = facts(dtype).name;
    if (std::equal(name.begin(), name.end(), known.begin(), known.end(), same)) return dtype;
  }
  return JAGREDUCE_NONE;
}

}  // namespace jagreduce::detail
