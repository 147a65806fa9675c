// Every function of language/functions.hpp that expressions have, for every dtype that it takes and
// on every instruction set, against the C++ library in long double and 128-bit integers.
#include <gtest/gtest.h>

#include <jagreduce/expressions.hpp>

#include <cmath>
#include <cstring>
#include <random>

#include "harness/problem.hpp"
#include "harness/random.hpp"
#include "harness/register.hpp"
#include "language/functions.hpp"

namespace jagreduce::testing {
namespace {

using Real = long double;
using Whole = __int128;

struct OfReals {
  Real (*exact)(Real, Real);
  double most_error;  // This counts units in the last place.
};

// The keys are the table's C++ names. A function without an entry here fails its test.
#define OF_REALS(name, formula, error)                                       \
  {                                                                          \
#name, {                                                                 \
      [](Real x, [[maybe_unused]] Real y) -> Real { return formula; }, error \
    }                                                                        \
  }
const std::map<std::string_view, OfReals> kOfReals{
    OF_REALS(add, x + y, 0.501),
    OF_REALS(subtract, x - y, 0.501),
    OF_REALS(multiply, x* y, 0.501),
    OF_REALS(divide, x / y, 0.501),
    OF_REALS(floor_divide, std::floor(x / y), 1),
    OF_REALS(modulo, std::fmod(x, y) + (std::fmod(x, y) != 0 && (x < 0) != (y < 0) ? y : 0), 0.501),
    OF_REALS(power, std::pow(x, y), 1),
    OF_REALS(negate, -x, 0),
    OF_REALS(equal, x == y, 0),
    OF_REALS(less, x < y, 0),
    OF_REALS(less_equal, x <= y, 0),
    OF_REALS(minimum, std::fmin(x, y), 0),
    OF_REALS(maximum, std::fmax(x, y), 0),
    OF_REALS(is_nan, std::isnan(x), 0),
    OF_REALS(is_inf, std::isinf(x), 0),
    OF_REALS(absolute, std::abs(x), 0),
    OF_REALS(copy_sign, std::copysign(x, y), 0),
    OF_REALS(rounded_down, std::floor(x), 0),
    OF_REALS(rounded_up, std::ceil(x), 0),
    OF_REALS(rounded_to_zero, std::trunc(x), 0),
    OF_REALS(rounded, std::rint(x), 0),
    OF_REALS(square_root, std::sqrt(x), 0.501),
    OF_REALS(cube_root, std::cbrt(x), 1),
    OF_REALS(exponential, std::exp(x), 1),
    OF_REALS(exponential_less_one, std::expm1(x), 3),
    OF_REALS(logarithm, std::log(x), 1),
    OF_REALS(logarithm_of_one_plus, std::log1p(x), 3),
    OF_REALS(binary_logarithm, std::log2(x), 1),
    OF_REALS(decimal_logarithm, std::log10(x), 1),
    OF_REALS(sine, std::sin(x), 3),
    OF_REALS(cosine, std::cos(x), 3),
    OF_REALS(tangent, std::tan(x), 5),
    OF_REALS(inverse_sine, std::asin(x), 4),
    OF_REALS(inverse_cosine, std::acos(x), 4),
    OF_REALS(inverse_tangent, std::atan(x), 3),
    OF_REALS(hyperbolic_sine, std::sinh(x), 3),
    OF_REALS(hyperbolic_cosine, std::cosh(x), 3),
    OF_REALS(hyperbolic_tangent, std::tanh(x), 3),
    OF_REALS(inverse_hyperbolic_sine, std::asinh(x), 3),
    OF_REALS(inverse_hyperbolic_cosine, std::acosh(x), 3),
    OF_REALS(inverse_hyperbolic_tangent, std::atanh(x), 3),
    OF_REALS(angle_of, std::atan2(x, y), 3),
    OF_REALS(hypotenuse, std::hypot(x, y), 3)};

Whole floor_quotient(Whole x, Whole y) {
  return y == 0 ? 0 : x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
}

Whole wrapped_product(Whole x, Whole y) {
  return static_cast<uint64_t>(x) * static_cast<uint64_t>(y);
}

Whole wrapped_power(Whole x, Whole y) {
  if (y < 0) return x == 1 || x == -1 ? wrapped_power(x, -y) : 0;
  return y == 0 ? 1
                : wrapped_product(wrapped_power(wrapped_product(x, x), y / 2), y % 2 != 0 ? x : 1);
}

#define OF_INTEGERS(name, formula)                                                             \
  {                                                                                            \
#name, []([[maybe_unused]] Whole x, [[maybe_unused]] Whole y) -> Whole { return formula; } \
  }
const std::map<std::string_view, Whole (*)(Whole, Whole)> kOfIntegers{
    OF_INTEGERS(add, x + y),
    OF_INTEGERS(subtract, x - y),
    OF_INTEGERS(multiply, wrapped_product(x, y)),
    OF_INTEGERS(floor_divide, floor_quotient(x, y)),
    OF_INTEGERS(modulo, y == 0 ? 0 : x - floor_quotient(x, y) * y),
    OF_INTEGERS(power, wrapped_power(x, y)),
    OF_INTEGERS(negate, -x),
    OF_INTEGERS(bits_and, (x & y)),
    OF_INTEGERS(bits_or, x | y),
    OF_INTEGERS(bits_xor, x ^ y),
    OF_INTEGERS(bits_not, ~x),
    OF_INTEGERS(shift_left, y<0 || y> 63 ? 0 : wrapped_product(x, Whole{1} << y)),
    OF_INTEGERS(shift_right, x >> (y < 0 || y > 64 ? 64 : y)),
    OF_INTEGERS(equal, x == y),
    OF_INTEGERS(less, x < y),
    OF_INTEGERS(less_equal, x <= y),
    OF_INTEGERS(minimum, x < y ? x : y),
    OF_INTEGERS(maximum, x < y ? y : x),
    OF_INTEGERS(is_nan, 0),
    OF_INTEGERS(is_inf, 0),
    OF_INTEGERS(absolute, x < 0 ? -x : x)};

// The count is no multiple of any vector's length.
template <class T>
std::vector<T> random_numbers(std::mt19937_64& random) {
  using Limits = std::numeric_limits<T>;
  const T edges[] = {0,
                     1,
                     static_cast<T>(-1),
                     2,
                     Limits::max(),
                     Limits::lowest(),
                     Limits::min(),
                     Limits::infinity(),
                     Limits::quiet_NaN()};
  std::vector<T> numbers(2999);
  for (T& number : numbers) {
    const uint64_t bits = random();
    std::memcpy(&number, &bits, sizeof(T));
    if (const uint64_t kind = random() % 4; kind == 0) {
      number = edges[random() % std::size(edges)];
    } else if (kind == 1) {
      number = static_cast<T>(static_cast<int>(random() % 140) - 70);
    } else if (kind == 2 && std::is_floating_point_v<T>) {
      number = static_cast<T>(std::normal_distribution<double>()(random));
    }
  }
  return numbers;
}

template <class T>
bool is_right(const language::Function& function, T x, T y, T got) {
  if constexpr (std::is_integral_v<T>) {
    return got == static_cast<T>(kOfIntegers.at(function.cpp)(x, y));
  } else {
    // NumPy has rules of its own for infinite operands of //, which the Python tests compare with
    // it.
    if (function.name == "//" && (std::isinf(x) || std::isinf(y))) return true;
    const auto [formula, most_error] = kOfReals.at(function.cpp);
    const Real exact = formula(x, y);
    const T size = std::min(std::abs(static_cast<T>(exact)), std::numeric_limits<T>::max() / 4 * 3);
    const Real unit = std::nextafter(size, std::numeric_limits<T>::max()) - size;
    return got == static_cast<T>(exact) || (std::isnan(got) && std::isnan(exact)) ||
           std::abs(got - exact) <= most_error * unit;
  }
}

template <class T>
void check_function(const language::Function& function) {
  std::mt19937_64 random(seed());
  const std::vector<T> x = random_numbers<T>(random);
  const std::vector<T> y = random_numbers<T>(random);
  std::vector<lazy::Expression::Operand> operands{lazy::per_list(x), lazy::per_list(y)};
  if (function.operands == 1) operands.pop_back();
  const std::string name =
      (function.name == "min" || function.name == "max" ? "f" : "") + std::string(function.name);
  const lazy::Expression result(
      "astype", {lazy::Expression(name.c_str(), operands), {"dtype", detail::element_dtype<T>()}});
  std::vector<T> first;
  for (const Variant& variant : variants(JAGREDUCE_CPU)) {
    jagreduce_computation how{};
    how.threads = variant.threads;
    how.variant = variant.name;
    // Negated twice, a cheap function of floats runs as part of a chain.
    for (const lazy::Expression& expression : {result, -(-result)}) {
      const jagreduce::Column column = lazy::compute({expression}, how)[0];
      const auto got = column.data<T>();
      if (first.empty()) first.assign(got.begin(), got.end());
      for (size_t k = 0; k < x.size(); ++k) {
        const bool has_same_bits = std::ranges::equal(std::as_bytes(got.subspan(k, 1)),
                                                      std::as_bytes(std::span(&first[k], 1))) ||
                                   (got[k] != got[k] && first[k] != first[k]);
        ASSERT_TRUE(is_right(function, x[k], y[k], got[k]) && has_same_bits)
            << variant.name << " gives " << +got[k] << " for " << +x[k] << " and " << +y[k]
            << ", with JAGREDUCE_SEED=" << seed();
      }
    }
  }
}

template <class T>
void add_tests_of_type() {
  for (const language::Function& function : language::kFunctions) {
    const unsigned domain = std::is_integral_v<T> ? language::kIntegers : language::kFloats;
    if ((function.takes & domain) == 0 || function.gives == language::Gives::kComplex ||
        (function.properties & language::kFromLibrary) != 0)
      continue;
    add_test("ExpressionFunctions",
             std::string(function.cpp) + "_" + detail::facts(detail::element_dtype<T>()).name,
             [&function] { check_function<T>(function); });
  }
}

[[maybe_unused]] const bool kAreRegistered =
    []<class... T>(T... /*types*/) {
      (add_tests_of_type<T>(), ...);
      return true;
    }(int8_t{}, int16_t{}, int32_t{}, int64_t{}, uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{},
      float{}, double{});

}  // namespace
}  // namespace jagreduce::testing
