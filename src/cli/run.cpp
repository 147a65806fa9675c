// `jagreduce run`: read lists, reduce them, print JSON.
#include "cli/run.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>

#include "cli/names.hpp"
#include "cli/placement.hpp"
#include "cli/table.hpp"
#include "common/scalar.hpp"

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
    const auto inputs =
        std::ranges::count(slots_of(kernel), JAGREDUCE_INPUT, &jagreduce_slot::kind);
    if (table.others.contains(info.slots[inputs - 1].name)) reduction = info.reduction;
  }
  return find(request, reduction, dtype);
}

template <class T>
jagreduce_input input(const std::vector<T>& array, int dtype) {
  return {array.data(), std::ssize(array), dtype};
}

jagreduce_input values_of(const Lists& lists) {
  return {lists.values.data(), std::ssize(lists.present), lists.dtype};
}

jagreduce_scalar read_parameter(const std::string& name, const std::string& text, int dtype) {
  const detail::Literal number = read_number(text, "--" + name);
  if (!detail::is_inexact(dtype) && !number.is_exact_integer) {
    throw std::runtime_error(name + " is " + text + ", which " + facts(dtype).name +
                             " cannot hold");
  }
  return number;
}

// The named arguments of a call. The library refuses any that the kernel does not take.
class Arguments {
 public:
  Arguments(const Request& request, const Table& table, const jagreduce_kernel* kernel)
      : request_(request),
        slots_(slots_of(kernel)),
        count_(std::max<int64_t>(table.first.count, 0)),
        per_list_(table.first.per_list) {
    if (count_ > INT64_MAX / 16) throw std::bad_alloc();
    for (const auto& [name, other] : table.others) add({name.c_str(), values_of(other), {}, {}});
    for (const auto& [name, text] : request.parameters) add_parameter(name, text);
    for (const auto& [name, numbers] : per_list_) {
      add({name.c_str(), input(numbers, JAGREDUCE_FLOAT64), {}, {}});
    }
    for (const std::string& name : request.outputs) {
      const jagreduce_slot* slot = slot_named(name);
      if (slot != nullptr) add({slot->name, {}, {}, output(slot->dtype)});
      if (slot == nullptr && (jagreduce_describe(kernel)->flags & JAGREDUCE_GIVES_PAIR) == 0) {
        throw UsageError(request.reduction + " takes no --return-" + name);
      }
    }
    for (size_t k = 1; k < slots_.size(); ++k) {
      const jagreduce_slot& slot = slots_[k];
      if ((slot.flags & JAGREDUCE_OPTIONAL) != 0) continue;
      if (slot.kind != JAGREDUCE_OUTPUT) require(slot);
      if (slots_[k - 1].kind == JAGREDUCE_OUTPUT) add({slot.name, {}, {}, output(slot.dtype)});
    }
  }

  [[nodiscard]] const std::vector<jagreduce_argument>& all() const { return all_; }

  jagreduce_output output(int dtype) {
    return {storage_.emplace_back(count_ * facts(dtype).size).data(), count_, dtype};
  }

 private:
  void add(const jagreduce_argument& argument) { all_.push_back(argument); }

  [[nodiscard]] const jagreduce_slot* slot_named(const std::string& name) const {
    const auto found = std::ranges::find(slots_, name, &jagreduce_slot::name);
    return found == slots_.end() ? nullptr : &*found;
  }

  void add_parameter(const std::string& name, const std::string& text) {
    const jagreduce_slot* slot = slot_named(name);
    const jagreduce_scalar number =
        read_parameter(name, text, slot != nullptr ? slot->dtype : JAGREDUCE_FLOAT64);
    double real = 0;
    const bool is_real = detail::store_scalar(number, JAGREDUCE_FLOAT64, &real);
    if (slot != nullptr && slot->kind == JAGREDUCE_PER_LIST && is_real) {
      per_list_[name].assign(count_, real);
    } else if (slot != nullptr || !is_real || real != 0 || name == "initial") {
      // A zero that the reduction does not take is left out, as release 0.1.0 did.
      add({name.c_str(), {}, number, {}});
    }
  }

  void require(const jagreduce_slot& slot) const {
    const std::string name = slot.name;
    if (std::ranges::count(all_, name, &jagreduce_argument::name) > 0) return;
    throw UsageError(request_.reduction + " needs --" + name +
                     (slot.kind == JAGREDUCE_NUMBER ? "" : ", or \"" + name + "\" in its input"));
  }

  const Request& request_;
  std::span<const jagreduce_slot> slots_;
  int64_t count_;
  std::map<std::string, std::vector<double>> per_list_;
  std::vector<std::vector<char>> storage_;
  std::vector<jagreduce_argument> all_;
};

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
