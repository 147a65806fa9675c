// `jagreduce run`: read lists, reduce them, print JSON.
#include "cli/run.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <cmath>
#include <cstring>
#include <iostream>
#include <memory>

#include "cli/input.hpp"
#include "cli/placement.hpp"
#include "common/scalar.hpp"

namespace jagreduce::cli {
namespace {

using detail::facts, detail::Family;

// C++ streams would swallow a failure to read or to allocate, and return part of the text.
std::string contents(const std::string& name) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      name == "-" ? stdin : std::fopen(name.c_str(), "rb"), std::fclose);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw std::runtime_error("cannot read " + name + ": " + std::strerror(errno));
  }
  return text;
}

jagreduce_scalar read_initial(const std::string& text, int dtype) {
  const detail::Literal initial = read_number(text, "--initial");
  if (!detail::is_inexact(dtype) && !initial.is_exact_integer) {
    throw std::runtime_error("initial is " + text + ", which " + facts(dtype).name +
                             " cannot hold");
  }
  return initial;
}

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

void print(const Request& request, const jagreduce_kernel_info& info, const Lists& lists,
           const jagreduce_call& call) {
  const bool empty_is_null =
      (info.flags & JAGREDUCE_EMPTY_IS_NULL) != 0 && call.initial.dtype == JAGREDUCE_NONE;
  const auto result = [&](int64_t list) -> std::string {
    if (std::ranges::binary_search(lists.null_lists, list) ||
        (empty_is_null && static_cast<const char*>(call.empty.data)[list] != 0)) {
      return "null";
    }
    if (call.second.dtype == JAGREDUCE_NONE) return element_text(call.out, list);
    return "[" + element_text(call.out, list) + ", " + element_text(call.second, list) + "]";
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

const jagreduce_kernel* find(const Request& request, int dtype, int result_dtype) {
  const jagreduce_kernel* kernel = nullptr;
  jagreduce_error error;
  if (jagreduce_find_kernel(request.reduction.c_str(), dtype, result_dtype, request.nan, &kernel,
                            &error) != JAGREDUCE_OK) {
    throw UsageError(error.message);
  }
  return kernel;
}

template <class T>
jagreduce_input input(const std::vector<T>& array, int dtype) {
  return {array.data(), std::ssize(array), dtype};
}

}  // namespace

void run(const Request& request) {
  // A misspelt reduction should not wait for standard input to end.
  if (request.dtype != JAGREDUCE_NONE) find(request, request.dtype, request.result_dtype);
  Lists lists = read_lists(contents(request.file), request.file == "-" ? "<stdin>" : request.file,
                           request.dtype, request.column);
  const jagreduce_kernel* kernel = find(request, lists.dtype, request.result_dtype);
  const jagreduce_kernel_info& info = *jagreduce_describe(kernel);
  const int64_t count = std::max<int64_t>(lists.count, 0);
  if (request.centre) lists.centres.emplace(count, *request.centre);
  const auto refuse_if = [&](bool wrong, const char* problem) {
    if (wrong) throw UsageError(request.reduction + problem);
  };
  refuse_if((info.flags & JAGREDUCE_TAKES_POWER) != 0 && !request.has_power, " needs --power");
  refuse_if((info.flags & JAGREDUCE_TAKES_CENTRES) != 0 && !lists.centres,
            " needs --centre, or \"centres\" in its input");
  refuse_if(request.return_values && info.second_dtype == JAGREDUCE_NONE,
            " takes no --return-values");

  jagreduce_call call = request.call;
  if (request.initial) call.initial = read_initial(*request.initial, lists.dtype);
  call.values = {lists.values.data(), std::ssize(lists.present), lists.dtype};
  call.index_kind = lists.index_kind;
  call.index = input(lists.index, JAGREDUCE_INT64);
  call.stops = input(lists.stops, JAGREDUCE_INT64);
  call.length = lists.count;
  if (std::ranges::count(lists.present, 0) > 0) call.where = input(lists.present, JAGREDUCE_BOOL);
  if (lists.centres) call.centres = input(*lists.centres, JAGREDUCE_FLOAT64);
  std::vector<std::vector<char>> storage;
  const auto output = [&](int dtype) -> jagreduce_output {
    if (count > INT64_MAX / 16) throw std::bad_alloc();
    return {storage.emplace_back(count * facts(dtype).size).data(), count, dtype};
  };
  call.out = output(info.result_dtype);
  call.empty = output(JAGREDUCE_BOOL);
  if (request.return_values || (info.flags & JAGREDUCE_GIVES_PAIR) != 0) {
    call.second = output(info.second_dtype);
  }
  run_from_host(kernel, call);
  print(request, info, lists, call);
}

}  // namespace jagreduce::cli
