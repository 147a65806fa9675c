#include "arrow/formats.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

#include "core/failure.hpp"

namespace jagreduce::detail::arrow {
namespace {

constexpr std::pair<const char*, int> kNumbers[] = {
    {"c", JAGREDUCE_INT8},    {"s", JAGREDUCE_INT16},  {"i", JAGREDUCE_INT32},
    {"l", JAGREDUCE_INT64},   {"C", JAGREDUCE_UINT8},  {"S", JAGREDUCE_UINT16},
    {"I", JAGREDUCE_UINT32},  {"L", JAGREDUCE_UINT64}, {"e", JAGREDUCE_FLOAT16},
    {"f", JAGREDUCE_FLOAT32}, {"g", JAGREDUCE_FLOAT64}};

int64_t number_after(std::string_view format, size_t place) {
  int32_t number = -1;
  std::from_chars(format.begin() + place + 1, format.end(), number);
  if (number < 0) bad_argument("the Arrow format " + std::string(format) + " is not valid");
  return number;
}

// Calls visit(key, value) for each pair of Arrow metadata, and returns the end of the metadata. The
// layout is an int32 count of pairs, and then each key and value with an int32 length before it.
template <class Visit>
const char* for_each_pair(const char* at, Visit visit) {
  const auto number = [&] {
    int32_t read = 0;
    std::memcpy(&read, std::exchange(at, at + sizeof(read)), sizeof(read));
    return std::max(read, 0);
  };
  const auto text = [&] {
    const int32_t length = number();
    return std::string_view(std::exchange(at, at + length), length);
  };
  for (int32_t left = at != nullptr ? number() : 0; left > 0; --left) {
    const std::string_view key = text();
    visit(key, text());
  }
  return at;
}

}  // namespace

int dtype_of_numbers(std::string_view format) {
  for (const auto& [own, dtype] : kNumbers) {
    if (format == own) return dtype;
  }
  return JAGREDUCE_NONE;
}

const char* format_of(int dtype) {
  for (const auto& [format, own] : kNumbers) {
    if (dtype == own) return format;
  }
  return dtype == JAGREDUCE_BOOL ? "b" : nullptr;
}

bool is_time_or_decimal(std::string_view format) {
  return format.starts_with("d:") || (format.starts_with('t') && !format.starts_with("ti"));
}

int64_t fixed_width(std::string_view format) {
  if (format.starts_with("w:")) return size_after_colon(format);
  if (format.starts_with("d:"))
    return std::ranges::count(format, ',') < 2 ? 16 : number_after(format, format.rfind(',')) / 8;
  if (format == "tdD" || format == "tts" || format == "ttm" || format == "tiM") return 4;
  if (format == "tin" || format == "_pli128" || format == "_plu128")
    return 16;  // the last two are Polars' own
  return format.starts_with('t') ? 8 : facts(dtype_of_numbers(format)).size;
}

int64_t size_after_colon(std::string_view format) { return number_after(format, format.find(':')); }

std::string_view metadata_at(const ArrowSchema& type, std::string_view key) {
  std::string_view found;
  for_each_pair(type.metadata, [&](std::string_view own, std::string_view value) {
    if (own == key) found = value;
  });
  return found;
}

std::string_view metadata_of(const ArrowSchema& type) {
  return {type.metadata, for_each_pair(type.metadata, [](std::string_view, std::string_view) {})};
}

}  // namespace jagreduce::detail::arrow
