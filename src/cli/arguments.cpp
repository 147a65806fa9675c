#include "cli/arguments.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <sstream>

#include "common/scalar.hpp"
#include "engine/slots.hpp"

namespace jagreduce::cli {
namespace {

using detail::facts;

jagreduce_scalar read_parameter(const std::string& name, const std::string& text, int dtype) {
  const detail::Literal number = read_number(text, "--" + name);
  if (!detail::is_inexact(dtype) && !number.is_exact_integer) {
    throw std::runtime_error(name + " is " + text + ", which " + facts(dtype).name +
                             " cannot hold");
  }
  return number;
}

int64_t result_count(const Lists& lists, const jagreduce_kernel_info& info) {
  if ((info.flags & JAGREDUCE_GIVES_PER_VALUE) == 0) return lists.count;
  if ((info.flags & JAGREDUCE_TAKES_PER_LIST) == 0) return std::ssize(lists.present);
  if (lists.index_kind != JAGREDUCE_OFFSETS) return std::ssize(lists.index);
  return lists.index.empty() ? 0 : lists.index.back();
}

bool is_optional(const jagreduce_slot& slot) { return (slot.flags & JAGREDUCE_OPTIONAL) != 0; }

}  // namespace

Arguments::Arguments(const Request& request, const Table& table, const jagreduce_kernel* kernel)
    : request_(request),
      info_(*jagreduce_describe(kernel)),
      count_(std::max<int64_t>(result_count(table.first, info_), 0)),
      per_list_(table.first.per_list) {
  if (count_ > INT64_MAX / 16) throw std::bad_alloc();
  for (const auto& [name, other] : table.others) add(name.c_str()).array = values_of(other);
  for (const auto& [name, text] : request.parameters) add_parameter(name, text);
  for (const auto& [name, numbers] : per_list_)
    add(name.c_str()).array = input(numbers, JAGREDUCE_FLOAT64);
  for (const std::string& name : request.outputs) {
    if (const jagreduce_slot* slot = slot_named(name)) {
      add(slot->name).output = output(slot->dtype);
    } else {
      throw UsageError(request.reduction + " takes no --return-" + name);
    }
  }
  for (const auto& slot : detail::slots_of(info_, JAGREDUCE_INPUT, JAGREDUCE_PER_LIST).subspan(1)) {
    if (!is_optional(slot)) require(slot);
  }
  for (const auto& slot : detail::outputs_of(info_).subspan(1)) {
    if (!is_optional(slot)) add(slot.name).output = output(slot.dtype);
  }
}

jagreduce_output Arguments::output(int dtype) {
  if (width_ > INT64_MAX / 16 / std::max<int64_t>(count_, 1)) throw std::bad_alloc();
  const int64_t count = count_ * width_.value_or(1);
  return {storage_.emplace_back(count * facts(dtype).size).data(), count, dtype};
}

jagreduce_argument& Arguments::add(const char* name) {
  all_.emplace_back().name = name;
  return all_.back();
}

const jagreduce_slot* Arguments::slot_named(const std::string& name) const {
  const auto slots = detail::slots_of(info_, JAGREDUCE_INPUT, JAGREDUCE_OUTPUT);
  const auto found = std::ranges::find(slots, name, &jagreduce_slot::name);
  return found == slots.end() ? nullptr : &*found;
}

void Arguments::add_parameter(const std::string& name, const std::string& text) {
  const jagreduce_slot* slot = slot_named(name);
  const uint32_t flags = slot != nullptr ? slot->flags : 0;
  if ((flags & JAGREDUCE_MAY_BE_SEVERAL) != 0 && text.find(',') != std::string::npos)
    return add_several(name, text);
  const jagreduce_scalar number =
      read_parameter(name, text, slot != nullptr ? slot->dtype : JAGREDUCE_FLOAT64);
  double real = 0;
  const bool is_real = detail::store_scalar(number, JAGREDUCE_FLOAT64, &real);
  if ((flags & JAGREDUCE_COUNTS_RESULTS) != 0)
    width_ = static_cast<int64_t>(std::clamp(real, 0.0, 0x1p62));
  if (slot != nullptr && slot->kind == JAGREDUCE_PER_LIST && is_real) {
    per_list_[name].assign(count_, real);
  } else {
    add(name.c_str()).number = number;
  }
}

void Arguments::add_several(const std::string& name, const std::string& text) {
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) {
    if (!detail::store_scalar(read_number(item, "--" + name), JAGREDUCE_FLOAT64,
                              &several_.emplace_back()))
      throw UsageError("--" + name + " takes real numbers");
  }
  width_ = std::ssize(several_);
  add(name.c_str()).array = input(several_, JAGREDUCE_FLOAT64);
}

void Arguments::require(const jagreduce_slot& slot) const {
  const std::string name = slot.name;
  if (std::ranges::count(all_, name, &jagreduce_argument::name) > 0) return;
  throw UsageError(request_.reduction + " needs --" + name +
                   (slot.kind == JAGREDUCE_NUMBER ? "" : ", or \"" + name + "\" in its input"));
}

}  // namespace jagreduce::cli
