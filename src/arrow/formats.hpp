// Parses Arrow's format strings and metadata.
#pragma once

#include <string_view>

#include "arrow/abi.hpp"

namespace jagreduce::detail::arrow {

// Returns the dtype of a plain numeric format, or JAGREDUCE_NONE. Arrow's bools are bits, so they
// give JAGREDUCE_NONE too.
int dtype_of_numbers(std::string_view format);

// The format of a dtype, or null if Arrow has none.
const char* format_of(int dtype);

// Whether the format is that of strings or bytes that have offsets.
inline bool is_string(std::string_view format) {
  return format == "u" || format == "U" || format == "z" || format == "Z";
}

// Whether the format is that of a date, time, timestamp, duration or decimal.
bool is_time_or_decimal(std::string_view format);

// Returns the bytes of one entry, or 0 if the format has no fixed width in bytes.
int64_t fixed_width(std::string_view format);

// The N of "+w:N" and "w:N".
int64_t size_after_colon(std::string_view format);

// The value that a type's metadata has for a key, or nothing.
std::string_view metadata_at(const ArrowSchema& type, std::string_view key);

// All the bytes of a type's metadata.
std::string_view metadata_of(const ArrowSchema& type);

}  // namespace jagreduce::detail::arrow
