// Facts about element types, by their JAGREDUCE_* code.
#pragma once

#include <jagreduce/jagreduce.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace jagreduce::detail {

enum class Family { kNone, kBool, kSigned, kUnsigned, kFloat, kComplex, kFloat16, kBfloat16 };

struct DtypeFacts {
  const char* name;
  int size;
  Family family;
};

#define JAGREDUCE_ROW(constant, code, name, size, family, type) \
  , DtypeFacts { name, size, Family::family }
inline constexpr std::array kDtypes{DtypeFacts{"none", 0, Family::kNone} JAGREDUCE_DETAIL_DTYPES(
    JAGREDUCE_ROW) JAGREDUCE_DETAIL_HALF_DTYPES(JAGREDUCE_ROW)};
#undef JAGREDUCE_ROW

constexpr bool is_dtype(int dtype) { return dtype > 0 && dtype < static_cast<int>(kDtypes.size()); }
constexpr const DtypeFacts& facts(int dtype) { return kDtypes[is_dtype(dtype) ? dtype : 0]; }
constexpr bool is_complex(int dtype) { return facts(dtype).family == Family::kComplex; }
constexpr bool is_float(int dtype) { return facts(dtype).family == Family::kFloat; }
constexpr bool is_inexact(int dtype) { return is_float(dtype) || is_complex(dtype); }

constexpr bool is_half(int dtype) {
  return dtype == JAGREDUCE_FLOAT16 || dtype == JAGREDUCE_BFLOAT16;
}

// Whether specs and kernels know the type. The half types come last, and are computed as float32.
constexpr bool is_computed(int dtype) { return is_dtype(dtype) && !is_half(dtype); }
constexpr int computed_as(int dtype) { return is_half(dtype) ? JAGREDUCE_FLOAT32 : dtype; }

constexpr bool is_integer(int dtype) {
  return facts(dtype).family == Family::kSigned || facts(dtype).family == Family::kUnsigned;
}

// JAGREDUCE_NONE if there is no such type.
constexpr int dtype_of(Family family, std::int64_t size) {
  for (int dtype = 1; is_dtype(dtype); ++dtype) {
    if (facts(dtype).family == family && facts(dtype).size == size) return dtype;
  }
  return JAGREDUCE_NONE;
}

// The type of one part of a complex type; any other type is its own.
constexpr int part_dtype(int dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == JAGREDUCE_COMPLEX64 ? JAGREDUCE_FLOAT32 : JAGREDUCE_FLOAT64;
}

// NumPy's "safe" casts. They keep every value, except that 64-bit integers become float64.
constexpr bool casts_safely(int from, int to) {
  if (is_half(to)) return from == to || facts(from).size == 1;
  const DtypeFacts& source = facts(part_dtype(computed_as(from)));
  const DtypeFacts& target = facts(part_dtype(to));
  if (!is_dtype(from) || !is_dtype(to) || (is_complex(from) && !is_complex(to))) return false;
  if (source.family == Family::kBool) return true;
  if (source.family == target.family) return source.size <= target.size;
  if (target.family == Family::kFloat) return source.size < target.size || target.size == 8;
  return source.family == Family::kUnsigned && target.family == Family::kSigned &&
         source.size < target.size;
}

// NumPy's promotion: one of the two if the other casts to it, else the first that both cast to.
constexpr int promote(int a, int b) {
  if (casts_safely(a, b)) return b;
  if (casts_safely(b, a)) return a;
  for (int dtype = 1; is_dtype(dtype); ++dtype) {
    if (casts_safely(a, dtype) && casts_safely(b, dtype)) return dtype;
  }
  return JAGREDUCE_NONE;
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

// Among the computed types. Letter case is ignored. JAGREDUCE_NONE for an unknown name.
constexpr int dtype_named(std::string_view name) {
  for (int dtype = 1; is_computed(dtype); ++dtype) {
    const std::string_view known = facts(dtype).name;
    bool same = name.size() == known.size();
    for (std::size_t k = 0; same && k < name.size(); ++k) {
      same = name[k] == known[k] || (name[k] >= 'A' && name[k] <= 'Z' && name[k] + 32 == known[k]);
    }
    if (same) return dtype;
  }
  return JAGREDUCE_NONE;
}

}  // namespace jagreduce::detail
