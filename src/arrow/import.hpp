// Describes an Arrow array as a column, without a copy.
#pragma once

#include "arrow/abi.hpp"
#include "columns/entries.hpp"

namespace jagreduce::detail::arrow {

using namespace columns;

// An array and its type, with checks on what the producer has left out. Without `array`, it has no
// entries.
struct Typed {
  const ArrowSchema* type;
  const ArrowArray* array;

  [[nodiscard]] std::string_view format() const;
  [[nodiscard]] int64_t length() const { return array != nullptr ? array->length : 0; }
  [[nodiscard]] int64_t offset() const { return length() > 0 ? array->offset : 0; }
  [[nodiscard]] Typed child(int64_t k) const;
  [[nodiscard]] Typed dictionary() const;
  [[nodiscard]] const void* buffer(int64_t k) const;
  // The array's own part of buffer k, and `extra` more elements.
  [[nodiscard]] Buffer elements(int64_t k, int dtype, int64_t extra = 0) const;
  [[nodiscard]] Mask bits(int64_t k) const;
  [[nodiscard]] Mask validity() const;
};

// The node of the lists, or of the strings as lists of bytes, without its content. Null for other
// formats.
Column* lists_of(Space& space, const Typed& typed);

class Importer {
 public:
  explicit Importer(Space& space) : space_(space), sources_(space.arena()) { sources_.reserve(4); }

  // Types that hold no numbers become opaque nodes.
  const Column* import(const Typed& typed, int depth = 0);

  // The array that `import` made a node of, or null.
  [[nodiscard]] const Typed* source_of(const Column* node) const;

 private:
  const Column* without_nulls(const Typed& typed, int depth);
  const Column* records(const Typed& typed, int depth);
  const Column* all_null(int64_t length);
  const Column* opaque(const Typed& typed, std::string_view name);

  Space& space_;
  Vector<std::pair<const Column*, Typed>> sources_;
};

}  // namespace jagreduce::detail::arrow
