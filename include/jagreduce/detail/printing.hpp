// Writes a column in host memory as text, such as [[1, null], []].
#pragma once

#include <jagreduce/columns.h>

#include <jagreduce/detail/dtype.hpp>

#include <complex>
#include <cstring>
#include <ostream>

namespace jagreduce::detail::printing {

template <class T>
using Complex = std::complex<T>;

// Calls visit(element) for a buffer of a dtype that C++ has. Returns false for the half types.
template <class Visit>
bool with_element(const jagreduce_input& buffer, int64_t byte, Visit visit) {
  const auto read = [&]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), static_cast<const char*>(buffer.data) + byte,
                sizeof(T));
    visit(element);
    return true;
  };
#define JAGREDUCE_ROW(constant, code, name, size, family, type) \
  if (buffer.dtype == (constant)) return read(std::type_identity_t<type>{});
  JAGREDUCE_DETAIL_DTYPES(JAGREDUCE_ROW)
#undef JAGREDUCE_ROW
  return false;
}

inline int64_t integer(const jagreduce_input& buffer, int64_t i) {
  int64_t number = 0;
  with_element(buffer, i * facts(buffer.dtype).size, [&]<class T>(T element) {
    if constexpr (std::is_integral_v<T>) number = static_cast<int64_t>(+element);
  });
  return number;
}

inline bool is_set(const jagreduce_column& node, int64_t i) {
  const auto* bytes = static_cast<const uint8_t*>(node.data.data);
  const int64_t at = node.first + i;
  if (node.kind != JAGREDUCE_COLUMN_BITS && (node.flags & JAGREDUCE_MASK_HAS_BITS) == 0)
    return bytes[at] != 0;
  return (bytes[at / 8] >> ((node.flags & JAGREDUCE_HIGH_BIT_FIRST) != 0 ? 7 - at % 8 : at % 8) &
          1) != 0;
}

inline void print_entry(std::ostream& out, const jagreduce_column& node, int64_t i);

inline void print_list(std::ostream& out, const jagreduce_column& content, int64_t start,
                       int64_t stop) {
  out << '[';
  for (int64_t i = start; i < stop; ++i) print_entry(out << (i > start ? ", " : ""), content, i);
  out << ']';
}

// Times are shown as their integers. Wide decimals, half precision and opaque entries are shown as
// "?".
inline void print_entry(std::ostream& out, const jagreduce_column& node, int64_t i) {
  const bool has_integers = node.kind > JAGREDUCE_COLUMN_RECORDS &&
                            node.kind != JAGREDUCE_COLUMN_MASKED &&
                            node.kind != JAGREDUCE_COLUMN_RUNS;
  int64_t at = has_integers ? integer(node.data, i) : 0;
  switch (node.kind) {
    case JAGREDUCE_COLUMN_VALUES:
      at = i * (node.step != 0 ? node.step : facts(node.data.dtype).size);
      if (node.size > 1 || !with_element(node.data, at, [&](auto element) { out << +element; }))
        out << '?';
      return;
    case JAGREDUCE_COLUMN_RECORDS:
      out << '{';
      for (const jagreduce_column* field = node.content; field != nullptr; field = field->next)
        print_entry(out << (field != node.content ? ", " : "") << field->name << ": ", *field, i);
      out << '}';
      return;
    case JAGREDUCE_COLUMN_OFFSETS:
      return print_list(out, *node.content, at, integer(node.data, i + 1));
    case JAGREDUCE_COLUMN_STARTS_STOPS:
      return print_list(out, *node.content, at, integer(node.ends, i));
    case JAGREDUCE_COLUMN_STARTS_SIZES:
      return print_list(out, *node.content, at, at + integer(node.ends, i));
    case JAGREDUCE_COLUMN_REGULAR:
      at = node.first + i * (node.step != 0 ? node.step : node.size);
      return print_list(out, *node.content, at, at + node.size);
    case JAGREDUCE_COLUMN_MASKED:
      at = node.data.data != nullptr &&
                   is_set(node, i) == ((node.flags & JAGREDUCE_MASK_MARKS_NULLS) != 0)
               ? -1
               : i;
      break;
    case JAGREDUCE_COLUMN_INDEXED:
      break;
    case JAGREDUCE_COLUMN_RUNS:
      while (integer(node.data, at) <= node.first + i) ++at;
      break;
    default:
      out << (node.kind != JAGREDUCE_COLUMN_BITS ? "?" : is_set(node, i) ? "1" : "0");
      return;
  }
  if (at >= 0) return print_entry(out, *node.content, at);
  out << "null";
}

}  // namespace jagreduce::detail::printing
