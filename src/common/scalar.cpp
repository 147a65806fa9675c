#include "common/scalar.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <array>
#include <bit>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>

namespace jagreduce::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "integers are narrowed by truncation");

Literal real_scalar(double number) { return {{0, 0, number, 0, JAGREDUCE_FLOAT64}, false}; }

std::optional<Literal> integer_scalar(bool negative, uint64_t magnitude) {
  if (!negative) return Literal{{0, magnitude, 0, 0, JAGREDUCE_UINT64}, true};
  if (magnitude > uint64_t{1} << 63) return std::nullopt;
  return Literal{{static_cast<int64_t>(0 - magnitude), 0, 0, 0, JAGREDUCE_INT64}, true};
}

template <class Float>
std::optional<Literal> whole_number(Float number) {
  if (!(std::fabs(number) < Float{0x1p64}) || std::trunc(number) != number) return std::nullopt;
  return integer_scalar(number < 0, static_cast<uint64_t>(std::fabs(number)));
}

template <class Number, class... Base>
std::optional<Number> read_all(std::string_view text, Base... base) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number, base...);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return number;
}

// Whether a decimal text is a whole number, taking its exponent into account: "1.5e1" is one.
bool is_whole(std::string_view decimal) {
  const std::string_view digits = decimal.substr(0, decimal.find('e'));
  const size_t last = digits.find_last_of("123456789");
  if (last == std::string_view::npos) return true;
  const size_t point = std::min(digits.find('.'), digits.size());
  const auto places = static_cast<int64_t>(last - point) + (last < point ? 1 : 0);
  if (digits.size() == decimal.size()) return places <= 0;
  return places <=
         std::strtoll(std::string(decimal.substr(digits.size() + 1)).c_str(), nullptr, 10);
}

std::string lower_case_without_separators(std::string_view text) {
  const auto is_digit = [&](size_t at) {
    return at < text.size() && std::isxdigit(static_cast<unsigned char>(text[at])) != 0;
  };
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '_' && is_digit(at - 1) && is_digit(at + 1)) continue;
    plain += static_cast<char>(std::tolower(static_cast<unsigned char>(text[at])));
  }
  return plain;
}

template <class Float>
Float real_part_as(const jagreduce_scalar& scalar) {
  if (scalar.dtype == JAGREDUCE_INT64) return static_cast<Float>(scalar.int64);
  if (scalar.dtype == JAGREDUCE_UINT64) return static_cast<Float>(scalar.uint64);
  return static_cast<Float>(scalar.real);
}

double imag_of(const jagreduce_scalar& scalar) {
  return scalar.dtype == JAGREDUCE_COMPLEX128 ? scalar.imag : 0;
}

bool holds_integer(const jagreduce_scalar& scalar) {
  return scalar.dtype == JAGREDUCE_INT64 || scalar.dtype == JAGREDUCE_UINT64;
}

template <class Float>
void store_parts(const jagreduce_scalar& scalar, int dtype, void* out) {
  const std::array<Float, 2> parts{real_part_as<Float>(scalar),
                                   static_cast<Float>(imag_of(scalar))};
  std::memcpy(out, parts.data(), facts(dtype).size);
}

}  // namespace

std::optional<Literal> parse_scalar(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const double sign = negative ? -1 : 1;
  const std::string plain = lower_case_without_separators(text);
  if (plain == "inf" || plain == ".inf" || plain == "infinity") return real_scalar(sign * INFINITY);
  if (plain == "nan" || plain == ".nan") return real_scalar(NAN);
  if (plain.empty() ||
      (std::isdigit(static_cast<unsigned char>(plain[0])) == 0 && plain[0] != '.')) {
    return std::nullopt;
  }
  for (const auto& [prefix, base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!plain.starts_with(prefix)) continue;
    const auto magnitude = read_all<uint64_t>(std::string_view(plain).substr(2), base);
    return magnitude ? integer_scalar(negative, *magnitude) : std::nullopt;
  }
  if (const auto magnitude = read_all<uint64_t>(plain); magnitude && *magnitude != 0) {
    if (auto exact = integer_scalar(negative, *magnitude)) return exact;
  }
  // long double holds every 64-bit integer, so 9007199254740993.0 stays exact too.
  const auto precise = read_all<long double>(plain);
  if (!precise) return std::nullopt;
  if (is_whole(plain)) {
    if (*precise == 0 && negative) return Literal{{0, 0, -0.0, 0, JAGREDUCE_FLOAT64}, true};
    if (auto exact = whole_number(sign * *precise)) return exact;
  }
  if (const auto rounded = read_all<double>(plain)) return real_scalar(sign * *rounded);
  if (*precise < 1) return real_scalar(sign * 0.0);
  return std::nullopt;
}

bool store_scalar(const jagreduce_scalar& scalar, int dtype, void* out) {
  if (imag_of(scalar) != 0 && !is_complex(dtype)) return false;
  if (is_inexact(dtype)) {
    (part_dtype(dtype) == JAGREDUCE_FLOAT32 ? store_parts<float> : store_parts<double>)(scalar,
                                                                                        dtype, out);
    return true;
  }
  const auto whole = holds_integer(scalar) ? Literal{scalar, true} : whole_number(scalar.real);
  if (!whole) return false;
  const bool is_signed = whole->dtype == JAGREDUCE_INT64;
  const uint64_t bits = is_signed ? static_cast<uint64_t>(whole->int64) : whole->uint64;
  if (is_signed && whole->int64 < 0 ? whole->int64 < integer_min(dtype)
                                    : bits > integer_max(dtype)) {
    return false;
  }
  std::memcpy(out, &bits, facts(dtype).size);
  return true;
}

bool store_parsed(const Literal& scalar, int dtype, void* out) {
  if (!holds_integer(scalar)) {
    if (!is_inexact(dtype) && !scalar.is_exact_integer) return false;
    const auto overflows = [](double part) {
      return std::isfinite(part) && std::isinf(static_cast<float>(part));
    };
    if (part_dtype(dtype) == JAGREDUCE_FLOAT32 &&
        (overflows(scalar.real) || overflows(imag_of(scalar)))) {
      return false;
    }
  }
  return store_scalar(scalar, dtype, out);
}

bool is_nan(const jagreduce_scalar& scalar) {
  return !holds_integer(scalar) && (std::isnan(scalar.real) || std::isnan(imag_of(scalar)));
}

bool is_infinite(const jagreduce_scalar& scalar) {
  return !holds_integer(scalar) && (std::isinf(scalar.real) || std::isinf(imag_of(scalar)));
}

std::string to_string(const jagreduce_scalar& scalar) {
  if (scalar.dtype == JAGREDUCE_INT64) return std::to_string(scalar.int64);
  if (scalar.dtype == JAGREDUCE_UINT64) return std::to_string(scalar.uint64);
  if (scalar.dtype == JAGREDUCE_FLOAT64) return shortest(scalar.real);
  return "(" + shortest(scalar.real) + ", " + shortest(scalar.imag) + ")";
}

std::string shortest(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string cpp_type(int dtype) {
#define JAGREDUCE_ROW(constant, code, name, size, family, type) , #type
  constexpr std::array kTypes{"void" JAGREDUCE_DETAIL_DTYPES(JAGREDUCE_ROW)};
#undef JAGREDUCE_ROW
  return kTypes.at(dtype);
}

}  // namespace jagreduce::detail
