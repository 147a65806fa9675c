// `jagreduce run`: read lists, reduce them, print JSON.
#include "cli/run.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>

#include "cli/arguments.hpp"
#include "cli/placement.hpp"
#include "cli/table.hpp"
#include "common/scalar.hpp"
#include "engine/slots.hpp"

namespace jagreduce::cli {
namespace {

using detail::facts, detail::Family;

// As Python's json module writes it.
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

template <class Item>
void print_array(int64_t count, Item item) {
  std::cout << '[';
  for (int64_t k = 0; k < count; ++k) std::cout << (k == 0 ? "" : ", ") << item(k);
  std::cout << ']';
}

void print(const Request& request, const Lists& lists, const jagreduce_call& call) {
  const auto result = [&](int64_t list) -> std::string {
    if (std::ranges::binary_search(lists.null_lists, list) ||
        static_cast<const char*>(call.null.data)[list] != 0) {
      return "null";
    }
    std::string others;
    for (const jagreduce_argument& argument : std::span(call.arguments, call.argument_count)) {
      if (argument.output.dtype != JAGREDUCE_NONE)
        others += ", " + element_text(argument.output, list);
    }
    const std::string first = element_text(call.out, list);
    return others.empty() ? first : "[" + first + others + "]";
  };
  if (request.return_empty) std::cout << "{\"result\": ";
  print_array(lists.count, result);
  if (request.return_empty) {
    std::cout << ", \"empty\": ";
    print_array(lists.count, [&](int64_t list) { return element_text(call.empty, list); });
    std::cout << '}';
  }
  std::cout << '\n';
}

const jagreduce_kernel* find(const Request& request, const std::string& reduction, int dtype) {
  const jagreduce_kernel* kernel = nullptr;
  jagreduce_error error;
  if (jagreduce_find_kernel(reduction.c_str(), dtype, request.result_dtype, request.nan, &kernel,
                            &error) != JAGREDUCE_OK) {
    throw UsageError(error.message);
  }
  return kernel;
}

// The kernel of the inputs' promoted dtype. With weights, for example, sum is weighted_sum.
const jagreduce_kernel* find(const Request& request, const Table& table) {
  int dtype = table.first.dtype;
  for (const auto& [name, other] : table.others) dtype = jagreduce_promote(dtype, other.dtype);
  std::string reduction = request.reduction;
  for (int64_t k = 0; const jagreduce_kernel* kernel = jagreduce_kernel_at(k); ++k) {
    const jagreduce_kernel_info& info = *jagreduce_describe(kernel);
    if (info.extends == nullptr || info.extends != request.reduction) continue;
    if (table.others.contains(detail::inputs_of(info).back().name)) reduction = info.reduction;
  }
  return find(request, reduction, dtype);
}

}  // namespace

void run(const Request& request) {
  // A misspelt reduction should not wait for standard input to end.
  if (request.dtype != JAGREDUCE_NONE) find(request, request.reduction, request.dtype);
  const Table table = read_table(request);
  const Lists& lists = table.first;
  const jagreduce_kernel* kernel = find(request, table);
  Arguments arguments(request, table, kernel);

  jagreduce_call call = request.call;
  call.values = values_of(lists);
  call.index_kind = lists.index_kind;
  call.index = input(lists.index, JAGREDUCE_INT64);
  call.stops = input(lists.stops, JAGREDUCE_INT64);
  call.length = lists.count;
  if (std::ranges::count(lists.present, 0) > 0) call.where = input(lists.present, JAGREDUCE_BOOL);
  call.out = arguments.output(jagreduce_describe(kernel)->result_dtype);
  call.empty = arguments.output(JAGREDUCE_BOOL);
  call.null = arguments.output(JAGREDUCE_BOOL);
  call.arguments = arguments.all().data();
  call.argument_count = std::ssize(arguments.all());
  run_from_host(kernel, call);
  print(request, lists, call);
}

}  // namespace jagreduce::cli
