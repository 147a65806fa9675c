// Describes an Arrow array as a column, without a copy.
#pragma once

#include "arrow/abi.hpp"
#include "columns/entries.hpp"

namespace jagreduce::detail::arrow {

using namespace columns;

// An Arrow array and its type. The accessors throw if the producer has left out a part that they
// need. If `array` is null, there are no entries.
struct ArrayView {
  const ArrowSchema* type;
  const ArrowArray* array;

  [[nodiscard]] std::string_view format() const;
  [[nodiscard]] int64_t length() const { return array != nullptr ? array->length : 0; }
  [[nodiscard]] int64_t offset() const { return length() > 0 ? array->offset : 0; }
  [[nodiscard]] ArrayView child(int64_t k) const;
  [[nodiscard]] ArrayView dictionary() const;
  [[nodiscard]] const void* buffer(int64_t k) const;
  // Returns the elements of buffer k from the array's offset on: length() of them, plus `extra`.
  [[nodiscard]] Buffer elements(int64_t k, int dtype, int64_t extra = 0) const;
  [[nodiscard]] Mask bits(int64_t k) const;
  [[nodiscard]] Mask validity() const;
};

// Returns the list node of an array of lists, or of strings seen as lists of bytes, with its
// content unset. Returns null for other formats.
Column* lists_of(Space& space, const ArrayView& typed);

class Importer {
 public:
  explicit Importer(Space& space) : space_(space), sources_(space.arena()) { sources_.reserve(4); }

  // Returns the column that describes an array. Types that hold no numbers become opaque nodes.
  const Column* import(const ArrayView& typed, int depth = 0);

  // Returns the array from which `import` made this node, or null.
  [[nodiscard]] const ArrayView* source_of(const Column* node) const;

 private:
  const Column* without_nulls(const ArrayView& typed, int depth);
  const Column* records(const ArrayView& typed, int depth);
  const Column* all_null(int64_t length);
  const Column* opaque(const ArrayView& typed, std::string_view name);

  Space& space_;
  Vector<std::pair<const Column*, ArrayView>> sources_;
};

}  // namespace jagreduce::detail::arrow
