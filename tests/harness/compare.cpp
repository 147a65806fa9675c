#include "harness/compare.hpp"

#include <cfloat>
#include <cmath>

namespace jagreduce::testing {
namespace {

using detail::facts, detail::Family, detail::part_dtype;

// From the definitions of the two formats, and with none of the library's code. The exponent of
// infinity is read as that of an ordinary number.
long double half_size(int bits, int dtype) {
  const int fraction_bits = dtype == JAGREDUCE_FLOAT16 ? 10 : 7;
  const int bias = dtype == JAGREDUCE_FLOAT16 ? 15 : 127;
  const int exponent = bits >> fraction_bits;
  const int fraction =
      (bits & ((1 << fraction_bits) - 1)) + (exponent > 0 ? 1 << fraction_bits : 0);
  return std::ldexp(static_cast<long double>(fraction),
                    std::max(exponent, 1) - bias - fraction_bits);
}

int half_infinity(int dtype) { return dtype == JAGREDUCE_FLOAT16 ? 0x7C00 : 0x7F80; }

long double half_value(uint16_t bits, int dtype) {
  const int size = bits & 0x7FFF;
  if (size > half_infinity(dtype)) return NAN;
  return std::copysign(size == half_infinity(dtype) ? INFINITY : half_size(size, dtype),
                       bits == size ? 1 : -1);
}

uint16_t nearest_half(long double number, int dtype) {
  if (std::isnan(number)) return 0x7FFF;
  // The first whose upper midpoint is past the number; at a tie, the even one.
  const auto size = detail::first_true(0, half_infinity(dtype), [&](int64_t bits) {
    const long double midpoint =
        (half_size(static_cast<int>(bits), dtype) + half_size(static_cast<int>(bits) + 1, dtype)) /
        2;
    return bits % 2 == 0 ? std::fabs(number) <= midpoint : std::fabs(number) < midpoint;
  });
  return static_cast<uint16_t>(size | (std::signbit(number) ? 0x8000 : 0));
}

long double part_at(const uint8_t* bytes, int dtype) {
  const auto as = [&]<class T>(T value) {
    std::memcpy(&value, bytes, facts(dtype).size);
    return value;
  };
  if (detail::is_half(dtype)) return half_value(as(uint16_t{0}), dtype);
  if (dtype == JAGREDUCE_FLOAT32) return as(0.0F);
  if (dtype == JAGREDUCE_FLOAT64) return as(0.0);
  const uint64_t bits = as(uint64_t{0});
  if (facts(dtype).family != Family::kSigned) return static_cast<long double>(bits);
  const int unused = 64 - 8 * facts(dtype).size;
  return static_cast<long double>(static_cast<int64_t>(bits << unused) >> unused);
}

void append_part(Bytes& array, int dtype, long double number) {
  const auto put = [&](auto value) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(&value);
    array.insert(array.end(), bytes, bytes + std::min<size_t>(facts(dtype).size, sizeof(value)));
  };
  if (detail::is_half(dtype)) return put(nearest_half(number, dtype));
  if (dtype == JAGREDUCE_FLOAT32) return put(static_cast<float>(number));
  if (dtype == JAGREDUCE_FLOAT64) return put(static_cast<double>(number));
  put(number < 0 ? static_cast<uint64_t>(static_cast<int64_t>(number))
                 : static_cast<uint64_t>(number));
}

bool same_part(long double a, long double b, int dtype, Match match, long double scale) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  if (a == b) return match != Match::kBits || std::signbit(a) == std::signbit(b);
  if (match != Match::kRounding || !detail::is_inexact(dtype) || std::isinf(a - b)) return false;
  const long double epsilon = part_dtype(dtype) == JAGREDUCE_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
  return std::fabs(a - b) <= 1024 * epsilon * scale;
}

bool has_nan(Number number) { return std::isnan(number.real()) || std::isnan(number.imag()); }

}  // namespace

Number element(const Bytes& array, int dtype, int64_t position) {
  const uint8_t* bytes = &array.at(position * facts(dtype).size);
  const int part = part_dtype(dtype);
  return {part_at(bytes, part), part != dtype ? part_at(bytes + facts(part).size, part) : 0};
}

void append(Bytes& array, int dtype, Number number) {
  append_part(array, part_dtype(dtype), number.real());
  if (detail::is_complex(dtype)) append_part(array, part_dtype(dtype), number.imag());
}

Number highest(int dtype) {
  if (!detail::is_inexact(dtype)) return static_cast<long double>(detail::integer_max(dtype));
  return part_dtype(dtype) == JAGREDUCE_FLOAT32 ? FLT_MAX : DBL_MAX;
}

Number lowest(int dtype) {
  return detail::is_inexact(dtype) ? -highest(dtype).real()
                                   : static_cast<long double>(detail::integer_min(dtype));
}

::testing::AssertionResult same_elements(const Bytes& got, const Bytes& expected, int dtype,
                                         Match match) {
  if (got == expected) return ::testing::AssertionSuccess();
  if (got.size() != expected.size()) return ::testing::AssertionFailure() << "the lengths differ";
  const int64_t count = std::ssize(got) / facts(dtype).size;
  long double scale = 1;
  for (int64_t k = 0; match == Match::kRounding && k < count; ++k) {
    if (const long double size = std::abs(element(expected, dtype, k)); std::isfinite(size)) {
      scale = std::max(scale, size);
    }
  }
  for (int64_t k = 0; k < count; ++k) {
    const Number a = element(got, dtype, k);
    const Number b = element(expected, dtype, k);
    if ((match != Match::kBits && has_nan(a) && has_nan(b)) ||
        (same_part(a.real(), b.real(), dtype, match, scale) &&
         same_part(a.imag(), b.imag(), dtype, match, scale))) {
      continue;
    }
    std::ostringstream text;
    text.precision(20);
    text << "element " << k << " is " << a << ", not " << b;
    return ::testing::AssertionFailure() << text.str();
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult same_outcome(const Problem& problem, const Outcome& got,
                                        const Outcome& expected, bool up_to_rounding) {
  for (const Outcome* outcome : {&got, &expected}) {
    if (outcome->code != JAGREDUCE_OK)
      return ::testing::AssertionFailure() << outcome->error.message;
  }
  const jagreduce_kernel_info& info = problem.kernel->info;
  const auto outputs = outputs_of(info);
  if (got.group_offsets != expected.group_offsets)
    return ::testing::AssertionFailure() << "the offsets of the groups' results differ";
  const Match exact =
      info.order == JAGREDUCE_ORDER_ANY && detail::has_operator(problem.kernel->method)
          ? Match::kValue
          : Match::kBits;
  const Match match = up_to_rounding ? Match::kRounding : exact;
  if (auto same = same_elements(got.out, expected.out, problem.output_dtype(outputs[0]), match);
      !same)
    return same;
  for (size_t k = 1; k < outputs.size(); ++k) {
    auto same = same_elements(got.others.at(k - 1), expected.others.at(k - 1),
                              problem.output_dtype(outputs[k]), match);
    if (!same) return same << " in the output " << outputs[k].name;
  }
  if (auto same = same_elements(got.null, expected.null, JAGREDUCE_UINT8, exact); !same) {
    return same << " in the null mask";
  }
  return same_elements(got.empty, expected.empty, JAGREDUCE_UINT8, exact) << " in the empty mask";
}

}  // namespace jagreduce::testing
