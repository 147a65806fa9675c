#include "cli/printing.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>

#include "engine/kernel.hpp"

namespace jagreduce::cli {
namespace {

using detail::facts, detail::Family, detail::Method;

// Formats a float32 or a float64 as Python's json module would.
std::string float_text(const char* bytes, int size) {
  float narrow = 0;
  double wide = 0;
  std::memcpy(size == 4 ? static_cast<void*>(&narrow) : &wide, bytes, size);
  const double number = size == 4 ? narrow : wide;
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  const std::string text = detail::shortest(number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string element_text(const jagreduce_output& buffer, int64_t position) {
  const auto& [name, size, family] = facts(buffer.dtype);
  const char* bytes = static_cast<const char*>(buffer.data) + position * size;
  if (family == Family::kFloat) return float_text(bytes, size);
  if (family == Family::kComplex) {
    return "{\"real\": " + float_text(bytes, size / 2) +
           ", \"imag\": " + float_text(bytes + size / 2, size / 2) + "}";
  }
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, size);
  if (family == Family::kBool) return bits != 0 ? "true" : "false";
  if (family == Family::kUnsigned) return std::to_string(bits);
  const int unused = 64 - 8 * size;
  return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
}

template <class PrintItem>
void print_array(int64_t first, int64_t last, PrintItem print_item) {
  std::cout << '[';
  for (int64_t k = first; k < last; ++k) {
    std::cout << (k == first ? "" : ", ");
    print_item(k);
  }
  std::cout << ']';
}

// Returns the position of a list's first value. The index is offsets or ascending parents.
int64_t start_of(const Lists& lists, int64_t list) {
  if (lists.index_kind == JAGREDUCE_OFFSETS) return lists.index[list];
  return std::ranges::lower_bound(lists.index, list) - lists.index.begin();
}

}  // namespace

void print(const Request& request, const Lists& lists, const jagreduce_kernel* kernel,
           const jagreduce_call& call, std::optional<int64_t> width) {
  const Method method = kernel->method;
  const auto is_null = [&](int64_t list, int64_t k) {
    if (method == Method::kArgsort) return false;
    if (method == Method::kBroadcast) return lists.present[list] == 0;
    if (method == Method::kEach) return lists.present[k] == 0;
    return static_cast<const char*>(call.null.data)[k] != 0 ||
           (method == Method::kScan && lists.present[k] == 0);
  };
  const auto result = [&](int64_t list, int64_t k) -> std::string {
    if (is_null(list, k)) return "null";
    std::string others;
    for (const jagreduce_argument& argument : std::span(call.arguments, call.argument_count)) {
      if (argument.output.dtype != JAGREDUCE_NONE)
        others += ", " + element_text(argument.output, k);
    }
    const std::string first = element_text(call.out, k);
    return others.empty() ? first : "[" + first + others + "]";
  };
  const auto print_lists = [&](bool marks_null_lists, auto text_of) {
    print_array(0, lists.count, [&](int64_t list) {
      const auto print_one = [&](int64_t k) { std::cout << text_of(list, k); };
      if (marks_null_lists && std::ranges::binary_search(lists.null_lists, list)) {
        std::cout << "null";
      } else if (detail::gives_per_value(method)) {
        print_array(start_of(lists, list), start_of(lists, list + 1), print_one);
      } else if (width) {
        print_array(list * *width, (list + 1) * *width, print_one);
      } else {
        print_one(list);
      }
    });
  };
  if (request.return_empty) std::cout << "{\"result\": ";
  print_lists(true, result);
  if (request.return_empty) {
    std::cout << ", \"empty\": ";
    print_lists(false, [&](int64_t /*list*/, int64_t k) { return element_text(call.empty, k); });
    std::cout << '}';
  }
  std::cout << '\n';
}

}  // namespace jagreduce::cli
